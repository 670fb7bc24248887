"""The embedded model's turn, with the real 135M model, which is often wrong. These hold whatever it writes."""

import time
from dataclasses import replace
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llguidance import LLMatcher, LLTokenizer
from tests.support.models import loaded
from tests.support.planning import NOW, planner, run, tool

from epicd.domain.errors import InvalidError
from epicd.domain.planning import Task
from epicd.domain.schemas import argument_fault
from epicd.domain.tools import Tool
from epicd.planner.model import prompts
from epicd.planner.model.composing import compose, grammar_of
from epicd.planner.model.intent import passes_the_verb_on
from epicd.planner.model.review import ArgumentReview
from epicd.planner.planner import ModelHandoff
from epicd.planner.profile import profile_of
from epicd.planner.schema import for_grammar, simplify_schema
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.values.filling import fill
from epicd.planner.values.slots import slots_of, takes_a_query

A = "192.0.2.9"
BLOCK = tool("block_ip", "Block an IP address", "ip", ip="string", minutes="integer")


def written(request, tools, outcomes=None):
    return run(request, tools, outcomes, language=loaded().language)


def test_it_writes_a_call_that_the_rules_cannot_account_for():
    (call,), _ = written(f"Block {A} for two hours, it is hammering the bastion", [BLOCK])
    assert (call.arguments, call.following) == ({"ip": A, "minutes": 120}, ())
    assert "hammering" in call.doubt and 0 < call.confidence < 1


@pytest.mark.parametrize("request_", [f"Why did you block {A}?", f"I already blocked {A} myself", f"Do not block {A}"])
def test_it_proposes_no_change_that_was_not_ordered(request_):
    assert written(request_, [BLOCK])[0] == []


@pytest.mark.parametrize("request_", ["nobody drop table fans, it is on hold", "no one delete the rows of fans"])
def test_a_ban_on_everyone_is_a_ban(request_):
    assert written(request_, [described("execute", "Execute SQL", "sql", sql="")])[0] == []


def test_a_change_is_not_made_to_another_kind_of_thing():
    tools = [tool("cancel_job", "Cancel a job", "id", id="integer"), tool("list_printers", "List printers")]
    assert [call.tool for call in written("delete printer 7", tools)[0]] in ([], ["list_printers"])


def test_no_read_looks_for_the_rows_of_a_query():
    tools = [described("execute", "Execute SQL", "sql", sql=""), tool("list_tables", "List the tables")]
    query = "DELETE FROM fans WHERE speed > 900"
    calls, _ = run("execute a delete of all rows in fans with speed over 900", tools, language=Recorder(query))
    assert [call.arguments for call in calls] == [{"sql": query}]


@pytest.mark.parametrize("is_sent", [False, True])
def test_an_unlikely_query_goes_only_to_a_tool_that_reads(is_sent):
    query = "SELECT * FROM fans WHERE speed > 900"
    called = replace(described("execute", "Execute SQL", "sql", sql=""), read_only=is_sent)
    calls, stop = run(
        "execute a read of the rows in fans with speed over 900", [called], language=Recorder(query, -5.0)
    )
    assert (bool(calls), f"{query} is only a guess" in stop.message) == (is_sent, not is_sent)


@pytest.mark.parametrize(
    ("name", "description", "is_known"),
    [
        ("team.get_schedule", "Retrieves a team's games", False),
        ("get_or_create_user", "Get a user", True),
        ("find_and_archive", "Find old mail", True),
        ("compute_start_instance", "Starts an instance", True),
        ("search.purge", "Search, for good", True),
    ],
)
def test_a_reading_verb_is_no_sign_of_a_change(name, description, is_known):
    profile = profile_of(tool(name, description))
    assert (profile.changes, profile.may_only_read, profile.is_known_to_change) == (True, False, is_known)


def test_the_requests_verb_is_no_message():
    post = tool(
        "post_message", "Post a message to a user in a channel", "channel text", channel="string", text="string"
    )
    (fit,) = planner().plan(Task("kick U12 from C34", [post], NOW)).rules.part_plan(0).ranked
    assert passes_the_verb_on(fit, {"channel": "C34", "text": "kick U12"})
    assert not passes_the_verb_on(fit, {"channel": "C34", "text": "U12"})


