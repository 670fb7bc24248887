"""Starts a real daemon in a process of its own, and talks to it as a user would."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import httpx
import psycopg
import yaml
from tests.support.forked import Forked

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
SCRIPTED = [sys.executable, "-m", "tests.support.scripted"]
_READ_EARLY = ("LD_", "PYTHON", "TZ", "HF_")
WIRE = Path(__file__).with_name("wire_server.py")

_AS_ANOTHER_USER = """
import http.client, json, os, socket, sys
uid, gids, requests = json.loads(sys.argv[1])
os.setgroups(gids); os.setgid(uid); os.setuid(uid)
for method, path, body in requests:
    connection = http.client.HTTPConnection("epicd")
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.connect("socket")
    connection.putrequest(method, path, skip_host=True)
    connection.putheader("Host", "epicd")
    connection.putheader("Content-Length", str(len(body)))
    connection.endheaders(body.encode())
    reply = connection.getresponse()
    print(json.dumps([reply.status, reply.read().decode()]))
"""


def eventually(check, seconds=40):
    """The first true value that the check gives. The limit is only there to end a test that has failed."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.03)
    return value


def epicctl(*arguments, **options):
    options.setdefault("stdin", None if "input" in options else subprocess.DEVNULL)
    return subprocess.run([BIN / "epicctl", *map(str, arguments)], capture_output=True, text=True, **options)


