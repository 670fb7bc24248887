"""A loopback API, and the engine pointed at it with no daemon."""

import asyncio
import json
from urllib.parse import parse_qs, urlsplit

import yaml
from tests.support.documents import loaded
from tests.support.web import Web

from epicd.federation.outbound import Outbound
from epicd.federation.rest.api import AdapterApi


class Service(Web):
    def answer(self, *replies):
        """In turn, and the last one for good. Each is (status, headers, bytes), a JSON value or a function."""
        waiting = list(replies)

        def next_reply(request):
            reply = waiting.pop(0) if len(waiting) > 1 else waiting[0]
            reply = reply(request) if callable(reply) else reply
            return reply if isinstance(reply, tuple) else (200, {}, json.dumps(reply).encode())

        self.requests.clear()
        self.override = next_reply

    @property
    def lines(self):
        return [f"{one.command} {one.path}" for one in self.requests]


def fields(text):
    """A query or a form. A name that is repeated has a list."""
    found = parse_qs(text, keep_blank_values=True)
    return {name: values[0] if len(values) == 1 else values for name, values in found.items()}


def query(request):
    return fields(urlsplit(request.path).query)


def bound(settings, *documents):
    server = {"kind": "Server", "name": "s", **settings}
    texts = (one if isinstance(one, str) else yaml.safe_dump(one, sort_keys=False) for one in (*documents, server))
    return loaded("\n---\n".join(texts)).servers["s"]


def outcomes(server, *calls, together=False):
    """Each call is (operation, arguments). They share one connection, which is then closed."""
    assert all(urlsplit(url).hostname == "127.0.0.1" for url in server.endpoints)

    async def run():
        api = AdapterApi(server, Outbound(lambda: server.endpoints))
        try:
            if together:
                return await asyncio.gather(*(api.call_operation(*call) for call in calls))
            return [await api.call_operation(*call) for call in calls]
        finally:
            await api.close()

    return asyncio.run(run())
