import httpx
import pytest
from tests.oidc.provider import oidc_provider
from tests.support.certificates import certify
from tests.support.daemon import Daemon
from tests.support.documents import TOOLS, agent, policy, runtime
from tests.support.web import free_port

ROLES = {"admin": {"users": ["Boss@example.com"]}, "operator": {"groups": ["secops"]}, "viewer": {"groups": ["staff"]}}
TWO = {"name": "two", "match": "s.other", "tier": "approve", "approval": {"quorum": 2, "group": "secops"}}


@pytest.fixture(scope="module")
def oidc_daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("oidc"), scripted=True) as d:
        listen, d.trust = f"127.0.0.1:{free_port()}", certify(d.config)
        d.url = f"https://{listen}"
        with oidc_provider(d.config, d.trust, f"{d.url}/") as d.provider:

            def configure(more=None, **changes):
                oidc = d.provider.settings | {"roles": ROLES, "tenants": {"acme": {"operator": {"groups": "acme"}}}}
                oidc = {key: value for key, value in (oidc | changes).items() if value is not None}
                remote = {"listen": listen, "certificate": "cert.pem", "key": "key.pem", "oidc": oidc}
                d.is_changed = bool(more or changes)
                d.write(runtime(remote=remote) | (more or {}), name="main.d/runtime.yaml")
                return d.process and d.post("/v1/reload")

            d.configure = configure
            configure()
            yield d.write(d.wire(tools=TOOLS), agent(), policy(TWO)).start()


@pytest.fixture
def d(oidc_daemon):
    yield oidc_daemon
    if oidc_daemon.is_changed:
        oidc_daemon.configure()


@pytest.fixture
def web(d):
    with httpx.Client(base_url=d.url, verify=d.trust, trust_env=False, timeout=60) as client:
        yield client
