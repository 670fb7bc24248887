"""The memory that a finished run leaves: its request, and what came of each call."""

from collections.abc import Iterator, Sequence
from typing import Any

from epicd.domain.calls import Call, CallState, Risk
from epicd.domain.memories import MemoryDraft
from epicd.domain.names import words
from epicd.domain.runs import Run
from epicd.domain.values import Json
from epicd.policy.identifiers import label_of_field
from epicd.policy.redaction import Redactor

_CALLS = 5
_REQUEST, _VALUES, _RESULT = 200, 120, 200  # characters
_SEARCHED_RESULT = 20_000


def summarize_run(run: Run, calls: Sequence[Call], redactor: Redactor) -> MemoryDraft | None:
    """Returns None if the run did nothing worth remembering. Reads by a trigger or a direct call do not count."""
    asked = not (run.direct or run.trigger)
    effects = [call for call in calls if call.risk not in (Risk.LOW, None)]
    notable = [*effects, *(call for call in calls if asked and call.risk is Risk.LOW)]
    if not notable:
        return None
    lines = [_cut(" ".join(redactor.without_either(run.request).split()), _REQUEST)] if asked else []
    lines += [_line(call, redactor, quoting=asked) for call in sorted(notable[:_CALLS], key=lambda one: one.position)]
    lines += [f"and {len(notable) - _CALLS} more calls"] if len(notable) > _CALLS else []
    text = "\n".join(filter(None, lines))
    trusts = [run.trust, *(source.trust for call in notable for source in call.sources.values() if source.trust)]
    source = {"user": run.caller.user, "run": run.id} | ({"trigger": run.trigger} if run.trigger else {})
    importance = 0.3 if effects and not run.trigger else 0.15
    trust = max(trusts, key=lambda one: one.distrust)
    return MemoryDraft(text, trust, source, importance, "run", _names(notable[:_CALLS], text) or None)


def _line(call: Call, redactor: Redactor, *, quoting: bool) -> str:
    """Names no server or parameter, since the memory may be sent to a generator."""
    given = ", ".join(str(value) for _, value in _leaves("", redactor.without_either(call.arguments)))
    line = f"{' '.join(words(call.own_name))} {call.state}" + (f" with {_cut(given, _VALUES)}" if given else "")
    short = call.state is CallState.SUCCEEDED and 0 < len(call.result or "") <= _RESULT and not call.signals
    return " ".join((f"{line}, and gave {redactor.without_either(call.result)}" if quoting and short else line).split())


def _names(calls: Sequence[Call], text: str) -> Json:
    """Lists the names in the text for the pseudonymizer: only its field shows that `alice` is a person."""
    found: dict[str, dict[str, None]] = {}
    for call in calls:
        result = call.value if len(call.result or "") <= _SEARCHED_RESULT else None
        for label, value in _leaves("", [call.arguments, result]):
            if label and isinstance(value, str) and value.strip() and value in text:
                found.setdefault(f"{label.lower()}s", {})[value] = None
    return {key: list(names) for key, names in found.items()}


def _leaves(label: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _leaves(label_of_field(name) or (label if name.lower() in ("name", "id") else ""), member)
    elif isinstance(value, list):
        for member in value:
            yield from _leaves(label, member)
    else:
        yield label, value


def _cut(text: str, limit: int) -> str:
    """Cuts at a space, since a truncated address is a different address."""
    return text if len(text) <= limit else f"{text[:limit].rpartition(' ')[0]} …"