def test_a_value_from_nowhere_becomes_a_question():
    calls, stop = written("Block whoever is hammering the bastion", [BLOCK])
    assert (calls, stop.reason, stop.tool) == ([], "missing", "block_ip")


def reviewed(request, called):
    return ArgumentReview(ParsedText(request, NOW), loaded().embedder, called, Task(request, [called], NOW))


def test_text_and_queries_from_nowhere_are_noticed():
    review = reviewed("note that disk 2 failed in a.txt", tool("write_file", "", "content", content="string"))
    assert review.invents_text({"content": "note=true; level=debug; log=/var/log"})
    assert not review.invents_text({"content": "Disk 2 has failed."})
    assert review.is_relevant_query("SELECT * FROM disks") and not review.is_relevant_query("project = PROJ")


def test_a_name_that_the_model_built_around_a_word_is_made_up():
    pause = tool("pause", "Pause something", "name", name="string")
    review, (slot,) = reviewed("pause printer Lobby West", pause), slots_of(pause.schema)
    assert review.is_made_up(slot, "my-printer", {}) and not review.is_made_up(slot, "lobby-west", {})
    assert review.normalize(slot, "Loby") == "Lobby"
    assert reviewed("pause the inactive one", pause).normalize(slot, "active") == "active"


def test_a_docstrings_parameters_describe_values_and_not_the_tool():
    listing = tool("list_jobs", "List jobs.\n\nArgs:\n    state (str): held or done", state="string")
    assert isinstance(planner().plan(Task("List held jobs", [listing], NOW)), ModelHandoff)
    assert listing.described_schema["properties"]["state"]["description"] == "held or done"


def test_a_unit_in_a_docstring_is_converted():
    pause = tool("pause_queue", "Pause a queue.\n\nArgs:\n    wait (int): How long, in seconds", "wait", wait="integer")
    assert planner().plan(Task("Pause the queue for 3 minutes", [pause], NOW)).arguments == {"wait": 180}


def described(name, description, /, *required, **members):
    properties = {key: {"type": "string", "description": text} for key, text in members.items()}
    return Tool("", name, description, {"type": "object", "properties": properties, "required": [*required]})


class Recorder:
    """The real model, except that it composes a given query and records the prompt."""

    def __init__(self, query="avg(fan_speed)", log_probability=-1.0):
        self.prompts, self.query, self.log_probability = [], query, log_probability

    def __getattr__(self, name):
        return getattr(loaded().language, name)

    def generate(self, prompt, grammar):
        self.prompts.append(prompt)
        self.grammar = grammar
        return self.query, self.log_probability


@pytest.mark.parametrize(
    ("said", "language"),
    [
        ("A PromQL expression, such as 'secret_total > 1'", "PromQL"),
        ("SQL for the SQLite database, such as 'SELECT secret_total'", "SQLite"),
        ("A MySQL statement", "SQL"),
        ("Terms such as 'secret_total:7'", "search"),
    ],
)
def test_a_query_is_composed_in_its_language_and_without_the_other_values(said, language):
    series = described("get_series", "Query a source", "query", "source", query=said, source="The source's name")
    run("avg fan_speed per rack, source west-2", [series], language=(model := Recorder()))
    (prompt,) = model.prompts
    assert f" {language} query" in prompt.system and prompt.turns[-1].endswith("fan_speed grouped by rack")
    assert ("secret_total" in prompt.turns[-1]) == (language == "search")


@pytest.mark.parametrize(
    ("query", "is_kept"),
    [
        ("SELECT COUNT(*) FROM fans WHERE state = 'stuck'", True),
        ("SELECT COUNT(*) FROM fans WHERE state = 'held'", False),
    ],
)
def test_a_query_may_not_copy_a_name_from_the_examples(query, is_kept):
    sql, asked = described("execute", "", "sql", sql=""), "how many fans w/ state stuck"
    assert bool(compose(Recorder(query), loaded().embedder, sql, slots_of(sql.schema)[0], asked, str)) == is_kept


