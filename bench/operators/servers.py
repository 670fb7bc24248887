"""Tool lists of the MCP servers in servers.yaml, fetched on first use and cached outside the repository."""

import hashlib
import json
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any, Literal

import anyio
import yaml
from mcp import Client, StdioServerParameters
from pydantic import BaseModel

from epicd.config.paths import cache_dir

LIST_TIMEOUT_SECONDS = 120


class Server(BaseModel, extra="forbid"):
    registry: Literal["npm", "pypi"]
    package: str
    command: list[str]
    env: dict[str, str]
    writes: list[str]


def servers() -> dict[str, Server]:
    entries = yaml.safe_load(Path(__file__).with_name("servers.yaml").read_bytes())
    return {name: Server.model_validate(entry) for name, entry in entries.items()}


@cache
def catalog(name: str) -> dict[str, Any]:
    """A server's `tools` and `writes`, in the format of the shared server-*.json files."""
    server = servers()[name]
    folder = cache_dir() / "bench" / f"{name}-{_digest(server.package)}"
    # Arguments and environment variables decide which tools a server offers.
    cached = folder / f"tools-{_digest([server.command, server.env])}.json"
    if not cached.exists():
        listed = anyio.run(_list_tools, server, _install(server, folder))
        partial = cached.with_suffix(".partial")
        partial.write_text(json.dumps(listed))
        partial.replace(cached)
    tools = json.loads(cached.read_bytes())
    if unknown := set(server.writes) - {tool["name"] for tool in tools}:
        raise ValueError(f"servers.yaml: {name} does not offer these tools in `writes`: {', '.join(sorted(unknown))}")
    return {"tools": tools, "writes": server.writes}


def _install(server: Server, folder: Path) -> Path:
    """Install the package unless it is installed, and return the server's executable."""
    if server.registry == "npm":
        programs = folder / "node_modules" / ".bin"
        steps = [["npm", "install", "--prefix", ".", "--ignore-scripts", "--no-audit", "--no-fund", server.package]]
    else:
        programs = folder / "venv" / "bin"
        steps = [
            [sys.executable, "-m", "venv", "venv"],
            [str(programs / "pip"), "install", "--quiet", "--no-compile", server.package],
        ]
    marker = folder / "installed"
    if not marker.exists():
        folder.mkdir(parents=True, exist_ok=True)
        for step in steps:
            subprocess.run(step, cwd=folder, stdout=subprocess.DEVNULL, check=True)
        marker.touch()
    return programs / server.command[0]


async def _list_tools(server: Server, program: Path) -> list[dict[str, Any]]:
    # Some servers load a .env file from the working directory, which could hold real credentials.
    parameters = StdioServerParameters(
        command=str(program), args=server.command[1:], env=server.env, cwd=program.parent
    )
    with anyio.fail_after(LIST_TIMEOUT_SECONDS):
        async with Client(parameters) as client:
            page = await client.list_tools()
            tools = list(page.tools)
            while page.next_cursor:
                page = await client.list_tools(cursor=page.next_cursor)
                tools += page.tools
    fields = {"name", "description", "input_schema", "annotations"}
    return [tool.model_dump(mode="json", by_alias=True, exclude_none=True, include=fields) for tool in tools]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
