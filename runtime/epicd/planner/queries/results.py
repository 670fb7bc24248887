"""An earlier call's result as tables, with what the call says about them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from epicd.domain.calls import Call, CallState
from epicd.domain.errors import InvalidError, TooLargeError
from epicd.domain.planning import Task
from epicd.domain.values import strings
from epicd.planner.profile import profile_of
from epicd.planner.queries.columns import facts, fold_value
from epicd.planner.queries.matching import ResultInfo, TableWords
from epicd.planner.rules.retrieved import best_recalled, is_retrieved
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.text.ranks import ranks
from epicd.planner.text.words import name_words, split, stems
from epicd.planner.values.candidates import mentions
from epicd.planner.values.slots import leaves
from epicd.tables.notes import with_note
from epicd.tables.parsing import main_table, tables_in
from epicd.tables.table import Table

ATTACHED, EVENT = "attached.file", "attached.event"
ANSWERED = "attached.rows"  # the rows that answered an earlier turn
_TITLES = {ATTACHED: "the attachment", EVENT: "the event", ANSWERED: "the last answer"}
_FILE = re.compile(r"^[^/]*\.(?:jsonl?|ndjson|[ct]sv|log|txt)$")
_SEARCHED_CALLS = 16
_SHORT = 8  # words
_POINTING = frozenset(("it", "its", "them", "they", "their", "those", "these", "one", "ones"))
# These are typed as one hyphenated word, but are read as two.
_JOINED = re.compile(
    r"\b(non|second|third|top|most|least|(?:long|high|low|slow|fast|old|new|larg|small|short)est|next-to|second-to)-(?=[a-z]|\d\b)",
    re.IGNORECASE,
)
_HYPHENATED = re.compile(r"(?<![\w./-])([A-Za-z]+)-([A-Za-z]+)(?![\w/-]|\.\w)")
_EITHER_WAY = re.compile(r", (?:(?:\w+ ){1,4}or not|\w+est first)\b")
_TIMES = re.compile(r"\b(than|least|most|only|exactly|\w+ed) (once|twice)\b")
_RANGE = re.compile(r"(?<![\w./:-])(\d{1,3})[-–](\d{1,4})(?![\w/:-]|\.\d)")
_PROVISO = re.compile(r"\b(?:but )?(?:(?:as|so) long as|provided(?: that)?|only if)\b", re.IGNORECASE)
_REASON = re.compile(
    r"(?:,? (?:because(?! of)|so that|as (?:it|they) ))\b.*?(?=[,;]| but | except | unless |\. |$)",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class ResultTables:
    call: Call
    task: Task

    @property
    def title(self) -> str:
        return _TITLES.get(self.call.tool, self.call.tool)

    @property
    def tables(self) -> Sequence[Table]:
        """Empty if the result cannot be read as rows."""
        return self._read[0]

    @property
    def flaw(self) -> str:
        return self._read[1]

    @property
    def is_empty(self) -> bool:
        return bool(self.tables) and not main_table(tuple(self.tables)).size

    @cached_property
    def about(self) -> frozenset[str]:
        return stems(f"{self._subject.name} {self._subject.description}")

    @cached_property
    def origin(self) -> "ResultTables":
        """For an earlier answer's rows, the result that they came from."""
        id_ = self.call.value["of"] if self.call.tool == ANSWERED else None
        return next((ResultTables(one, self.task) for one in self.task.background if one.id == id_), self)

    @property
    def asked_for(self) -> frozenset[str]:
        """For an earlier answer's rows, the stems of the columns that the answer gave."""
        return stems(self.call.value["answer"]) if self.call.tool == ANSWERED else frozenset()

    @property
    def is_by_model(self) -> bool:
        """Whether these are an earlier answer's rows, which a model's query chose."""
        return self.call.tool == ANSWERED and "by model" in self.call.value

    def lacks_rank(self, parsed: ParsedText) -> bool:
        return any(one.offset >= max((table.size for table in self.tables), default=0) for one in ranks(parsed))

    def words(self, text: str, tables: Sequence[Table], described: str = "") -> TableWords:
        """Match the text to the table that it says most about. `described` is the tool that will act on the rows."""
        text = _REASON.sub("", _PROVISO.sub("if", text)).replace("no longer", "not").replace("as well as", "and")
        text = _TIMES.sub(lambda found: f"{found[1]} {1 + (found[2] == 'twice')} times", text)
        text = _RANGE.sub(
            lambda found: found[0] if _is_in_a_cell(found[0], tables) else f"{found[1]} to {found[2]}", text
        )
        text = _HYPHENATED.sub(lambda found: _split_pair(found, tables), _EITHER_WAY.sub("", text))
        parsed = ParsedText(_JOINED.sub(lambda found: found[1].replace("-", " ") + " ", text), self.task.now)
        subject = ResultInfo(self._subject.name, f"{self._subject.description} {described}", self._given(parsed))
        main = main_table(tuple(self.tables))
        table = max(tables, key=lambda one: (_mentioned(parsed, one) if len(tables) > 1 else 0, one is main))
        return TableWords(parsed, table, subject, acts=bool(described))

    @cached_property
    def _read(self) -> tuple[Sequence[Table], str]:
        try:
            tables = tables_in(best_recalled(self.call))
        except (InvalidError, TooLargeError) as error:
            return (), str(error)
        return with_note(tables, self.call.note), ""

    @cached_property
    def _subject(self) -> ResultInfo:
        tool = self.task.tool(self.call.tool)
        if self.origin is not self:
            return self.origin._subject
        return ResultInfo(" ".join(name_words(self.call.tool)), profile_of(tool).purpose if tool else "")

    def _given(self, parsed: ParsedText) -> frozenset[str]:
        tool = self.task.tool(self.call.tool)
        given = {word.low for text in strings([*self.call.arguments.values()]) for word in split(text[:4000])}
        if self.call.tool == ATTACHED:  # the file's own name
            given |= {one.low for one in parsed.words if one.kind in ("path", "domain") and _FILE.search(one.low)}
        for slot, value in leaves(tool.schema if tool else {}, self.call.arguments):
            given |= {parsed.lows[at] for one in mentions(slot, value, parsed) for at in one.places}
            given |= {low for low in name_words(slot.name) if low in parsed.lows and not slot.takes_a_query}
        return frozenset(given)


