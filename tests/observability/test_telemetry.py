"""The collector is a stand-in, which decodes what it is sent with OpenTelemetry's own protobuf definitions."""

import json
import os
import shutil
import signal

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from tests.support.daemon import Daemon, eventually
from tests.support.documents import TOOLS, agent, policy, runtime
from tests.support.scripted import order
from tests.support.vendors import OpenAI
from tests.support.web import Web

TRACE, PARENT = "1f" * 16, "2e" * 8
PROTOBUF = {"content-type": "application/x-protobuf"}


class Collector(Web):
    def __init__(self):
        self.spans, self.logs = [], []
        super().__init__()

    def reply(self, request):
        if request.path not in ("/v1/traces", "/v1/logs"):
            return 404, {}, b""
        if request.path == "/v1/traces":
            self.spans += ExportTraceServiceRequest.FromString(request.body).resource_spans[0].scope_spans[0].spans
        else:
            self.logs += ExportLogsServiceRequest.FromString(request.body).resource_logs[0].scope_logs[0].log_records
        return 200, PROTOBUF, b""


def attributes(span):
    return {one.key: getattr(one.value, one.value.WhichOneof("value")) for one in span.attributes}


@pytest.fixture
def collector(daemon):
    with Collector() as web, OpenAI() as vendor:
        telemetry = {"endpoint": web.url, "headers": {"Authorization": "Bearer the-collectors-key"}}
        generator = {"provider": "openai", "model": "gpt-4o-mini", "base_url": f"{vendor.url}/v1", "api_key": "k" * 20}
        documents = [runtime(telemetry=telemetry), daemon.wire("s", TOOLS), policy(), agent(generator=generator)]
        daemon.write(*documents).start()
        yield web


def test_a_run_is_a_trace_under_its_callers_and_has_a_timeline(daemon, collector):
    asked = order("s.read", password="hunter2hunter2")
    done = daemon.ctl("run", "a", asked, "--json", env=os.environ | {"TRACEPARENT": f"00-{TRACE}-{PARENT}-01"})
    run = json.loads(done.stdout)
    spans = {span.name: span for span in eventually(lambda: collector.spans)}
    root, tool, chat = (spans[name] for name in ("invoke_agent a", "execute_tool s.read", "chat gpt-4o-mini"))
    assert {span.trace_id.hex() for span in spans.values()} == {TRACE} == {run["trace_id"]}
    assert (root.parent_span_id.hex(), tool.parent_span_id) == (PARENT, root.span_id)
    assert root.start_time_unix_nano < tool.start_time_unix_nano < tool.end_time_unix_nano < root.end_time_unix_nano
    assert attributes(tool)["gen_ai.tool.name"] == "s.read" and attributes(root)["gen_ai.agent.name"] == "a"
    [ending] = eventually(lambda: [one for one in collector.logs if one.event_name == "epicd.run.completed"])
    assert ending.trace_id.hex() == TRACE
    assert {one.headers["authorization"] for one in collector.requests} == {"Bearer the-collectors-key"}
    assert not any(b"hunter2" in one.body for one in collector.requests)

    timeline = json.loads(daemon.ctl("runs", "show", run["id"], "--json").stdout)["timeline"]
    assert [one["kind"] for one in timeline] == ["plan", "call", "answer", "model"]
    tokens = attributes(chat)["gen_ai.usage.input_tokens"]
    assert timeline[-1]["tokens"]["input"] == tokens > 0 < timeline[0]["tokens"]["local"]
    assert f"{tokens:,} input" in daemon.ctl("runs", "show", run["id"]).stdout


def test_an_outage_and_a_crash_only_delay_a_trace(daemon, collector):
    shutil.rmtree(daemon.stop().state)  # so that the collector is away from the very first record
    collector.override = lambda request: (503, {}, b"")
    daemon.start()
    body = {"agent": "a", "tool": "s.read", "arguments": {"do": "fail"}, "wait": 60}
    run = daemon.http.post("/v1/calls", json=body, headers={"traceparent": "00-not-a-trace"}).json()
    eventually(lambda: "cannot send telemetry" in daemon.ctl("doctor").stdout)
    daemon.stop(signal.SIGKILL)
    collector.override = lambda request: None
    daemon.start()
    [tool] = eventually(lambda: [span for span in collector.spans if span.name == "execute_tool s.read"])
    assert (tool.trace_id.hex(), attributes(tool)["error.type"], tool.status.code) == (run["trace_id"], "failed", 2)


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("telemetry"), scripted=True) as d:
        yield d.write(d.wire("s", TOOLS), policy(), agent()).start()


@pytest.fixture
def web(d):
    with Collector() as web:
        yield web
        d.reload(runtime(), name="r.d/r.yaml")


def export(d, endpoint, **more):
    """Sets the endpoint, and returns a run that is exported to it."""
    d.reload(runtime(telemetry={"endpoint": endpoint, **more}), name="r.d/r.yaml")
    return d.call("s.read")


def health(d):
    return d.get("/v1/status")["telemetry"]


def arrived(web, run):
    return any(span.trace_id.hex() == run["trace_id"] for span in web.spans)


@pytest.mark.parametrize("ending", ["/v1/traces", "/v1/logs/"])
def test_an_endpoint_may_end_in_a_signals_path(d, web, ending):
    run = export(d, web.url + ending)
    eventually(lambda: arrived(web, run) and web.logs)
    assert health(d) == {"error": None, "dropped": 0, "last_refusal": None}


PARTIAL = ExportTraceServiceResponse(partial_success={"rejected_spans": 1, "error_message": "too old"})
STATUS = b"\x08\x03\x12\x0ebad\x1b[2J\nspan!!"  # a google.rpc.Status, with a code and a message


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((400, PROTOBUF, STATUS), "400 Bad Request: bad [2J span!!"),
        ((404, {}, b""), "leave traces out of telemetry.signals"),
        ((413, {"content-type": "text/plain"}, b"over 4 MiB"), "over 4 MiB"),
        ((200, PROTOBUF, PARTIAL.SerializeToString()), "rejected a part: too old"),
        ((200, {"content-type": "text/html"}, b"<!doctype html>"), "with a web page"),
    ],
)
def test_a_refused_export_is_counted_and_shown_and_holds_up_nothing(d, web, reply, cause):
    web.override = lambda request: request.path == "/v1/traces" and reply
    export(d, web.url)
    eventually(lambda: web.logs and cause in (health(d)["error"] or ""))
    assert health(d)["dropped"] >= 1
    if reply[0] == 400:
        assert all(cause in d.ctl(command).stdout for command in ("status", "doctor"))
        web.override = lambda request: None
        d.call("s.read")
        eventually(lambda: health(d)["error"] is None)
        assert cause in health(d)["last_refusal"]


def test_a_batch_that_is_too_large_is_sent_again_in_parts(d, web):
    def limit(request):
        if request.path == "/v1/logs":
            records = ExportLogsServiceRequest.FromString(request.body).resource_logs[0].scope_logs[0].log_records
            return len(records) > 1 and (413, {}, b"")
        return None

    web.override = limit
    run = export(d, web.url)
    expected = [f"epicd.{one['type']}" for one in d.records(run=run["id"])]
    eventually(
        lambda: (
            [one.event_name for one in web.logs if one.trace_id.hex() == run["trace_id"] and one.event_name] == expected
        )
    )
    assert (any(map(limit, web.requests)), health(d)["dropped"]) == (True, 0)


def test_a_signal_can_be_left_out(d, web):
    run = export(d, web.url, signals="traces")
    eventually(lambda: arrived(web, run))
    assert {one.path for one in web.requests} == {"/v1/traces"}
