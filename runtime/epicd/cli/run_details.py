"""Prints all of a run: its steps, calls, undos and timeline."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from epicd.cli.calls import argument_lines, format_call, format_undo, show_diff
from epicd.cli.output import Column, fields, inline, local_time, say, show_table, table
from epicd.domain.text import escape_controls
from epicd.domain.values import Json, shorten

_MAX_LISTED = 50
_WAITS = {"approval": "for approval", "person": "for a person", "server": "for its server", "turn": "for its turn"}


def print_run(run: Json) -> None:
    say(f"{run['id']} ({run['state']})")
    started = f"{local_time(run['created_at'])} by {run['caller']}"
    fields(
        [
            ("agent", run["agent"]),
            ("thread", run["thread"]),
            ("request", run["input"]),
            ("started", started),
            ("dry run", run["dry_run"] and "no change is sent"),
            ("waits", run["waits_for"] and _waits(run["waits_for"], run["waits_for"] == "time" and run["wake_at"])),
            ("output", run["output"] is not None and shorten(inline(run["output"]), 300)),
            ("job", run["job"]),
            ("parent", run["parent"]),
            *(("brief", f"{one['kind']}: {one['name']}") for one in run["briefs"]),
            ("trace", run["trace_id"]),
            ("error", run["error"]),
            *(("undone", line) for line in run["undone"]),
            ("pruned", run["pruned_at"] and f"its results were dropped at {local_time(run['pruned_at'])}"),
        ]
    )
    if run["steps"]:
        say("\n".join(["", "Steps", *map(escape_controls, _step_lines(run["steps"], "  ", in_loop=False))]))
    # In a long run, the calls that did not succeed are the ones to show.
    ranked = sorted(enumerate(run["calls"], 1), key=lambda pair: pair[1]["state"] == "succeeded")
    for number, call in sorted(ranked[:_MAX_LISTED], key=lambda pair: pair[0]):
        _print_call(number, call)
    _say_left_out(run["calls"], "calls")
    if run["undos"]:
        say()
        show_undos(run["undos"][:_MAX_LISTED], "", as_json=False)
        _say_left_out(run["undos"], "undos")
    if run["entities"]:
        say()
        rows = ((one["kind"], ", ".join(one["servers"]), ", ".join(one["names"])) for one in run["entities"])
        table(("same", "in", "as"), rows, empty="")
    say()
    spans = map(_timeline_row, run["timeline"][-_MAX_LISTED:])
    table(("at", "took", "step", "tokens", "of"), spans, empty="It has taken no step yet.")
    _say_left_out(run["timeline"], "earlier rows")
    if run["answer"]:
        say(f"\n{run['answer']}")


def show_undos(undos: Sequence[Json], empty: str, *, as_json: bool) -> None:
    def due(undo: Json) -> str:
        return local_time(undo["due_at"]) or ("on request" if undo["state"] in ("outstanding", "failed") else "")

    columns: list[Column] = ["id", "state", ("due", due), "run", ("undo", format_call)]
    show_table(undos, columns, empty, as_json=as_json)
    for undo in () if as_json else undos:
        if undo["reason"]:
            say(escape_controls(f"{undo['id']}: {undo['reason']}"))


def _step_lines(steps: Sequence[Json], indent: str, *, in_loop: bool) -> Iterator[str]:
    for step in steps:
        is_repeated = in_loop or bool(step["for_each"]) or sum(step["counts"].values()) > 1
        counts = ", ".join(f"{count:,} {state}" for state, count in step["counts"].items())
        state = counts if is_repeated and counts else step["state"]
        title = " ".join(filter(None, [step["id"] and f"{step['id']}:", step["kind"], step["title"]]))
        yield f"{indent}{step['number']}. {title} ({state})"
        details = (
            step["for_each"] and f"for each of {step['for_each']}",
            step["when"] and f"when {step['when']}",
            step["waits_for"] and f"waits {_waits(step['waits_for'], step['until'])}",
            step["reason"],
        )
        yield from (f"{indent}   {line}" for line in details if line)
        yield from _step_lines(step["steps"], f"{indent}   ", in_loop=is_repeated)
        if any(one["counts"] for one in step["on_error"]):
            yield f"{indent}   on error:"
            yield from _step_lines(step["on_error"], f"{indent}     ", in_loop=is_repeated)


def _waits(what: str, until: str | None) -> str:
    return " ".join(filter(None, [_WAITS.get(what), until and f"until {local_time(until)}"]))


def _print_call(number: int, call: Json) -> None:
    sequel = ", then replaced" if call["superseded"] else ", then handled" if call.get("handled") else ""
    say(f"\n{number}. {call['tool']} ({call['state']}{sequel})")
    fields(
        [
            ("id", call["state"] == "unknown" and call["id"]),
            *argument_lines(call),
            ("undo", call["undo"] and format_undo(call["undo"])),
            ("tier", f"{call['tier']}, set by {call['rule']}"),
            ("reason", call["reason"]),
            ("approval", call.get("approval")),
            *(("approved" if one["approves"] else "denied", _vote(one)) for one in call.get("votes", ())),
            ("child", call.get("child")),
            ("result", call["result"] and shorten(call["result"], 300)),
            ("note", call["note"] and shorten(call["note"], 300)),
            ("progress", call.get("progress")),
            ("signals", call["signals"] and inline(call["signals"])),
        ]
    )
    show_diff(call)


def _vote(vote: Json) -> str:
    return f"by {vote['by']} at {local_time(vote['at'])}" + (f": {vote['reason']}" if vote["reason"] else "")


def _say_left_out(items: Sequence[Json], noun: str) -> None:
    if len(items) > _MAX_LISTED:
        say(f"\n{len(items) - _MAX_LISTED:,} {noun} are left out; --json has them all.")


def _timeline_row(one: Json) -> tuple[object, ...]:
    tokens = ", ".join(f"{count:,} {kind}" for kind, count in one["tokens"].items() if count)
    return local_time(one["start"]), _duration(one["seconds"]), one["kind"], tokens, one["model"] or one["tool"]


def _duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))
