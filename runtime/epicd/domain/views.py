"""Builds an API reply from a stored value and the TypedDict that declares the reply's fields."""

from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar, cast

V = TypeVar("V", bound=Mapping[str, object])


def build_view(shape: type[V], source: object, /, **given: object) -> V:
    """Each required field that is not given is the source's attribute of that name. No other attribute is exposed."""
    view = {name: given[name] if name in given else getattr(source, name) for name in _names(shape, *given)}
    return cast(V, view)


@cache
def _names(shape: Any, *given: str) -> list[str]:
    assert set(given) <= shape.__annotations__.keys(), f"{shape.__name__} lacks one of {given}"
    return [name for name in shape.__annotations__ if name in given or name not in shape.__optional_keys__]
