"""Finds which column a question asks for, and which column it groups by."""

from collections.abc import Collection

from epicd.planner.queries.columns import facts, name_column
from epicd.planner.queries.forms import QuestionForm
from epicd.planner.queries.matching import ASKING, EXACT, SPELLED, TableWords, best_columns
from epicd.planner.queries.sql import COUNT, SqlTerm, UnclearQueryError, comparable, count_distinct
from epicd.planner.text import vocabulary
from epicd.planner.text.words import is_plural, stems
from epicd.tables.table import Column

_QUALITIES = stems("type state status")
_DISTINCT = frozenset(("distinct", "different", "unique"))


def head_of(words: TableWords, form: QuestionForm) -> list[int]:
    """The words that name the output, such as `source ip` in `which source ip sent the most`."""
    asking = [at for at in range(form.places.stop, len(words.lows))[:2] if words.lows[at] in ASKING]
    if asking and form.kind != "targets":
        return [at for at in words.free if words.parsed.stems[at] in vocabulary.ATTACKERS][:1] or asking[:1]
    run = words.phrase_from(form.places.stop)
    while run and words.lows[run[0]] in vocabulary.LOOKING:
        run = run[1:] or words.phrase_from(run[0] + 1)
    for place, at in enumerate(run[1:], 1):
        low = words.lows[at]
        is_a_verb = low.endswith(("ed", "ing", "due")) or words.parsed.stems[at] in vocabulary.LINKS - vocabulary.EVENTS
        is_its_name = max(words.names[at].values(), default=0) > SPELLED and not low.endswith(("ed", "ing", "due"))
        if (is_a_verb and not (is_its_name or words.is_context(at))) or is_plural(words.lows[at - 1]) > is_its_name:
            return run[:place]
    return run


def columns_for(words: TableWords, form: QuestionForm, head: list[int], tested: Collection[Column]) -> list[Column]:
    """The columns that the head names, if it names any."""
    if head and words.lows[head[0]] in ASKING:
        kinds = ("utc", "seconds") if words.lows[head[0]] == "when" else ("text",)
        able = [one for one in words.columns if one.kind in kinds and one not in tested]
        able = [one for one in able if not facts(one).leaf & _QUALITIES]  # `user.type` is not who
        fitting = {*words.names[head[0]], *(words.names[head[0] + 1] if words.lows[head[0]] == "who" else ())}
        near = words.near(head, (one for one in able if one in fitting or one.kind != "text"))
        scores = {one: score + words.names[head[0]].get(one, 0) for one, score in near.items()}
        return best_columns({one: score for one, score in scores.items() if score or one.kind == "utc"})
    takes_amounts = form.kind != "which"
    for at in reversed(head):
        named = [one for one in words.names[at] if takes_amounts or at == head[0] or not _is_an_amount(one)]
        # In `how many alerts`, a column `alert.signature` is only part of an alert.
        own = {one: facts(one).leaf if words.names_result(at) else facts(one).subject for one in named}
        named = [one for one in named if words.parsed.stems[at] not in facts(one).stems - own[one]]
        if words.names_result(at):
            plain = {words.parsed.stems[at], "nam", "id", "key"}
            keys = [one for one in named if one.kind == "text" and not facts(one).repeats]
            keys = [one for one in keys if words.names[at][one] < SPELLED or "name" in one.name.lower()]
            named = [one for one in named if facts(one).leaf <= plain or one in keys]
            if at == head[-1] and any(one.name.lower() in ("name", "names") for one in words.columns):
                break
        if named:
            weights = {each: 1 if each in head else 0.3 for each in words.free}
            scores = {one: sum(words.names[each].get(one, 0) * weights[each] for each in weights) for one in named}
            return best_columns({one: score - (one in tested) / 4 for one, score in scores.items()})
        if words.names_result(at):
            break  # `the top memory process` is a process
    return []


def breakdown(words: TableWords, *, is_ranked: bool) -> Column | None:
    """The column to group by, as in `per country`, `by job` and `for each status`."""
    cues = ("per", "each", *["by"] * (not is_ranked))
    for at in (at for at in sorted(words.free) if words.lows[at] in cues and words.is_open(at + 1)):
        run = words.phrase_from(at + 1)
        scores = {
            one: sum(words.names[at].get(one, 0) for at in run[:2]) for own in run[:2] for one in words.names[own]
        }
        if scores and is_ranked:
            raise UnclearQueryError(f"rows cannot be ranked within groups, as {words.quote([at, at + 1])} asks")
        if scores:
            column = best_columns(scores)[0]
            words.take(one for one in set(words.free) if words.lows[one] == "down" and "break" in words.lows)
            words.take(one for one in run if column in words.names[one])
            return column
    return None


def aggregates(words: TableWords, form: QuestionForm, head: list[int], named: list[Column]) -> list[SqlTerm]:
    """The aggregates that `how many`, `total` or `average` may mean."""
    table, said = words.table, set(words.lows)
    amounts = [one for one in table.columns if facts(one).is_a_measure and one.kind != "level"]
    tallies = [one for one in amounts if facts(one).is_a_tally]
    near = {one: score for one, score in words.near(head or form.places or [0], amounts).items() if score > 0.25}
    function = "AVG" if form.kind == "average" else "SUM"
    chosen = list(dict.fromkeys([*(one for one in named if one in amounts), *best_columns(near), *near]))[:3]
    if form.kind == "average" or (chosen and form.kind == "sum"):
        return [comparable(one).aggregate(function) for one in chosen or tallies]
    if "count" in said and any(words.names_result(at) and words.low(at + 1) == "count" for at in words.free):
        return [comparable(one).aggregate("SUM") for one in tallies[:1]] or [COUNT]
    counted = {words.parsed.stems[at] for at in head}
    if named and named[0] in amounts:
        return [comparable(one).aggregate("SUM") for one in named if one in amounts]
    if named and named[0].kind != "flag" and counted.isdisjoint(vocabulary.EVENTS | vocabulary.ROWS):
        terms = [count_distinct(one) for one in named]
        may_be_rows = all(map(words.is_context, head)) and said.isdisjoint(_DISTINCT)
        may_be_rows &= named[0] is not name_column(table) and words.names[head[-1]].get(named[0]) != EXACT
        return [*terms, *[COUNT] * may_be_rows]
    is_a_figure = table.size == 1 and (not table.is_a_list or len(table.columns) == 1) and amounts
    sums = [comparable(one).aggregate("SUM") for one in (best_columns(near) or amounts[:4] if is_a_figure else tallies)]
    is_of_rows = any(map(words.names_result, head[-1:])) and counted.isdisjoint(vocabulary.EVENTS) and not is_a_figure
    if counted & vocabulary.ROWS or is_of_rows or not sums:
        return [COUNT]
    return sums if is_a_figure or counted & vocabulary.EVENTS or form.kind == "sum" else [COUNT, *sums]


def _is_an_amount(column: Column) -> bool:
    return column.kind in ("size", "seconds", "utc", "flag") or (column.kind == "number" and facts(column).is_a_measure)
