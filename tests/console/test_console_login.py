"""The console's files, its one-time link, and the session that the link is traded for."""

import asyncio
import json
import re
from contextlib import closing
from datetime import timedelta

import pytest
import yaml
from tests.console.desk import approval_of, bearing, link, redeem
from tests.support import needs
from tests.support.documents import loaded, runtime

from epicd.daemon.console import files, logins
from epicd.domain.callers import Caller
from epicd.domain.errors import UnauthorizedError
from epicd.store.sqlite import SqliteStore

RUNTIME = "main.d/runtime.yaml"


def test_the_link_works_once_and_its_code_is_kept_nowhere(d, nobody):
    done = d.ctl("console")
    url = done.stdout.strip()
    assert re.fullmatch(rf"{d.url}/#code=[\w-]{{43}}", url) and "works once" in done.stderr
    first, second = redeem(nobody, url), redeem(nobody, url)
    assert nobody.get("/v1/status", headers=bearing(first)).json()["you"] == d.get("/v1/status")["you"]
    assert "set-cookie" not in first.headers
    assert second.status_code == 401 and "has been used" in second.text
    assert d.records(type="access.refused")[-1]["data"]["request"] == "POST /v1/console/session"
    kept = d.log.encode() + b"".join(path.read_bytes() for path in d.state.glob("epicd.db*"))
    assert url.partition("=")[2].encode() not in kept and first.json()["token"].encode() not in kept


def test_a_link_runs_out(monkeypatch, tmp_path):
    async def offer_and_redeem():
        with closing(SqliteStore(tmp_path / "db")) as store:
            desk = logins.ConsoleLogins(store, tokens=None)
            code, _ = await desk.offer(Caller("ann", 1000))
            await desk.redeem(code)

    monkeypatch.setattr(logins, "CODE_LIFETIME", timedelta(0))
    with pytest.raises(UnauthorizedError, match="expired"):
        asyncio.run(offer_and_redeem())


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"", 400), (b"\xff[", 400), (b'{"code": 7}', 400), (b'{"code": "x"}', 401), (b" " * (1 << 20) + b"{}", 413)],
    ids=range(5),
)
def test_a_bad_login_is_refused(nobody, body, status):
    assert nobody.post("/v1/console/session", content=body).status_code == status


def test_another_host_name_or_origin_is_refused_and_spends_no_link(d, nobody):
    url = link(d)
    for header in ({"Host": "evil.example"}, {"Origin": "https://evil.example"}, {"Origin": "null"}):
        assert nobody.get("/", headers=header).status_code == 403
        assert redeem(nobody, url, headers=header).status_code == 403
    session, held = bearing(redeem(nobody, url, headers={"Origin": d.url})), approval_of(d.call("s.block"))
    forged = nobody.post(f"/v1/approvals/{held}/approve", headers=session | {"Origin": "https://evil.example"})
    assert (forged.status_code, d.get(f"/v1/approvals/{held}")["state"]) == (403, "pending")


def test_a_session_is_the_same_person_and_cannot_make_another(d, nobody):
    session, held = bearing(redeem(nobody, link(d))), approval_of(d.call("s.other"))
    d.post(f"/v1/approvals/{held}/approve", reason="once")
    assert nobody.post(f"/v1/approvals/{held}/approve", json={"reason": "twice"}, headers=session).status_code == 409
    assert "you have already" in nobody.get(f"/v1/console/approvals/{held}", headers=session).json()["objection"]
    assert [nobody.post(path, headers=session).status_code for path in ("/v1/console/links", "/v1/tokens")] == [403] * 2


def test_logging_out_revokes_a_session_but_not_a_token_that_an_admin_gave(d, nobody):
    session = bearing(redeem(nobody, link(d)))
    assert nobody.delete("/v1/console/session", headers=session).json() == {"revoked": True}
    assert nobody.get("/v1/status", headers=session).status_code == 401
    with d.remote(url=d.url) as ann:
        assert ann.delete("/v1/console/session").json() == {"revoked": False}
        assert ann.get("/v1/status").status_code == 200


def test_past_the_limit_the_oldest_link_and_session_end(d, nobody):
    oldest = bearing(redeem(nobody, link(d)))
    stale, *fresh = (link(d) for _ in range(logins.MAX_PER_USER + 1))
    assert redeem(nobody, stale).status_code == 401
    sessions = [oldest, *(bearing(redeem(nobody, url)) for url in fresh)]
    assert [nobody.get("/v1/agents", headers=one).status_code for one in sessions] == [401] + [
        200
    ] * logins.MAX_PER_USER


def test_a_viewers_link_cannot_approve_and_ends_with_their_role(d, nobody):
    needs.root()
    roles, held = {"admin": {"users": ["root"]}}, approval_of(d.call("s.block"))
    try:
        d.reload(d.listening | {"roles": roles | {"viewer": {"users": [60123]}}}, name=RUNTIME)
        assert d.request_as(60124, "POST", "/v1/console/links")[0] == 403
        session = bearing(redeem(nobody, d.request_as(60123, "POST", "/v1/console/links")[1]["url"]))
        assert nobody.get(f"/v1/console/approvals/{held}", headers=session).status_code == 200
        assert nobody.post(f"/v1/approvals/{held}/approve", headers=session).status_code == 403
        d.reload(d.listening | {"roles": roles}, name=RUNTIME)
        assert nobody.get("/v1/console/approvals", headers=session).status_code == 403
    finally:
        d.reload(d.listening, name=RUNTIME)


def test_with_no_listener_it_gives_lines_that_open_one(d):
    try:
        d.reload(runtime(), name=RUNTIME)
        done = d.ctl("console")
    finally:
        d.reload(d.listening, name=RUNTIME)
    assert (done.returncode, done.stdout) == (1, "")
    lines = yaml.safe_load(done.stderr.split("\n\n")[1])
    assert loaded(json.dumps(runtime(**lines))).runtime.remote.base == "http://127.0.0.1:8740"


def test_only_the_consoles_own_files_are_served_and_under_a_strict_policy(nobody):
    page = nobody.get("/")
    policy = page.headers["content-security-policy"]
    assert page.text == nobody.get("/console/", follow_redirects=True).text and "unsafe" not in policy
    assert {"default-src 'none'", "frame-ancestors 'none'", "trusted-types 'none'"} <= set(policy.split("; "))
    assert nobody.get("/", headers={"If-None-Match": page.headers["etag"]}).status_code == 304
    for name in ("js", "%2e%2e/files.py", "..%2f__init__.py", "js/none.js"):
        assert nobody.get(f"/console/{name}").status_code == 404


def test_no_file_writes_markup_or_names_another_host():
    texts = [path.read_text() for path in files.FOLDER.rglob("*.*")]
    forbidden = r"innerHTML|outerHTML|insertAdjacentHTML|document\.write|\beval\(|https?://(?!www\.w3\.org/2000/svg)"
    assert len(texts) > 30 and [found for text in texts for found in re.findall(forbidden, text)] == []
