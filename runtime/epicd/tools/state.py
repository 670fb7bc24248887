"""The `state` group: keys and counters that last from one run to the next. It needs only a store."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any, TypeVar

from pydantic import Field

from epicd.config.documents.fields import checked_by
from epicd.domain import times
from epicd.domain.calls import CallState, Outcome, Trust
from epicd.domain.errors import ConflictError, InvalidError, TooLargeError
from epicd.domain.names import new_id
from epicd.domain.state import MAX_COUNTER, MAX_KEY_LENGTH, MAX_KEYS, MAX_VALUE_BYTES, StateKey, StateScope
from epicd.domain.text import STAND_IN
from epicd.domain.tools import CallContext
from epicd.domain.values import Json, canonical
from epicd.store.database import Store, Transaction
from epicd.tools.base import Arguments, Builtin, ToolGroup

A = TypeVar("A", bound=Arguments)
_Ttl = Annotated[str, Field(max_length=100), checked_by(times.parse_duration)]
_Reply = tuple[Json, Sequence[StateKey]]  # the result, and the keys that it was made from


class _Key(Arguments):
    key: str = Field(min_length=1, max_length=MAX_KEY_LENGTH)
    """The name of the key"""


class _Get(_Key):
    default: Any = None
    """The value to give if there is no such key"""


class _Set(_Key):
    value: Any
    """Any JSON value"""
    ttl: _Ttl | None = None
    """How long the key lasts, such as 15m or 7d"""
    if_absent: bool = False
    """Leave an existing key as it is"""


class _Increment(_Key):
    by: int = Field(default=1, ge=-MAX_COUNTER, le=MAX_COUNTER)
    """The number to add"""
    ttl: _Ttl | None = None
    """How long a new counter lasts, such as 15m or 7d"""


class _List(Arguments):
    prefix: str = Field(default="", max_length=MAX_KEY_LENGTH)
    """List only the keys that begin with this"""
    after: str = Field(default="", max_length=MAX_KEY_LENGTH)
    """List only the keys that sort after this one"""
    limit: int = Field(default=100, ge=1, le=1000)
    """How many keys at most"""


def group(store: Store) -> ToolGroup:
    def tool(name: str, description: str, model: type[A], work: Callable[[CallContext, A, Transaction], _Reply]) -> Any:
        async def run(ctx: CallContext, args: A) -> Outcome:
            # An agent's calls take turns, in a cluster too, so a read and the write that follows it are atomic.
            result, entries = await store.transact(partial(work, ctx, args), lock=f"state {ctx.run.agent}")
            trust, signals = _lowest_trust(ctx, entries), {sign for one in entries for sign in one.signals}
            text = json.dumps(result, ensure_ascii=False)
            return Outcome(CallState.SUCCEEDED, text, trust=trust, signals=tuple(sorted(signals)))

        return Builtin(name, description, model, run, _check)

    return ToolGroup(
        tool("get_key", "Get the value of a state key that an earlier run saved", _Get, _get),
        tool("list_keys", "List the saved state keys with their values", _List, _list),
        tool("set_key", "Set a state key: save a value for later runs", _Set, _set),
        tool("increment_key", "Increment a state key: add to a counter that later runs share", _Increment, _increment),
        tool("delete_key", "Delete a saved state key", _Key, _delete),
    )


async def _check(ctx: CallContext, args: Arguments) -> None:
    for name, value in ctx.call.arguments.items():
        if STAND_IN.search(canonical(value)):
            raise InvalidError(f"{name} looks as if it holds a secret, and state is stored unencrypted")
    if isinstance(args, _Set) and len(json.dumps(args.value, ensure_ascii=False).encode()) > MAX_VALUE_BYTES:
        raise TooLargeError(f"value: it is larger than {MAX_VALUE_BYTES >> 10} KiB as JSON")


def _get(ctx: CallContext, args: _Get, tx: Transaction) -> _Reply:
    if (entry := _find(ctx, args, tx)) is None:
        return {"found": False, "value": args.default, "expires_at": None}, []
    return {"found": True, **_shown(entry)}, [entry]


def _list(ctx: CallContext, args: _List, tx: Transaction) -> _Reply:
    found = tx.state_keys.with_prefix(_scope(ctx), args.prefix, times.now(), after=args.after, limit=args.limit + 1)
    entries = found[: args.limit]
    return {"keys": [{"key": one.key, **_shown(one)} for one in entries], "truncated": found != entries}, entries


def _set(ctx: CallContext, args: _Set, tx: Transaction) -> _Reply:
    old = _find(ctx, args, tx)
    entry = old if old and args.if_absent else _write(ctx, tx, args.key, args.value, _expiry(args.ttl), old)
    return {"created": not old, **_shown(entry)}, [entry]


def _increment(ctx: CallContext, args: _Increment, tx: Transaction) -> _Reply:
    old = _find(ctx, args, tx)
    if old and type(old.value) is not int:
        raise ConflictError("the key does not hold a whole number; set it or delete it first")
    if abs(value := args.by + (old.value if old else 0)) > MAX_COUNTER:
        raise TooLargeError(f"a counter stays within ±{MAX_COUNTER:,}")
    expires_at = old.expires_at if old else _expiry(args.ttl)
    entry = _write(ctx, tx, args.key, value, expires_at, old, made_from=[old] if old else [])
    return {"created": not old, **_shown(entry)}, [entry]


def _delete(ctx: CallContext, args: _Key, tx: Transaction) -> _Reply:
    if entry := _find(ctx, args, tx):
        tx.state_keys.delete(entry)
    return {"deleted": entry is not None}, []


def _write(
    ctx: CallContext,
    tx: Transaction,
    key: str,
    value: Any,
    expires_at: str | None,
    old: StateKey | None,
    made_from: Sequence[StateKey] = (),
) -> StateKey:
    scope, now = _scope(ctx), times.now()
    if not old and tx.state_keys.size(scope, now) >= MAX_KEYS:
        raise TooLargeError(f'"{scope.agent}" already has {MAX_KEYS:,} keys; delete some, and give new ones a ttl')
    ids = {source.call for source in ctx.call.sources.values() if source.call}
    origins = [origin for id_ in ids if (origin := tx.calls.get(id_) or tx.attachments.get(id_))]
    signals = {sign for one in origins for sign in one.signals}.union(*(one.signals for one in made_from))
    return tx.state_keys.put(
        StateKey(
            id=old.id if old else new_id("key"),
            agent=scope.agent,
            tenant=scope.tenant,
            key=key,
            value=value,
            trust=_lowest_trust(ctx, made_from),
            signals=tuple(sorted(signals)),
            run=ctx.run.id,
            updated_at=now,
            expires_at=expires_at,
        )
    )


def _lowest_trust(ctx: CallContext, entries: Sequence[StateKey]) -> Trust:
    """Every argument counts: whoever chooses the key also chooses where a trusted value goes."""
    trusts = [*(one.trust or Trust.UNSTRUCTURED for one in ctx.call.sources.values()), *(one.trust for one in entries)]
    return max(trusts, key=lambda trust: trust.distrust, default=Trust.INTERNAL)


def _find(ctx: CallContext, args: _Key, tx: Transaction) -> StateKey | None:
    return tx.state_keys.find(_scope(ctx), args.key, times.now())


def _scope(ctx: CallContext) -> StateScope:
    return StateScope(ctx.run.agent, ctx.run.caller.tenant)


def _expiry(ttl: str | None) -> str | None:
    return times.after(times.parse_duration(ttl)) if ttl else None


def _shown(entry: StateKey) -> Json:
    return {"value": entry.value, "expires_at": entry.expires_at}