def result(run):
    """The last call's, parsed."""
    return json.loads(run["calls"][-1]["result"])


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Daemon:
    """With `scripted`, the planner is the one in scripted.py; otherwise it is `epicd` itself, with the real model."""

    new_cluster = None  # under `pytest --cluster`, gives the `cluster` settings for a new database

    def __init__(self, folder, *, scripted=False, env=None):
        self.folder = Path(folder)
        self.config, self.state = self.folder / "config", self.folder / "state"
        self._short = tempfile.TemporaryDirectory(prefix="epicd-")  # a socket's path holds about 100 bytes
        self.socket = Path(self._short.name, "socket")
        self.socket.parent.chmod(0o755)
        self.config.mkdir(parents=True, exist_ok=True)
        self.env = dict(os.environ) | (env or {})
        self.program = SCRIPTED if scripted else [str(BIN / "epicd")]
        self.cluster = Daemon.new_cluster and Daemon.new_cluster()
        if self.cluster:
            self.env["EPICD_TEST_CLUSTER"] = json.dumps(self.cluster)
            self.program = SCRIPTED if scripted else [sys.executable, "-m", "tests.support.one_node"]
        self.http = httpx.Client(
            transport=httpx.HTTPTransport(uds=str(self.socket)), base_url="http://epicd", timeout=200
        )
        self.process = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        self.http.close()
        self._short.cleanup()

    @property
    def command(self):
        return [*self.program, f"--config={self.config}", f"--state={self.state}", f"--socket={self.socket}"]

    @property
    def log(self):
        return (self.folder / "epicd.log").read_text()

    def write(self, *documents, name="main.d/main.yaml"):
        """Each document is YAML text or a dict."""
        path = self.config / name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(".draft")
        draft.write_text("\n---\n".join(one if isinstance(one, str) else yaml.safe_dump(one) for one in documents))
        draft.replace(path)
        return self

    def start(self, *, ready=True, seconds=200, afresh=False):
        """It is a new interpreter if `afresh`, or if it has variables of its own that are read before `main`."""
        path = self.folder / "epicd.log"
        own = any(name.startswith(_READ_EARLY) and os.environ.get(name) != self.env[name] for name in self.env)
        with path.open("ab") as log:
            if self.program is SCRIPTED and not (afresh or own):
                self.process = Forked(self.command[len(SCRIPTED) :], self.env, ROOT, path)
            else:
                self.process = subprocess.Popen(
                    self.command, env=self.env, cwd=ROOT, stdin=subprocess.DEVNULL, stderr=log
                )

        def up():
            assert self.process.poll() is None, self.log
            try:
                status = self.get("/v1/status")
            except httpx.TransportError:
                return False
            assert not ready or status["model"]["state"] != "failed", status["model"]
            assert "cluster" in status or not self.cluster, "the daemon did not join its cluster"
            return status["ready"] or not ready

        eventually(up, seconds)
        return self

    def stop(self, how=signal.SIGTERM):
        if self.process and self.process.poll() is None:
            self.process.send_signal(how)
            try:
                self.process.wait(60)
            finally:
                self.process.kill()
        return self

    def reload(self, *documents, **where):
        self.write(*documents, **where)
        return self.post("/v1/reload")

    def get(self, path, **query):
        return _good(self.http.get(path, params=query or None))

    def post(self, path, **body):
        return _good(self.http.post(path, json=body))

    def run(self, text, agent="a", **more):
        return self.post("/v1/runs", **{"agent": agent, "input": text, "wait": 120} | more)

    def call(self, tool, arguments=None, agent="a", **more):
        return self.post("/v1/calls", **{"agent": agent, "tool": tool, "arguments": arguments or {}, "wait": 60} | more)

    def settled(self, run):
        return self.get(f"/v1/runs/{run['id']}", wait=120)

    def decide(self, run, verb="approve", **body):
        self.post(f"/v1/approvals/{run['calls'][-1]['approval']}/{verb}", **body)
        return self.settled(run)

    def server(self, name):
        return next(one for one in self.get("/v1/servers") if one["name"] == name)

    def records(self, **query):
        return self.get("/v1/audit", limit=10_000, **query)

    def sql(self, statement, values=()):
        """Runs a statement on the daemon's database, be it SQLite or PostgreSQL, and gives its rows."""
        if self.cluster:
            database, statement = psycopg.connect(self.cluster["database"]), statement.replace("?", "%s")
        else:
            database = sqlite3.connect(self.state / "epicd.db", timeout=30)
        with closing(database), database:
            cursor = database.execute(statement, values)
            return cursor.fetchall() if cursor.description else None

    def ctl(self, *arguments, **options):
        return epicctl("--socket", self.socket, *arguments, **options)

    def remote(self, name="ann", role="operator", *, url, verify=True, maker=None, **more):
        """An HTTP client for the TCP listener, with a new token. `made` is what `tokens create` gave.

        A token counts as its maker, so for a second person give another admin's uid as `maker`. That takes root.
        """
        body = {"name": name, "role": role, **more}
        made = self.request_as(maker, "POST", "/v1/tokens", **body)[1] if maker else self.post("/v1/tokens", **body)
        headers = {"Authorization": f"Bearer {made['token']}"}
        client = httpx.Client(base_url=url, headers=headers, verify=verify, trust_env=False, timeout=60)
        client.made = made
        return client

    def request_as(self, uid, method, path, *, groups=(), **body):
        """The status and the body that another user gets. It takes root."""
        ((status, text),) = self.requests_as(uid, [(method, path, body)], groups)
        return status, json.loads(text) if text[:1] in "[{" else text

    def requests_as(self, uid, requests, groups=()):
        """Each request is (method, path, body), and each reply (status, text)."""
        spelled = [(method, path, json.dumps(body) if method == "POST" else "") for method, path, body in requests]
        command = [sys.executable, "-S", "-c", _AS_ANOTHER_USER, json.dumps([uid, list(groups), spelled])]
        done = subprocess.run(command, cwd=self.socket.parent, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    def wire(self, name="s", tools=(), *, spec=None, **settings):
        """The Server document for a wire_server.py that offers these tools: names, or whole MCP tools."""
        self.rewire(name, tools, **spec or {})
        return {
            "kind": "Server",
            "name": name,
            "command": [sys.executable, "-S", str(WIRE), str(self.spec(name))],
        } | settings

    def rewire(self, name, tools, **spec):
        listed = [{"name": one, "inputSchema": {"type": "object"}} if isinstance(one, str) else one for one in tools]
        draft = self.folder / ".spec"
        draft.write_text(json.dumps({"tools": listed, **spec}))
        draft.replace(self.spec(name))

    def spec(self, name):
        return self.folder / f"{name}.json"

    def effects(self, name="s"):
        """Each call that the wire server has been sent, as (tool, arguments)."""
        path = self.spec(name).with_suffix(".calls")
        return [tuple(json.loads(line)) for line in path.read_text().splitlines()] if path.exists() else []


def _good(reply):
    assert reply.status_code == 200, reply.text
    return reply.json()
