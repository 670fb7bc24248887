"""Words that hold several values, and short forms of the tools' own words."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.support.planning import NOW

from epicd.domain.tools import Tool
from epicd.planner.text.abbreviations import spelled_out
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.values.compounds import divide
from epicd.planner.values.filling import fill

HOST = "https://forge.example.net"
OR_PATH = "Its id, or its path"


def tool(*required, **members):
    def schema(said):
        return {"type": "integer"} if said is int else {"type": "string", "description": said}

    properties = {name: schema(said) for name, said in members.items()}
    return Tool("", "get_it", "", {"type": "object", "properties": properties, "required": [*required]})


REPO = tool("repo", "owner", repo="", owner="")
TICKET = tool("owner", "repo", "ticket_number", owner="", repo="", ticket_number=int)
FILE = tool("project_id", "file_path", project_id=OR_PATH, file_path="", ref="", line_start=int, line_end=int)
COLUMNS = tool("table", table="", schema="", database="")
PRINTER = tool("printer_name", printer_name="", namespace="")


def divided(request, called):
    parsed = ParsedText(request, NOW)
    return divide(parsed, fill(parsed, called, bool))


@pytest.mark.parametrize(
    ("request_", "called", "values"),
    [
        ("acme/spooler", REPO, {"owner": "acme", "repo": "spooler"}),
        ("git@forge.example.net:acme/spooler.git", REPO, {"owner": "acme", "repo": "spooler"}),
        (f"{HOST}/acme/spooler.git", REPO, {"owner": "acme", "repo": "spooler"}),
        (f"{HOST}/acme/k9/tickets/7/page/2", TICKET, {"owner": "acme", "repo": "k9", "ticket_number": 7}),
        (f"{HOST}/acme/k9/faults/7 is the one", TICKET, {"owner": "acme", "repo": "k9", "ticket_number": 7}),
        (f"{HOST}/acme/k9/faults/7?page=2", TICKET, {"owner": "acme", "repo": "k9", "ticket_number": 7}),
        (f"{HOST}/a/b/blob/v2/x.c", tool("ref_path", ref_path=""), {"ref_path": "x.c"}),
        (f"{HOST}/a/b/c/-/blob/v2/x/y%20z.c", FILE, {"project_id": "a/b/c", "ref": "v2", "file_path": "x/y z.c"}),
        ("src/a.py:4-9 in project 3", FILE, {"file_path": "src/a.py", "line_start": 4, "line_end": 9}),
        ("oslo/plotter", PRINTER, {"namespace": "oslo", "printer_name": "plotter"}),
        (f"{HOST}/printers/oslo/plotter", PRINTER, {"namespace": "oslo", "printer_name": "plotter"}),
        ("print.jobs", tool("table", "schema", table="", schema=""), {"schema": "print", "table": "jobs"}),
        ("eu.print.jobs", COLUMNS, {"database": "eu", "schema": "print", "table": "jobs"}),
        ("print.jobs", COLUMNS, {"schema": "print", "table": "jobs"}),
        (f"{HOST}/view?showTray=4", tool("tray_id", tray_id=int), {"tray_id": 4}),
        # These tools take the word whole.
        (f"{HOST}/tickets/7", tool("url", "ticket_id", url="", ticket_id=""), {}),
        (f"{HOST}/tickets/7", tool("indicator", indicator=""), {}),
        ("lobby.example.net", PRINTER, {}),
        ("src/a.py", tool("path", "repo", path="", repo=""), {}),
        ('"acme/spooler"', tool("title", "queue", title="", queue=""), {}),
    ],
)
def test_a_word_is_divided_among_the_slots(request_, called, values):
    assert {slot.name: value for slot, value in divided(f"get {request_}", called).values.items()} == values


def test_a_further_call_takes_the_next_word():
    parsed = ParsedText("get acme/k9 and zeta/k8", NOW)
    found = [divide(parsed, fill(parsed, REPO, bool), used).values.values() for used in ([], ["acme", "k9"])]
    assert [sorted(one) for one in found] == [["acme", "k9"], ["k8", "zeta"]]


def test_no_slot_takes_the_whole_word_or_anothers_part():
    compound = divided("get acme/spooler", REPO)
    repo = next(slot for slot in compound.values if slot.name == "repo")
    assert [compound.overlaps(repo, one) for one in ("spooler", "acme", "acme/spooler")] == [False, True, True]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sampled_from(["", f"{HOST}/"]), st.lists(st.sampled_from([*"/#@:?=.-7a", "blob", "tickets", "L"])))
def test_every_value_is_a_piece_of_the_request(start, pieces):
    request = f"get {start}{''.join(pieces)}"
    for called in (TICKET, FILE, PRINTER):
        for value in divided(request, called).values.values():
            assert all(part in request for part in str(value).split("/"))


def test_short_forms_are_spelled_out_from_the_tools_names():
    names = ["get_print_job", "list_print_job_pages", "cancel_print_job", "get_quota"]
    names += [f"{verb}_configuration" for verb in ("get", "set", "reset")]
    assert spelled_out(ParsedText("held PJs, conf and quo", NOW), names) == "print job configuration"
