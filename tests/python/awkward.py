"""Plug-ins that misbehave on request. test_plugins.py registers them."""

import asyncio
import json
import sys
import threading
from pathlib import Path

from pydantic import BaseModel

import epicd


class Switch(BaseModel):
    control: Path  # what it holds says what to do
    api_token: str = ""
    sizes: list[int] = []


def tools(settings: Switch):
    if settings.control.read_text() == "down":
        raise ConnectionError(f"{settings.api_token} was refused")

    async def stubborn(_):
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            await asyncio.Event().wait()

    async def leave(_):
        sys.exit(3)

    runs = {
        "read_settings": lambda _: {"said": f"it is {settings.api_token}", "sizes": settings.sizes},
        "read_hung": lambda _: threading.Event().wait(),
        "read_stubborn": stubborn,
        "read_exit": leave,
        "read_bug": lambda arguments: arguments["missing"],
        "no name!": print,
    }
    return [epicd.Tool(name=name, description="", schema={}, run=run) for name, run in runs.items()]


def sink(events, settings: Switch):
    order = settings.control.read_text()
    with settings.control.with_suffix(".seen").open("a") as file:
        print(json.dumps([order, [event.id for event in events]]), file=file)
    if order == "fail":
        raise OSError(f"no room for {settings.api_token}")
    if order == "hang":
        threading.Event().wait()


def prompt(given):
    if "BREAK" in given.request:
        raise ValueError("no")
    return f"Builder got {given!r}"


def unannotated(settings):
    return []


async def guard(attempt, settings: Switch):
    settings.control.write_text(json.dumps(vars(attempt)))
    answer = attempt.arguments.pop("guard", None)
    if answer == "hang":
        await asyncio.Event().wait()
    if answer == "raise":
        raise OSError(f"{settings.api_token} was refused")
    return epicd.Objection(*answer) if isinstance(answer, list) else answer
