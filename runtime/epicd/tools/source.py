"""Exposes a Server's built-in tool groups as one tool source."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from pydantic import ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from epicd.config.documents.server import Server
from epicd.domain.calls import CallState, Outcome, Preview
from epicd.domain.errors import EpicdError, InvalidError
from epicd.domain.tools import CallContext, Tool
from epicd.domain.transfers import TransferError
from epicd.domain.values import Json, as_text
from epicd.tools.base import Arguments, Builtin, ToolContext, ToolGroup, ToolHost

log = logging.getLogger(__name__)


class BuiltinSource:
    """Each tool enforces the Server's `timeout` itself, since only the tool knows how to stop safely."""

    def __init__(self, make_group: Callable[[str], ToolGroup], host: ToolHost, server: Server) -> None:
        self._make_group = make_group
        self._host = host
        self._server = server
        self._groups: list[ToolGroup] = []

    def tools(self) -> Sequence[Tool]:
        builtins = self._by_name.values()
        return [Tool(self._server.name, tool.name, tool.description, _schema(tool.arguments)) for tool in builtins]

    async def preview(self, tool: Tool, arguments: Json, context: CallContext) -> Preview | None:
        builtin = self._by_name[tool.own_name]
        args = _parse_arguments(builtin.arguments, arguments)
        return await builtin.preview(self._context(context), args) if builtin.preview else None

    async def call(self, tool: Tool, arguments: Json, context: CallContext) -> Outcome:
        builtin = self._by_name[tool.own_name]
        try:
            result = await builtin.run(self._context(context), _parse_arguments(builtin.arguments, arguments))
        except TransferError as error:
            return error.outcome
        except EpicdError as error:
            return Outcome(CallState.FAILED, str(error))
        except Exception as error:
            log.exception("%s raised an unexpected error", tool.name)
            return Outcome(CallState.UNKNOWN, f"internal error ({type(error).__name__}); see the daemon's log")
        return result if isinstance(result, Outcome) else Outcome(CallState.SUCCEEDED, as_text(result))

    async def close(self) -> None:
        await asyncio.gather(*(group.close() for group in self._groups if group.close))

    @cached_property
    def _by_name(self) -> dict[str, Builtin[Any]]:
        """The first access blocks while the groups' libraries are imported."""
        self._groups = [self._make_group(name) for name in dict.fromkeys(self._server.builtin)]
        return {tool.name: tool for group in self._groups for tool in group.tools}

    def _context(self, context: CallContext) -> ToolContext:
        return ToolContext(context.run, context.call, self._server, self._host)


class _PlainSchema(GenerateJsonSchema):
    """Generates schemas without titles, in which an optional field is not nullable."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        full = super().default_schema(schema)
        return {key: value for key, value in full.items() if (key, value) != ("default", None)}


def _schema(model: type[Arguments]) -> Json:
    schema = model.model_json_schema(schema_generator=_PlainSchema)
    return {key: value for key, value in schema.items() if key not in ("title", "description")}


def _parse_arguments(model: type[Arguments], arguments: Json) -> Arguments:
    try:
        return model.model_validate(arguments)
    except ValidationError as invalid:
        error = invalid.errors(include_input=False)[0]
        place = ".".join(map(str, error["loc"])) or "the arguments"
        raise InvalidError(f"{place}: {error['msg'].removeprefix('Value error, ')}") from None
