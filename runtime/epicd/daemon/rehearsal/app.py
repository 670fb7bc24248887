"""The daemon's App, wired to a case's mocks. No listener, server, model or periodic job is started."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from epicd.agent.advance import Runner
from epicd.agent.context_loader import ContextLoader
from epicd.agent.drivers.planner import PlannerDriver
from epicd.agent.drivers.playbook import PlaybookDriver
from epicd.agent.finish import Finisher
from epicd.agent.steps import Driver, Finish
from epicd.config.call_checks import written_calls
from epicd.config.declared_tools import declared_tools
from epicd.config.documents.playbook_tests import PlaybookCase, PlaybookTest
from epicd.config.documents.server import Server
from epicd.config.files import ConfigFiles
from epicd.config.snapshot import Snapshot
from epicd.daemon.app import App
from epicd.daemon.rehearsal.mocks import MockPlanner, MockServers
from epicd.daemon.reload import ConfigHolder
from epicd.domain.names import any_glob_matches
from epicd.domain.runs import DriverName
from epicd.domain.tools import Servers, Tool
from epicd.runs.context import RunContext

_REAL_GROUPS = ("state",)  # they use nothing but the store


class _FinisherWithoutAnswer(Finisher):
    async def finish(self, context: RunContext, step: Finish) -> None:
        await super().finish(context, replace(step, answer=""))


class RehearsalApp(App):
    def __init__(self, config: Snapshot, case: PlaybookCase, state: Path) -> None:
        self.mock_servers, self.mock_planner = MockServers(config, case), MockPlanner(case)
        holder = ConfigHolder(lambda: ConfigFiles(config.root, {}, ()), lambda _: config)
        super().__init__(holder, state, state / "epicd.sock", None)

    async def list_tools(self, suite: PlaybookTest, case: PlaybookCase) -> None:
        """An MCP server offers each tool that a step or the case names, and takes any arguments."""
        config = self.current().config
        named = {call.tool for call in written_calls(config.placed)}
        named |= {call.tool for ask in case.asks for call in ask.calls}
        for name, server in config.servers.items():
            own = sorted(tool for tool in named if tool.partition(".")[0] == name)
            tools = declared_tools(server) or [
                Tool(name, tool.partition(".")[2], "", {}, any_glob_matches(suite.destructive, tool)) for tool in own
            ]
            await self.catalog.update(name, tools)
            self._use_real_groups(server)

    def _use_real_groups(self, server: Server) -> None:
        if groups := tuple(group for group in server.builtin if group in _REAL_GROUPS):
            source = self._builtin_source(server.model_copy(update={"builtin": groups}))
            self.mock_servers.real |= {tool.name: source for tool in source.tools()}

    def _servers(self) -> Servers:
        return self.mock_servers

    def _runner(self, drivers: Mapping[DriverName, Driver], finisher: Finisher) -> Runner:
        """Leaves out all that needs a model: planning, a run's passages and memories, and its answer."""
        playbook = PlaybookDriver(PlannerDriver(self.mock_planner.plan, self.mock_planner.reads))
        return Runner(
            self.store,
            self.journal,
            self.gate,
            ContextLoader(self.store, self.journal, self.current),
            {"playbook": playbook, "direct": drivers["direct"]},
            _FinisherWithoutAnswer(**vars(finisher)),
        )
