"""Each vendor's way of saying that a reply is partial, put into a case that otherwise gives a whole result."""

import copy
from contextlib import ExitStack
from functools import cache

import pytest
from tests.adapters.documents import value
from tests.adapters.loopback import Service, outcomes
from tests.adapters.scripts import Script, cases_of
from tests.adapters.test_builtin import server_for

JOB, RESULTS = -3, -2  # the exchanges of a search that is cleaned up after
CONTENT = "entry.0.content"
LOST = "idx-2 did not answer"
WARN = [{"type": "DEBUG", "text": "noise"}, {"type": "WARN", "text": LOST}]
MORE = "the API has more than it would give"
QUALYS = {"</RESPONSE>": f"<WARNING><CODE>1</CODE><TEXT>{LOST}</TEXT></WARNING></RESPONSE>"}
MANY = {"$repeat": 5000, "$of": {"id": "<n>"}}

# The adapter and its operation; which reply to change, and how; what the note must say.
PARTIAL = [
    ("splunk run_query", JOB, {f"{CONTENT}.isFinalized": True}, "finalized before it had finished."),
    ("splunk run_query", JOB, {f"{CONTENT}.messages": WARN}, f"truncated: Splunk says: {LOST}."),
    ("splunk run_query", JOB, {f"{CONTENT}.messages": {"error": [LOST]}}, LOST),
    (
        "splunk run_query",
        JOB,
        {f"{CONTENT}.isFinalized": True, f"{CONTENT}.messages": [{"type": "INFO", "text": "time limit"}]},
        "finished. Splunk says: time limit",
    ),
    ("splunk run_query", RESULTS, {"results": [], "messages": WARN}, LOST),
    ("splunk run_query", RESULTS, {"results": []}, MORE),
    ("splunk run_query", RESULTS, {"preview": True}, "only a preview"),
    ("splunk list_saved_searches", -1, {"messages": WARN}, LOST),
    ("tenable search_findings", 2, {"chunks_failed": [4, 5]}, "chunks_failed [4,5]"),
    ("tenable search_findings", 2, {"chunks_failed": [], "chunks_cancelled": [6]}, "chunk: chunks_cancelled [6]"),
    ("tenable search_vulnerabilities", -1, {"vulnerabilities": MANY}, MORE),
    ("tenable list_asset_vulnerabilities", -1, {"vulnerabilities": MANY}, MORE),
    ("tenable list_vulnerable_assets", -1, {"assets": MANY, "total_asset_count": 5000}, MORE),
    ("crowdstrike-falcon search_events", -1, {"events": [], "warnings": [{"code": "X", "message": LOST}]}, LOST),
    ("crowdstrike-falcon search_events", -1, {"warnings": [], "metaData.warnings": [LOST]}, LOST),
    ("crowdstrike-falcon search_events", -1, {"metaData.warning": LOST}, LOST),
    ("crowdstrike-falcon search_events", -1, {"metaData.extraData.hasMoreEvents": True}, MORE),
    ("crowdstrike-falcon search_events", -1, {"events": MANY | {"$repeat": 200}}, MORE),
    (
        "crowdstrike-identity get_identity",
        -1,
        {"data.entities.nodes.0.openIncidents.nodes": MANY | {"$repeat": 10}},
        "This result is truncated: only 10 open incidents",
    ),
    ("anomali-threatstream get_hash_reputation", -1, {"objects": [], "meta.next": "/?offset=1"}, MORE),
    ("carbon-black search_processes", -1, {"message": "No data available"}, "Carbon Black says: No data available"),
    ("carbon-black search_processes", -1, {"contacted": 4, "completed": 3}, "only 3 of Carbon Black's 4"),
    ("cybereason search_files", -1, {"failures": 2}, "with 2 failures"),
    ("cybereason search_files", -1, {"data.more.totalValues": 101}, "more than the 100 values"),
    ("cybereason search_sensors", -1, {"hasMoreResults": True}, MORE),
    ("datadog-security search_logs", -1, {"meta.warnings": [{"code": "x", "detail": LOST}]}, f"Datadog warns: {LOST}"),
    ("datadog-security search_signals", 0, {"meta.warnings": [{"title": LOST}]}, LOST),
    ("fortinet-fortios search_event_logs", -1, {"total_lines": 9}, MORE),
    ("fortinet-fortios list_policies", -1, {"results": [], "limit_reached": True}, MORE),
    ("ibm-qradar search_with_aql", JOB, {"error_messages": [{"severity": "WARN", "message": LOST}]}, LOST),
    ("lacework search_lql", -1, {"data": MANY}, MORE),
    ("lacework search_lql", -1, {"paging.urls.nextPage": "https://next.example"}, MORE),
    ("logrhythm search_logs", -1, {"TaskStatus": "Completed: Partial Results"}, "Completed: Partial Results"),
    ("logrhythm search_logs", -1, {"TaskStatus": "Completed: Max Results"}, "Completed: Max Results"),
    ("microsoft-sentinel search_with_kql", -1, {"tables": [{"columns": [], "rows": []}] * 2}, "gave 2 tables"),
    ("mimecast search_messages", -1, {"meta.pagination.next": "token"}, MORE),
    ("onetrust search_incidents", -1, {"": {"content": [], "totalElements": 3}}, MORE),
    ("prisma-cloud search_resources", -1, {"items": []}, MORE),
    ("proofpoint-tap search_blocked_clicks", -1, {"queryEndTime": "2020-01-01T00:00:00Z"}, "only up to 2020-01-01"),
    ("qualys search_hosts", -1, QUALYS, f"Qualys warns: {LOST}"),
    ("qualys search_detections", -1, QUALYS, LOST),
    ("qualys list_hosts_with_cve", -1, QUALYS, LOST),
    ("sentinelone search_events", RESULTS, {"data.warnings": [LOST]}, f"SentinelOne warns: {LOST}"),
    ("sentinelone search_events", RESULTS, {"data.omittedEvents": 7.5}, "7.5 events were omitted"),
    ("sentinelone search_threats", -1, {"pagination.totalItems": 9}, MORE),
    ("sumo-logic search_logs", 1, {"pendingWarnings": [LOST]}, LOST),  # in a poll before the last
    ("sumo-logic search_logs", 2, {"state": "FORCE PAUSED"}, "paused the search"),
    ("trend-vision-one search_endpoint_activity", -1, {"progressRate": 60}, "only 60%"),
    ("wiz search_issues", -1, {"data.found.totalCount": 9}, MORE),
]
WHOLE = [
    ("splunk run_query", JOB, {f"{CONTENT}.isFinalized": False, f"{CONTENT}.messages": {}}),
    ("splunk run_query", JOB, {f"{CONTENT}.messages": [{"type": "INFO", "text": 'a "type":"WARN" in a text'}]}),
    ("splunk run_query", RESULTS, {"preview": False, "messages": [{"type": "INFO", "text": "a note"}]}),
    ("tenable search_findings", 2, {"chunks_failed": [], "chunks_cancelled": None}),
    ("crowdstrike-falcon search_events", -1, {"warnings": [], "metaData.warning": None, "metaData.warnings": []}),
    ("crowdstrike-falcon search_events", -2, {"warnings": [{"message": "the query is slow to start"}]}),
    ("cybereason search_files", -1, {"failures": 0, "data.more.totalValues": 100}),
    ("ibm-qradar search_with_aql", JOB, {"error_messages": [{"severity": "INFO", "message": "a note"}]}),
    ("lacework search_lql", -1, {"paging.urls.nextPage": None}),
    ("sumo-logic search_logs", 1, {"pendingWarnings": [], "warning": ""}),
]
FAILED = [
    ("splunk run_query", JOB, {f"{CONTENT}.isZombie": True}, "has died"),
    ("servicenow-grc search_risks", -1, {"error.message": "Transaction cancelled"}, "Transaction cancelled"),
    ("datadog-security search_signals", 0, {"meta.status": "timeout"}, "ran out of time"),
    ("sumo-logic search_insights", -1, {"data": None, "errors": [{"message": LOST}]}, LOST),
    (
        "palo-alto-panos list_tagged_ips",
        -1,
        {"<result>": "<result><msg><line><outfile>f</outfile></line></msg>"},
        "file",
    ),
]
# An empty page that still has a cursor.
EMPTY_PAGES = [
    ("drata list_vendors", {"data": [], "pagination": {"cursor": "c"}}),
    ("mimecast list_url_clicks", {"data": [{"clickLogs": []}], "meta": {"pagination": {"next": "c"}}}),
    ("prisma-cloud search_alerts", {"items": [], "nextPageToken": "c"}),
    ("sophos-central search_endpoints", {"items": [], "pages": {"nextKey": "c"}}),
    ("sophos-central search_data_lake", {"items": [], "pages": {"nextKey": "c"}}),
]