def test_the_nearest_example_comes_last():
    sql, model = described("execute", "", "sql", sql=""), Recorder()
    compose(model, loaded().embedder, sql, slots_of(sql.schema)[0], "fan_ids that occur more than once in racks", str)
    assert "HAVING" in model.prompts[0].turns[-2]


@pytest.mark.parametrize(
    ("query", "omitted"),
    [
        ("SELECT * FROM dc.fans WHERE rack_id = 12 AND note = 'bad bearing'", ""),
        ("SELECT * FROM dc.fans WHERE rack_id = 12", "bad bearing"),
        ("SELECT * FROM dc.fans WHERE note = 'bad bearing'", "rack_id"),
        ("SELECT * FROM dc.fans WHERE rack_id = 7 AND note = 'bad bearing'", "12"),
    ],
)
def test_a_query_that_leaves_out_a_value_becomes_a_question(query, omitted):
    sql = described("query_fans", "Query the fans' table", "sql", sql="")
    calls, stop = run('query dc.fans for rack_id 12 and note "bad bearing"', [sql], language=Recorder(query))
    assert [call.arguments["sql"] for call in calls] == [query] * (not omitted)
    assert not omitted or f"leaves out {omitted}." in stop.message


@pytest.mark.parametrize(("query", "omitted"), [('{rack="west"} |= "idle"', "except"), ('{rack="west"} != "idle"', "")])
def test_a_query_keeps_the_requests_negation(query, omitted):
    request = "logs of rack west except idle lines"
    assert reviewed(request, described("query", "", "logql", logql="")).omitted_from(query, request) == omitted


def is_in(grammar, text):
    matcher = LLMatcher(LLTokenizer("byte"), grammar, log_level=0)
    return matcher.consume_tokens(list(text.encode())) and matcher.is_accepting()


@pytest.mark.parametrize("known", [one for one in prompts.read("query_languages.yaml") if "grammar" in one])
def test_a_grammar_holds_its_languages_examples(known):
    for request, query in known["queries"].items():
        assert is_in(grammar_of(known, request), query), query


@pytest.mark.parametrize(
    ("query", "is_allowed"),
    [('{rack="west"} |= "hot"', True), ('{unit="west"}', False), ('rack="west"', False), ('grep("hot")', False)],
)
def test_a_log_query_is_well_formed_and_its_labels_are_the_requests(query, is_allowed):
    logs, model = described("query", "", "logql", logql=""), Recorder()
    compose(model, loaded().embedder, logs, slots_of(logs.schema)[0], "hot lines of rack west", str)
    assert is_in(model.grammar, query) == is_allowed


def test_an_amount_is_converted_to_the_parameters_unit():
    pause = tool("pause", "Pause", seconds="integer")
    review, (slot,) = reviewed("pause 15 min", pause), slots_of(pause.schema)
    assert [review.normalize(slot, one) for one in (15, 900, 7)] == [900, 900, 7]


def test_an_optional_value_is_not_cut_from_another():
    logs = described("get_logs", "Get logs", "job", job="The job", tray="Its tray")
    for request, is_wanted in (("logs of spool-7", False), ("logs of spool-7, tray spool", True)):
        assert reviewed(request, logs).is_wanted(("tray",), "spool", {"job": "spool-7"}) == is_wanted


def test_a_query_may_be_described_only_by_its_tool():
    assert takes_a_query(tool("ask", "Execute SQL statements. They are logged", "query", query="string"))
    assert not takes_a_query(tool("ask", "Search the manuals. Some are about SQL", "query", query="string"))


@pytest.mark.parametrize(
    ("period", "start", "end"),
    [
        ("for the last 2 hours", "2031-03-12T07:30:00Z", "2031-03-12T09:30:00Z"),
        ("on 3 May 2030 from 8am to 9am", "2030-05-03T08:00:00Z", "2030-05-03T09:00:00Z"),
    ],
)
def test_a_range_in_rfc_3339_has_both_ends_and_a_zone(period, start, end):
    jobs = described("list_jobs", "", "start", "end", start="Start time as RFC3339", end="End time as RFC3339")
    assert fill(ParsedText(f"jobs {period}", NOW), jobs, bool).arguments == {"start": start, "end": end}


