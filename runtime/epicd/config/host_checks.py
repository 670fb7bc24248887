"""Checks the programs and files that a configuration needs. The daemon would notice them missing only on use."""

import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from epicd.config import bubblewrap, themes
from epicd.config.commands import requirements
from epicd.config.documents.agent import Agent
from epicd.config.documents.knowledge import Knowledge
from epicd.config.documents.server import Server
from epicd.config.documents.web_and_mail import WebConfig
from epicd.config.faults import ConfigError, Fault
from epicd.config.log_checks import log_fault
from epicd.config.snapshot import Snapshot, without_secrets
from epicd.config.validation import of_kind
from epicd.config.yaml12 import Problem
from epicd.domain.errors import EpicdError
from epicd.domain.names import any_glob_matches


def warnings(config: Snapshot) -> Iterator[Fault]:
    """These are not faults, since a configuration is often checked on one machine and used on another."""
    unmet = (*unmet_requirements(config), *unreadable_logs(config))
    yield from (replace(fault, message=f"warning: {fault.message}") for fault in unmet)
    for placed in config.placed:
        if isinstance(document := placed.document, Server):
            yield from (placed.fault(path, f"warning: {problem}") for path, problem in _missing_for(config, document))
        elif isinstance(document, Knowledge):
            for index, name in enumerate(document.paths):
                if not os.path.exists(path := config.root / name):  # noqa: PTH110 (it never raises)
                    yield placed.fault(("paths", index), f"warning: there is no {path}, so nothing in it is indexed")


def unmet_requirements(config: Snapshot) -> Iterator[Fault]:
    for placed, server in of_kind(config.placed, Server):
        for path, problem in requirements.unmet(placed, server, config.root):
            yield without_secrets(config.secrets, placed.fault(path, problem))


def unreadable_logs(config: Snapshot) -> Iterator[Fault]:
    for placed, agent in of_kind(config.placed, Agent):
        for index, trigger in enumerate(agent.triggers):
            if problem := log_fault(trigger, config.root):
                yield without_secrets(config.secrets, placed.fault(("triggers", index, trigger.kind), problem))


def check_themes(config: Snapshot) -> Iterator[Fault]:
    for folder in sorted({config.root / server.themes for server in config.servers.values() if server.themes}):
        for path in () if _error_of(partial(themes.files_in, folder)) else themes.files_in(folder):
            try:
                themes.read(path)
            except ConfigError as error:
                yield from error.faults


def _missing_for(config: Snapshot, server: Server) -> Iterator[Problem]:
    globs = [glob for agent in config.agents.values() for glob in agent.tools]
    browses = "web" in server.builtin and any_glob_matches(globs, f"{server.name}.browser_navigate")
    if (browses or bubblewrap.is_used_by(server)) and (problem := _error_of(bubblewrap.program)):
        yield ("builtin" if server.builtin else "sandbox",), problem
    if browses and (problem := _error_of(partial((web := server.web or WebConfig()).program, config.root))):
        yield ("web", "browser") if web.browser else ("builtin",), problem
    if "git" in server.builtin and not shutil.which("git", path="/usr/local/bin:/usr/bin:/bin"):  # as in a sandbox
        yield ("builtin",), "git is not installed; run `apt install git` or `dnf install git`"
    if server.themes and (problem := _error_of(partial(themes.files_in, config.root / server.themes))):
        yield ("themes",), problem


def _error_of(attempt: Callable[[], object]) -> str | None:
    try:
        attempt()
    except EpicdError as error:
        return str(error)
    return None