@pytest.fixture(scope="module")
def hosts():
    with ExitStack() as stack:
        yield cache(lambda name: stack.enter_context(Service()))


def case_for(tool):
    name, call = tool.split()
    return name, copy.deepcopy(next(one for one in cases_of(name) if one.call == call and one.state == "succeeded"))


def play(name, case, hosts):
    server = server_for(name, case, hosts)
    Script(case, {host: hosts(host) for host in server.definition.host_names})
    wide = {"limit": 10_000} if name in ("tenable", "crowdstrike-falcon", "lacework") else {}
    return outcomes(server, (case.call, case.with_ | wide))[0]


def changed(tool, index, changes, hosts):
    """A change is a dotted path in a JSON reply with its value, or a text with its replacement."""
    name, case = case_for(tool)
    reply = case.exchanges[index].reply
    for path, new in changes.items():
        if reply.json_ is None:
            reply.text = reply.text.replace(path, new)
        elif not path:
            reply.json_ = new
        else:
            node, (*parents, last) = reply.json_, path.split(".")
            for key in parents:
                node = node[int(key)] if key.isdigit() else node.setdefault(key, {})
            node[last] = new
    return play(name, case, hosts)


def ids(rows):
    return [f"{row[0]} {number}" for number, row in enumerate(rows)]