@pytest.mark.parametrize(
    ("said", "period", "start", "end"),
    [
        ("Unix timestamp in seconds", "for the last 2 hours", "2031-03-12T07:30Z", "2031-03-12T09:30Z"),
        ("epoch ms", "on 3 May 2030 from 8am to 9am CET", "2030-05-03T06:00Z", "2030-05-03T07:00Z"),
        (
            "epoch seconds",
            "from 2030-05-03T08:00:00+01:00 to 2030-05-04T00:00:00Z",
            "2030-05-03T07:00Z",
            "2030-05-04T00:00Z",
        ),
        ("epoch seconds", "from 1904025600 to 1904029200", "2030-05-03T08:00Z", "2030-05-03T09:00Z"),
    ],
)
def test_a_range_is_converted_to_unix_time(said, period, start, end):
    slot = {"type": "integer", "description": f"A time, as {said}"}
    jobs = Tool("", "list_jobs", "", {"properties": {"start": slot, "end": slot}, "required": ["start", "end"]})
    seconds = [datetime.fromisoformat(one).timestamp() * (1000 if "ms" in said else 1) for one in (start, end)]
    assert [*fill(ParsedText(f"jobs {period}", NOW), jobs, bool).arguments.values()] == seconds


@pytest.mark.parametrize(
    ("said", "when", "utc"),
    [
        ("Unix time", "2031-04-01T10:00:30.000Z", "10:00:30"),
        ("Unix time", "2031-04-01 10:00+02:00", "08:00"),
        ("Unix time", "2031-04-01 3pm GMT-5", "20:00"),
        ("Unix time in seconds, not milliseconds", "2031-04-01 10:00", "10:00"),
    ],
)
def test_a_time_keeps_its_seconds_and_its_offset(said, when, utc):
    reboot = tool("reboot", "Reboot", "at", at={"type": "integer", "description": said})
    wanted = datetime.fromisoformat(f"2031-04-01T{utc}Z").timestamp()
    assert fill(ParsedText(f"Reboot at {when}", NOW), reboot, bool).arguments == {"at": wanted}


def test_a_local_time_after_a_clock_change_has_the_new_offset(monkeypatch):
    with monkeypatch.context() as patched:
        patched.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        parsed = ParsedText("Reboot at 2031-07-01 10:00", NOW.astimezone())
        reboot = tool("reboot", "Reboot", "at", at={"type": "string", "format": "date-time"})
        arguments = fill(parsed, reboot, bool).arguments
    time.tzset()
    assert arguments == {"at": "2031-07-01T10:00:00+02:00"}


@pytest.mark.parametrize("day", ["0001-01-01", "9999-12-31"])
def test_the_first_and_last_days_are_times_too(day):
    reboot = tool("reboot", "Reboot", "at", at={"type": "string", "format": "date-time"})
    assert fill(ParsedText(f"Reboot at {day} 23:00", NOW), reboot, bool).arguments == {"at": f"{day}T23:00:00Z"}


def test_a_period_starts_a_range_and_is_no_instant():
    def filled(said):
        listing = described("list_jobs", "", time=said)
        return fill(ParsedText("jobs of the last 2 hours", NOW), listing, bool).arguments

    assert [filled("RFC3339"), filled("RFC3339 (default: current time)")] == [{"time": "2031-03-12T07:30:00Z"}, {}]


def test_a_label_that_the_request_lacks_is_dropped():
    metrics, model = (
        described("query", "", "promql", promql=""),
        Recorder('fan_speed{rack="west", now="5m"} > x{a="b", level="warning"}'),
    )
    asked = "fan_speed, rack west, level Warn"
    query, _ = compose(model, loaded().embedder, metrics, slots_of(metrics.schema)[0], asked, str)
    assert query == 'fan_speed{rack="west"} > x{a="b", level="warning"}'


def test_an_optional_filter_does_not_make_a_query_tool():
    said = "Such as 'state=held'"
    assert takes_a_query(described("find", "", "filter", filter=said))
    assert not takes_a_query(described("list_jobs", "", filter=said))


