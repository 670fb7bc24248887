"""The `discovery` group: a run looks up its own tools, skills and results."""

import asyncio
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from pydantic import Field

from epicd.config.skills import SkillFile
from epicd.domain.calls import Call, CallState, Outcome
from epicd.domain.decoding import decode_text
from epicd.domain.errors import ForbiddenError, InvalidError, NotFoundError
from epicd.domain.names import did_you_mean
from epicd.domain.runs import Run
from epicd.domain.skills import Skill, describes_tools
from epicd.domain.tools import Tool
from epicd.domain.values import Json, as_text, shorten
from epicd.policy import screening
from epicd.tools.base import Arguments, Builtin, ToolContext, ToolGroup, with_source_trust
from epicd.tools.files.confinement import FileRoot

MAX_REFERENCE_BYTES = 1 << 20
PAGE_CHARACTERS = 8000
_MAX_LISTED = 100


class RunResources(Protocol):
    """The tools, skills and results that a run may access."""

    async def tools(self, run: Run) -> Sequence[Tool]: ...

    async def skills(self, run: Run) -> dict[str, SkillFile]: ...

    async def results(self, run: Run) -> Sequence[Call]:
        """Results from the run's thread, attachments and own calls, oldest first."""

    async def load(self, run: Run, skill: Skill) -> None: ...


class _Doc(Arguments):
    tool: str = Field(max_length=500)
    """The name of the tool."""


class _Skill(Arguments):
    name: str = Field(max_length=200)
    """The name of the skill."""
    file: str | None = Field(None, min_length=1, max_length=1000)
    """One of its reference files, such as references/ports.md."""


class _Result(Arguments):
    id: str | None = Field(None, max_length=500)
    """The id of a call or an attachment, or the name of the tool that gave the result. If left out, the latest."""
    query: str | None = Field(None, min_length=1, max_length=500)
    """Only the items that hold this text."""
    offset: int = Field(0, ge=0)
    """How many items to skip."""
    limit: int = Field(50, ge=1, le=1000)
    """The most items to return."""


def group(resources: RunResources) -> ToolGroup:
    doc, skill, result = (partial(handler, resources) for handler in (_read_doc, _load_skill, _read_result))
    return ToolGroup(
        Builtin("read_tool_doc", "Read the documentation and parameters of a tool.", _Doc, doc),
        Builtin("load_skill", "Load the instructions of a skill.", _Skill, skill),
        Builtin("read_tool_result", "Page through or search an earlier result.", _Result, result),
    )


async def _read_doc(resources: RunResources, ctx: ToolContext, args: _Doc) -> Outcome:
    tools = await resources.tools(ctx.run)
    found = [tool for tool in tools if tool.name == args.tool] or [tool for tool in tools if tool.own_name == args.tool]
    if not found:
        hint = did_you_mean(args.tool, [tool.name for tool in tools[:1000]])
        raise NotFoundError(f'this run has no tool "{args.tool}"{hint}')
    if len(found) > 1:
        raise InvalidError(f"several tools have that name; say which: {', '.join(tool.name for tool in found[:10])}")
    doc = {"tool": found[0].name, "description": found[0].description, "input_schema": found[0].schema}
    return with_source_trust(doc, [ctx.host.current().config.servers[found[0].server].trust])


async def _load_skill(resources: RunResources, ctx: ToolContext, args: _Skill) -> Json:
    skills, name = await resources.skills(ctx.run), args.name.lower()
    if name not in skills:
        hint = did_you_mean(name, skills) or (f"; it has {shorten(', '.join(skills), 500)}" if skills else "")
        raise NotFoundError(f'the agent "{ctx.run.agent}" has no skill "{args.name}"{hint}')
    found, folder = skills[name], (ctx.host.current().config.root / skills[name].file).parent
    if args.file:
        return {"skill": name, "file": args.file, "text": await asyncio.to_thread(_read_reference, folder, args.file)}
    if found.by_name_only and (source := ctx.call.sources["name"]).kind not in ("request", "config"):
        raise ForbiddenError(f'the skill "{name}" is loaded only when it is asked for, not from a {source.kind}')
    files = await asyncio.to_thread(reference_files, folder)
    await resources.load(ctx.run, found.skill)
    return {"skill": name, "description": found.skill.description, "instructions": found.skill.body, "files": files}


def reference_files(folder: Path) -> list[str]:
    """List a skill's folder and one level below, the depth that the skill format advises. Blocking."""
    paths = (path.relative_to(folder) for pattern in ("*", "*/*") for path in folder.glob(pattern) if path.is_file())
    names = sorted(str(path) for path in paths if not _is_hidden(path.parts) and str(path).lower() != "skill.md")
    return names[:_MAX_LISTED]


def _read_reference(folder: Path, name: str) -> str:
    with FileRoot(folder.resolve(), ()).resolve(name) as entry:
        if _is_hidden(entry.parts):
            raise ForbiddenError("a hidden file is no part of a skill")
        data = entry.read(MAX_REFERENCE_BYTES)
    return decode_text(data, name)


def _is_hidden(parts: Sequence[str]) -> bool:
    return any(part.startswith(".") for part in parts)


async def _read_result(resources: RunResources, ctx: ToolContext, args: _Result) -> Outcome:
    call = await earlier_result(resources, ctx, args.id)
    return with_source_trust(await asyncio.to_thread(_paged, call, args), [call.trust])


async def earlier_result(resources: RunResources, ctx: ToolContext, name: str | None) -> Call:
    """The latest result with this call id or tool name, filtered as for a model."""
    results = await resources.results(ctx.run)
    # Tool documentation must never reach a generator, and a page of it would.
    stored = [call for call in results if call.state is CallState.SUCCEEDED and not describes_tools(call)]
    named = [call for call in stored if name in (call.id, call.tool, call.own_name)]
    found = named if name else [call for call in stored if call.own_name != ctx.call.own_name]
    if not found:
        raise NotFoundError("there is no such result in this run or in the last turns of its thread")
    if not (call := found[-1]).signals:
        return call
    # Filter before paging, since an injected sentence might not be recognised once split.
    return await asyncio.to_thread(call.with_output, screening.without_injections)


def _paged(call: Call, args: _Result) -> Json:
    wanted = (args.query or "").casefold()
    items = [item for item in _items(call.value) if wanted in as_text(item).casefold()]
    page, room = list[Any](), PAGE_CHARACTERS
    for item in items[args.offset : args.offset + args.limit]:
        if (room := room - len(as_text(item))) < 0 and page:
            break
        page.append(item)
    end = args.offset + len(page)
    next_offset = end if end < len(items) else None
    note = {"note": shorten(call.note, PAGE_CHARACTERS)} if call.note else {}
    return {"id": call.id, "total": len(items), "offset": args.offset, "next": next_offset, "items": page} | note


def _items(value: Any) -> Iterator[Any]:
    """Split into lines or members. A value keeps its field name, which redaction and pseudonyms rely on."""
    if isinstance(value, str):
        for line in value.splitlines():
            yield from (line[start : start + PAGE_CHARACTERS] for start in range(0, len(line) or 1, PAGE_CHARACTERS))
    elif isinstance(value, dict):
        for key, member in value.items():
            parts = _items(member) if member and isinstance(member, list) else _split_if_large(member)
            yield from ({key: part} for part in parts)
    elif isinstance(value, list):
        for member in value:
            yield from _split_if_large(member)
    else:
        yield value


def _split_if_large(value: Any) -> Iterator[Any]:
    return iter([value]) if len(as_text(value)) <= PAGE_CHARACTERS else _items(value)