@pytest.mark.parametrize(("tool", "index", "changes", "note"), PARTIAL, ids=ids(PARTIAL))
def test_a_partial_reply_is_truncated_and_says_why(tool, index, changes, note, hosts):
    result = value(changed(tool, index, changes, hosts))
    assert (result["truncated"], note in result.get("note", "")) == (True, True), result.get("note")


@pytest.mark.parametrize(("tool", "index", "changes"), WHOLE, ids=ids(WHOLE))
def test_the_same_fields_at_rest_leave_it_whole(tool, index, changes, hosts):
    assert value(changed(tool, index, changes, hosts))["truncated"] is False


@pytest.mark.parametrize(("tool", "index", "changes", "reason"), FAILED, ids=ids(FAILED))
def test_a_search_that_broke_off_fails(tool, index, changes, reason, hosts):
    outcome = changed(tool, index, changes, hosts)
    assert (outcome.state, reason in outcome.text) == ("failed", True), outcome.text


@pytest.mark.parametrize(("tool", "page"), EMPTY_PAGES, ids=ids(EMPTY_PAGES))
def test_an_empty_page_with_a_cursor_is_not_the_end(tool, page, hosts):
    name, case = case_for(tool)
    whole = value(play(name, case, hosts))
    empty = copy.deepcopy(case.exchanges[-1])
    empty.reply.json_ = page
    case.exchanges.insert(-1, empty)
    assert value(play(name, case, hosts)) == whole
