"""Checks playbooks against the tools that MCP servers and plug-ins have listed."""

import logging

from epicd.config.call_checks import ToolListing, listed_faults, origin_of
from epicd.config.documents.server import Server
from epicd.config.faults import Fault
from epicd.config.snapshot import Snapshot, without_secrets
from epicd.config.validation import of_kind
from epicd.gate.catalog import Catalog
from epicd.policy.active_config import CurrentConfig

log = logging.getLogger(__name__)


class ListedTools:
    """A server may change its tools at any time. So a fault of the active configuration is only ever a warning."""

    def __init__(self, current: CurrentConfig, catalog: Catalog) -> None:
        self._current = current
        self._catalog = catalog
        self._origins: dict[str, str] = {}

    def on_listed(self, name: str) -> None:
        config = self._current().config
        for placed, server in of_kind(config.placed, Server):
            if server.name == name and not server.declares_its_tools:
                self._origins[name] = origin_of(placed)
                for fault in self.faults(config, name)[:20]:
                    log.warning("%s", fault)
                return
        self._origins.pop(name, None)

    def listings(self, *only: str) -> dict[str, ToolListing]:
        """A changed tool gets no schema, since a playbook may be written for either version until it is accepted."""
        entries = {name: self._catalog.entries(name) for name in only or self._origins}
        return {
            name: {
                "origin": self._origins[name],
                "schemas": {one.tool.own_name: {} if one.pinned else one.tool.schema for one in listed},
            }
            for name, listed in entries.items()
            if listed
        }

    def faults(self, config: Snapshot, *only: str) -> list[Fault]:
        return [without_secrets(config.secrets, one) for one in listed_faults(config.placed, self.listings(*only))]

    def new_faults(self, config: Snapshot) -> list[Fault]:
        """The faults that a reload would add, and that therefore refuse it."""
        found = [fault for fault in self.faults(config) if not fault.is_warning]
        known = {fault.message for fault in self.faults(self._current().config)} if found else set()
        return [fault for fault in found if fault.message not in known]
