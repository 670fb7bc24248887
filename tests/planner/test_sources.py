import pytest
from tests.support.planning import NOW, tool

from epicd.domain.calls import Call, CallState
from epicd.domain.planning import Example, Task
from epicd.planner.checks.sources import trace_sources

TOOL = tool(
    "block",
    "",
    ip="string",
    note="string",
    minutes={"type": "integer", "default": 5},
    direction={"enum": ["in", "out"]},
    notify="boolean",
    tags={"type": "array", "items": {"type": "string"}},
    extra="object",
)
RESULT = '{"worst": "203.0.113.95", "advice": "block \\"all\\"\\nnow", "seen": 61}'
EARLIER = Call(id="c1", tool="logs.read", arguments={}, sources={}, state=CallState.SUCCEEDED, result=RESULT)
REQUEST = "Block 192.0.2.15 and 198.51.100[.]1 for 2 hours, tag ssh, and notify bob@example.org."
TASK = Task(REQUEST, [TOOL], NOW, [EARLIER], examples=[Example("block it", "block", {"note": "by policy"})])


@pytest.mark.parametrize(
    ("name", "value", "kind"),
    [
        ("ip", "192.0.2.15", "request"),
        ("ip", "198.51.100.1", "request"),
        ("ip", "192.0.2.1", "model"),
        ("ip", "92.0.2.15", "model"),
        ("ip", "203.0.113.95", "result"),
        ("ip", "203.0.113.9", "model"),
        ("note", "example.org", "request"),
        ("note", "ample.org", "model"),
        ("note", "2.15", "model"),
        ("note", 'block "all"\nnow', "result"),
        ("note", "by policy", "config"),
        ("note", "", "model"),
        ("minutes", 120, "request"),
        ("minutes", 15, "model"),
        ("minutes", 61, "result"),
        ("minutes", 5, "schema"),
        ("direction", "out", "schema"),
        ("notify", True, "request"),
        ("notify", False, "model"),
        ("tags", ["ssh"], "request"),
        ("tags", ["ssh", "203.0.113.95"], "result"),
        ("tags", ["ssh", "203.0.113.95", "made up"], "model"),
        ("extra", {"tag": "ssh"}, "request"),
        ("extra", {"sudo": "ssh"}, "model"),
        ("undeclared", [{"deep": "made up"}], "model"),
    ],
)
def test_the_source_of_a_value(name, value, kind):
    assert trace_sources({name: value}, TOOL, TASK)[name].kind == kind


def test_a_source_names_its_call_or_its_words():
    sources = trace_sources({"ip": "203.0.113.95", "minutes": 120}, TOOL, TASK)
    assert (sources["ip"].call, sources["ip"].tool, sources["minutes"].detail) == ("c1", "logs.read", "2 hours")


@pytest.mark.parametrize(("word", "value", "kind"), [("1280x720", "720", "request"), ("webx1", "web", "model")])
def test_only_numbers_are_divided_at_an_x(word, value, kind):
    assert trace_sources({"note": value}, TOOL, Task(f"Block {word}", [TOOL], NOW))["note"].kind == kind
