"""Gives each run its driver, and turns the strings that marked a call's place into JSON. Uses no current type."""

import json
import re
from typing import Any

from epicd.store.sql import Connection

_SEARCH = re.compile(r"(\d+):(as asked|wider|other side)")
_PLACE = re.compile(
    r"(?:(?P<step>\d+)\.(?P<item>\d+)(?::|$))?(?P<reply>\+)?(?:(?P<skill>.+)#(?P<number>\d+)\.(?P<sentence>\d+)/)?"
    r"(?:(?P<shortcut>survey|delegated)|(?P<part>\d+)(?P<look_up> look-up)?)?"
)
_SHORTCUTS = {"survey": "entity_lookup", "delegated": "delegation"}


def convert(connection: Connection) -> None:
    sql = connection.execute
    for hash_, body in sql("SELECT hash, body FROM definitions").fetchall():
        if json.loads(body)["agent"].get("steps"):
            sql("UPDATE runs SET driver = 'playbook' WHERE driver = 'planner' AND definition = ?", [hash_])
    for id_, asks in sql("SELECT id, finished_asks FROM runs WHERE finished_asks <> '[]'").fetchall():
        places = [_place(one)["playbook"] for one in json.loads(asks)]
        sql("UPDATE runs SET finished_asks = ? WHERE id = ?", [json.dumps(places), id_])
    for id_, skipped, counted in sql("SELECT id, skipped, counted FROM inquiries").fetchall():
        skips = [one | {"step": _place(one["step"])["search"]} for one in json.loads(skipped)]
        searches = [_place(one)["search"] for one in json.loads(counted)]
        sql("UPDATE inquiries SET skipped = ?, counted = ? WHERE id = ?", [*map(json.dumps, (skips, searches)), id_])
    # A table of the distinct values lets one pass over the calls convert them all.
    sql("CREATE TEMPORARY TABLE places (old_place TEXT PRIMARY KEY, new_place TEXT NOT NULL)")
    for (text,) in sql("SELECT DISTINCT place FROM calls").fetchall():
        sql("INSERT INTO places VALUES (?, ?)", [text, json.dumps(_place(text))])
    sql("UPDATE calls SET place = (SELECT places.new_place FROM places WHERE places.old_place = calls.place)")
    sql("DROP TABLE places")


def _place(text: str) -> dict[str, Any]:
    if search := _SEARCH.fullmatch(text):
        return {"search": {"source": int(search[1]), "side": search[2]}}
    found = _PLACE.fullmatch(text)
    if found is None:  # No release wrote it, and the call is still worth keeping.
        return {}
    skill = found["skill"] and {
        "name": found["skill"],
        "step": int(found["number"]),
        "sentence": int(found["sentence"]),
    }
    return {
        "playbook": found["step"] and {"step": int(found["step"]), "item": int(found["item"])},
        "is_reply": bool(found["reply"]),
        "shortcut": _SHORTCUTS.get(found["shortcut"]),
        "skill": skill,
        "part": found["part"] and int(found["part"]),
        "is_look_up": bool(found["look_up"]),
    }
