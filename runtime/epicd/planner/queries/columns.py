"""Describes a table's columns in the terms that a request may use for them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

from epicd.knowledge.stemming import light_stem
from epicd.planner.text import synonyms
from epicd.planner.text.lexicon import FUNCTION_WORDS
from epicd.planner.text.quantities import UNITS
from epicd.planner.text.vocabulary import TIME_SENSES, column_senses, states
from epicd.planner.text.words import IDENTIFIERS, is_plural, kind_of, name_words, stems
from epicd.planner.values.candidates import fits, is_strict
from epicd.planner.values.slots import Slot
from epicd.tables.lines import LINE
from epicd.tables.table import Column, Table

MAX_CHOICES = 30  # distinct values of a column of categories
_LABELS = stems("id uid pid ppid port code status year line index version number num no rank key")
_NAMES = [
    *map(
        light_stem, name_words("name hostname host instance username login key unit domain command id pid num title ip")
    )
]
_TALLIES = stems("count total attempts tries hits occurrences failures failed logins requests events times num")
_PLAIN_TIMES = stems("time timestamp date datetime ts event utc")
_RUN_TOGETHER = re.compile(
    r"(?i)\b(src|dst|dest|[sd](?=port)|sent|rcvd|recv)(?=ip|port|addr|byte|pkt|host|user|country)"
)
_GLUED_ID = re.compile(
    r"(?i)(?<=[a-z]{2})(?<!val)(?<!pa)(?<!br)(?<!uu)(?<!ss)(?<!gr)(?<!vo)(id)$"
)  # `JOBID`, but not `invalid`
_LONGEST_VALUE = 200
_SEPARATORS = str.maketrans("", "", " _-")


class ColumnFacts:
    """Holds no reference to its column, so the weak cache drops the two together."""

    def __init__(self, column: Column) -> None:
        name = _GLUED_ID.sub(r" \1", _RUN_TOGETHER.sub(r"\1 ", column.name))
        self.words = name_words(name)
        self.stems = frozenset(map(light_stem, self.words))
        self.leaf = stems(name.rpartition(".")[2]) or self.stems
        is_generic = self.leaf <= stems("name id username login summary status")
        self.subject = stems(name.split(".")[-2]) | self.leaf if is_generic and "." in name else self.leaf  # `pod.name`
        self._counts, self._kind = column.counts, column.kind
        self.is_a_category = column.kind in ("text", "list", "level") and 0 < len(column.counts) <= MAX_CHOICES
        self.is_constant = len(column.counts) == 1 and len(column.cells) > 2
        self.repeats = len(column.counts) < len(column.cells) or column.kind == "list"
        sample = [str(one) for one in islice(column.counts, 9)]
        kinds = [kind_of(one[:_LONGEST_VALUE]) if " " not in one else "words" for one in sample]
        self.holds = max(kinds, key=kinds.count, default="")  # such as `ip`
        self.is_prose = column.name == LINE or any(one.count(" ") > 2 for one in sample)
        self.is_a_category &= column.name != LINE and all(len(one) < 60 for one in sample)
        has_a_sign = "%" in column.name or any(one.endswith("%") for one in sample)
        self.is_percent = column.kind == "number" and (has_a_sign or bool(self.stems & stems("percent pct")))
        last = light_stem(self.words[-1]) if self.words else ""
        is_an_amount = column.kind == "number" and (last not in _LABELS or is_plural(self.words[-1]))
        self.is_a_measure = is_an_amount or column.kind in ("size", "seconds", "level")
        self.names_rows = last in _NAMES and not self.repeats
        self.is_a_tally = is_an_amount and self.leaf <= _TALLIES
        self.is_a_plain_time = self.leaf <= _PLAIN_TIMES  # of an event of any kind, unlike `created`
        self.is_a_deadline = "expiry" in self.senses and "overdue" not in self.words

    @cached_property
    def senses(self) -> frozenset[str]:
        own = {sense for low in self.words for sense in column_senses(low)}
        own = own | {"percent"} if self.is_percent else own - {"percent"}
        is_a_count = self._kind == "number" and (UNITS.keys() | {"age"}).isdisjoint(self.words)
        own -= TIME_SENSES if self._kind in ("flag", "text") or is_a_count else set()
        own |= {"cost", "size"} if self.words[-1:] in (["total"], ["amount"]) else set()
        own |= {"status"} if self.is_a_category and any(states(str(one).lower()) for one in self._counts) else set()
        own |= {"expiry"} if self.stems & stems("days hours") and "free" in own else set()  # `days_left`
        own |= {"source"} if self.holds == "ip" and "destination" not in own else set()
        return frozenset(own | {self.holds} & IDENTIFIERS | ({"time"} if self._kind == "utc" else set()))

    @cached_property
    def spellings(self) -> dict[str, list[Any]]:
        """The column's values, keyed by how a request would write them."""
        found = defaultdict(list)
        for value in self._counts if self._kind in ("text", "list", "level") else ():
            if len(text := str(value)) <= _LONGEST_VALUE:
                found[fold_value(text)].append(value)
                if self.is_a_category and text.lower() not in FUNCTION_WORDS:
                    found[fold_stems(name_words(text))].append(value)
        return dict(found)

    @cached_property
    def text(self) -> str:
        """All the column's values as one lower-case text, for searching."""
        return "\n".join(map(str, self._counts)).lower() if self._kind in ("text", "list") else ""


