"""Stand-ins for the servers, the approvers and the planner, which answer as a case says."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar

from epicd.config.commands.argv import build_argv
from epicd.config.documents.playbook_tests import MockApproval, MockReply, PlaybookCase
from epicd.config.expressions import evaluating
from epicd.config.snapshot import Snapshot
from epicd.domain.approvals import Approval
from epicd.domain.callers import Caller, Role
from epicd.domain.calls import Call, CallState, Outcome, Preview, Proposal, Source
from epicd.domain.errors import ConflictError
from epicd.domain.names import glob_matches
from epicd.domain.planning import Stop
from epicd.domain.times import format_duration
from epicd.domain.tools import CallContext, Tool, ToolSource
from epicd.domain.values import Json, as_text
from epicd.gate.decisions import DecisionService
from epicd.runs.context import RunContext

E = TypeVar("E", MockReply, MockApproval)


def _first_unused(entries: Sequence[E], uses: Counter[int], tool: str, arguments: Json) -> tuple[E, int] | None:
    """Returns the first matching entry that has a use left, and the number of its earlier uses."""
    for index, entry in enumerate(entries):
        if uses[index] != entry.times and entry.matches(tool, arguments):
            uses[index] += 1
            return entry, uses[index] - 1
    return None


class MockServers:
    def __init__(self, config: Snapshot, case: PlaybookCase) -> None:
        self._config = config
        self._case = case
        self._uses = Counter[int]()
        self.real: dict[str, ToolSource] = {}  # by the tool's full name; the case's own replies come first
        self.received: dict[str, Json] = {}  # by call id; the store has stand-ins for the secrets among these

    async def reach(self, server: str) -> str | None:
        return None

    async def preview(self, tool: Tool, arguments: Json, context: CallContext) -> Preview | None:
        """Makes the checks of arguments that need nothing from the host."""
        if command := self._config.servers[tool.server].commands.get(tool.own_name):
            await evaluating(build_argv, command, arguments)
        return await self.real[tool.name].preview(tool, arguments, context) if tool.name in self.real else None

    async def call(self, tool: Tool, arguments: Json, context: CallContext) -> Outcome:
        self.received[context.call.id] = arguments
        if found := _first_unused(self._case.mocks, self._uses, tool.name, arguments):
            return await self._reply(tool, *found)
        if tool.name in self.real and tool.name not in self._case.results:
            return await self.real[tool.name].call(tool, arguments, context)
        return Outcome(CallState.SUCCEEDED, as_text(self._case.results.get(tool.name)))

    async def _reply(self, tool: Tool, mock: MockReply, earlier: int) -> Outcome:
        if mock.outage == "down":
            return Outcome(CallState.FAILED, f'it was not sent: the server "{tool.server}" is down', unsent=True)
        if mock.outage == "timeout":
            await asyncio.sleep((limit := self._config.servers[tool.server].timeout).total_seconds())
            return Outcome(CallState.UNKNOWN, f"it did not answer within {format_duration(limit)}")
        if mock.error is not None:
            return Outcome(CallState.FAILED, mock.error)
        results = mock.sequence or (mock.result,)
        return Outcome(CallState.SUCCEEDED, as_text(results[min(earlier, len(results) - 1)]), note=mock.note)


class MockApprovers:
    def __init__(self, decisions: DecisionService, case: PlaybookCase) -> None:
        self._decisions = decisions
        self._case = case
        self._uses = Counter[int]()

    async def answer(self, approval: Approval, call: Call) -> None:
        """Votes as many people as the terms ask for."""
        found = _first_unused(self._case.approvals, self._uses, call.tool, call.arguments)
        entry, terms = found[0] if found else MockApproval(), approval.terms
        if entry.answer == "none":
            return
        await asyncio.sleep(entry.after.total_seconds())
        reason = entry.reason or ("approved in a test" if entry.answer == "approve" else None)
        with suppress(ConflictError):  # it has been decided, withdrawn or has expired meanwhile
            for number in range(1, terms.quorum + 1):
                person = Caller(f"approver-{number}", number, terms.groups, Role.ADMIN)
                await self._decisions.vote(approval.id, person, approves=entry.answer == "approve", reason=reason)


class MockPlanner:
    def __init__(self, case: PlaybookCase) -> None:
        self._case = case
        self.unplanned: list[str] = []

    async def plan(self, _: RunContext, request: str, own: Sequence[Call], _earlier: Sequence[Call]) -> Proposal | Stop:
        """A value that the request does not spell out counts as the model's invention."""
        entry = next((one for one in self._case.asks if glob_matches(one.request, request)), None)
        if entry is None:
            self.unplanned.append(request)
            return Stop("done", "")
        if len(own) >= len(entry.calls):
            return Stop("declined", entry.error) if entry.error else Stop("done", "")
        call = entry.calls[len(own)]
        sources = {
            name: Source("request" if as_text(one) in request else "model") for name, one in call.arguments.items()
        }
        return Proposal(call.tool, call.arguments, sources)

    async def reads(self, _scopes: tuple[str, ...]) -> list[Tool]:
        return []
