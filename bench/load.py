"""The daemon under load, at full size and at one tenth: `python -m bench.load [PART...]`."""

import asyncio
import json
import os
import socket
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

from bench.parts import chosen
from mcp import Client, StdioServerParameters
from tests.support.daemon import BIN, ROOT, Daemon
from tests.support.documents import agent, policy

SERVER = [sys.executable, str(ROOT / "tests/support/sdk_server.py")]
DOCUMENTS = [{"kind": "Server", "name": "s", "command": SERVER}, policy(tiers={"auto": ["read"]}), agent()]
PROXY = [str(BIN.parent / "fastmcp/bin/python"), str(ROOT / "bench/proxy.py"), *SERVER]
TURNS = 5  # the two sides alternate, so that background load affects both


@contextmanager
def running():
    with tempfile.TemporaryDirectory() as folder, Daemon(folder) as daemon:
        yield daemon.write(*DOCUMENTS).start()


def governed(daemon, calls, clients, tool="s.read", state="completed"):
    """The seconds that each call took, over connections that stay open."""
    body = json.dumps({"agent": "a", "tool": tool, "arguments": {}, "wait": 60}).encode()

    def client(_):
        with closing(HTTPConnection("epicd")) as connection:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.connect(str(daemon.socket))
            taken = []
            for _ in range(calls // clients):
                started = time.perf_counter()
                connection.request("POST", "/v1/calls", body)
                assert json.load(connection.getresponse())["state"] == state
                taken.append(time.perf_counter() - started)
            return taken

    with ThreadPoolExecutor(clients) as pool:
        return [one for taken in pool.map(client, range(clients)) for one in taken]


async def bare(session, calls, clients, tool="read", arguments=None):
    async def client():
        taken = []
        for _ in range(calls // clients):
            started = time.perf_counter()
            assert not (await session.call_tool(tool, arguments or {})).is_error
            taken.append(time.perf_counter() - started)
        return taken

    return [one for taken in await asyncio.gather(*(client() for _ in range(clients))) for one in taken]


async def compared(daemon, calls, clients):
    """Median seconds per call and calls per second, for the bare client and then the daemon."""
    async with Client(StdioServerParameters(command=SERVER[0], args=SERVER[1:])) as session:
        sides = (lambda n: bare(session, n, clients), lambda n: asyncio.to_thread(governed, daemon, n, clients))
        taken, spent = ([], []), [0.0, 0.0]
        for side in sides:
            await side(100)
        for _ in range(TURNS):
            for index, side in enumerate(sides):
                started = time.perf_counter()
                taken[index].extend(await side(calls // TURNS))
                spent[index] += time.perf_counter() - started
    return [(statistics.median(some), len(some) / total) for some, total in zip(taken, spent, strict=True)]


def latency(share):
    with running() as daemon:
        (base, _), (ours, _) = asyncio.run(compared(daemon, calls := 2000 // share, 1))
    print(f"{calls:,} calls in turn: {ours * 1000:.2f} ms governed, {base * 1000:.2f} ms bare, {ours / base:.2f}x")


def throughput(share):
    with running() as daemon:
        (_, base), (_, ours) = asyncio.run(compared(daemon, 5000 // share, clients := 50 // share))
    print(f"{clients} clients: {ours:.0f} calls/s governed, {base:.0f} bare, {ours / base:.2f} of it")


def gateway(share):
    """One SDK client on stdio: to the server itself, through FastMCP's proxy, and through `epicctl mcp`."""

    async def medians(daemon):
        ours = [str(BIN / "epicctl"), f"--socket={daemon.socket}", "mcp", "--agent=a"]
        sides, taken = [], ([], [], [])
        async with AsyncExitStack() as stack:
            for command, *call in ([SERVER], [PROXY], [ours, "call_tool", {"tool": "s.read"}]):
                client = Client(StdioServerParameters(command=command[0], args=command[1:]))
                sides.append((await stack.enter_async_context(client), call))
            for turn in range(TURNS + 1):
                for (session, call), some in zip(sides, taken, strict=True):
                    some += (await bare(session, calls // TURNS, 1, *call)) * bool(turn)  # the first turn warms up
        return [statistics.median(some) * 1000 for some in taken]

    calls = 2000 // share
    with running() as daemon:
        base, proxy, ours = asyncio.run(medians(daemon))
    print(
        f"{calls:,} MCP calls in turn: {ours:.2f} ms by the gateway, {proxy:.2f} ms by FastMCP's proxy, "
        f"{base:.2f} ms bare; the gateway is {ours / proxy:.2f}x the proxy"
    )


def megabytes(daemon):
    return int(Path(f"/proc/{daemon.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def idle_percent(daemon, seconds=20):
    def used():
        fields = Path(f"/proc/{daemon.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    time.sleep(2)
    before = used()
    time.sleep(seconds)
    return 100 * (used() - before) / seconds


def waiting(share):
    with running() as daemon:
        governed(daemon, 100, 10)
        empty, before = idle_percent(daemon), megabytes(daemon)
        governed(daemon, count := 10_000 // share, 10, "s.get_rows", "waiting")
        assert daemon.get("/v1/status")["pending"]["approvals"] == count
        cpu, growth = idle_percent(daemon), megabytes(daemon) - before
    print(f"{count:,} runs waiting: {cpu:.2f}% of a core when idle ({empty:.2f}% with none), {growth:+.1f} MB")


def memory(share):
    with running() as daemon:
        sizes = [governed(daemon, 10_000 // share, 10) and megabytes(daemon) for _ in range(5)]
    listed = ", ".join(f"{size:.1f}" for size in sizes)
    print(
        f"MB after each fifth of {50_000 // share:,} calls: {listed}; the last is {sizes[-1] / sizes[0]:.3f}x the first"
    )


def reload(share):
    def write(version):
        steps = [{"id": "r", "call": "s.read"}, {"call": "s.get_rows", "when": "size(steps.r) > 1"}]
        for n in range(count):
            triggers = [{"cron": f"{n % 60} 3 {version + 1} 1 *"}]
            one = agent(f"a{n}", ["s.*"], description=f"version {version}", steps=steps, triggers=triggers)
            daemon.write(one, name=f"../{version}/{n}.yaml")

    count, taken = 1000 // share, []
    with running() as daemon:
        for version in range(5):
            write(version)
            (link := daemon.folder / "link").symlink_to(daemon.folder / str(version))
            link.replace(daemon.config / "many.d")
            started = time.perf_counter()
            daemon.post("/v1/reload")
            taken.append(time.perf_counter() - started)
            assert {one["description"] for one in daemon.get("/v1/agents")} == {None, f"version {version}"}
            time.sleep(2)
    print(f"reload of {count:,} changed files, each a playbook with a trigger: {statistics.median(taken):.2f} s")


def main():
    for part in chosen((latency, throughput, gateway, waiting, memory, reload), __doc__):
        for share in (10, 1):
            part(share)


if __name__ == "__main__":
    main()
