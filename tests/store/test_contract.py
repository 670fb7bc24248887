"""What every store promises, and what two nodes may expect of one database."""

import asyncio
import json
import random
import secrets
import socket
import sqlite3
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from functools import partial, wraps
from itertools import pairwise

import pytest
from tests.store.values import add_run, event

from epicd.audit.log import append
from epicd.domain.errors import ConflictError, InvalidError, StoreError
from epicd.domain.runs import RunFilter, RunState
from epicd.runs.context import check_uninterrupted
from epicd.store.postgres.session import PostgresSettings
from epicd.store.postgres.store import PostgresStore
from epicd.store.sqlite import SqliteStore

only_postgres = pytest.mark.parametrize("stores", ["postgres"], indirect=True)


def on_a_loop(test):
    return wraps(test)(lambda **fixtures: asyncio.run(asyncio.wait_for(test(**fixtures), 40)))


class Stores(ExitStack):
    """Each that it opens is on the same file or database."""

    def __init__(self, path, url):
        super().__init__()
        self.path, self.url = path, url

    def open(self, url=None, patience=10):
        store = PostgresStore(PostgresSettings(url or self.url, patience)) if self.url else SqliteStore(self.path)
        return self.enter_context(closing(store))


@pytest.fixture(params=["sqlite", "postgres"])
def stores(request, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
    with Stores(tmp_path / "epicd.db", url) as stores:
        yield stores


def note(name, tx, then=None):
    tx.metadata.put(name, "kept")
    append(tx, name, {}, actor="ann")
    return then(tx) if then else name


def refuse(_tx):
    raise ConflictError("no")


def heard_by(store, origin="anywhere"):
    store.listen(lambda record: heard.append(record.type), origin)
    return (heard := [])


async def log_of(store):
    records = await store.read(lambda tx: tx.records.after(0, 10_000))
    assert all((two.seq, two.prev) == (one.seq + 1, one.hash) for one, two in pairwise(records))
    return [one.type for one in records]


async def until(check):
    while not check():
        await asyncio.sleep(0.01)


class Guard:
    def __init__(self):
        self.commits, self.objects = [], False

    def before_commit(self, tx):
        if self.objects:
            raise StoreError("the guard objects")

    def after_commit(self, last):
        self.commits.append(last.type)


@on_a_loop
async def test_work_is_all_or_nothing_and_outlasts_the_store(stores):
    store = stores.open()
    heard, store.commit_hook = heard_by(store), Guard()
    assert await store.transact(partial(note, "first")) == "first"
    with pytest.raises(ConflictError):
        await store.transact(partial(note, "raised", then=refuse))
    with pytest.raises(ConflictError):
        await asyncio.to_thread(store.transact_blocking, partial(note, "raised", then=refuse))
    with pytest.raises(RuntimeError, match="StopIteration"):
        await store.transact(partial(note, "raised", then=lambda _tx: next(iter(()))))
    store.commit_hook.objects = True
    with pytest.raises(StoreError, match="objects"):
        await store.transact(partial(note, "raised"))
    store.commit_hook.objects = False
    assert await asyncio.to_thread(store.transact_blocking, partial(note, "last")) == "last"
    assert heard == store.commit_hook.commits == ["first", "last"]

    store.close()
    for use in (store.read, store.transact):
        with pytest.raises(StoreError):
            await use(lambda tx: tx.metadata.get("first"))
    again = stores.open()
    assert await log_of(again) == ["first", "last"]
    assert again.read_blocking(lambda tx: [tx.metadata.get(one) for one in ("first", "raised")]) == ["kept", None]


@on_a_loop
async def test_work_that_shares_a_commit_fails_alone_and_listeners_hear_the_rest_in_order(stores):
    store, together = stores.open(), threading.Event()
    heard, store.commit_hook, threads = heard_by(store), Guard(), set()
    store.listen(lambda _record: threads.add(threading.current_thread()))
    endings = [None, refuse, lambda tx: [add_run(tx, "twice") for _ in range(2)]]
    works = [lambda _tx: store.shared and together.wait(10)]
    works += [partial(note, f"w{n}", then=endings[n % 3]) for n in range(150)]
    tasks = [asyncio.create_task(store.transact(work)) for work in works]
    await asyncio.sleep(0)
    together.set()
    _, *outcomes = await asyncio.gather(*tasks, return_exceptions=True)
    assert [type(one) for one in outcomes] == [str, ConflictError, StoreError] * 50
    assert heard == outcomes[::3] == await log_of(store)
    assert (len(store.commit_hook.commits) <= 3, threads) == (True, {threading.current_thread()})
    assert (
        await store.read(lambda tx: (tx.metadata.get("w1"), tx.metadata.get("w2"), tx.runs.get("twice"))) == (None,) * 3
    )


@on_a_loop
async def test_work_that_is_cancelled_before_its_turn_is_not_done(stores):
    store, go, begun = stores.open(), threading.Event(), threading.Event()
    ahead = asyncio.create_task(store.transact(lambda _tx: begun.set() or (store.shared and go.wait(10))))
    await until(begun.is_set)
    late = asyncio.create_task(store.transact(partial(note, "late")))
    await asyncio.sleep(0)
    late.cancel()
    go.set()
    await asyncio.gather(ahead, store.transact(partial(note, "next")))
    assert await log_of(store) == ["next"]


@pytest.mark.parametrize("stores", ["sqlite"], indirect=True)
@on_a_loop
async def test_work_that_goes_ahead_shares_the_next_commit_and_no_reader_sees_it_before(stores):
    store = stores.open()
    store.commit_hook = guard = Guard()
    assert await store.transact_ahead(partial(note, "ahead"), run="r") == "ahead"
    reading = asyncio.create_task(store.read(lambda tx: (tx.metadata.get("ahead"), list(guard.commits))))
    await store.transact(partial(note, "next"), run="r")
    assert await reading == ("kept", ["next"])

    guard.objects = True
    await store.transact_ahead(partial(note, "lost"), run="r")
    assert await store.read(lambda tx: (tx.metadata.get("lost"), tx.rolled_back)) == (None, {"r": "the guard objects"})
    guard.objects = False
    with pytest.raises(StoreError, match="objects"):
        await store.transact(lambda tx: check_uninterrupted(tx, add_run(tx, "r")))
    assert await log_of(store) == ["ahead", "next"]


@pytest.mark.parametrize("stores", ["sqlite"], indirect=True)
@on_a_loop
async def test_work_that_loses_the_transaction_does_not_fail_the_work_before_it(stores):
    def fill_the_disk(tx):
        tx.connection.rollback()  # as SQLite does itself
        raise sqlite3.OperationalError("database or disk is full")

    store = stores.open()
    works = store.transact(partial(note, "small")), store.transact(fill_the_disk)
    small, large = await asyncio.gather(*works, return_exceptions=True)
    assert (small, type(large), await log_of(store)) == ("small", StoreError, ["small"])


def change(id_, tx):
    append(tx, id_, {}, actor="ann")
    return tx.runs.update(run := tx.runs.get(id_), input=run.input + "x")


def add_family(tx):
    top, _ = add_run(tx, "top"), add_run(tx, "other")
    tx.runs.ancestry.add(child := add_run(tx, "child"), top)
    tx.runs.ancestry.add(add_run(tx, "below"), child)


@only_postgres
@on_a_loop
async def test_work_on_a_run_holds_up_only_its_relatives_and_work_on_the_whole_store(stores):
    one, other, begun, go = stores.open(), stores.open(), threading.Event(), threading.Event()
    await one.transact(add_family)
    slow = asyncio.create_task(one.transact(lambda tx: (change("below", tx), begun.set(), go.wait(30)), run="below"))
    await until(begun.is_set)
    for store in (one, other):
        await store.transact(partial(change, "other"), run="other")
    held = [
        asyncio.create_task(other.transact(partial(change, "top"), run="top")),
        asyncio.create_task(other.transact(partial(note, "a shared table"), run="other")),
    ]
    assert not (await asyncio.wait(held, timeout=0.3))[0]
    go.set()
    await asyncio.gather(slow, *held)
    assert await log_of(one) == ["other", "other", "below", "top", "a shared table"]


@only_postgres
@on_a_loop
async def test_concurrent_work_under_any_mix_of_locks_loses_no_update_and_keeps_one_chain(stores):
    nodes, chance = [stores.open(), stores.open()], random.Random(1)
    heard = [heard_by(store) for store in nodes]
    await nodes[0].transact(add_family)
    await nodes[0].transact(lambda tx: add_run(tx, "counter"))

    def work(id_, kind, tx):
        change(id_, tx)
        if kind != "own":
            tx.lock("counter") if kind == "named" else tx.lock_store()
            change("counter", tx)

    jobs = [
        (chance.choice(["top", "below", "other"]), chance.choice(["own", "own", "named", "all"])) for _ in range(200)
    ]
    await asyncio.gather(*(chance.choice(nodes).transact(partial(work, *job), run=job[0]) for job in jobs))
    wanted = Counter([id_ for id_, _ in jobs] + ["counter" for _, kind in jobs if kind != "own"])
    assert await nodes[0].read(lambda tx: {id_: len(tx.runs.get(id_).input) for id_ in wanted}) == wanted
    log = await log_of(nodes[0])
    assert Counter(log) == wanted
    await until(lambda: heard == [log, log])


@on_a_loop
async def test_of_those_who_saw_one_state_only_one_changes_it(stores):
    one = stores.open()
    other = stores.open() if one.shared else one
    seen = await one.transact(lambda tx: add_run(tx, "r"))
    tries = [store.transact(lambda tx: tx.runs.update(seen, state=RunState.RUNNING)) for store in (one, other) * 5]
    outcomes = await asyncio.gather(*tries, return_exceptions=True)
    (won,) = [each for each in outcomes if not isinstance(each, ConflictError)]
    await other.transact(lambda tx: tx.runs.claims.take("r", 7, "other"))
    with pytest.raises(ConflictError):
        await one.transact(lambda tx: tx.runs.update(won, state=RunState.COMPLETED))


@on_a_loop
async def test_a_newer_format_is_refused(stores, request):
    stores.open().close()
    if stores.url:
        request.getfixturevalue("postgres").sql("INSERT INTO migrations VALUES ('9999_next')", url=stores.url)
    else:
        with closing(sqlite3.connect(stores.path)) as connection, connection:
            connection.execute("INSERT INTO _sqlite_migrations (migration_set, name) VALUES ('epicd', '9999_next')")
    with pytest.raises(StoreError, match=r"newer format \(9999_next\)"):
        stores.open()


@only_postgres
@on_a_loop
async def test_a_key_that_is_too_long_for_an_index_is_refused_as_bad_input(stores):
    store = stores.open()
    await store.transact(lambda tx: tx.calendar.add("c", [event(secrets.token_hex(1000))]))
    with pytest.raises(InvalidError, match="cannot take this value: index row"):
        await store.transact(lambda tx: tx.calendar.add("c", [event(secrets.token_hex(3000))]))
    assert (await store.transact(lambda tx: tx.calendar.extent("c")))[0] == 1


@only_postgres
@on_a_loop
async def test_two_nodes_write_one_chain_and_each_hears_all_of_it(stores):
    nodes = {"a": stores.open(), "b": stores.open()}
    heard = {
        (name, origin): heard_by(store, origin)
        for name, store in nodes.items()
        for origin in ("anywhere", "here", "elsewhere")
    }

    async def write(name):
        for number in range(20):
            await nodes[name].transact(partial(note, f"{name}{number}"))

    await asyncio.gather(*map(write, "ababab"))
    await nodes["a"].transact(lambda tx: [append(tx, "a", {}, actor="ann") for _ in range(1100)])  # over two pages
    log = await log_of(nodes["b"])
    await until(lambda: len(heard["b", "anywhere"]) >= len(log))
    assert len(log) == 1220
    for name in nodes:
        assert heard[name, "anywhere"] == log
        assert heard[name, "here"] == [one for one in log if one[0] == name]
        assert heard[name, "elsewhere"] == [one for one in log if one[0] != name]


@only_postgres
@on_a_loop
async def test_a_broadcast_reaches_the_others_whole_and_in_order(stores):
    one, other, own, heard = stores.open(), stores.open(), [], []
    one.follower.on_message, other.follower.on_message, other.follower.label = own.append, heard.append, lambda: "other"
    while [each.label for each in await one.others()] != ["other"]:
        await asyncio.sleep(0.02)
    texts = ["same", "same", " two  spaces ", "😀" * 5000, "x" * 3800, "é \\ ' ?" * 20_000, json.dumps("\0\1"), "end"]
    for text in texts:
        one.broadcast("r", text)
    await until(lambda: heard[-1:] == ["end"])
    assert (heard, own) == (texts, [])


class Cutter:
    """A proxy that can cut the connection at the next COMMIT of a write, before or after the server has had it."""

    def __init__(self, port):
        self._target, self._listener = port, socket.create_server(("127.0.0.1", 0))
        self.port, self.cut, self.then_refuse, self._refusing = self._listener.getsockname()[1], None, False, False
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while client := self._listener.accept()[0]:
                if self._refusing:
                    client.close()
                    continue
                server = socket.create_connection(("127.0.0.1", self._target))
                for ends in ((client, server), (server, client)):
                    ends[1].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        writes = False
        with source, suppress(OSError):
            while data := source.recv(1 << 16):
                writes |= b"pg_advisory_xact_lock" in data
                if writes and self.cut and data.endswith(b"COMMIT\0"):
                    cut, self.cut, self._refusing = self.cut, None, self.then_refuse
                    source.shutdown(socket.SHUT_RDWR)
                    sink.sendall(data if cut == "after" else b"")
                    break
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


@only_postgres
@on_a_loop
async def test_a_connection_that_is_lost_at_the_commit_is_reported_truly(stores, postgres):
    with closing(Cutter(postgres.port)) as proxy:
        store = stores.open(stores.url.replace(f":{postgres.port}/", f":{proxy.port}/"), patience=1)
        heard, store.commit_hook = heard_by(store, "here"), Guard()
        proxy.cut = "after"
        assert await store.transact(partial(note, "arrived")) == "arrived"
        assert proxy.cut is None
        proxy.cut = "before"
        with pytest.raises(StoreError) as failure:
            await store.transact(partial(note, "lost"))
        assert "may have been made" not in str(failure.value)
        await store.transact(partial(note, "next"))
        assert heard == store.commit_hook.commits == await log_of(store) == ["arrived", "next"]

        proxy.cut, proxy.then_refuse = "after", True
        with pytest.raises(StoreError, match="the change may have been made"):
            await store.transact(partial(note, "in doubt"))
        await until(lambda: heard[-1] == "in doubt")


@only_postgres
@on_a_loop
async def test_any_number_of_different_statements_can_be_sent_also_after_a_rollback(stores):
    def look_up(tx):
        add_run(tx, "r")
        sums = [tx.connection.execute(f"SELECT {n} - ?", [n]).fetchone()[0] for n in range(600)]
        return set(sums), tx.runs.passing(["r", *map(str, range(100))], RunFilter())

    store = stores.open()
    for _ in range(8):
        with pytest.raises(ConflictError):
            await store.transact(lambda tx: (add_run(tx, "r"), refuse(tx)))
    assert await store.transact(look_up) == ({0}, {"r"})


@on_a_loop
async def test_a_query_that_cannot_be_encoded_does_not_undo_the_work_before_it(stores):
    store = stores.open()
    works = [lambda _: time.sleep(0.2), lambda tx: add_run(tx, "r"), lambda tx: tx.runs.get("\ud800")]
    *_, error = await asyncio.gather(*map(store.transact, works), return_exceptions=True)
    assert isinstance(error, UnicodeEncodeError)
    assert await store.read(lambda tx: tx.runs.get("r"))


@only_postgres
@on_a_loop
async def test_connections_that_the_server_has_closed_are_replaced(stores, postgres):
    one, other = stores.open(), stores.open()
    heard = heard_by(other)
    await log_of(one)
    ours = "datname = current_database() AND pid <> pg_backend_pid()"
    postgres.sql(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {ours}", url=stores.url)
    await one.transact(partial(note, "after"))
    await until(lambda: heard)
    assert heard == await log_of(one) == ["after"]
