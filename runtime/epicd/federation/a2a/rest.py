"""The client of a remote agent with no card, which takes a task at `URL:ACTION`. It cannot poll or cancel."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from a2a import types as a2a
from a2a.client.transports.http_helpers import send_http_stream_request
from google.protobuf.json_format import MessageToDict, ParseDict  # type: ignore[import-untyped, unused-ignore]

from epicd.domain.delegation import BeforeRequest, RemoteAgentError, TaskUpdate
from epicd.domain.values import parse_or_text
from epicd.federation.a2a.tracker import TaskTracker, request_for
from epicd.federation.a2a.transport import MAX_BYTES, AgentTransport, NotOfferedError

_A2A_KEYS = ("task", "message", "statusUpdate", "artifactUpdate")


class RestAgentClient:
    def __init__(self, transport: AgentTransport) -> None:
        self._transport = transport
        self.max_outage = transport.remote.timeout.total_seconds()

    async def send(self, text: str, chain: tuple[str, ...], before_send: BeforeRequest) -> AsyncGenerator[TaskUpdate]:
        remote = self._transport.remote
        body = MessageToDict(request_for(text, chain, remote.skill))
        modes = [True] * remote.streaming + [False] * remote.fallback
        for stream in modes:
            url, accept = remote.action_url(stream=stream), "text/event-stream" if stream else "application/json"
            try:
                async with self._transport.opened(before_send) as http:
                    reader = _EventReader()
                    replies = send_http_stream_request(http, "POST", url, json=body, headers={"Accept": accept})
                    async with aclosing(replies):
                        async for data in replies:
                            self._transport.event_received()
                            yield reader.apply(data, whole=not self._transport.streams)
                return
            except NotOfferedError:
                if stream == modes[-1]:
                    raise

    async def follow(self, remote_id: str) -> AsyncGenerator[TaskUpdate]:
        yield await self.cancel(remote_id)

    async def cancel(self, remote_id: str) -> TaskUpdate:
        raise RemoteAgentError("it is now configured with rest, which cannot follow a task up", "forgotten")


class _EventReader:
    """Reads A2A events, or `{type, content}` events of the types `message`, `done` and `error`."""

    def __init__(self) -> None:
        self._tracker = TaskTracker()
        self._pieces: list[str] = []
        self._size = 0

    def apply(self, data: str, *, whole: bool) -> TaskUpdate:
        value = parse_or_text(data)
        event = value if isinstance(value, dict) else {"data": value}
        if "type" not in event and any(isinstance(event.get(key), dict) for key in _A2A_KEYS):
            report = self._tracker.apply(ParseDict(event, a2a.StreamResponse(), ignore_unknown_fields=True))
            return replace(report, remote_id="")
        kind, content = event.get("type"), event.get("content")
        content = content if isinstance(content, str) else ""
        if kind == "error" or (whole and event.get("error")):
            return TaskUpdate(event, "", "failed", f"the remote task failed: {content or event.get('error') or data}")
        if whole:
            return TaskUpdate(event, "", "succeeded", content or data)
        if kind == "done" or value == "[DONE]":
            return TaskUpdate(event, "", "succeeded", content or "".join(self._pieces))
        if kind == "message" and content:
            self._pieces.append(content)
            if (size := self._size + len(content)) > MAX_BYTES:
                raise ValueError(f"the answer is larger than {MAX_BYTES >> 20} MiB")
            self._size = size
        return TaskUpdate(event, "", "working")
