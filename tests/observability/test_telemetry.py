"""The collector is a stand-in, which decodes what it is sent with OpenTelemetry's own protobuf definitions."""

import json
import os
import shutil
import signal

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from tests.support.daemon import eventually
from tests.support.documents import TOOLS, agent, policy, runtime
from tests.support.scripted import order
from tests.support.vendors import OpenAI
from tests.support.web import Web

TRACE, PARENT = "1f" * 16, "2e" * 8


class Collector(Web):
    def __init__(self):
        self.spans, self.logs = [], []
        super().__init__()

    def reply(self, request):
        if request.path == "/v1/traces":
            self.spans += ExportTraceServiceRequest.FromString(request.body).resource_spans[0].scope_spans[0].spans
        else:
            self.logs += ExportLogsServiceRequest.FromString(request.body).resource_logs[0].scope_logs[0].log_records
        return 200, {"content-type": "application/x-protobuf"}, b""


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
