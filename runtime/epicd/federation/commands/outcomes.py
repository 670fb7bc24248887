"""Turns a finished program into a call's outcome."""

import json
import re

from epicd.config.commands.requirements import USE_THE_HELPER
from epicd.config.documents.commands import Command
from epicd.config.documents.server import Server
from epicd.domain.calls import CallState, Outcome
from epicd.domain.decoding import parse_json, parse_json_lines
from epicd.domain.errors import InvalidError
from epicd.domain.times import format_duration
from epicd.domain.values import storable
from epicd.federation.commands.process import Finished

_DENIED = re.compile(
    r"permission denied|operation not permitted|access denied|insufficient permissions|authentication required"
    r"|must be root|read-only file system",
    re.IGNORECASE,
)


def outcome_of(server: Server, command: Command, finished: Finished) -> Outcome:
    program, status = command.program, finished.status
    if finished.stdout is None and command.effect == "read":
        return Outcome(CallState.FAILED, _too_much(command))
    if status is None:
        limit = format_duration(server.timeout_of(command))
        flood = f"; {_too_much(command)}" if finished.stdout is None else ""
        return Outcome(CallState.UNKNOWN, f"{program} was stopped at its timeout of {limit}{flood}")
    if status < 0:
        return Outcome(CallState.UNKNOWN, f"{program} was killed by signal {-status}")
    if status not in command.exit_codes:
        denied = permission_fault(server, command, finished)
        reason = f"{denied}. It exited" if denied else f"{program} exited"
        # Not shortened here: the gate must see a secret whole to take it out.
        said = finished.stderr.strip() or (finished.stdout or "").strip()
        return Outcome(CallState.FAILED, f"{reason} with status {status}" + (f": {said}" if said else ""))
    try:
        return Outcome(CallState.SUCCEEDED, _result(command, finished.stdout))
    except InvalidError as error:
        if command.effect == "read":
            return Outcome(CallState.FAILED, str(error))
        # The change was made, and a failure would invite a second one.
        return Outcome(CallState.SUCCEEDED, f"{program} succeeded, but its output is not kept: {error}")


def permission_fault(server: Server, command: Command, finished: Finished) -> str | None:
    """Names the setting that is probably missing, if the program says that it was denied something."""
    if finished.status in command.exit_codes or not _DENIED.search(finished.stderr):
        return None
    if server.privileged:
        fix = "grant it with CapabilityBoundingSet= or ReadWritePaths= in `systemctl edit epicd-helper`"
    else:
        fix = f"grant it with SupplementaryGroups= or ReadWritePaths= in `systemctl edit epicd`, or {USE_THE_HELPER}"
    return f"{command.program} lacks a permission: {fix}"


def _too_much(command: Command) -> str:
    return f"{command.program} printed more than its max_output of {command.max_output:,} bytes"


def _result(command: Command, stdout: str | None) -> str:
    if stdout is None:
        raise InvalidError(_too_much(command))
    text, name = storable(stdout), f"the output of {command.program}"
    if command.output == "text":
        return text
    if command.output == "lines":
        value = [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")] if text else []
    else:
        value = parse_json(text, name) if command.output == "json" else parse_json_lines(text, name)
    return json.dumps(value, ensure_ascii=False)
