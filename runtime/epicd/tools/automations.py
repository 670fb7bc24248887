"""The `automations` group: lets an agent schedule its own runs."""

import re
from functools import partial
from typing import Protocol

from pydantic import Field, ValidationError

from epicd.config.documents.fields import Name
from epicd.config.documents.triggers import Schedule
from epicd.domain.calls import Tier
from epicd.domain.errors import ForbiddenError, InvalidError
from epicd.domain.names import new_id
from epicd.domain.runs import Run
from epicd.domain.values import Json
from epicd.tools.base import Arguments, Builtin, ToolContext, ToolGroup

_UNIT = re.compile(r"(second|minute|hour|day)s?")


class AutomationBackend(Protocol):
    def check(self, run: Run) -> None: ...

    async def create(self, run: Run, name: str, schedule: Schedule) -> Json: ...

    def list_own(self, run: Run) -> list[Json]: ...

    def find(self, run: Run, name: str) -> str: ...

    async def delete(self, run: Run, name: str) -> Json: ...


class _Create(Arguments):
    input: str = Field(max_length=100_000)
    """The request to run each time."""
    every: str | None = Field(None, max_length=100)
    """How often: an interval of time, such as 15m or 2 hours."""
    cron: str | None = None
    """A crontab expression, in place of every."""
    timezone: str | None = Field(None, max_length=100)
    """The time zone for cron."""
    name: Name | None = None
    """The name of the automation."""


class _Delete(Arguments):
    name: str = Field(max_length=200)
    """The name of the automation."""


def group(backend: AutomationBackend) -> ToolGroup:
    async def listed(ctx: ToolContext, _args: Arguments) -> list[Json]:
        return backend.list_own(ctx.run)

    async def create(ctx: ToolContext, args: _Create) -> Json:
        if args.input != ctx.call.arguments["input"]:
            raise InvalidError("an automation's input is stored unredacted, so it cannot hold a secret")
        return await backend.create(ctx.run, args.name or new_id("auto")[:13], _schedule(args))

    async def find(ctx: ToolContext, args: _Delete) -> None:
        backend.find(ctx.run, args.name)

    async def delete(ctx: ToolContext, args: _Delete) -> Json:
        return await backend.delete(ctx.run, args.name)

    creates = "Create an automation: schedule a request to run again and again."
    return ToolGroup(
        Builtin("create_automation", creates, _Create, create, partial(_check, backend)),
        Builtin("list_automations", "List the scheduled automations.", Arguments, listed),
        Builtin("delete_automation", "Delete a scheduled automation.", _Delete, delete, find),
    )


async def _check(backend: AutomationBackend, ctx: ToolContext, args: _Create) -> None:
    backend.check(ctx.run)
    _schedule(args)
    # Each later run treats the input as a person's request.
    if (source := ctx.call.sources["input"].kind) in ("result", "model") and ctx.call.tier is not Tier.APPROVE:
        raise ForbiddenError(f"its input comes from a {source}, so the policy must hold it for a person's approval")


def _schedule(args: _Create) -> Schedule:
    try:
        every = {"every": _UNIT.sub(lambda found: found[1][0], args.every.lower())} if args.every else {}
        return Schedule.model_validate(args.model_dump(exclude={"name"}, exclude_none=True) | every)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise InvalidError(": ".join([*map(str, error["loc"]), error["msg"].removeprefix("Value error, ")])) from None
