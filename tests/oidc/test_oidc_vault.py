"""A second real provider, whose issuer has a path and whose groups are in the ID token."""

import httpx
from tests.console.desk import bearing
from tests.support import needs
from tests.support.daemon import eventually
from tests.support.documents import runtime
from tests.support.programs import is_listening, running
from tests.support.web import free_port


def set_up(vault, redirect_uri):
    """Returns the client's settings, and the Vault token of a member of secops."""

    def write(path, **body):
        reply = vault.post(path, json=body).raise_for_status()
        return reply.json() if reply.content else None

    write("sys/auth/userpass", type="userpass")
    write("auth/userpass/users/ann", password="pw")
    ann = write("auth/userpass/login/ann", password="pw")["auth"]
    write(f"identity/entity/id/{ann['entity_id']}", metadata={"email": "ann@example.com"})
    write("identity/group", name="secops", member_entity_ids=[ann["entity_id"]])
    write("identity/oidc/scope/email", template='{"email": {{identity.entity.metadata.email}}}')
    write("identity/oidc/scope/groups", template='{"groups": {{identity.entity.groups.names}}}')
    write("identity/oidc/client/epicd", redirect_uris=[redirect_uri], assignments=["allow_all"])
    write("identity/oidc/provider/staff", allowed_client_ids=["*"], scopes_supported=["email", "groups"])
    client = vault.get("identity/oidc/client/epicd").json()["data"]
    issuer = vault.get("identity/oidc/provider/staff").json()["data"]["issuer"]
    return {"issuer": issuer} | {key: client[key] for key in ("client_id", "client_secret")}, ann["client_token"]


def test_a_member_of_a_vault_group_logs_in(daemon):
    listen, port = f"127.0.0.1:{free_port()}", free_port()  # Vault takes the port after its own too
    options = ["-dev", "-dev-no-store-token", "-dev-root-token-id=root", f"-dev-listen-address=127.0.0.1:{port}"]
    with (
        running(needs.program("vault"), "server", *options, env={"HOME": str(daemon.folder)}),
        httpx.Client(base_url=f"http://127.0.0.1:{port}/v1", headers={"X-Vault-Token": "root"}) as vault,
        httpx.Client(base_url=f"http://{listen}", trust_env=False) as web,
    ):
        eventually(lambda: is_listening(port) and vault.get("sys/auth").is_success)
        settings, token = set_up(vault, f"http://{listen}/")
        oidc = settings | {"roles": {"operator": {"groups": ["secops"]}}}
        daemon.write(runtime(remote={"listen": listen, "oidc": oidc})).start()
        begun = web.post("/v1/console/oidc").json()
        # Vault's page passes its query on to this route.
        asked, headers = httpx.URL(begun["url"]).params, {"X-Vault-Token": token}
        reply = vault.get("identity/oidc/provider/staff/authorize", params=asked, headers=headers).json()
        login = web.post("/v1/console/oidc/finish", json={"attempt": begun["attempt"], "reply": reply})
        you = web.get("/v1/status", headers=bearing(login)).json()["you"]
    assert (you["user"], you["role"]) == ("oidc:ann@example.com", "operator")
