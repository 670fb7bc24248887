"""The sandbox's overhead per command: `python -m bench.sandbox`. See docs/design/sandbox.md."""

import argparse
import asyncio
import os
import statistics
import tempfile
import time
from asyncio.subprocess import PIPE
from pathlib import Path
from types import SimpleNamespace

from tests.support.daemon import Daemon
from tests.support.documents import agent, loaded
from tests.tools.boxes import FREE, builtin, given

from epicd.tools.base import ToolContext
from epicd.tools.cancellations import Cancellations
from epicd.tools.path_guard import PathGuard
from epicd.tools.sandbox.commands import CommandRunner
from epicd.tools.shell import ExecuteCommand, ShellTools

TARGET_MS = 30


async def compare(folder, rounds):
    """Alternate the variants, so that noise affects all equally. Each is timed until its last process exits."""
    config = loaded("kind: Server\nname: w\nbuiltin: shell", root=folder / "config")
    places = PathGuard(lambda: SimpleNamespace(config=config), folder / "state", folder / "socket")
    run, call = SimpleNamespace(id="", workspace="default"), SimpleNamespace(tier=None, preview=None)
    use = ToolContext(run, call, config.servers["w"], SimpleNamespace(places=places, cancellations=Cancellations()))
    tool, arguments = ShellTools(CommandRunner()).group().tools[0], ExecuteCommand(command="echo hello")

    async def plain():
        process = await asyncio.create_subprocess_exec("/bin/bash", "-c", arguments.command, stdout=PIPE, stderr=PIPE)
        return (await process.communicate())[0].decode()

    async def sandboxed():
        await tool.preview(use, arguments)
        return (await tool.run(use, arguments))["stdout"]

    async def through_the_daemon():
        return given(daemon, "w.execute_command", command=arguments.command)["stdout"]

    times = {plain: [], sandboxed: [], through_the_daemon: []}
    with Daemon(folder / "daemon", scripted=True) as daemon:
        daemon.write(builtin("w", "shell"), agent(), FREE).start()
        for _ in range(rounds):
            for way, taken in times.items():
                began = time.perf_counter()
                assert await way() == "hello\n"
                taken.append(1000 * (time.perf_counter() - began))
    return {way.__name__.replace("_", " "): taken for way, taken in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    with tempfile.TemporaryDirectory() as folder:
        times = asyncio.run(compare(Path(folder), parser.parse_args().rounds))
    for name, taken in times.items():
        print(f"{name}: median {statistics.median(taken):.1f} ms, p95 {statistics.quantiles(taken, n=20)[-1]:.1f} ms")
    added = statistics.median(times["sandboxed"]) - statistics.median(times["plain"])
    verdict = "met" if added < TARGET_MS else "missed"
    print(f"the sandbox adds {added:.1f} ms, as uid {os.geteuid()}; the target of {TARGET_MS} ms is {verdict}")


if __name__ == "__main__":
    main()
