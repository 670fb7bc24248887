"""Parses tool arguments from the command line, and prints calls and approvals."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta

import typer

from epicd.cli.client import ControlClient
from epicd.cli.output import fields, inline, local_time, say
from epicd.domain import times
from epicd.domain.values import Json, parse_or_text

_SOURCE_LABELS = {
    "request": "from the request",
    "schema": "from the tool's schema",
    "config": "from the configuration",
    "approver": "CORRECTED BY AN APPROVER",
    "model": "MADE UP BY THE MODEL",
}


def schema_of(client: ControlClient, tool: str) -> Json:
    return next((one["schema"] for one in client.get("/v1/tools", name=tool)), {})


def read_arguments(typed: Sequence[str], schema: Json) -> Json:
    """`NAME=VALUE` pairs, or one JSON object. A value is text if the schema says so, else JSON if it parses."""
    if len(typed) == 1 and typed[0].lstrip().startswith("{"):
        try:
            return dict(json.loads(typed[0]))
        except (ValueError, RecursionError) as error:
            raise typer.BadParameter(f"the arguments are not JSON: {error}") from None
    arguments: Json = {}
    for pair in typed:
        name, equals, value = pair.partition("=")
        if not equals or name in arguments:
            raise typer.BadParameter(f"{inline(pair)}: write each argument once, as NAME=VALUE")
        arguments[name] = value if _takes_only_text(schema, name) else parse_or_text(value)
    return arguments


def _takes_only_text(schema: Json, name: str) -> bool:
    try:
        field = schema["properties"][name]
        kinds = [option["type"] for option in field.get("anyOf", [field])]
    except (KeyError, TypeError, AttributeError):
        return False
    return all(kind in ("string", "null", ["string", "null"]) for kind in kinds)


def format_call(call: Json) -> str:
    return " ".join([call["tool"], *(f"{name}={inline(value)}" for name, value in call["arguments"].items())])


def format_source(source: Json) -> str:
    if source["kind"] == "result":
        words = f"from the result of {source.get('tool')}"
        words += ", which is untrusted" if source.get("trust") == "unstructured_external" else ""
    elif source["kind"] == "model" and source.get("detail"):  # only an outside client's model has a detail
        words = "FROM AN OUTSIDE MODEL"
    else:
        words = _SOURCE_LABELS[source["kind"]]
    return f"{words} ({source['detail']})" if source.get("detail") else words


def argument_lines(call: Json) -> Iterator[tuple[str, str]]:
    for name, value in call["arguments"].items():
        yield "argument", f"{name} = {inline(value)}"
        yield "", f"  {format_source(call['sources'].get(name, {'kind': 'model'}))}"


def format_undo(undo: Json) -> str:
    return f"{format_call(undo)}, {undo_time(undo)}"


def undo_time(undo: Json) -> str:
    if undo.get("until"):
        return f"at {local_time(undo['until'])}"
    after = undo["after"] and times.format_duration(timedelta(seconds=undo["after"]))
    return f"{after} after the call succeeds" if after else "only on request"


def show_approval(approval: Json, *, aside: bool = False) -> None:
    """Nothing is truncated, since a person decides from this output."""
    say(f"{approval['id']} ({approval['state']})", aside=aside)
    fields(_approval_fields(approval), aside=aside)
    show_diff(approval, aside=aside)


def show_batch(approvals: Sequence[Json], *, aside: bool = False) -> None:
    """Numbers the calls. What they all have in common is printed once, after them."""
    if len(approvals) == 1:
        show_approval(approvals[0], aside=aside)
        return
    own = [_approval_fields(one) for one in approvals]
    common = [pair for pair in own[0] if pair[0] not in ("argument", "") and all(pair in pairs for pairs in own)]
    say(f"{len(approvals)} calls of one loop", aside=aside)
    for number, (approval, pairs) in enumerate(zip(approvals, own, strict=True), 1):
        say(f"{number}. {approval['id']} ({approval['state']})", aside=aside)
        fields((pair for pair in pairs if pair not in common), aside=aside)
        show_diff(approval, aside=aside)
    say("Each of them:", aside=aside)
    fields(common, aside=aside)


def _approval_fields(approval: Json) -> list[tuple[str, object]]:
    terms, given = approval["terms"], [vote["by"] for vote in approval["votes"] if vote["approves"]]
    needs = [
        f"{terms['quorum']} approvers" if terms["quorum"] > 1 else "",
        *(f"a member of {group}" for group in terms["groups"]),
        "" if terms["requester_may_approve"] else "someone other than the requester",
        "a reason" if terms["reason_required"] else "",
    ]
    hidden = any(
        mark in json.dumps([approval["arguments"], approval["undo"]])
        for mark in ("REDACTED_", "[secret]", "[personal]")
    )
    return [
        ("tool", approval["tool"]),
        *argument_lines(approval),
        ("undo", approval["undo"] and format_undo(approval["undo"])),
        ("undo runs", (approval["undo"] or {}).get("command_line")),
        ("caution", hidden and "part of the arguments is secret or personal, and is not shown"),
        ("risk", approval["risk"]),
        ("confidence", approval["confidence"] < 1 and f"{approval['confidence']:.2f}"),
        ("held by", approval["state"] == "pending" and approval["reason"]),
        ("doubt", approval["doubt"] != approval["reason"] and approval["doubt"] and inline(approval["doubt"])),
        ("request", approval["input"] and inline(approval["input"])),
        ("run", f"{approval['run']}, agent {approval['agent']}, started by {approval['requester']}"),
        ("needs", ", ".join(filter(None, needs))),
        ("approved", given and f"by {', '.join(given)}"),
        ("expires", local_time(approval["expires_at"])),
    ]


def show_diff(call: Json, *, aside: bool = False) -> None:
    """Print the whole diff and then its line counts, so that lines that scrolled away are not overlooked."""
    if not (diff := call.get("diff")):
        return
    lines = diff.removesuffix("\n").split("\n")
    signs, in_a_hunk = Counter[str](), False
    for line in lines:
        in_a_hunk = line.startswith("@@") or (in_a_hunk and not line.startswith("diff "))  # a commit has many files
        signs[line[:1]] += in_a_hunk
    total = f"lines added: {signs['+']:,}, removed: {signs['-']:,}"
    say("\n".join(["", *(f"  | {line}" for line in lines), *[f"  {total}"] * bool(signs["@"])]), aside=aside)
