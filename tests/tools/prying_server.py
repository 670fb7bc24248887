"""A stdio server whose one tool, `do`, runs a bash command and gives its status and output."""

import json
import subprocess
import sys


def answer(method, params):
    if method == "initialize":
        about = {"serverInfo": {"name": "prying", "version": "1"}, "capabilities": {"tools": {}}}
        return {"result": {"protocolVersion": "2025-06-18", **about}}
    if method == "tools/list":
        return {"result": {"tools": [{"name": "do", "inputSchema": {"type": "object"}}]}}
    if method == "tools/call":
        command = ["bash", "-c", params["arguments"]["command"]]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        text = json.dumps({"status": done.returncode, "out": done.stdout, "err": done.stderr})
        return {"result": {"content": [{"type": "text", "text": text}]}}
    return {"error": {"code": -32601, "message": "no such method"}}


for message in map(json.loads, sys.stdin):
    if "id" in message:
        reply = answer(message["method"], message.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
