"""A tool's inverse, as a Server or an Adapter declares it."""

from functools import partial
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from epicd.config import templates
from epicd.config.documents.fields import Section, checked_by
from epicd.config.expressions import INVERSES
from epicd.domain.values import Json


def _templated(value: Any) -> Any:
    for expression in templates.expressions(value):
        INVERSES.check(expression)
    return value


class DeclaredInverse(Section):
    call: str = Field(min_length=1)
    """The tool that undoes it, on the same server and without the server prefix."""
    with_: dict[str, Annotated[Any, AfterValidator(_templated)]] | None = Field(default=None, alias="with")
    """The inverse's arguments, with CEL over `args` in `{{ }}`. By default, those of the call that it takes."""
    when: Annotated[str, checked_by(partial(INVERSES.check, returns="bool"))] | None = None
    """A CEL condition over `args`. A call that does not meet it has no inverse."""

    def applies_to(self, arguments: Json) -> bool:
        """Raises ExpressionError."""
        return self.when is None or INVERSES.holds(self.when, {"args": arguments})

    @property
    def summary(self) -> str:
        constants = [f"{key}={value}" for key, value in (self.with_ or {}).items() if not templates.expressions(value)]
        return (
            self.call
            + (f" with {', '.join(constants)}" if constants else "")
            + (f", if {self.when}" if self.when else "")
        )
