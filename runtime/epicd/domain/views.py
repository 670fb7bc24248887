"""Builds an API reply from a stored value and the TypedDict that declares the reply's fields."""

from collections.abc import Mapping
from typing import Any, TypeVar, cast

V = TypeVar("V", bound=Mapping[str, object])


def build_view(shape: type[V], source: object, /, **given: object) -> V:
    """Each required field that is not given is the source's attribute of that name. No other attribute is exposed."""
    assert given.keys() <= shape.__annotations__.keys(), f"{shape.__name__} lacks one of {[*given]}"
    optional = cast(Any, shape).__optional_keys__
    names = (name for name in shape.__annotations__ if name in given or name not in optional)
    return cast(V, {name: given[name] if name in given else getattr(source, name) for name in names})