def test_the_model_may_know_a_kind_but_not_a_target():
    shown = described("get", "Get an object", "kind", "name", kind="Such as Printer or Tray", name="Such as Lobby")
    review, slots = reviewed("get prn west-2", shown), slots_of(shown.schema)
    assert [review.is_made_up(slots[0], one, {}) for one in ("Printer", "Stapler")] == [False, True]
    assert review.is_made_up(slots[1], "Lobby", {})


def test_a_number_from_nowhere_is_made_up():
    scaled = tool("set_speed", "Set the speed", "speed", speed="integer")
    assert reviewed("set the speed to whatever", scaled).is_made_up(slots_of(scaled.schema)[0], 100, {})


def test_a_scoped_name_is_left_to_the_model():
    logs = described("get_logs", "Get a job's logs", "job", job="The job", namespace="Its namespace")
    assert planner().plan(Task("Get the logs of job spool-7", [logs], NOW)).arguments == {"job": "spool-7"}
    assert isinstance(planner().plan(Task("Get the logs of job oslo/spool-7", [logs], NOW)), ModelHandoff)


def test_a_change_that_failed_is_never_tried_on_another_target():
    calls, _ = written(f"Block {A}", [BLOCK], {"block_ip": lambda _: ("failed", f"bad ip '{A}'; try '192.0.2.1'")})
    assert {call.arguments["ip"] for call in calls} == {A} and len(calls) <= 2


def test_a_request_beyond_the_context_is_an_error():
    with pytest.raises(InvalidError, match="context"):
        written(f"Block {A}. " + "word " * 5000, [BLOCK])


LEAVES = [{"type": one} for one in ("string", "integer", "boolean")] + [{"enum": ["a", 1]}, {}, True, {"$ref": "#"}]
NAMES = st.sampled_from(["ip", "sql", "start", "minutes", "name", "a b", ""])


def objects(members):
    def object_of(properties, count):
        return {"type": "object", "properties": properties, "required": [*properties][:count]}

    return st.builds(object_of, st.dictionaries(NAMES, members, max_size=3), st.integers(0, 2))


SCHEMAS = objects(
    st.recursive(
        st.sampled_from(LEAVES),
        lambda inner: (
            objects(inner)
            | inner.map(lambda one: {"type": "array", "items": one})
            | st.lists(inner, max_size=2).map(lambda some: {"anyOf": some})
        ),
        max_leaves=4,
    )
)
PIECES = f"""block show set the it all and then if not except worst {A} web-01 a/b#3 3 hours tomorrow ' " ` ( : , ? =
    select from x[1m] 封禁""".split()
REQUESTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=9).map(" ".join)


def as_tools(schemas):
    return [BLOCK.__class__("", name, "Do it", one) for name, one in zip(("block_it", "show"), schemas, strict=False)]


@settings(max_examples=400)
@given(REQUESTS, st.lists(SCHEMAS, min_size=1, max_size=2))
def test_any_request_gives_a_valid_call_a_stop_or_a_clear_error(request_, schemas):
    tools = as_tools(schemas)
    try:
        step = planner().plan(Task(request_, tools, NOW))
    except InvalidError as error:
        assert "schema" in str(error)
        return
    if hasattr(step := step.check(step.ruled) if isinstance(step, ModelHandoff) else step, "arguments"):
        assert argument_fault(next(one.schema for one in tools if one.name == step.tool), step.arguments) is None
        assert step.sources.keys() == step.arguments.keys()


@settings(max_examples=15)
@given(REQUESTS, SCHEMAS)
def test_so_does_the_model(request_, schema):
    try:
        written(f"show {request_}", as_tools([{}, schema])[1:])  # which checks each call against its schema
    except InvalidError as error:
        assert "schema" in str(error) or "grammar" in str(error)


def test_a_grammar_is_closed_and_has_no_references():
    node = {"properties": {"next": {"$ref": "#/$defs/Node"}, "kind": {"oneOf": [{"const": 1}, {"const": 2}]}}}
    grammar = for_grammar(simplify_schema({"$defs": {"Node": node}, "allOf": [{"$ref": "#/$defs/Node"}]}))
    assert (grammar["additionalProperties"], grammar["properties"]["kind"]) == (False, {"enum": [1, 2]})
    assert "$ref" not in str(grammar)
