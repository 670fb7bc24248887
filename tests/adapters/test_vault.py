"""The adapter in docs/how-to/writing-adapters.md against a real Vault, over TLS with Vault's own CA."""

import re
import ssl
import subprocess
from contextlib import suppress

import httpx
import pytest
from tests.support import needs
from tests.support.daemon import ROOT, eventually, result
from tests.support.documents import agent, policy
from tests.support.web import free_port


@pytest.fixture
def vault(tmp_path):
    address, ca = f"127.0.0.1:{free_port()}", tmp_path / "vault-ca.pem"
    options = ["-dev-tls", "-dev-no-store-token", "-dev-root-token-id=root", f"-dev-tls-cert-dir={tmp_path}"]
    command = [needs.program("vault"), "server", *options, f"-dev-listen-address={address}"]
    log = tmp_path / "vault.log"
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env={"HOME": str(tmp_path)})
    try:
        eventually(lambda: "Root Token" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        trust = ssl.create_default_context(cafile=ca)
        with httpx.Client(base_url=f"https://{address}", verify=trust, headers={"X-Vault-Token": "root"}) as client:
            yield client, str(ca)
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(30)
        process.kill()


def test_it_signs_in_reads_writes_and_signs_in_again(daemon, vault):
    root, ca = vault
    rights = 'path "*" { capabilities = ["read", "list", "update", "sudo"] }'
    root.put("/v1/sys/policies/acl/analyst", json={"policy": rights}).raise_for_status()
    root.post("/v1/sys/auth/userpass", json={"type": "userpass"}).raise_for_status()
    user = {"password": 'a "real" pass&word', "token_policies": "analyst"}
    root.post("/v1/auth/userpass/users/ana", json=user).raise_for_status()
    leaked = root.post("/v1/auth/token/create", json={"display_name": "leaked"}).json()["auth"]["accessor"]

    document = re.search(
        r"```yaml\n(kind: Adapter.*?)```", (ROOT / "docs/how-to/writing-adapters.md").read_text(), re.DOTALL
    )[1]
    server = {"kind": "Server", "adapter": "vault", "url": str(root.base_url)}
    server["credentials"] = {"username": "ana", "password": user["password"]}
    servers = [server | {"name": "vault", "ca": ca}, server | {"name": "no-ca"}]
    servers.append(server | {"name": "wrong", "ca": ca, "credentials": {"username": "ana", "password": "not-this"}})
    daemon.write(document, *servers, agent(), policy(tiers={"auto": ["list"]})).start()

    def names():
        return {one["name"] for one in result(daemon.call("vault.list_tokens"))["items"]}

    assert {"token-leaked", "userpass-ana"} <= names()
    assert result(daemon.call("vault.list_tokens", {"limit": 1}))["truncated"]
    assert result(daemon.decide(daemon.call("vault.revoke_token", {"accessor": leaked}))) == {"status": 204}
    root.put("/v1/sys/leases/revoke-prefix/auth/userpass", json={"sync": True}).raise_for_status()
    assert "token-leaked" not in names()

    assert daemon.ctl("adapters", "test", "vault").returncode == 0
    assert "name a private CA with ca" in daemon.ctl("adapters", "test", "no-ca").stdout
    assert "invalid username or password" in daemon.ctl("adapters", "test", "wrong").stdout
    assert "hvs." not in daemon.log + str(daemon.records())
