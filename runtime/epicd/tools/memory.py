"""The `memory` group: saves, recalls and deletes memories within the calling run's scope."""

from functools import partial
from typing import Protocol

from pydantic import Field

from epicd.domain.calls import Outcome, Preview, Trust
from epicd.domain.memories import DEFAULT_IMPORTANCE, MAX_RECALLED, MAX_TEXT, Memory, MemoryDraft, MemoryScope
from epicd.domain.runs import Run
from epicd.domain.values import Json
from epicd.store.database import Transaction
from epicd.tools.base import Arguments, Builtin, ToolContext, ToolGroup, with_source_trust


class MemoryBackend(Protocol):
    def save(self, tx: Transaction, scope: MemoryScope, draft: MemoryDraft, run: Run | None = None) -> Memory: ...

    async def recall(self, scope: MemoryScope, query: str, limit: int) -> list[tuple[Memory, float]]: ...

    def find(self, tx: Transaction, scope: MemoryScope, id_: str) -> Memory: ...

    def delete(self, tx: Transaction, scope: MemoryScope, id_: str, actor: str, run: Run | None = None) -> Memory: ...


class _Save(Arguments):
    text: str = Field(min_length=1, max_length=MAX_TEXT)
    """The fact to remember"""
    importance: float = Field(default=DEFAULT_IMPORTANCE, ge=0, le=1)
    """Importance, from 0 to 1"""


class _Recall(Arguments):
    query: str = Field(min_length=1, max_length=MAX_TEXT)
    """What to recall"""
    limit: int = Field(default=5, ge=1, le=MAX_RECALLED)
    """How many memories at most"""


class _Delete(Arguments):
    id: str = Field(pattern=r"^mem-[0-9a-f]{16}$")
    """The id of the memory"""


def group(memories: MemoryBackend) -> ToolGroup:
    save, recall, delete = (partial(handler, memories) for handler in (_save, _recall, _delete))
    preview = partial(_preview, memories)
    return ToolGroup(
        Builtin("save_memory", "Remember a fact: save a note to memory for later", _Save, save),
        Builtin("recall_memory", "Recall what was remembered: search saved memories", _Recall, recall),
        Builtin("delete_memory", "Forget: delete a saved memory by its id", _Delete, delete, preview),
    )


async def _save(memories: MemoryBackend, ctx: ToolContext, args: _Save) -> Json:
    # The stored call has placeholders where `args` has the real secrets.
    text, trust = ctx.call.arguments["text"], ctx.call.sources["text"].trust or Trust.UNSTRUCTURED
    source = {"user": ctx.run.caller.user, "run": ctx.run.id, "call": ctx.call.id}
    draft = MemoryDraft(text, trust, source, args.importance)
    memory = await ctx.host.store.transact(lambda tx: memories.save(tx, _scope(ctx), draft, ctx.run), run=ctx.run.id)
    return {"id": memory.id, "merged": memory.saves > 1, "trust": memory.trust}


async def _recall(memories: MemoryBackend, ctx: ToolContext, args: _Recall) -> Outcome:
    found = [memory for memory, _ in await memories.recall(_scope(ctx), ctx.call.arguments["query"], args.limit)]
    listed = [
        {"id": memory.id, **memory.as_evidence(), "trust": memory.trust, "run": memory.source.get("run")}
        for memory in found
    ]
    return with_source_trust(listed, (memory.trust for memory in found))


async def _preview(memories: MemoryBackend, ctx: ToolContext, args: _Delete) -> Preview:
    """Show the memory's text, since an id tells an approver nothing."""
    memory = await ctx.host.store.read(lambda tx: memories.find(tx, _scope(ctx), args.id))
    return Preview("".join(f"-{line}\n" for line in memory.text.splitlines()), memory.id)


async def _delete(memories: MemoryBackend, ctx: ToolContext, args: _Delete) -> Json:
    run, actor = ctx.run, ctx.run.caller.user
    memory = await ctx.host.store.transact(lambda tx: memories.delete(tx, _scope(ctx), args.id, actor, run), run=run.id)
    return {"id": memory.id, "deleted": True, "trust": memory.trust}


def _scope(ctx: ToolContext) -> MemoryScope:
    return MemoryScope(ctx.run.agent, ctx.run.workspace)
