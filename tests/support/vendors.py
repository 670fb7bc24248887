"""Stand-ins on loopback for OpenAI, Ollama and Anthropic, after their published types. They record what they are sent.

Each answers with `script(request)`: text, a (name, arguments) call, or from OpenAI a list of calls.
 By default that repeats the last message.
"""

import email
import json

from tests.support.web import Web

SSE = {"content-type": "text/event-stream"}
USAGE = {
    "prompt_tokens": 1000,
    "completion_tokens": 100,
    "total_tokens": 1100,
    "prompt_tokens_details": {"cached_tokens": 400},
}


def last_text(body):
    content = body["messages"][-1]["content"]
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def pieces(text):
    """Short ones, so that every placeholder is split."""
    return [text[start : start + 4] for start in range(0, len(text), 4)]


def chunk(text=None, finish_reason=None, **more):
    choices = [{"index": 0, "delta": {"content": text}, "finish_reason": finish_reason}]
    body = {"id": "1", "object": "chat.completion.chunk", "created": 0, "model": "m", "choices": choices} | more
    return f"data: {json.dumps(body)}\n\n".encode()


def streamed(text, finish_reason="stop"):
    return [*map(chunk, pieces(text)), chunk(None, finish_reason), chunk(choices=[], usage=USAGE), b"data: [DONE]\n\n"]


def completion(said):
    message = {"role": "assistant", "content": said}
    if not isinstance(said, str):
        calls = [
            {"id": str(number), "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for number, (name, arguments) in enumerate(said if isinstance(said, list) else [said])
        ]
        message = {"role": "assistant", "content": None, "tool_calls": calls}
    choice = {"index": 0, "finish_reason": "stop" if isinstance(said, str) else "tool_calls", "message": message}
    return {"id": "1", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice], "usage": USAGE}


def ollama_lines(said, stream, **last):
    def line(message, **more):
        return json.dumps({"model": "m", "message": {"role": "assistant", "content": ""} | message} | more).encode()

    last = {"done": True, "done_reason": "stop", "prompt_eval_count": 100, "eval_count": 100} | last
    if not isinstance(said, str):
        made = said if isinstance(said, list) else [said]
        return [
            line({"tool_calls": [{"function": {"name": name, "arguments": given}} for name, given in made]}, **last)
        ]
    if not stream:
        return [line({"content": said}, **last)]
    return [*(line({"content": piece}, done=False) + b"\n" for piece in pieces(said)), line({}, **last)]


def as_json(value, status=200):
    return status, {}, json.dumps(value).encode()


class Vendor(Web):
    def __init__(self):
        super().__init__()
        self.reset()

    def reset(self):
        self.requests.clear()
        self.override = lambda request: None
        self.script = lambda body: "You sent: " + last_text(body)

    @property
    def received(self):
        return b"\n".join(request.body for request in self.requests).decode()


class OpenAI(Vendor):
    def __init__(self):
        self.files, self.batches, self.ollama_models = {}, {}, []
        super().__init__()

    def generator(self, **more):
        return {"provider": "openai", "model": "gpt-4.1", "base_url": f"{self.url}/v1", "cache": False} | more

    def unrecorded(self, request):
        return request.path == "/api/tags" and as_json({"models": self.ollama_models})

    def reply(self, request):
        match request.command, request.path.split("/")[2:]:
            case "POST", ["chat", "completions"]:
                said = self.script(request.json)
                return (200, SSE, streamed(said)) if request.json.get("stream") else as_json(completion(said))
            case "POST", ["chat"] if request.path == "/api/chat":
                return 200, {}, ollama_lines(self.script(request.json), request.json["stream"])
            case "POST", ["files"]:
                form = email.message_from_bytes(
                    f"Content-Type: {request.headers['content-type']}\n\n".encode() + request.body
                )
                fields = {
                    part.get_param("name", header="content-disposition"): part.get_payload(decode=True)
                    for part in form.get_payload()
                }
                return as_json(
                    {"id": self._keep(fields["file"]), "object": "file", "purpose": fields["purpose"].decode()}
                )
            case "GET", ["files", id_, "content"]:
                return 200, {"content-type": "application/octet-stream"}, self.files[id_]
            case "DELETE", ["files", id_]:
                return as_json({"id": id_, "object": "file", "deleted": bool(self.files.pop(id_))})
            case "POST", ["batches"]:
                id_ = f"batch_{len(self.batches)}"
                self.batches[id_] = {"id": id_, "object": "batch", "status": "validating", **request.json}
                return as_json(self.batches[id_])
            case "GET", ["batches", id_]:
                return as_json(self.batches[id_])
            case "POST", ["batches", id_, "cancel"]:
                self.batches[id_]["status"] = "cancelled"
                return as_json(self.batches[id_])
        return 404, {}, b""

    def finish(self, id_):
        """Answers a batch's items in reverse, as the API may, and fails the one that says FAIL."""
        good, bad = [], []
        for item in map(json.loads, reversed(self.files[self.batches[id_]["input_file_id"]].splitlines())):
            assert (item["method"], item["url"]) == ("POST", self.batches[id_]["endpoint"])
            fails = "FAIL" in last_text(item["body"])
            body = {"error": {"message": "no good"}} if fails else completion(self.script(item["body"]))
            line = {
                "custom_id": item["custom_id"],
                "response": {"status_code": 400 if fails else 200, "body": body},
                "error": None,
            }
            (bad if fails else good).append(json.dumps(line).encode())
        files = {"output_file_id": self._keep(b"\n".join(good)), "error_file_id": self._keep(b"\n".join(bad))}
        self.batches[id_] |= {"status": "completed", **files}

    def _keep(self, content):
        id_ = f"file-{len(self.requests)}-{len(self.files)}"
        self.files[id_] = content
        return id_


class Anthropic(Vendor):
    def generator(self, **more):
        return {"provider": "anthropic", "model": "claude-haiku-4-5", "base_url": self.url, "cache": False} | more

    def reply(self, request):
        assert request.path == "/v1/messages"
        return 200, SSE, self.events(self.script(request.json))

    def events(self, said):
        usage = {
            "input_tokens": 500,
            "output_tokens": 1,
            "cache_read_input_tokens": 400,
            "cache_creation_input_tokens": 100,
        }
        message = {"id": "1", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
        if isinstance(said, str):
            block, deltas = (
                {"type": "text", "text": ""},
                [{"type": "text_delta", "text": piece} for piece in pieces(said)],
            )
        else:
            block = {"type": "tool_use", "id": "1", "name": said[0], "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces(json.dumps(said[1]))]
        ending = {"stop_reason": "end_turn" if isinstance(said, str) else "tool_use"}
        events = [
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 100}},
            {"type": "message_stop"},
        ]
        return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in events]
