"""Writes down the progress of each playbook run as step records, and its calls' places as paths."""

import json
from collections.abc import Iterator
from typing import Any

from epicd.store.sql import Connection


def convert(connection: Connection) -> None:
    sql = connection.execute
    definitions = sql("SELECT hash, body FROM definitions").fetchall()
    steps = {hash_: json.loads(body)["agent"].get("steps", []) for hash_, body in definitions}
    runs = sql("SELECT id, definition, loop, finished_asks, created_at FROM runs WHERE driver = 'playbook'").fetchall()
    for run, definition, loop, asks, created_at in runs:
        called = []
        for call, text in sql("SELECT id, place FROM calls WHERE run = ?", [run]).fetchall():
            if old := (place := json.loads(text)).get("playbook"):
                called.append((old["step"], old["item"]))
                path = [[old["step"], old["item"]]]
                sql("UPDATE calls SET place = ? WHERE id = ?", [json.dumps(place | {"playbook": path}), call])
        asked = [(one["step"], one["item"]) for one in json.loads(asks)]
        records = _records(steps[definition], called, asked, json.loads(loop or "null"))
        for position, (step, item, kind, value) in enumerate(records):
            row = [run, position, json.dumps([[step, item]]), kind, json.dumps(value), "[]", created_at]
            sql("INSERT INTO step_records VALUES (?, ?, ?, ?, ?, ?, ?)", row)
    sql("ALTER TABLE runs DROP COLUMN loop")
    sql("ALTER TABLE runs DROP COLUMN finished_asks")


def _records(
    steps: list[Any], called: list[tuple[int, int]], asked: list[tuple[int, int]], loop: Any
) -> Iterator[tuple[int, int, str, Any]]:
    counts = {step: item + 1 for step, item in sorted([*called, *asked])}
    for index in range(max([*counts, loop["step"] if loop else -1]) + 1):
        if loop and loop["step"] == index:
            yield index, 0, "items", loop["items"]
        elif steps[index].get("for_each"):  # Only the latest loop's items were kept, and a finished one needs none.
            yield index, 0, "items", [None] * counts.get(index, 0)
        elif index not in counts:
            yield index, 0, "skipped", None
    yield from ((step, item, "done", None) for step, item in asked)