_FACTS: WeakKeyDictionary[Column, ColumnFacts] = WeakKeyDictionary()


def facts(column: Column) -> ColumnFacts:
    if column not in _FACTS:
        _FACTS[column] = ColumnFacts(column)
    return _FACTS[column]


def fold_value(text: str) -> str:
    return text.lower().translate(_SEPARATORS)


def fold_stems(lows: Iterable[str]) -> str:
    """The same key for `api keys` and `api_key`."""
    return "~" + "".join(map(light_stem, lows))


def name_column(table: Table, besides: Collection[Column] = ()) -> Column | None:
    """The column by which a person would name a row."""

    def merit(column: Column) -> tuple[bool, bool, int]:
        own = facts(column)
        is_whole, leaf = len(column.counts) > 0.8 * table.size, light_stem(own.words[-1]) if own.words else ""
        place = _NAMES.index(leaf) if leaf in _NAMES else len(_NAMES)
        is_text = column.kind == "text" and own.holds != "number" and column.name != LINE
        return is_text or leaf in _NAMES, is_whole, -place

    return max((one for one in table.columns if one.cells and one not in besides), key=merit, default=None)


def suitability(slot: Slot, column: Column, known: frozenset[str], said: frozenset[str]) -> float:
    """How well the column supplies the slot. `said` has the request's stems; `known` adds the result's."""
    own = facts(column)
    if not column.cells or column.kind in ("flag", "utc") or (is_strict(slot) and not fits(slot, own.holds)):
        return 0
    is_accepted = slot.accepts(slot.converted(next(iter(column.counts))))
    key, label = fold_value(column.name.rpartition(".")[2]), fold_value(slot.name)
    if column.name == LINE or (own.is_a_measure and slot.label.endswith("id") and key != label) or not is_accepted:
        return 0
    generic = stems("id name key value")
    subject = slot.name_stems - generic
    is_about_it = not subject or bool(subject & known or synonyms.things(subject) & synonyms.things(known))
    shorter, longer = sorted((key, label), key=len)
    is_akin = len(shorter) > 1 and (longer.startswith(shorter) or longer.endswith(shorter))
    score = 3.0 * (key == label) + (is_akin and (is_about_it or not own.leaf <= generic))
    score += 1.5 * len(own.stems & subject) + 2 * (own.holds in slot.expects) + 0.9 * (own.leaf <= slot.gist_stems)
    score += 2 * (is_about_it and bool(own.leaf) and own.leaf == slot.name_stems & generic)  # `id`, for `run_id`
    score += bool(synonyms.things(own.leaf) & (synonyms.things(slot.name_stems) | slot.expects))
    score += any(column_senses(one) & own.senses & {"sender", "recipient"} for one in slot.name_stems)
    score += own.holds == "hash" and slot.mentions("revision|commit")
    kinds, wanted = (one & stems("id name") for one in (own.leaf, slot.name_stems | slot.gist_stems))
    if not score or (kinds and wanted and not kinds & wanted and slot.label != "name"):
        return score * 0.3
    # Between `src_ip` and `dest_ip`, prefer the one that the request mentions, or else the source.
    ends = own.senses & {"source", "destination"}
    is_said = any(ends & column_senses(one) for one in said) if ends else bool((own.stems - subject) & said)
    score += (0.25 if ends else 0.15) * is_said + 0.2 * ("source" in ends)
    return score - 0.1 * column.name.count(".")
