"""Writes an incident report in Markdown, from data that is already redacted for its reader."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from epicd.audit.verify import VerifyReport
from epicd.domain.calls import Inverse
from epicd.domain.markdown import facts, fenced, inline, quoted, table
from epicd.domain.records import Record
from epicd.domain.undos import describe_inverse
from epicd.domain.values import Json, parse_or_text, shorten
from epicd.runs.journal import DAEMON

_ALL_EXCERPTS, _MAX_EXCERPT, _MIN_EXCERPT = 100_000, 4000, 200  # characters
_MAX_TEXT = 20_000  # of a request, an answer or a diff
_ROUTINE = ("run.queued", "run.running")
_ORIGINS = {
    "request": "the request",
    "schema": "the tool's schema",
    "config": "the configuration",
    "approver": "an approver's correction",
    "model": "made up by the model",
}
_WAITS = {"person": "for a person", "server": "for a server", "time": "until {} UTC"}
_TRUST = {
    "internal_system": "internal",
    "structured_external": "external, structured",
    "unstructured_external": "untrusted",
}


def format_time(stamp: str | None) -> str:
    return (stamp or "")[:19].replace("T", " ")


def write(run: Json, records: Sequence[Record], chain: VerifyReport) -> str:
    """`run` is the API's view, with its attachments and artifacts, and each call's approval and review."""
    calls = run["calls"]
    names = {call["id"]: f"call {number}" for number, call in enumerate(calls, 1)}
    names |= {one["id"]: f"{one['kind']} {one['name']}" for one in run["attachments"]}
    limit = max(_MIN_EXCERPT, min(_MAX_EXCERPT, _ALL_EXCERPTS // max(1, len(names))))
    logged = {
        data["call"]: data["result_sha256"] for one in records if "result_sha256" in (data := json.loads(one.data))
    }
    altered = [
        names[one["id"]] for one in calls if one["sha256"] and logged.get(one["id"], one["sha256"]) != one["sha256"]
    ]
    sections = (
        _summary(run, chain, altered),
        _timeline(records, names),
        _evidence(run, names, limit),
        _approvals(calls, names, limit),
        _undos(run["undos"]),
        _chain(run, records, chain, altered, sum(bool(one["sha256"]) and one["id"] in logged for one in calls)),
    )
    return "\n\n".join(part for section in sections for part in section)


def _summary(run: Json, chain: VerifyReport, altered: Sequence[str]) -> Iterator[str]:
    states = Counter(call["state"] for call in run["calls"])
    verdict = "verified" if chain.ok else "DOES NOT VERIFY"
    yield "## Summary"
    yield facts(
        [
            ("Run", run["id"]),
            ("Agent", run["agent"]),
            ("State", run["state"] if run["ended_at"] else f"{run['state']}: it has not ended"),
            ("Dry run", run["dry_run"] and "no change was sent"),
            ("Waits", run["waits_for"] and _WAITS[run["waits_for"]].format(format_time(run["wake_at"]))),
            ("Error", run["error"] and shorten(run["error"], _MAX_EXCERPT)),
            ("Started", f"{format_time(run['created_at'])} UTC by {run['caller']}"),
            ("Ended", run["ended_at"] and f"{format_time(run['ended_at'])} UTC"),
            *((key.title(), run[key]) for key in ("trigger", "job", "thread", "parent")),
            ("Calls", ", ".join(f"{count} {state}" for state, count in states.items()) or "none"),
            ("Audit chain", verdict + "; A STORED RESULT DIFFERS FROM ITS RECORD" * bool(altered)),
        ]
    )
    for label, text in (("Request", run["input"]), ("Answer", run["answer"])):
        if text:
            yield f"**{label}:**"
            yield quoted(_truncate(text, _MAX_TEXT))
    if run["unsupported"]:
        yield f"The answer names what no result does: {inline(', '.join(run['unsupported']))}."


def _timeline(records: Sequence[Record], names: Mapping[str, str]) -> Iterator[str]:
    def row(record: Record) -> tuple[object, ...]:
        data = json.loads(record.data)
        about = f"{names[data['call']].capitalize()}, {record.tool}" if data.get("call") in names else record.tool
        details = [f"tier {record.tier}"] if record.type == "call.decided" else []
        details += [shorten(str(data[key]), 200) for key in ("reason", "error", "name", "provider") if data.get(key)]
        details += [shorten(data["input"], 200)] if record.type == "run.steered" and "input" in data else []
        detail = ": ".join(filter(None, (about, "; ".join(details))))
        by = DAEMON if record.type == "call.decided" else record.actor  # its actor is the requester
        return record.seq, record.time[11:23], record.type.replace(".", " "), by, detail

    yield "## Timeline"
    days: dict[str, list[Record]] = {}
    for record in records:
        if record.type not in _ROUTINE:
            days.setdefault(record.time[:10], []).append(record)
    for day, own in days.items():
        yield f"On {day}, in UTC:"
        yield table(("Record", "Time", "Event", "By", "Detail"), map(row, own))
    if not any(record.type == "run.started" for record in records):
        yield f"The audit log no longer holds {'the first of ' if records else ''}this run's records."


def _evidence(run: Json, names: Mapping[str, str], limit: int) -> Iterator[str]:
    yield "## Evidence"
    if run["pruned_at"]:
        yield f"Retention dropped this run's results on {format_time(run['pruned_at'])} UTC."
    if not names:
        yield "The run was given nothing but its request, and made no call."
    for one in run["attachments"]:
        yield f"### {one['kind'].title()}: {inline(shorten(one['name'], 200))}"
        yield facts([("Trust", _TRUST[one["trust"]]), ("Planted instructions?", ", ".join(one["signals"]))])
        yield fenced(_excerpt(one["content"], limit)) if one["content"] else "Its content is not shown."
    for call in run["calls"]:
        yield f"### {names[call['id']].capitalize()}: {inline(call['tool'])}"
        yield from _call(call, names, limit)
    if run["artifacts"]:
        yield "### Files made"
        rows = ((one["name"], one["id"], f"{one['size']:,}", one["sha256"]) for one in run["artifacts"])
        yield table(("Name", "Artifact", "Bytes", "SHA-256"), rows)


def _call(call: Json, names: Mapping[str, str], limit: int) -> Iterator[str]:
    yield facts(
        [
            ("Outcome", call["state"] + (f": {_truncate(call['reason'], limit)}" if call["reason"] else "")),
            ("Tier", call["tier"] + (f", set by {call['rule']}" if call["rule"] else "")),
            ("Risk", call["risk"]),
            ("Undo", call["undo"] and _inverse(call["undo"])),
            ("Child run", call["child"]),
            ("Planted instructions?", ", ".join(call["signals"])),
        ]
    )
    if call["arguments"]:
        yield _arguments(call, names, limit)
    if call.get("diff") and not call["approval"]:
        yield "The change:"
        yield fenced(_truncate(call["diff"], limit), "diff")
    if call["result"]:
        yield f"The result ({_TRUST[call['trust']]}):"
        yield fenced(_excerpt(parse_or_text(call["result"]) if len(call["result"]) <= limit else call["result"], limit))
    if call["note"]:
        yield "The server adds:"
        yield fenced(_truncate(call["note"], limit))


def _arguments(call: Json, names: Mapping[str, str], limit: int) -> str:
    def origin(source: Json) -> str:
        words = _ORIGINS.get(source["kind"]) or names.get(source.get("call", "")) or f"a result of {source.get('tool')}"
        words = f"the result of {words}" if words.startswith("call ") else words
        words = "an outside model" if source["kind"] == "model" and source.get("detail") else words
        doubt = source["kind"] == "result" and source.get("trust") == "unstructured_external"
        return words + ", untrusted" * doubt + (f" ({shorten(source['detail'], 200)})" if "detail" in source else "")

    rows = (
        (
            name,
            _truncate(json.dumps(value, ensure_ascii=False), limit // 4),
            origin(call["sources"].get(name, {"kind": "model"})),
        )
        for name, value in call["arguments"].items()
    )
    return table(("Argument", "Value", "Source"), rows)


def _approvals(calls: Sequence[Json], names: Mapping[str, str], limit: int) -> Iterator[str]:
    yield "## Approvals"
    if not any(call["approval"] or call["review"] for call in calls):
        yield "No call waited for a person, or was queued for review."
    for call in calls:
        if approval := call["approval"]:
            yield f"### {approval['state'].capitalize()}: {inline(call['tool'])} ({names[call['id']]})"
            yield from _approval(approval)
            if diff := call.get("diff"):
                yield "The change that the approver was shown:"
                yield fenced(_truncate(diff, min(_MAX_TEXT, 5 * limit)), "diff")
        if review := call["review"]:
            yield f"### Review {review['state']}: {inline(call['tool'])} ({names[call['id']]})"
            yield facts([("Review", review["id"]), ("Reviewer", review["reviewer"]), ("Finding", review["finding"])])


def _approval(approval: Json) -> Iterator[str]:
    terms = approval["terms"]
    needs = [
        f"{terms['quorum']} approvers" if terms["quorum"] > 1 else "one approver",
        *(f"in the group {group}" for group in terms["groups"]),
        "" if terms["requester_may_approve"] else "not the requester",
        "with a reason" if terms["reason_required"] else "",
    ]
    yield facts(
        [
            ("Approval", approval["id"]),
            ("Requested", f"{format_time(approval['created_at'])} UTC for {approval['requester']}"),
            ("Also covers", approval["undo"] and _inverse(approval["undo"])),
            ("Needs", ", ".join(filter(None, needs))),
            ("Deadline", approval["state"] in ("pending", "expired") and f"{format_time(approval['expires_at'])} UTC"),
        ]
    )
    if votes := approval["votes"]:
        rows = (
            (
                one["by"],
                format_time(one["at"]),
                "approved" if one["approves"] else "denied",
                one["reason"] or "none given",
            )
            for one in votes
        )
        yield table(("Who", "When (UTC)", "Decision", "Why"), rows)


def _inverse(undo: Json) -> str:
    return describe_inverse(Inverse(undo["tool"], undo["arguments"], after=undo["after"], until=undo.get("until")))


def _undos(undos: Sequence[Json]) -> Iterator[str]:
    if undos:
        yield "## Undos"
        rows = ((_inverse(one), one["state"], format_time(one["due_at"]), one["reason"] or "") for one in undos)
        yield table(("Undo", "State", "Due (UTC)", "Why"), rows)


def _chain(
    run: Json, records: Sequence[Record], chain: VerifyReport, altered: Sequence[str], checked: int
) -> Iterator[str]:
    matches = checked and f"{checked} compared with the hashes in the log, and none differs"
    yield "## Audit chain"
    yield facts(
        [
            ("State", f"verified: {chain.records:,} records" if chain.ok else f"DOES NOT VERIFY: {chain.error}"),
            ("Stored results", f"DIFFER FROM THE HASHES IN THE LOG: {', '.join(altered)}" if altered else matches),
            ("This run's records", records and f"{len(records):,}, from {records[0].seq} to {records[-1].seq}"),
            ("Hash of the last", records and records[-1].hash),
            ("Signing key", chain.key),
        ]
    )
    yield (
        "This report is not signed. To check it, compare the hash above with an export of the log that passes "
        "`epicctl audit verify`. For the whole of a result that was cut short, run "
        f"`epicctl runs show {run['id']} --json`."
    )


def _excerpt(value: object, limit: int) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
    if not isinstance(value, str) and (len(text) > limit or text.count("\n") > 30):
        text = json.dumps(value, ensure_ascii=False)
    return _truncate(text, limit)


def _truncate(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… (and {len(text) - limit:,} more characters)"
