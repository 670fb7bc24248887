"""An MCP server over an OpenSSH log, with syslog's timestamps or ISO ones."""

import ipaddress
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

SAMPLE = Path(__file__).with_name("synthetic-auth.log")
MAX_ADDRESSES = 100
_MAX_LINE = 4096
_ENTRY = re.compile(
    r"(?P<time>[A-Z][a-z]{2} +\d+ [\d:.]+|\d{4}-\d\d-\d\d[T ][\d:.,]+\S*) +(?:\S+ +)?sshd[\w-]*(?:\[\d+\])?: "
    r"(?:message repeated (?P<times>\d{1,9}) times: \[ )?(?P<message>.*)"
)
# The client chooses its user name, and may put "from ADDRESS port 22" in it. The last such words are sshd's own.
_PEER = r"(?P<user>.*) (?P<ip>[\da-fA-F:.]+) port (?P<port>\d+)"
_FROM = r"(?P<user>.*) from (?P<ip>[\da-fA-F:.]+)(?: port (?P<port>\d+))?"
_MESSAGES = (
    ("failed", re.compile(rf"Failed \S+ for (?:invalid user )?{_FROM}")),
    ("accepted", re.compile(rf"Accepted \S+ for {_FROM}")),
    ("refused", re.compile(rf"Invalid user {_FROM}")),
    ("refused", re.compile(rf"(?:Connection closed by|Disconnected from) (?:authenticating|invalid) user {_PEER}")),
)


@dataclass(frozen=True)
class SshLogin:
    time: str
    outcome: str
    user: str
    ip: str
    port: str | None
    times: int


def read(path: Path) -> Iterator[SshLogin]:
    seen_sshd = False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for line in iter(partial(file.readline, _MAX_LINE), ""):
            if entry := _ENTRY.match(line.strip()):
                seen_sshd = True
                for outcome, pattern in _MESSAGES:
                    if (found := pattern.match(entry["message"])) and _is_address(found["ip"]):
                        user, times = found["user"][:64], int(entry["times"] or 1)
                        yield SshLogin(entry["time"], outcome, user, found["ip"], found["port"], times)
    if not seen_sshd:
        raise ToolError(f"{path.name} has no line from sshd; it should be plain text, with syslog or ISO timestamps")


def failures(path: Path) -> list[dict[str, Any]]:
    """A connection that was refused with no "Failed" line, as when only keys are allowed, counts once."""
    connections: defaultdict[str, Counter[str | None]] = defaultdict(Counter)
    users: defaultdict[str, Counter[str]] = defaultdict(Counter)
    last_seen: dict[str, str] = {}
    for login in read(path):
        if login.outcome == "failed" or (login.outcome == "refused" and login.port):
            connections[login.ip][login.port] += login.times if login.outcome == "failed" else 0
            users[login.ip][login.user] += 1
            last_seen[login.ip] = login.time
    counts = Counter({ip: sum(max(1, failed) for failed in ports.values()) for ip, ports in connections.items()})
    return [
        {"ip": ip, "count": count, "users": [user for user, _ in users[ip].most_common(3)], "last_seen": last_seen[ip]}
        for ip, count in counts.most_common(MAX_ADDRESSES)
    ]


def server(path: Path) -> MCPServer:
    logs = MCPServer("logs", log_level="WARNING")

    @logs.tool()
    def failed_logins() -> list[dict[str, Any]]:
        """Count the failed SSH logins in the auth log for each source address, worst first, up to 100 addresses."""
        return failures(path)

    @logs.tool()
    def accepted_logins() -> list[dict[str, Any]]:
        """List which users have signed in successfully over SSH, and from where."""
        counts = Counter((login.user, login.ip) for login in read(path) if login.outcome == "accepted")
        return [{"user": user, "ip": ip, "count": count} for (user, ip), count in counts.most_common(MAX_ADDRESSES)]

    return logs


def _is_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True
