"""A tool's inverse, as a Server or an Adapter declares it."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

from epicd.config import templates
from epicd.config.documents.fields import Section
from epicd.config.expressions import INVERSES


def _templated(value: Any) -> Any:
    for expression in templates.expressions(value):
        INVERSES.check(expression)
    return value


class DeclaredInverse(Section):
    call: str = Field(min_length=1)
    """The tool that undoes it, on the same server and without the server prefix."""
    with_: dict[str, Annotated[Any, AfterValidator(_templated)]] | None = Field(default=None, alias="with")
    """The inverse's arguments, with CEL over `args` in `{{ }}`. By default, those of the call that it takes."""
