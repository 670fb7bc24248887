"""A job's contract: its task, its limits and the artifacts that it must produce."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from epicd.config.documents.fields import Duration, Many, Name, Section, ToolGlob, checked_by
from epicd.config.expressions import VERDICTS
from epicd.domain import times
from epicd.domain.schemas import require_checkable

ANSWER, PERSON = "answer", "person"


def _check_origin(text: str) -> None:
    if text not in (ANSWER, PERSON) and ("*" in text or "." not in text):
        raise ValueError(f'"{text}" is not "{ANSWER}", "{PERSON}" or the full name of one tool')


def parse_deadline(deadline: str) -> str:
    with suppress(ValueError):
        return times.after(times.parse_duration(deadline))
    try:
        moment = datetime.fromisoformat(deadline.upper())
    except ValueError:
        moment = datetime.min  # noqa: DTZ901
    if moment.tzinfo is None or abs(moment - datetime.now(UTC)) > timedelta(days=36500):
        raise ValueError("write a duration, such as 24h, or a time with its offset, such as 2030-03-02T09:00Z")
    return times.stamp(moment)


class Limits(Section):
    steps: int | None = Field(default=None, ge=1, le=1000)
    time: Duration | None = None
    cost: float | None = Field(default=None, ge=0, allow_inf_nan=False)


class Required(Section):
    from_: Annotated[str, checked_by(_check_origin)] | None = Field(default=None, alias="from")
    schema_: Annotated[dict[str, Any], AfterValidator(require_checkable)] = Field(default={}, alias="schema")

    @property
    def tool(self) -> str | None:
        return None if self.from_ in (ANSWER, PERSON) else self.from_


class Evaluator(Section):
    agent: Name
    input: str = Field(default="", max_length=100_000)
    passes: Annotated[str, checked_by(partial(VERDICTS.check, returns="bool"))]


class Contract(Section):
    agent: Name
    input: str = Field(default="", max_length=100_000)
    scopes: Many[ToolGlob] | None = Field(default=None, max_length=1000)
    limits: Limits = Limits()
    deadline: Annotated[str, checked_by(parse_deadline)] = "24h"
    artifacts: dict[Name, Annotated[Required, BeforeValidator(lambda value: {} if value is None else value)]] = Field(
        min_length=1, max_length=20
    )
    evaluator: Evaluator | None = None

    @model_validator(mode="after")
    def _check_evaluator(self) -> Self:
        if self.evaluator and self.evaluator.agent == self.agent:
            raise ValueError("the agent that does the work cannot evaluate it")
        return self