def results_in(task: Task, calls: Sequence[Call], parsed: ParsedText) -> list[ResultTables]:
    """The usable results, latest first. An earlier answer's rows count only if the words refer back to them."""
    succeeded = (one for one in reversed(calls) if one.state is CallState.SUCCEEDED and one.result is not None)
    usable = (one for one in succeeded if not is_retrieved(one) and (one.tool != ANSWERED or points_back(parsed)))
    return [ResultTables(one, task) for one in islice(usable, _SEARCHED_CALLS)]


def points_back(parsed: ParsedText) -> bool:
    """Whether the words refer to earlier rows, as `open it` and `show the second` do."""
    if not _POINTING.isdisjoint(parsed.lows):
        return True
    if len(parsed.words) >= _SHORT:
        return False
    ranked = {at for one in ranks(parsed)[:1] for at in one.places}
    return not any(word.is_content and at not in ranked for at, word in enumerate(parsed.words[1:], 1))


def _split_pair(found: re.Match[str], tables: Sequence[Table]) -> str:
    """Split `high-risk` into a value and its column, unless a cell contains the whole word."""
    columns = [facts(one) for table in tables for one in table.columns]
    is_a_pair = any(stems(found[2]) & one.stems and fold_value(found[1]) in one.spellings for one in columns)
    return f"{found[1]} {found[2]}" if is_a_pair and not _is_in_a_cell(found[0], tables) else found[0]


def _is_in_a_cell(text: str, tables: Sequence[Table]) -> bool:
    return any(text.lower() in facts(one).text for table in tables for one in table.columns)


def _mentioned(parsed: ParsedText, table: Table) -> int:
    known = stems(table.name).union(*(facts(one).stems for one in table.columns)) - stems("total count number")
    content = [word.low for word in parsed.words if word.is_content]
    held = (any(fold_value(low) in facts(one).spellings for one in table.columns) for low in content)
    count = sum(is_held or bool(stems(low) & known) for low, is_held in zip(content, held, strict=True))
    is_named = bool(stems(table.name.rpartition(".")[2]) & parsed.all_stems)
    return (2 * count + is_named) * bool(table.size)
