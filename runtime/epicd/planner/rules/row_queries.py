"""Queries earlier results for the parts of one request: their targets, conditions and answers."""

import re
from collections.abc import Sequence

from epicd.domain.calls import Call, CallState, Proposal
from epicd.domain.names import wordset
from epicd.domain.planning import QueryAnswer, Stop, Task
from epicd.domain.values import shorten
from epicd.planner.profile import profile_of
from epicd.planner.queries import questions
from epicd.planner.queries.results import ATTACHED, EVENT, ResultTables, points_back, results_in
from epicd.planner.queries.targets import RowPick, RowTargets, choose_targets
from epicd.planner.rules.parts import Prohibition, RequestPart
from epicd.planner.text import lexicon, synonyms
from epicd.planner.text.clauses import clauses
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.text.ranks import ranks
from epicd.planner.text.words import stems
from epicd.planner.values.candidates import mentions
from epicd.planner.values.filling import Filling
from epicd.planner.values.time_limits import without_limit

_ROWS = re.compile(r"[\d,]+ of [\d,]+ rows?: SELECT ")
_PRONOUN = re.compile(r"\b(?:it|they|he|she)(?:'s|'re)?\b", re.IGNORECASE)
_ATTACHMENT = wordset("attachment attached file event this here")
_FRESH = wordset("now still again yet currently")  # These ask for fresh data.


class RowQueries:
    def __init__(self, task: Task, parts: Sequence[RequestPart], bans: Sequence[Prohibition]) -> None:
        self._task, self._parts, self._bans = task, parts, bans
        self.queried: frozenset[str] | None = None  # the words that the latest query for targets accounts for

    def targets(self, number: int, pick: RowPick, filling: Filling) -> RowTargets | Stop:
        """In `find the worst address and block it`, the words that pick the rows are in the previous part."""
        earlier = self._parts[number - 1].text if number and self._only_reads(number - 1, pick.result.call) else ""
        order = ParsedText(self._parts[number].text, self._task.now)
        earlier = "" if earlier and self._parts[number - 1].is_a_check and ranks(order) else earlier
        bans = (one for one in self._bans if any(one.forbids(filling.tool, value) for value in one.values))
        spared = "".join(f", {one.text}" if one.text else f", except {' or '.join(sorted(one.values))}" for one in bans)
        if spared:  # In `all except web-01 for an hour`, the change's time limit ends the exception.
            spared = ", " + without_limit(ParsedText(spared, order.now), filling.tool, filling.arguments).text.lstrip(
                ", "
            )
        picking = ParsedText(_as_selection(order, filling, pick) + spared, order.now)
        found = choose_targets(pick, filling.tool, earlier, picking)
        self.queried = found.accounted if isinstance(found, RowTargets) else None
        return found

    def unmet_condition(self, number: int, filling: Filling, pick: RowPick | None) -> Stop | None:
        part, task = self._parts[number], self._task
        condition = part.condition.strip(" ,.")
        # In `isolate web-01 if it is infected`, the result may have a row for each host.
        named = [value for slot in filling.offers if slot.needed for value in filling.values[slot]]
        found = self.targets(number, pick, filling) if pick and ranks(ParsedText(part.text, task.now)) else None
        if isinstance(found, RowTargets):
            named = [value for one in found.values for value in one.values()]
        tested = _PRONOUN.sub(lambda _: str(named[0]), condition, 1) if len(named) == 1 else condition
        results = results_in(task, (*task.background, *task.calls), ParsedText(tested, task.now))
        met, grounds = None, "there is no result"
        if results and self._is_one_of_several(results[0].call):
            grounds = "there is a result for each of several values"
        elif results:
            met, grounds = questions.check_condition(tested, results[0])
        if met is None:
            order = shorten(part.text.rstrip("."), 200)
            unsettled = f'The results do not settle "{shorten(condition, 200)}": {grounds}.'
            return Stop("missing", f'{unsettled} Should I go on to "{order}"?')
        return None if met else Stop("done", f'The condition "{shorten(condition, 200)}" was not met ({grounds}).')

    def can_answer(self, number: int, a_tool_suits: bool) -> bool:
        text = self._parts[number].text
        if not (result := self._background_result(text)):
            return False
        lows = ParsedText(text, self._task.now).lows
        is_named, is_attached = not _ATTACHMENT.isdisjoint(lows), result.call.tool in (ATTACHED, EVENT)
        is_only_a_notice = result.call.tool == EVENT and all(one.size < 2 for one in result.tables)
        if a_tool_suits and not is_named and (is_only_a_notice or not _FRESH.isdisjoint(lows[1:])):
            return False
        found = questions.answer(text, result)
        is_meant = is_named or not (a_tool_suits and is_attached)  # Any file has a number of rows.
        return isinstance(found, QueryAnswer) and (is_meant or found.sql != "SELECT COUNT(*) FROM result")

    def answer(self) -> QueryAnswer | Stop | None:
        """Answer the request's last question from the read that it led to, or else from the background."""
        calls = self._task.calls
        if not all(call.place.own_part in range(len(self._parts)) for call in calls):
            return None
        read = next((call for call in reversed(calls) if not self._changes(call)), None)
        numbers = range((read and read.place.part) or 0, len(self._parts))
        looking = [self._parts[at] for at in numbers if self._only_reads(at, read)]
        text = " ".join(one.text for one in looking if not one.is_a_check)
        if read and (read.state is not CallState.SUCCEEDED or is_from_rows(read) or self._is_one_of_several(read)):
            return None
        result = ResultTables(read, self._task) if read else self._background_result(text)
        is_asked = any(one.is_question for one in clauses(ParsedText(text, self._task.now)))
        wants_one = is_asked or len(numbers) < 2 or len(looking) == len(numbers)
        return questions.answer(text, result) if result and text and wants_one else None

    def _background_result(self, text: str) -> ResultTables | None:
        parsed = ParsedText(text, self._task.now)
        results = [one for one in results_in(self._task, self._task.background, parsed) if not one.lacks_rank(parsed)]
        return next((one for one in results if points_back(parsed) or one.call.tool in (ATTACHED, EVENT)), None)

    def _only_reads(self, number: int, read: Call | None) -> bool:
        """Whether the part led to this read, or else orders nothing and made no call."""
        parsed = ParsedText(self._parts[number].text, self._task.now)
        if read and read.place.own_part == number and read in self._task.calls:
            others = (profile_of(one) for one in self._task.tools if one.name != read.tool)
            return not any(one.words[:1] == parsed.lows[:1] and not one.may_only_read for one in others)
        orders = clauses(parsed)
        has_calls = any(call.place.own_part == number for call in self._task.calls)
        return not (has_calls or self._parts[number].condition or any(one.demands for one in orders))

    def _changes(self, call: Call) -> bool:
        return not ((tool := self._task.tool(call.tool)) and profile_of(tool).may_only_read)

    def _is_one_of_several(self, call: Call) -> bool:
        """Whether the part called this tool for several targets, so that this result covers only one."""
        alike = sum((one.place, one.tool, one.state) == (call.place, call.tool, call.state) for one in self._task.calls)
        return call in self._task.calls and alike > 1


