"""Real receivers on loopback: an ntfy server that needs a token, and a mail server."""

import email
import email.policy
import json
import re
import subprocess
from contextlib import contextmanager

import httpx
from aiosmtpd.controller import Controller
from tests.support import needs
from tests.support.daemon import eventually
from tests.support.programs import is_listening, running
from tests.support.web import free_port


class Ntfy:
    def __init__(self, port, token):
        self.url, self.token = f"http://127.0.0.1:{port}/on-call", token

    def messages(self):
        headers = {"Authorization": f"Bearer {self.token}"}
        reply = httpx.get(f"{self.url}/json?poll=1", headers=headers, trust_env=False).raise_for_status()
        return [json.loads(line) for line in reply.text.splitlines()]


@contextmanager
def ntfy_server(folder):
    program, port, config = needs.program("ntfy"), free_port(), folder / "ntfy.yml"
    settings = {"listen-http": f"127.0.0.1:{port}", "auth-file": str(folder / "ntfy.db")}
    config.write_text(json.dumps(settings | {"auth-default-access": "deny-all", "visitor-request-limit-burst": 9999}))

    def ntfy(command, *more):
        arguments = [program, command, f"--config={config}", *more]
        return subprocess.check_output(arguments, env={"NTFY_PASSWORD": "pw"}, stderr=subprocess.STDOUT, text=True)

    with running(program, "serve", f"--config={config}"):
        eventually(lambda: is_listening(port))
        ntfy("user", "add", "--role=admin", "epicd")
        yield Ntfy(port, re.search(r"tk_\w+", ntfy("token", "add", "epicd"))[0])


class Mailbox:
    def __init__(self):
        self.messages = []
        self._server = Controller(self, "127.0.0.1", free_port())
        self.smtp = {"host": "127.0.0.1", "port": self._server.port, "tls": "none"}
        self.smtp |= {"from": "epicd@example.com", "to": "secops@example.com"}

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop()
