"""Logging in through npm's oidc-provider, and what the session may then do."""

import json
from contextlib import suppress

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.console.desk import approval_of, bearing
from tests.oidc.provider import SECRET
from tests.support.documents import loaded, runtime
from tests.support.web import Web, free_port

from epicd.auth.oidc import caller_from_claims
from epicd.config.documents.oidc import OidcConfig
from epicd.config.faults import ConfigError
from epicd.domain.errors import ForbiddenError
from epicd.domain.times import seconds_until
from epicd.runs.seals import Seals

PLAIN = {"issuer": "https://id.example", "client_id": "epicd", "roles": {"operator": {"groups": ["secops"]}}}


def return_from_provider(d, web, name):
    begun = web.post("/v1/console/oidc").json()
    return {"attempt": begun["attempt"], "reply": d.provider.visit(begun["url"], name)}


def finish(web, body):
    return web.post("/v1/console/oidc/finish", json=body)


def log_in(d, web, name="ann", **claims):
    return finish(web, return_from_provider(d, web, d.provider.add(name, **claims)))


def you(web, login):
    return web.get("/v1/status", headers=bearing(login)).json().get("you")


def test_a_login_uses_pkce_works_once_and_leaves_no_secret_behind(d, web):
    begun = web.post("/v1/console/oidc").json()
    asked = httpx.URL(begun["url"]).params
    assert (asked["response_type"], asked["code_challenge_method"]) == ("code", "S256")
    assert asked["scope"] == "openid email profile groups" and asked["nonce"] not in begun["attempt"]
    body = {"attempt": begun["attempt"], "reply": d.provider.visit(begun["url"], d.provider.add("ann"))}
    first, second = finish(web, body), finish(web, body)
    assert you(web, first)["user"] == "oidc:ann@example.com" and "set-cookie" not in first.headers
    assert second.status_code == 401 and "invalid_grant" in second.text
    issued = d.records(type="token.issued")[-1]
    assert (issued["actor"], issued["data"]["user"]) == (d.provider.issuer, "oidc:ann@example.com")
    kept = d.log.encode() + b"".join(path.read_bytes() for path in d.state.glob("epicd.db*"))
    assert [one for one in (SECRET, body["reply"]["code"], first.json()["token"]) if one.encode() in kept] == []
    assert web.delete("/v1/console/session", headers=bearing(first)).json() == {"revoked": True}
    assert you(web, first) is None


@pytest.mark.parametrize(
    ("claims", "role", "tenant"),
    [
        ({"groups": ["staff", "secops"]}, "operator", None),
        ({"groups": "staff"}, "viewer", None),
        ({"groups": None, "email": "BOSS@example.com"}, "admin", None),
        ({"groups": ["staff", "acme"]}, "operator", "acme"),
        ({"forge": {"claims": {"email": "a@example.com", "groups": ["staff"]}}}, "viewer", None),  # in the ID token
    ],
)
def test_groups_and_names_give_a_role_and_a_tenant(d, web, claims, role, tenant):
    found = you(web, log_in(d, web, **claims))
    assert (found["role"], found["tenant"]) == (role, tenant)


@pytest.mark.parametrize(
    ("claims", "status", "said"),
    [
        ({"groups": ["sales"]}, 403, "gives ann@example.com no role; their groups are sales"),
        ({"groups": None}, 403, "the provider gave no groups"),
        ({"groups": [{"id": "secops"}]}, 403, "must be up to 1,000 names"),
        ({"email": "boss@example.com", "email_verified": False}, 403, "has not verified"),
        ({"email": None}, 403, "see username_claim"),
        ({"email": "bo\u017fs@example.com"}, 403, "ASCII"),
        ({"forge": {"key": True}}, 401, "bad_signature"),
        ({"forge": {"head": {"alg": "none"}}}, 401, "algorithm"),
        ({"forge": {"head": {"alg": "HS256"}}}, 401, "the login failed"),
        ({"forge": {"claims": {"aud": "public"}}}, 401, "aud"),
        ({"forge": {"claims": {"iss": "https://other.example"}}}, 401, "iss"),
        ({"forge": {"claims": {"nonce": "old"}}}, 401, "nonce"),
        ({"forge": {"claims": {"exp": 1000}}}, 401, "expired"),
        ({"forge": {"claims": {"sub": "bob"}}}, 401, "UserInfo sub"),
    ],
)
def test_a_person_with_no_role_or_a_bad_id_token_is_refused_and_audited(d, web, claims, status, said):
    refused = log_in(d, web, **claims)
    assert refused.status_code == status and said in refused.json()["error"]["message"]
    assert said in d.records(type="access.refused")[-1]["data"]["reason"]


def test_a_reply_is_good_only_with_the_attempt_that_asked_for_it(d, web):
    mine, other = (return_from_provider(d, web, d.provider.add(name)) for name in ("ann", "bob"))
    seals = Seals((d.state / "seal.key").read_bytes())
    stale = seals.encrypt(seals.decrypt(mine["attempt"]) | {"expires_at": "2020-01-01T00:00:00Z"})
    for change, said in (
        ({"attempt": other["attempt"]}, "not begun in this browser"),
        ({"attempt": ""}, "not begun in this browser"),
        ({"attempt": "é"}, "not begun in this browser"),
        ({"attempt": stale}, "took too long"),
        ({"reply": mine["reply"] | {"code": other["reply"]["code"]}}, "invalid_grant"),  # by PKCE
        ({"reply": mine["reply"] | {"iss": "https://other.example"}}, "another provider"),
        (return_from_provider(d, web, "a stranger"), "did not log you in: there is no such person"),
    ):
        refused = finish(web, mine | change)
        assert refused.status_code == 401 and said in refused.text, change
    d.stop().start()
    assert finish(web, mine).status_code == 200


