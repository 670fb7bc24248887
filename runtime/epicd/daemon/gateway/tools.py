"""The gateway's three MCP tools: search_tools, call_tool and ask."""

import asyncio
import re
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from mcp import types
from pydantic import Field

from epicd.auth.refusals import RefusalLog
from epicd.config.documents.agent import Agent
from epicd.daemon.api.request import MAX_INPUT, ApiRequest, RequestModel, validate_input
from epicd.daemon.gateway import search
from epicd.daemon.gateway.answers import GatewayAnswer, answer_for
from epicd.daemon.gateway.tickets import CHANNEL, ClientWait, GatewayTickets, RunProgress
from epicd.domain.calls import output_characters
from epicd.domain.errors import InvalidError, TooLargeError
from epicd.domain.offloading import off_loop_if_large
from epicd.domain.records import RecordType
from epicd.domain.runs import Run
from epicd.domain.values import Json, canonical
from epicd.gate.checks import MAX_ARGUMENT_BYTES
from epicd.planner.service import PlannerService
from epicd.runs.admission import RunLimits, RunRequest
from epicd.runs.journal import Journal
from epicd.store.database import Store, Transaction

_TEXT = {"type": "string"}
LISTING = [
    types.Tool(
        name="search_tools",
        description="Find tools by describing a task. Gives the best matches, with their input schemas.",
        input_schema={"type": "object", "properties": {"query": _TEXT}, "required": ["query"]},
        annotations=types.ToolAnnotations(read_only_hint=True),
    ),
    types.Tool(
        name="call_tool",
        description="Call a tool that search_tools found, by its full name. A call may be held for a person's "
        "approval; to collect it later, give the run's id as the tool.",
        input_schema={
            "type": "object",
            "properties": {"tool": _TEXT, "arguments": {"type": "object", "additionalProperties": True}},
            "required": ["tool"],
        },
    ),
    types.Tool(
        name="ask",
        description="Give the agent a whole request in plain words. It chooses and calls its tools, and answers.",
        input_schema={"type": "object", "properties": {"input": _TEXT}, "required": ["input"]},
    ),
]


class _Search(RequestModel):
    query: str = Field(max_length=2000)


class _Call(RequestModel):
    tool: str
    arguments: dict[str, Any] | None = None


class _Ask(RequestModel):
    input: str = Field(max_length=MAX_INPUT)


@dataclass(frozen=True)
class GatewayDeps:
    store: Store
    journal: Journal
    refusals: RefusalLog
    planning: PlannerService
    tickets: GatewayTickets


@dataclass(frozen=True)
class GatewayTools:
    deps: GatewayDeps
    req: ApiRequest
    agent: Agent
    wait: ClientWait

    async def search_tools(self, given: Json) -> types.CallToolResult:
        query = self.req.without_secrets(validate_input(_Search, given, "call").query)
        tools = await search.find_tools(self.deps.planning, self.agent, query)
        answer = await asyncio.to_thread(search.describe_tools, self.req.active, tools)
        return await self._disclose(answer, None, query=query, tools=[tool.name for tool in tools])

    async def call_tool(self, given: Json) -> types.CallToolResult:
        call = validate_input(_Call, given, "call")
        # A tool's full name always has a dot, so a run id cannot be mistaken for one.
        if re.fullmatch(r"run-\w{1,40}", call.tool):
            return await self._reply(
                await self.deps.tickets.collect(self.req.caller, self.agent.name, call.tool, self.wait)
            )
        if "." not in call.tool or not re.fullmatch(r"[\w./:-]{1,200}", call.tool):
            raise InvalidError("tool must be a full name as search_tools gives it, SERVER.TOOL, or a run's id")
        if len(canonical(call.arguments)) > MAX_ARGUMENT_BYTES:
            raise TooLargeError(f"a call's arguments may hold {MAX_ARGUMENT_BYTES >> 20} MiB")
        return await self._submit(direct={"tool": call.tool, "arguments": call.arguments or {}})

    async def ask(self, given: Json) -> types.CallToolResult:
        return await self._submit(input=validate_input(_Ask, given, "call").input)

    async def _submit(self, **what: Any) -> types.CallToolResult:
        request = RunRequest(self.agent.name, RunLimits(), channel=CHANNEL, trace=self.req.trace, **what)
        return await self._reply(await self.deps.tickets.submit(self.req.caller, request, self.wait))

    async def _reply(self, progress: RunProgress) -> types.CallToolResult:
        run, calls = progress.run, progress.calls
        characters = output_characters(calls) + len(run.answer or "") + len(canonical([one.arguments for one in calls]))
        answer = await off_loop_if_large(characters, answer_for, self.req.active, self.agent, progress)
        result = await self._disclose(answer, run, state=run.state, repeated=progress.repeated or None)
        result.meta = {"epicd/run": run.id, "epicd/state": run.state.value}
        return result

    async def _disclose(self, answer: GatewayAnswer, run: Run | None, **about: Any) -> types.CallToolResult:
        """Commits the audit record before anything is sent to the client."""
        hash_ = sha256(answer.text.encode()).hexdigest()

        def record(tx: Transaction) -> None:
            type_: RecordType = "gateway.replied" if run else "gateway.searched"
            actor = self.req.caller.user
            self.deps.journal.record(tx, type_, run, actor=actor, agent=self.agent.name, answer_sha256=hash_, **about)
            if run and run.state.ended:
                tx.runs.set_ticket(run.id, None)

        await self.deps.store.transact(record, run=run.id if run else None, lock=None if run else "searches")
        return result_of(answer)


def result_of(answer: GatewayAnswer) -> types.CallToolResult:
    blocks: list[types.ContentBlock] = [types.TextContent(text=text) for text in (answer.text, *answer.notes)]
    return types.CallToolResult(content=blocks, is_error=answer.is_error)
