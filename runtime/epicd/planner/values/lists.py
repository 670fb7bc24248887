"""Several values that a request names together: `a, b and c`."""

from collections.abc import Sequence

from epicd.planner.text.lexicon import QUOTE_MARKS
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.values.candidates import SlotCandidate


def listed_with(chosen: SlotCandidate, offers: Sequence[SlotCandidate], parsed: ParsedText) -> list[SlotCandidate]:
    """The run of like values that this one stands in, itself included."""

    def sort_of(offer: SlotCandidate) -> tuple[str, str]:
        return offer.form, parsed.word(offer.first).kind if offer.form in ("identifier", "words") else ""

    def joins(one: SlotCandidate, other: SlotCandidate) -> set[str]:
        return set(parsed.lows[one.last + 1 : other.first]) - QUOTE_MARKS

    alike = {one.first: one for one in (*offers, chosen) if sort_of(one) == sort_of(chosen)}
    runs: list[list[SlotCandidate]] = []
    for _, offer in sorted(alike.items()):
        if runs and (between := joins(runs[-1][-1], offer)) and between <= {",", "and"}:
            runs[-1].append(offer)
        else:
            runs.append([offer])
    run = next(run for run in runs if chosen in run)
    # `Lyon, France` is one place, and `bob, maybe` one user.
    is_a_list = len(run) > 1 and (chosen.form != "words" or "and" in joins(run[-2], run[-1]))
    return run if is_a_list else [chosen]