def is_from_rows(call: Call | Proposal) -> bool:
    return any(one.kind == "result" and _ROWS.match(one.detail or "") for one in call.sources.values())


def _as_selection(order: ParsedText, filling: Filling, pick: RowPick) -> str:
    """Rewrite the order with `select` as its verb, and without the call's other values and their labels."""
    order, profile = without_limit(order, filling.tool, filling.arguments), profile_of(filling.tool)
    verbs = [at for at in range(len(order.lows[:40])) if profile.is_ordered_by(order.lows, at)]
    verb = next((at for at in verbs if order.lows[at] not in lexicon.READING_VERBS), verbs[0] if verbs else 0)
    left_out = {*synonyms.particle(order.lows, verb), *[verb + 1] * (order.low(verb + 1) in ("up", "off", "out"))}
    left_out |= order.find(["rid"])
    # In `send a reminder for late invoices`, the reminder is a part of the verb.
    own = profile.name_stems.difference(*(slot.name_stems | slot.gist_stems for slot in pick.slots))
    link = next((at for at in range(verb + 2, verb + 5) if order.low(at) in ("for", "to", "of", "on")), None)
    if link and frozenset() < stems(order.between(verb + 1, link - 1)) <= own:
        left_out.update(range(verb + 1, link + 1))
    left_out |= {at for at in range(verb) if order.lows[at] in ("go", "ahead", "make", "sure")}
    for slot, values in filling.values.items():
        if slot not in pick.slots and (found := [one for value in values for one in mentions(slot, value, order)]):
            left_out.update(*(one.places for one in found))
            labels = (at for one in found for at in (one.first - 2, one.first - 1))
            left_out.update(at for at in labels if slot.is_called(order.stems[at]))
    if not verbs and (not order.words[0].is_content or any(0 in one.places for one in ranks(order))):
        verb = -1  # The first word is not a verb.
    text = order.text
    for at in sorted({verb, *left_out} & {*range(len(order.words))}, reverse=True):
        text = text[: order.words[at].start] + ", select" * (at == verb) + text[order.words[at].end :]
    return text.removeprefix(", ")
