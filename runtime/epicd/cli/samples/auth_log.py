"""An MCP server over an OpenSSH log, with syslog's timestamps or ISO ones."""

import ipaddress
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent

SAMPLE = Path(__file__).with_name("synthetic-auth.log")
MAX_ROWS = 10_000  # as many as a playbook's loop takes
_MAX_LINE = 4096
_Rows = Annotated[CallToolResult, list[dict[str, Any]]]
_ENTRY = re.compile(
    r"(?P<time>[A-Z][a-z]{2} +\d+ [\d:.]+|\d{4}-\d\d-\d\d[T ][\d:.,]+\S*) +(?:\S+ +)?"
    r"sshd[\w-]*(?:\(pam_unix\))?(?:\[(?P<pid>\d+)\])?: "
    r"(?:message repeated (?P<times>\d{1,9}) times: \[ )?(?P<message>.*)"
)
# The client chooses its user name, and may put "from ADDRESS port 22" in it. So a pattern must match up to the line's
# end, where the words are sshd's own. sshd cuts a line at 500 characters, which a name of this length cannot reach.
_PEER = r"(?P<user>.{0,200}) (?P<ip>\S+) port (?P<port>\d+)"
_FROM = r"(?P<user>.{0,200}) from (?P<ip>\S+)(?: port (?P<port>\d+))?"
# A key's id is the client's text too, and comes after the address. Such a line counts only if it has one "from".
_LOGIN = rf"(?:(?!.*ssh2: )|(?!.* from .* from ))(?:invalid user |illegal user )?{_FROM}(?: ssh2(?:: .*)?)?"
_PAM = r"(?:pam_unix\(sshd:auth\): |PAM )?(?:(?P<more>\d{1,9}) more )?authentication failures?; "
_MESSAGES = [
    (outcome, re.compile(rf"{pattern}(?: \[preauth\])?\]?"))  # the last bracket ends a repeated message
    for outcome, pattern in (
        ("failed", rf"Failed \S+ for {_LOGIN}"),
        ("accepted", rf"Accepted \S+ for {_LOGIN}"),
        ("refused", rf"Invalid user {_FROM}"),
        ("refused", rf"(?:error: )?maximum authentication attempts exceeded for {_LOGIN}"),
        ("refused", rf"(?:Connection (?:closed|reset) by|Disconnected from) (?:authenticating|invalid) user {_PEER}"),
        ("pam", rf"{_PAM}.*? rhost=(?P<ip>[^\s\]]*)(?: +user=(?P<user>.*?))? *"),  # here the name comes last
    )
]


@dataclass(frozen=True)
class SshLogin:
    time: str
    outcome: str
    user: str
    ip: str
    port: str | None
    pid: str | None
    times: int


@dataclass
class _Attempts:
    by_port: Counter[str | None] = field(default_factory=Counter)  # each connection's "Failed" lines
    by_pam: int = 0


def read(path: Path) -> Iterator[SshLogin]:
    seen_sshd = False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for line in iter(partial(file.readline, _MAX_LINE), ""):
            if entry := _ENTRY.match(line.strip()):
                seen_sshd = True
                for outcome, pattern in _MESSAGES:
                    if (found := pattern.fullmatch(entry["message"])) and _is_address(found["ip"]):
                        user, groups = (found["user"] or "")[:64], found.groupdict()
                        times = int(entry["times"] or 1) * int(groups.get("more") or 1)
                        yield SshLogin(
                            entry["time"], outcome, user, found["ip"], groups.get("port"), entry["pid"], times
                        )
    if not seen_sshd:
        raise ToolError(f"{path.name} has no line from sshd; it should be plain text, with syslog or ISO timestamps")


def failures(path: Path) -> list[dict[str, Any]]:
    """A connection that was refused with no "Failed" line, as when only keys are allowed, counts once.

    PAM reports the same failures as sshd does, so its lines count only for a process that logged no "Failed" line.
    """
    by_process: defaultdict[tuple[str, str | None], _Attempts] = defaultdict(_Attempts)
    users: defaultdict[str, Counter[str]] = defaultdict(Counter)
    last_seen: dict[str, str] = {}
    for login in read(path):
        if login.outcome == "accepted" or (login.outcome == "refused" and not login.port):
            continue
        attempts = by_process[login.ip, login.pid]
        if login.outcome == "pam":
            attempts.by_pam += login.times
        else:
            attempts.by_port[login.port] += login.times if login.outcome == "failed" else 0
        users[login.ip].update([login.user] if login.user else [])
        last_seen[login.ip] = login.time
    counts = Counter[str]()
    for (ip, _), attempts in by_process.items():
        by_sshd = sum(max(1, failed) for failed in attempts.by_port.values())
        counts[ip] += by_sshd if attempts.by_port.total() else max(by_sshd, attempts.by_pam)
    return [
        {"ip": ip, "count": count, "users": [user for user, _ in users[ip].most_common(3)], "last_seen": last_seen[ip]}
        for ip, count in counts.most_common()
    ]


def server(path: Path) -> MCPServer:
    logs = MCPServer("logs", log_level="WARNING")

    @logs.tool()
    def failed_logins() -> _Rows:
        """Count the failed SSH logins in the auth log for each source address, worst first."""
        return _result(failures(path))

    @logs.tool()
    def accepted_logins() -> _Rows:
        """List which users have signed in successfully over SSH, and from where."""
        counts = Counter((login.user, login.ip) for login in read(path) if login.outcome == "accepted")
        return _result([{"user": user, "ip": ip, "count": count} for (user, ip), count in counts.most_common()])

    return logs


def _result(rows: list[dict[str, Any]]) -> CallToolResult:
    kept = rows[:MAX_ROWS]
    texts = [json.dumps(kept), *([f"These are the first {MAX_ROWS:,} of {len(rows):,} rows."] * (kept != rows))]
    return CallToolResult(content=[TextContent(text=text) for text in texts], structured_content={"result": kept})


def _is_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True
