"""The official MCP conformance suite's server scenarios, against a daemon on loopback. See docs/how-to/gateway.md.

`python -m bench.conformance PROGRAM`, where PROGRAM is the suite's `conformance` command.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from contextlib import closing, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support.daemon import Daemon
from tests.support.documents import TOOLS, agent, policy, runtime
from tests.support.web import free_port

VERSIONS = ("2025-11-25", "2026-07-28")
# The other scenarios need features such as resources and prompts, or the suite's own test tools.
APPLY = (
    "server-initialize",
    "server-session-lifecycle",
    "server-stateless",
    "ping",
    "tools-list",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
    "caching",
    "http-header-validation",
)


def with_token(listen: str, token: str) -> ThreadingHTTPServer:
    """The suite cannot send a token. This proxy adds one, and forwards other headers unchanged."""

    class Forward(BaseHTTPRequestHandler):
        def forward(self) -> None:
            with closing(HTTPConnection(listen, timeout=60)) as daemon, suppress(OSError):
                daemon.putrequest(self.command, self.path, skip_host=True, skip_accept_encoding=True)
                for name, value in [*self.headers.items(), ("Authorization", f"Bearer {token}")]:
                    daemon.putheader(name, value)
                daemon.endheaders(self.rfile.read(int(self.headers.get("content-length", 0))))
                reply = daemon.getresponse()
                self.send_response_only(reply.status)
                for name, value in reply.getheaders():
                    if name.lower() not in ("transfer-encoding", "connection"):
                        self.send_header(name, value)
                self.end_headers()
                while chunk := reply.read1():
                    self.wfile.write(chunk)

        do_GET = do_POST = do_DELETE = forward

    return ThreadingHTTPServer(("127.0.0.1", 0), Forward)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--all", action="store_true", help="also say why each scenario that does not apply fails")
    options, listen = parser.parse_args(), f"127.0.0.1:{free_port()}"
    with tempfile.TemporaryDirectory() as folder, Daemon(folder, scripted=True) as d:
        d.write(d.wire(tools=TOOLS), agent(), policy(), runtime(remote={"listen": listen})).start()
        with with_token(listen, d.post("/v1/tokens", name="suite", role="operator")["token"]) as front:
            threading.Thread(target=front.serve_forever, daemon=True).start()
            url = f"http://127.0.0.1:{front.server_port}/v1/mcp/a"
            for version in VERSIONS:
                out = Path(folder, version)
                arguments = ["--url", url, "--suite", "all", "--spec-version", version, "--output-dir", out]
                done = subprocess.run([options.program, "server", *arguments], capture_output=True, text=True)
                if not (results := sorted(out.glob("*/checks.json"))):
                    sys.exit(f"the suite gave no results for {version}: {done.stderr}")
                print(f"\n{version}: {len(results)} scenarios")
                for path in results:
                    report(path, everything=options.all)
            front.shutdown()


def report(path: Path, *, everything: bool) -> None:
    name = path.parent.name.removeprefix("server-").rsplit("-", 6)[0]  # the folder ends in a time
    checks = json.loads(path.read_text())
    if name in APPLY or everything:
        counts = ", ".join(f"{n} {status.lower()}" for status, n in Counter(one["status"] for one in checks).items())
        print(f"  {name}{'' if name in APPLY else ' (does not apply)'}: {counts}")
        for one in checks:
            if one["status"] in ("FAILURE", "WARNING"):
                print(f"      {one['id']}: {' '.join(one.get('errorMessage', one['description']).split())[:200]}")


if __name__ == "__main__":
    main()
