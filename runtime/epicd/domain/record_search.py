"""What a search of the audit log asks for, and which text of a record it looks in."""

import string
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from epicd.domain.names import glob_matches
from epicd.domain.records import Record
from epicd.domain.search_words import SearchWord
from epicd.domain.values import Json

FieldTest = Callable[[str], bool]
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
# Hashes would match short words by chance, and the rest is the same in most records.
_NOT_SEARCHED = frozenset(
    ("config", "definition", "result_sha256", "note_sha256", "answer_sha256", "sources", "terms", "confidence")
)


class CallRecord(NamedTuple):
    """A record, with what earlier records say about its call, if it has one."""

    record: Record
    data: Json
    arguments: Json | None = None
    approvers: tuple[str, ...] = ()  # on an approval's record: everyone who had approved by then

    def texts(self) -> list[str]:
        record = self.record
        found = [record.type, record.actor, record.run, record.agent, record.tool, *self.approvers]
        pending: list[Any] = [value for key, value in self.data.items() if key not in _NOT_SEARCHED]
        if "arguments" not in self.data:
            pending.append(self.arguments)
        for value in pending:
            if isinstance(value, str):
                found.append(value)
            elif isinstance(value, dict):
                found += value
                pending += value.values()
            elif isinstance(value, list):
                pending += value
            elif value is not None:
                found.append(str(value))
        return found


@dataclass(frozen=True)
class RecordQuery:
    """Each field that is set narrows the search."""

    words: tuple[SearchWord, ...] = ()
    since: str | None = None
    until: str | None = None
    type: str | None = None
    actor: str | None = None
    run: str | None = None
    agent: str | None = None
    tool: str | None = None
    tier: str | None = None
    may_see_agent: FieldTest | None = None

    @cached_property
    def field_tests(self) -> list[tuple[str, FieldTest]]:
        """A type may be given without its state, a tool without its server, and a person without `oidc:` or `@…`."""
        tests: list[tuple[str, object, FieldTest | None]] = [
            ("type", self.type, lambda name: _is_named(self.type, name, name.partition(".")[0])),
            ("actor", self.actor, lambda name: self.actor in _names_of(name)),
            ("agent", self.agent, lambda name: _is_named(self.agent, name)),
            ("tool", self.tool, lambda name: _is_named(self.tool, name, name.partition(".")[2] or name)),
            ("tier", self.tier, lambda name: name == self.tier),
            ("agent", self.may_see_agent, self.may_see_agent),
        ]
        return [(field, test) for field, given, test in tests if test and given is not None]

    def matches_fields(self, record: Record) -> bool:
        return (
            self.run in (None, record.run)
            and (self.since is None or record.time >= self.since)
            and (self.until is None or record.time < self.until)
            and all(test(getattr(record, field)) for field, test in self.field_tests)
        )

    def matches_words(self, found: CallRecord) -> bool:
        texts = found.texts()
        return all(word.is_in(texts) for word in self.words)


def _is_named(given: str | None, name: str, *short_names: str) -> bool:
    if given and "*" in given:
        return glob_matches(given.translate(_ASCII_LOWER), name.translate(_ASCII_LOWER))
    return given == name or given in short_names


def _names_of(actor: str) -> set[str]:
    return {
        name for whole in (actor, actor.removeprefix("oidc:")) for name in (whole, whole.rpartition("@")[0] or whole)
    }
