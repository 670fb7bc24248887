"""Outbound proxies. The proxy here also plays each host behind it, so no name is ever looked up."""

import json
from base64 import b64encode

import pytest
from tests.support.certificates import serving
from tests.support.daemon import Daemon, result
from tests.support.documents import agent, loaded, policy
from tests.support.scripted import order
from tests.support.web import Web, WireOverHttp, free_port

from epicd.config.faults import ConfigError

PASSWORD = "plain/looking-words"


class Proxy(WireOverHttp):
    """It serves MCP, and gives any GET of a page the URL as it came."""

    def __init__(self, spec, tls):
        super().__init__(spec)
        self.tunnels, self.refusing = [], False
        self.override = lambda request: (200, {}, request.path.encode()) if "/page" in request.path else None

        def connect(request):
            self.tunnels.append(request)
            request.send_response(403 if self.refusing else 200)
            request.end_headers()
            if not self.refusing:
                with tls.wrap_socket(request.connection, server_side=True) as inside:
                    type(request)(inside, request.client_address, request.server)

        self._server.RequestHandlerClass.do_CONNECT = connect


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    folder = tmp_path_factory.mktemp("proxies")
    tls, spec = serving(folder, "siem.test"), folder / "s.json"
    with Proxy(spec, tls) as usual, Proxy(spec, tls) as own, Web() as local:
        proxies = {"http_proxy": usual.url, "https_proxy": usual.url, "no_proxy": ""}
        env = proxies | {"SSL_CERT_FILE": str(folder / "cert.pem"), "VAULT_ADDR": local.url, "VAULT_TOKEN": "of-vault"}
        local.override = lambda request: (200, {}, json.dumps({"data": {"key": "from-the-vault"}}).encode())
        web = {"endpoints": [local.url, "https://siem.test/page"]}
        proxy = own.url.replace("//", "//ann:" + PASSWORD.replace("/", "%2F") + "@")
        servers = {
            "web": web,
            "apart": web | {"proxy": proxy},
            "cut": web | {"proxy": f"http://127.0.0.1:{free_port()}"},
        }
        model = {"provider": "ollama", "model": "m", "base_url": local.url, "api_key": "${vault:kv/model#key}"}
        impatient = {"retries": 0, "max_outage": "1ms"}
        with Daemon(folder, scripted=True, env=env) as d:
            d.usual, d.own, d.local = usual, own, local
            d.rewire("s", ["read"])
            yield d.write(
                {"kind": "Server", "name": "s", "url": "https://siem.test/mcp", "health_every": "1h", **impatient},
                *({"kind": "Server", "name": k, "builtin": "web", "web": v, "retries": 0} for k, v in servers.items()),
                {"kind": "RemoteAgent", "name": "far", "url": "https://siem.test/agent", "rest": {"capability": "c"}},
                agent(delegates=["far"]),
                agent("worded", generator=model),
                policy(tiers={"auto": ["*.*"]}),
            ).start()


def ending(run):
    return run["calls"][-1]["state"], run["calls"][-1]["reason"]


def test_the_environments_proxy_carries_all_but_what_stays_on_this_host(d):
    assert result(d.call("s.read", {"n": 1})) == {"n": 1}
    assert d.call("web.web_fetch", {"url": "https://siem.test/page"})["calls"][0]["result"] == "/page"
    assert {one.path for one in d.usual.tunnels} == {"siem.test:443"}
    d.run(order("s.read"), agent="worded")
    assert {"/v1/kv/model", "/api/chat"} <= {one.path for one in d.local.requests}
    assert [one.path for one in d.usual.requests if "127.0.0.1" in one.path] == []


def test_a_servers_own_proxy_takes_all_its_requests_and_the_allowlist_still_holds(d):
    before = len(d.usual.tunnels), len(d.local.requests)
    for url, seen in (("https://siem.test/page", "/page"), (d.local.url + "/page",) * 2):
        assert d.call("apart.web_fetch", {"url": url})["calls"][0]["result"] == seen
    login = "Basic " + b64encode(f"ann:{PASSWORD}".encode()).decode()
    assert [one.headers["proxy-authorization"] for one in (*d.own.tunnels, *d.own.requests)] == [login, None, login]
    assert ending(d.call("apart.web_fetch", {"url": "https://siem.test/other"}))[0] == "denied"
    assert ending(d.call("cut.web_fetch", {"url": d.local.url + "/page"}))[0] == "failed"
    assert (len(d.usual.tunnels), len(d.local.requests), len(d.own.tunnels)) == (*before, 1)
    assert PASSWORD not in json.dumps(d.call("s.read", {"said": f"it is {PASSWORD}"}))


def test_a_write_that_the_proxy_refuses_is_not_in_doubt(d):
    d.usual.refusing = True
    try:
        posted = ending(d.call("web.http_request", {"url": "https://siem.test/page", "method": "POST"}))
        others = [d.call("s.read"), d.call("delegation.delegate_task", {"agent": "far", "task": "Look."})]
    finally:
        d.usual.refusing = False
    assert posted == ("failed", "the request was not sent: the proxy answered 403 Forbidden")
    assert [(state, "403" in reason) for state, reason in map(ending, others)] == [("failed", True)] * 2


@pytest.mark.parametrize(
    "proxy",
    ["p.test:3128", "socks5://p.test", "http://p.test/path", "http://p.test:99999", "http://a:hush/hush@p.test"],
)
def test_a_malformed_proxy_is_a_fault_that_does_not_repeat_it(proxy):
    with pytest.raises(ConfigError, match="a proxy is http://HOST:PORT") as raised:
        loaded(f'{{kind: Server, name: w, builtin: web, web: {{proxy: "{proxy}"}}}}')
    assert "p.test" not in str(raised.value)