def test_a_quorum_counts_people_whatever_their_names_sessions_and_host_accounts(d, web):
    host = d.get("/v1/status")["you"]["user"]
    d.configure(accounts={"Cat@example.com": host})
    ann, renamed = log_in(d, web), log_in(d, web, email="anne@example.com")
    namesake, listed, bob = (log_in(d, web, name) for name in (host, "cat", "bob"))
    outsider = log_in(d, web, "boss", groups=[])

    def votes(*logins):
        run = d.call("s.other")
        approve = f"/v1/approvals/{approval_of(run)}/approve"
        replies = [web.post(approve, headers=bearing(one)) for one in logins]
        return [one.json().get("state", one.status_code) for one in replies], d.settled(run)["state"]

    assert votes(ann, renamed, outsider, bob) == (["pending", 409, 403, "approved"], "completed")
    token = httpx.Response(200, json=d.post("/v1/tokens", name="dan", role="operator", groups=["secops"]))
    assert votes(token, namesake, listed, ann) == (["pending", 409, 409, "approved"], "completed")


def test_a_person_can_start_a_run_and_a_tenant_sees_only_its_own(d, web):
    ann, guest = bearing(log_in(d, web)), bearing(log_in(d, web, "guest", groups=["acme"]))
    run = web.post("/v1/calls", json={"agent": "a", "tool": "s.read", "wait": 60}, headers=ann).json()
    assert run["state"] == "completed" and web.get(f"/v1/runs/{run['id']}", headers=guest).status_code == 404


def test_a_session_loses_what_the_configuration_takes_away_and_gains_nothing(d, web):
    login = log_in(d, web)
    for changes, role in (
        ({"roles": {"viewer": {"groups": "secops"}}}, "viewer"),
        ({"roles": {"admin": {"groups": "secops"}}}, "operator"),
        ({"roles": {"admin": {"groups": "others"}}}, None),
        ({"tenants": {"acme": {"operator": {"groups": "secops"}}}}, None),
        ({"issuer": f"{d.provider.issuer}/another"}, None),
    ):
        d.configure(**changes)
        assert (you(web, login) or {}).get("role") == role, changes


def test_a_public_client_with_its_own_claim_scopes_and_lifetime(d, web):
    names = {"username_claim": "preferred_username", "scopes": ["profile", "groups"], "session_lifetime": "1h"}
    d.configure(client_id="public", client_secret=None, **names)
    login = log_in(d, web, preferred_username="root")
    assert you(web, login)["user"] == "oidc:root"
    assert 3000 < seconds_until(login.json()["expires_at"]) <= 3600


def test_a_provider_that_cannot_be_used_is_named_with_the_cause(d, web):
    with Web() as mock:
        good = {"issuer": mock.url} | dict.fromkeys(("authorization_endpoint", "token_endpoint", "jwks_uri"), mock.url)
        for changes, reply, said in (
            ({"ca": None}, None, "CERTIFICATE_VERIFY_FAILED"),
            ({"ca": "absent.pem"}, None, "cannot read remote.oidc.ca"),
            ({"issuer": f"{d.provider.issuer}/"}, None, "does not match"),
            ({"issuer": f"https://127.0.0.1:{free_port()}"}, None, "connection attempts failed"),
            ({"issuer": mock.url}, (302, {"location": f"{mock.url}/elsewhere"}, b""), "it answered 302"),
            ({}, (200, {}, b"<html>"), "its reply is not valid"),
            ({}, (200, {}, b"[]"), "its reply is not valid"),
            ({}, (200, {}, json.dumps(good | {"jwks_uri": None}).encode()), "it has no jwks_uri"),
            ({}, (200, {}, json.dumps(good | {"authorization_endpoint": "javascript:1"}).encode()), "begins with http"),
        ):
            mock.override = lambda _, reply=reply: reply
            if changes:
                d.configure(**changes)
            refused = web.post("/v1/console/oidc")
            assert refused.status_code == 503 and said in refused.text, changes
    assert "Traceback" not in d.log


def test_a_wrong_secret_is_named(d, web):
    d.configure(client_secret="not-the-right-one")
    assert "invalid_client" in log_in(d, web).text


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"issuer": "http://id.example"}, "needs https://"),
        ({"issuer": "https://id.example/.well-known/openid-configuration"}, "the issuer alone"),
        ({"roles": {}}, "nobody could log in"),
        ({"roles": {"operators": {}}}, 'did you mean "operator"'),
        ({"tenants": {"a.b": {}}}, "use up to 63 letters"),
    ],
)
def test_a_bad_configuration_is_a_fault(change, said):
    with pytest.raises(ConfigError, match=said):
        loaded(json.dumps(runtime(remote={"listen": "127.0.0.1:1", "oidc": PLAIN | change})))


VALUES = st.recursive(
    st.none() | st.booleans() | st.text() | st.sampled_from(["secops", "a@b"]), st.lists, max_leaves=4
)


@settings(max_examples=100)
@given(email=VALUES, groups=VALUES)
def test_any_claims_are_refused_or_name_a_member_who_is_no_host_account(email, groups):
    with suppress(ForbiddenError):
        caller = caller_from_claims(OidcConfig(**PLAIN), {"sub": "1", "email": email, "groups": groups})
        assert caller.uid < 0 and caller.user.startswith("oidc:") and "secops" in caller.groups
