"""An MCP server written at the level of the wire, so that it can do what no SDK would let it.

`wire_server.py SPEC.json` serves on stdio. The spec is read again for each request:

    tools    MCP tools, good or malformed
    results  by tool, the text or JSON that it gives; otherwise it gives back its arguments
    raw      by tool, its whole MCP result
    resources  by URI, the text of a resource that is not listed
    page     tools to a page; with `endless`, the cursors never end
    probe    what to do with the discovery probe: "refuse" (the default), "ignore", "exit" or "answer"
    seconds  how long each call takes
    mute     answer nothing
    id_last  write a reply's id after its result, as the TypeScript SDK does

Any tool does what its `do` argument says; see `act`. It reports its `progress` argument as progress.
Each call is added to SPEC.calls before it is answered.
"""

import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path


class Wire:
    def __init__(self, path):
        self.path = Path(path)
        self.send = lambda data: None

    def answer(self, message):
        """The reply as bytes, if there is one."""
        spec = json.loads(self.path.read_text())
        method, params = message.get("method"), message.get("params") or {}
        if method == "notifications/cancelled":
            self.path.with_suffix(".cancelled").touch()
        if "id" not in message or spec.get("mute") or (method == "server/discover" and spec.get("probe") == "ignore"):
            return None
        if method == "server/discover" and spec.get("probe") == "exit":
            os._exit(3)
        reply = {"error": {"code": -32601, "message": "no such method"}}
        if method == "initialize":
            info = {"serverInfo": {"name": "wire", "version": "1"}, "capabilities": {"tools": {"listChanged": True}}}
            info["capabilities"] |= {"resources": {}} if "resources" in spec else {}
            reply = {"result": {"protocolVersion": "2025-06-18", **info}}
        elif method == "server/discover" and spec.get("probe") == "answer":
            reply = {"result": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}}
        elif method == "tools/list":
            start, size = int(params.get("cursor") or 0), spec.get("page") or len(spec["tools"])
            more = start + size < len(spec["tools"]) or spec.get("endless")
            cursor = {"nextCursor": str(size if spec.get("endless") else start + size)} if more else {}
            reply = {"result": {"tools": spec["tools"][start : start + size], **cursor}}
        elif method in ("resources/list", "resources/templates/list"):
            reply = {"result": {"resources": [], "resourceTemplates": []}}
        elif method == "resources/read":
            reply = {"result": {"contents": [{"uri": params["uri"], "text": spec["resources"][params["uri"]]}]}}
        elif method == "tools/call" and params["name"] in spec.get("raw", ()):
            reply = {"result": spec["raw"][params["name"]]}
        elif method == "tools/call":
            arguments = params.get("arguments") or {}
            with self.path.with_suffix(".calls").open("a") as calls:
                calls.write(json.dumps([params["name"], arguments]) + "\n")
            if "progress" in arguments:
                said = {
                    "progressToken": params["_meta"]["progressToken"],
                    "progress": 1,
                    "message": arguments["progress"],
                }
                self.send(json.dumps({"jsonrpc": "2.0", "method": "notifications/progress", "params": said}).encode())
            time.sleep(spec.get("seconds", 0))
            arguments = {"state": params["requestState"]} if "requestState" in params else arguments
            reply = self.act(arguments, spec.get("results", {}).get(params["name"], arguments))
        if spec.get("probe") == "answer" and "result" in reply:  # the fields that the newest protocol requires
            reply["result"] = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"} | reply["result"]
        envelope = {"jsonrpc": "2.0", "id": message["id"]}
        return (
            json.dumps(reply | envelope if spec.get("id_last") else envelope | reply).encode().replace(b"<FF>", b"\xff")
        )

    def act(self, arguments, result):
        match arguments.get("do"):
            case "wait":  # until the test makes the file `until`
                while not Path(arguments["until"]).exists():
                    time.sleep(0.02)
                if "result" in arguments:
                    return {"result": arguments["result"]}
            case "fail":
                return {"result": {"isError": True, "content": [{"type": "text", "text": "it is out of order"}]}}
            case "error":
                return {"error": {"code": -32000, "message": "the backend said no"}}
            case "exit":
                os._exit(7)
            case "raw":
                return {"result": arguments["result"]}
            case "large":
                result = "x" * arguments["size"]
            case "garble":
                self.send(b"a banner that is not JSON \xff")
                result = "before <FF> \ud83d \x00 after"
            case "announce":
                self.send(json.dumps({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}).encode())
            case "self":
                result = {"pid": os.getpid(), "environment": dict(os.environ), "cwd": str(Path.cwd())}
            case "spawn":
                result = {
                    "pid": subprocess.Popen(arguments["command"], start_new_session=arguments.get("detach", False)).pid
                }
            case "complain":
                print(arguments["text"], file=sys.stderr, flush=True)
        text = result if isinstance(result, str) else json.dumps(result)
        return {"result": {"content": [{"type": "text", "text": text}]}}


def main():
    wire, writing = Wire(sys.argv[1]), threading.Lock()

    def send(data):
        if data:
            with writing:
                sys.stdout.buffer.write(data + b"\n")
                sys.stdout.buffer.flush()

    wire.send = send
    for line in sys.stdin.buffer:
        # Not daemon threads: a busy server outlives the end of its input, as real ones do.
        threading.Thread(target=lambda line=line: send(wire.answer(json.loads(line)))).start()


if __name__ == "__main__":
    main()
