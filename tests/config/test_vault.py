import subprocess

import httpx
import pytest
from tests.support import needs
from tests.support.daemon import eventually
from tests.support.documents import agent, loaded, policy
from tests.support.web import WireOverHttp, free_port

from epicd.config.faults import ConfigError

SERVER = "kind: Server\nname: s\ncommand: [x]\nenv: {A: '${vault:%s}'}"


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    address = f"127.0.0.1:{free_port()}"
    command = [needs.program("vault"), "server", "-dev", "-dev-no-store-token", "-dev-root-token-id=the-root-token"]
    environment = {"HOME": str(tmp_path_factory.mktemp("vault"))}
    client = httpx.Client(base_url=f"http://{address}/v1", headers={"X-Vault-Token": "the-root-token"})

    def write():
        try:
            return client.post("secret/data/fw", json={"data": {"token": "kept-in-vault-1"}}).is_success
        except httpx.TransportError:
            return False

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with client, subprocess.Popen([*command, f"-dev-listen-address={address}"], env=environment, **quiet) as process:
        try:
            eventually(write)
            client.environment = {"VAULT_ADDR": f"http://{address}", "VAULT_TOKEN": "the-root-token"}
            yield client
        finally:
            process.terminate()


def test_a_secret_from_vault_reaches_its_server_and_nobody_else_and_can_be_rotated(vault, daemon):
    daemon.env |= vault.environment
    daemon.rewire("s", ["read"])
    with WireOverHttp(daemon.spec("s")) as web:
        auth = {"type": "bearer", "token": "${vault:secret/data/fw#token}"}
        daemon.write({"kind": "Server", "name": "s", "url": web.url, "auth": auth}, agent(), policy()).start()
        assert web.requests[-1].headers["authorization"] == "Bearer kept-in-vault-1"
        vault.post("secret/data/fw", json={"data": {"token": "kept-in-vault-2"}})
        daemon.post("/v1/reload")
        daemon.rewire("s", ["read"], results={"read": "kept-in-vault-1 then kept-in-vault-2"})
        assert daemon.call("s.read")["calls"][0]["result"] == "[secret] then [secret]#2"
        assert web.requests[-1].headers["authorization"] == "Bearer kept-in-vault-2"


def test_the_first_version_of_the_engine_works_too(vault):
    vault.post("sys/mounts/old", json={"type": "kv", "options": {"version": "1"}})
    vault.post("old/fw", json={"token": "from-version-one"})
    assert loaded(SERVER % "old/fw#token", vault.environment).servers["s"].env == {"A": "from-version-one"}


@pytest.mark.parametrize(
    ("place", "changes", "message"),
    [
        ("secret/data/fw#nope", {}, 'no text field "nope"'),
        ("secret/fw#token", {}, "puts data/ after the mount"),
        ("secret/data/fw", {}, "name the field"),
        ("secret/data/fw#token", {"VAULT_TOKEN": "a-wrong-token"}, "403"),
        ("secret/data/fw#token", {"VAULT_TOKEN": ""}, "set VAULT_TOKEN"),
    ],
)
def test_what_vault_refuses_is_a_fault_at_its_line(vault, place, changes, message):
    with pytest.raises(ConfigError, match=f"x.yaml:4: .*{message}"):
        loaded(SERVER % place, vault.environment | changes)
