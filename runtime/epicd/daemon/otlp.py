"""Encodes runs as OpenTelemetry spans, by the GenAI conventions, and audit records and log lines as its logs.

No span holds a request, an argument or a result.
"""

import socket
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from importlib.metadata import version

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, InstrumentationScope, KeyValue
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, ScopeSpans, Span, Status

from epicd.daemon.logs import LogLine
from epicd.domain import tracing
from epicd.domain.calls import CallState
from epicd.domain.records import Record
from epicd.domain.runs import Run, RunState
from epicd.domain.values import shorten
from epicd.runs.timeline import Interval

Attributes = Mapping[str, str | int | float | None]
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SEVERITIES = {"info": logs_pb2.SEVERITY_NUMBER_INFO, "warning": logs_pb2.SEVERITY_NUMBER_WARN}
_LONGEST_BODY = 4000  # a page of records stays under the 4 MiB that collectors commonly take


def traces(runs: Iterable[tuple[Run, Sequence[Interval]]]) -> bytes:
    spans = [span for run, intervals in runs for span in _spans(run, intervals)]
    scoped = ScopeSpans(scope=InstrumentationScope(name="epicd"), spans=spans)
    whole = ResourceSpans(resource=_resource(), scope_spans=[scoped])
    return bytes(ExportTraceServiceRequest(resource_spans=[whole]).SerializeToString())


def logs(records: Iterable[Record], runs: Mapping[str, Run], lines: Iterable[LogLine]) -> bytes:
    entries = [_of_record(record, runs.get(record.run)) for record in records]
    entries += [_entry(line.time, line.level, line.text, {"code.namespace": line.logger}) for line in lines]
    scoped = logs_pb2.ScopeLogs(scope=InstrumentationScope(name="epicd"), log_records=entries)
    whole = logs_pb2.ResourceLogs(resource=_resource(), scope_logs=[scoped])
    return bytes(ExportLogsServiceRequest(resource_logs=[whole]).SerializeToString())


def rejected(reply: bytes) -> tuple[int, str]:
    """How many items an accepted export lost, and why. The replies for traces and for logs have the same fields."""
    try:
        partial = ExportTraceServiceResponse.FromString(reply).partial_success
    except DecodeError:
        return 0, ""
    return partial.rejected_spans, partial.error_message


def error_message(reply: bytes, is_protobuf: bool) -> str:
    """A refusal is a `google.rpc.Status`, which begins with the same two fields as a partial success."""
    try:
        return ExportTracePartialSuccess.FromString(reply).error_message if is_protobuf else reply.decode()
    except (DecodeError, UnicodeDecodeError):
        return ""


def _spans(run: Run, intervals: Sequence[Interval]) -> Iterator[Span]:
    def span(id_: str, name: str, start: str, end: str, attributes: Attributes) -> Span:
        parent = tracing.parent_id(run) if id_ == run.id else tracing.span_id(run.id)
        return Span(
            trace_id=bytes.fromhex(tracing.trace_id(run)),
            span_id=bytes.fromhex(tracing.span_id(id_)),
            parent_span_id=bytes.fromhex(parent),
            name=name,
            kind=Span.SPAN_KIND_CLIENT if name.startswith("chat ") else Span.SPAN_KIND_INTERNAL,
            start_time_unix_nano=_nanoseconds(start),
            end_time_unix_nano=_nanoseconds(max(start, end)),
            attributes=_attributes(attributes),
            status=Status(code=Status.STATUS_CODE_ERROR) if attributes.get("error.type") else None,
        )

    sent = [one.usage for one in intervals if one.usage]
    about: Attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.provider.name": "epicd",
        "gen_ai.agent.name": run.agent,
        "gen_ai.conversation.id": run.thread,
        "gen_ai.usage.input_tokens": sum(one.input for one in sent) or None,
        "gen_ai.usage.output_tokens": sum(one.output for one in sent) or None,
        "error.type": run.state if run.state in (RunState.FAILED, RunState.EXPIRED) else None,
        "epicd.run.id": run.id,
        "epicd.run.state": run.state,
        "epicd.trigger": run.trigger,
        "epicd.job.id": run.job,
    }
    yield span(run.id, f"invoke_agent {run.agent}", run.created_at, run.ended_at or run.created_at, about)
    for number, interval in enumerate(intervals):
        name, attributes = _name_and_attributes(interval)
        id_ = interval.call.id if interval.call and interval.kind == "call" else f"{run.id} {number}"
        yield span(id_, name, interval.start, interval.end, attributes)


def _name_and_attributes(interval: Interval) -> tuple[str, Attributes]:
    if usage := interval.usage:
        return f"chat {usage.model}", {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": usage.provider,
            "gen_ai.request.model": usage.model,
            "gen_ai.usage.input_tokens": usage.input,
            "gen_ai.usage.output_tokens": usage.output,
            "epicd.cost_dollars": usage.cost,
        }
    if interval.kind == "call" and (call := interval.call):
        return f"execute_tool {call.tool}", {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": call.tool,
            "gen_ai.tool.call.id": call.id,
            "gen_ai.tool.type": "extension",
            "error.type": None if call.state in (CallState.SUCCEEDED, CallState.SIMULATED) else call.state,
            "epicd.call.tier": call.tier,
            "epicd.call.attempts": call.attempts,
        }
    return interval.kind, {"epicd.kept_local_tokens": interval.kept_local or None}


def _of_record(record: Record, run: Run | None) -> logs_pb2.LogRecord:
    names = ("seq", "actor", "run", "agent", "tool", "tier", "hash")
    attributes = {f"epicd.{name}": getattr(record, name) or None for name in names}
    entry = _entry(record.time, "info", f"{record.type} {record.data}", attributes)
    entry.event_name = f"epicd.{record.type}"
    if run:
        entry.trace_id, entry.span_id = bytes.fromhex(tracing.trace_id(run)), bytes.fromhex(tracing.span_id(run.id))
    return entry


def _entry(time: str, level: str, text: str, attributes: Attributes) -> logs_pb2.LogRecord:
    return logs_pb2.LogRecord(
        time_unix_nano=_nanoseconds(time),
        severity_number=_SEVERITIES.get(level, logs_pb2.SEVERITY_NUMBER_ERROR),
        severity_text=level,
        body=AnyValue(string_value=shorten(text, _LONGEST_BODY)),
        attributes=_attributes(attributes),
    )


def _resource() -> Resource:
    about = {"service.name": "epicd", "service.version": version("epicd"), "host.name": socket.gethostname()}
    return Resource(attributes=_attributes(about))


def _attributes(given: Attributes) -> list[KeyValue]:
    def value_of(value: str | int | float) -> AnyValue:
        if isinstance(value, str):
            return AnyValue(string_value=str(value))
        return AnyValue(int_value=value) if isinstance(value, int) else AnyValue(double_value=value)

    return [KeyValue(key=key, value=value_of(value)) for key, value in given.items() if value is not None]


def _nanoseconds(stamp: str) -> int:
    return (datetime.fromisoformat(stamp) - _EPOCH) // timedelta(microseconds=1) * 1000
