"""Through the daemon: secrets stay in, ordinary values stay whole, and no marker reaches a tool."""

import json
import os
import re

import pytest
from tests.support import needs
from tests.support.daemon import Daemon, eventually, result
from tests.support.documents import agent, policy, runtime
from tests.support.scripted import order
from tests.support.secret_forms import ORDINARY, PASSWORD_FORMS, PERSONAL_FORMS, SECRET_FORMS

from epicd.policy.redaction import Redactor

SECRET = "Zq8vLm3Kp0Xw7Rt5Yh2N"
STAFF = "name,phone,team\n" + "".join(f"person{n},555 9{n:03},team{n}\n" for n in range(300))
LOGIN = {
    "name": "set_login",
    "inputSchema": {"type": "object", "properties": {"user": {}, "word": {"format": "password"}, "pin": {}}},
}
LOGINS = [{"user": "u4", "w": "loganberry"}, {"user": "u5", "w": "tamarillo"}]
PEOPLE = {
    "a.json": json.dumps([{"tax_id": "48151623", "name": "Okafor", "badge": "66260701"}, {"name": "Lee"}]),
    "b.md": "---\nphone: 90210417\n---\n# Okafor\nsalary: 31415926\n## Call +1 202 555 0143\nAt night.\n",
}
RESULTS = {
    "logins": LOGINS,
    **{f"secret{n}": form.replace("@@", SECRET, 1) for n, form in enumerate(SECRET_FORMS)},
    **{f"password{n}": form.replace("@@", "Winter2031q", 1) for n, form in enumerate(PASSWORD_FORMS)},
    **{f"ordinary{n}": text for n, text in enumerate(ORDINARY)},
    **{f"personal{n}": form.replace("@@", "555 0143") for n, form in enumerate(PERSONAL_FORMS)},
    "first": [{"password": "plum-one"}, {"password": "plum-two"}, {"password": "plum-one"}],
    "second": [{"password": "plum-three"}, {"password": "plum-two"}],
}


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secrets")
    (root := folder / "files").mkdir()
    (people := folder / "people").mkdir()
    for name, text in PEOPLE.items():
        (people / name).write_text(text)
    (root / "staff.csv").write_text(STAFF)
    for name in "ab":
        (root / f"{name}.env").write_text(f"PASSWORD=sloe-{name}\n")
    (root / "tags.yaml").write_text("- Key: phone\n  Value: 555 0143\n")
    (root / "pod.json").write_text(json.dumps({"name": "DB_PASSWORD", "value": SECRET}, indent=1))
    with Daemon(folder, scripted=True) as d:
        d.write(
            d.wire("s", [*RESULTS, "echo"], spec={"results": RESULTS}),
            d.wire("idp", [LOGIN]),
            {"kind": "Server", "name": "work", "builtin": ["files"], "root": str(root)},
            {"kind": "Knowledge", "name": "staff", "paths": [str(root / "staff.csv")]},
            {"kind": "Knowledge", "name": "people", "paths": [str(people)]},
            agent(tools=["s.*", "idp.*", "work.*"], knowledge=["staff"]),
            agent("plain", tools=["s.*"]),
            policy(tiers={"auto": ["s.*", "idp.*", "work.*"]}),
        )
        yield d.start()


def stored(d):
    return b"".join(path.read_bytes() for path in d.state.iterdir() if path.is_file()).decode("latin-1")


def for_operators(value):
    return json.dumps(Redactor().without_personal(value))


def test_no_form_of_a_secret_is_shown_or_stored(d):
    runs = [d.call(f"s.secret{n}") for n in range(len(SECRET_FORMS))]
    assert all("[secret]" in run["calls"][0]["result"] for run in runs)
    assert SECRET not in json.dumps(runs) + stored(d) + d.log


def test_a_short_password_is_found_too(d):
    runs = [d.call(f"s.password{n}") for n in range(len(PASSWORD_FORMS))]
    assert "Winter2031q" not in json.dumps(runs) + stored(d) + d.log


def test_ordinary_values_are_stored_as_they_came(d):
    assert [d.call(f"s.ordinary{n}")["calls"][0]["result"] for n in range(len(ORDINARY))] == ORDINARY


def test_a_personal_value_keeps_its_name_in_the_answer(d):
    for n in range(len(PERSONAL_FORMS)):
        run = d.call(f"s.personal{n}")
        assert ("555 0143" in run["answer"], " 0143" in for_operators(run)) == (True, False), run["answer"]


def test_each_secret_of_a_run_has_its_own_mark(d):
    run = d.run(order("s.first") + order("s.second"))
    first, second = ([row["password"] for row in json.loads(call["result"])] for call in run["calls"])
    assert (first, second) == (["[secret]", "[secret]#2", "[secret]"], ["[secret]#3", "[secret]#2"])
    # So a guess in another run learns nothing from its mark.
    assert result(d.call("s.second"))[0] == {"password": "[secret]"}


@pytest.mark.parametrize(
    "marker",
    [
        *("[secret]", "[secret]#2", "[personal]", "[filtered]", "REDACTED_0123abcd"),
        *("[SECRET]", "[Personal]", "REDACTED_0123ABCD", "redacted_0123abcd"),
        *("&#91;secret&#93;", "&#x5B;SECRET&#x5D;", "&lsqb;filtered&rsqb;", "&amp;#91;secret&amp;#93;"),
        *("%5Bsecret%5D", "%255Bsecret%255D", "REDACTED%5F0123abcd", "%26%2391%3Bsecret%26%2393%3B"),
        *("\\u005bsecret\\u005d", "W3NlY3JldF0=", "dTpbc2VjcmV0XQ==", "YW5uOltzZWNyZXRd"),
    ],
)
def test_a_marker_reaches_no_tool(d, marker):
    before = d.effects()
    for arguments in ({"text": f"pw={marker}\n"}, {"password": marker}, {"deep": [{marker: 1}]}):
        for run in (d.call("s.echo", arguments), d.run(order("s.echo", **arguments))):
            assert (run["calls"][0]["state"], run["calls"][0]["rule"]) == ("denied", "arguments")
    assert d.effects() == before


def test_text_that_only_resembles_a_marker_is_sent(d):
    text = f"[secrets] top secret, 100% &amp; redacted_at &#{'9' * 5000}; %zz \\xZZ c2VjcmV0"
    assert (d.call("s.echo", {"text": text})["state"], d.effects()[-1][1]) == ("completed", {"text": text})


def test_a_value_that_fills_a_secret_parameter_is_taken_out_of_the_request(d):
    run = d.run("Let u1 in by marmalade. " + order("idp.set_login", user="u1", word="marmalade") + order("s.echo"))
    direct = d.call("idp.set_login", {"user": "u2", "word": "gooseberry", "pin": 90817263})
    assert [arguments for _, arguments in d.effects("idp")] == [
        {"user": "u1", "word": "marmalade"},
        {"user": "u2", "word": "gooseberry", "pin": 90817263},
    ]
    assert (run["state"], len(run["calls"]), direct["state"]) == ("completed", 2, "completed")
    everything = json.dumps([d.get("/v1/runs"), run, d.get("/v1/threads")]) + d.ctl("audit", "export").stdout + d.log
    everything += stored(d)
    assert [one for one in ("marmalade", "gooseberry", "90817263") if one in everything] == []
    first, *_, last = d.records(run=run["id"])
    assert ("input" in first["data"], last["data"]["input"]) == (False, run["input"])
    assert run["input"].startswith("Let u1 in by REDACTED_")


def test_a_request_is_logged_at_once_if_no_tool_takes_a_secret_and_its_wording_hides_one(d):
    run = d.run("Set the password of u1 to Tr0ub4dor-x", agent="plain")
    assert d.records(run=run["id"])[0]["data"]["input"].startswith("Set the password of u1 to REDACTED_")
    assert "Tr0ub4dor" not in stored(d)


def test_a_steering_message_is_logged_only_once_its_secret_is_out(d):
    run = d.run(order("s.echo", do="wait", until=str(d.folder / "go")), wait=0)
    eventually(lambda: d.get(f"/v1/runs/{run['id']}")["calls"])
    d.post(f"/v1/runs/{run['id']}/steer", input="Let u3 in by damson. " + order("idp.set_login", word="damson"))
    (d.folder / "go").touch()
    assert (d.settled(run)["state"], d.effects("idp")[-1]) == ("completed", ("set_login", {"word": "damson"}))
    (steered,), last = d.records(run=run["id"], type="run.steered"), d.records(run=run["id"])[-1]
    assert ("input" in steered["data"], "Let u3 in by REDACTED_" in str(last["data"]["steering"])) == (False, True)
    assert "damson" not in stored(d)


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("Set the password of u1 to greengage", "greengage"),
        ("Change ann's passphrase to correct horse battery and tell her", "correct horse battery"),
        ("Create the user bob with password Quince.", "Quince"),
        ("Create the user bob with password Qu1nce-jam.", "Qu1nce-jam"),
        ("u7 gets the new passphrase 'open the gate'", "open the gate"),
        ("Make loquat the password of u1", "loquat"),
        ("reset password jsmith2024", None),
        ("Please expire the AD password svc_backup01 today", None),
        ("reset-password JSMITH2024", None),
        ("forgot password ann.lee77", None),
        ("reset password jsmith2024 hunter22", "hunter22"),
        ("reset password Tr0ub4dor-x", "Tr0ub4dor-x"),
        ("Reset u1 with password hunter23", "hunter23"),
        ("set password hunter24", "hunter24"),
        ("change root password hunter25", "hunter25"),
        ("reset password hunter26 for ann", "hunter26"),
        ("Set the password of u1 to never expire", None),
        ("Who logged in with password authentication?", None),
    ],
)
def test_plain_words_that_a_request_gives_as_a_password_are_taken_out_before_any_planner_reads_them(d, text, hidden):
    run = d.run(text, agent="plain")
    assert re.sub(r"REDACTED_\w+", str(hidden), run["input"]) == text
    assert not hidden or hidden not in json.dumps(run) + stored(d)


def test_secrets_that_a_tool_hid_itself_get_numbers_of_their_own(d):
    run = d.run(order("s.second") + "".join(order("work.read_file", path=name) for name in ("a.env", "b.env")))
    assert [call["result"] for call in run["calls"][1:]] == ["PASSWORD=[secret]#3\n", "PASSWORD=[secret]#4\n"]


def test_headings_travel_with_each_part(d):
    part = d.call("work.read_file", {"path": "staff.csv", "start_line": 200, "end_line": 200})
    assert part["calls"][0]["result"] == "name,phone,team\nperson198,555 9198,team198\n"
    found = d.call("work.search_code", {"pattern": "person198"})
    passages = d.post("/v1/knowledge/search", base="staff", query="person198", limit=1)
    for shown in (part, found, passages):
        assert ("555 9198" in json.dumps(shown), "555 9" in for_operators(shown)) == (True, False)
        assert "team198" in for_operators(shown)


def test_a_line_whose_neighbour_names_it_is_hidden_without_that_neighbour(d):
    lines = [
        d.call("work.read_file", {"path": path, "start_line": n}) for path, n in (("tags.yaml", 2), ("pod.json", 3))
    ]
    assert [run["calls"][0]["result"] for run in lines] == ["  Value: [personal]\n", ' "value": "[secret]"\n}']


@pytest.mark.parametrize("origin", ["event", "steps.read"])
def test_a_playbooks_stored_copies_lose_a_value_that_fills_a_secret_parameter(d, origin):
    rows = LOGINS if origin != "event" else [{"user": "u6", "w": "medlar"}, {"user": "u7", "w": 73619024}]
    steps = [
        {"id": "read", "call": "s.logins"},
        {"id": "again", "call": "s.logins"},
        {"id": "copy", "set": origin},
        {
            "for_each": "steps.copy",
            "call": "idp.set_login",
            "with": {"user": "{{ item.user }}", "word": "{{ item.w }}"},
        },
        {"id": "later", "set": "steps.copy + steps.again.map(row, {'user': row.user})"},
        {"call": "s.echo", "with": {"first": "{{ steps.later[0].user }}"}},
    ]
    if origin == "event":
        steps[:2] = [{"id": "again", "set": "event"}]
    d.reload(agent("book", steps=steps), name="books.d/book.yaml")
    run = d.run("", "book", **{"event": rows} if origin == "event" else {})
    assert run["state"] == "completed", run["error"]
    assert [str(arguments["word"]) for _, arguments in d.effects("idp")[-2:]] == [str(row["w"]) for row in rows]
    everything = json.dumps(run) + stored(d) + d.log
    assert [row for row in rows if str(row["w"]) in everything] == []


def test_a_search_scores_a_right_guess_at_a_personal_field_like_a_wrong_one(d):
    def found(base, query):
        passages = d.post("/v1/knowledge/search", base=base, query=query)
        return [(one["source"], one["section"], one["score"], one["signals"]) for one in passages]

    assert found("staff", "person198 9198") == found("staff", "person198 7777") != []
    for right in ("48151623", "90210417", "31415926", "202 555 0143"):
        wrong = right.translate(str.maketrans("0123456789", "1234567890"))
        assert found("people", f"okafor {right}") == found("people", f"okafor {wrong}")
    assert "48151623" not in str(found("people", "okafor"))
    assert found("people", "66260701") != []
    d.reload(runtime(personal_fields=["badge"]), name="r.d/r.yaml")
    eventually(lambda: found("people", "66260701") == [])


@pytest.mark.parametrize(
    ("text", "password", "logged"),
    [
        ("passwd u1 persimmon", "persimmon", "passwd u1 REDACTED_"),
        ("sudo smbpasswd -a ann 'open sesame', please", "sesame", "sudo smbpasswd -a ann 'REDACTED_"),
        ("u1 pw -> Fe1joa!x", "Fe1joa", "[unlogged] pw -> [unlogged]"),
        ("New PIN, u1, 739105.", "739105", "New PIN, [unlogged], [unlogged]."),
        ("Passwort u1 Zwetschge", "Zwetschge", "Passwort [unlogged] [unlogged]"),
        ("把u1的密码改成Lych33x", "Lych33x", "把[unlogged]的密码改成[unlogged]"),
        (
            "Count failed passwords from 192.0.2.1 in 24 hours",
            None,
            "Count failed passwords from 192.0.2.1 in 24 hours",
        ),
    ],
)
@pytest.mark.parametrize("name", ["a", "plain"])
def test_a_password_that_no_call_uses_is_not_logged(d, name, text, password, logged):
    records = d.records(run=d.run(text, name)["id"])
    assert records[-1]["data"]["input"].startswith(logged)
    assert not password or password.lower() not in json.dumps(records).lower() + d.log.lower()


def test_the_log_keeps_the_words_of_such_a_request_that_a_call_used(d):
    run = d.run("The password of web-01 may be kumquat7 " + order("s.echo", host="web-01"), "plain")
    assert d.records(run=run["id"])[-1]["data"]["input"].startswith("The password of web-01 may be [unlogged] ")


def test_a_pattern_does_not_confirm_a_guess_at_a_secret(d):
    right, wrong = (
        result(d.call("work.search_code", {"path": "a.env", "pattern": rf"={guess}|\[secret"}))
        for guess in ("sl", "zz")
    )
    assert (right, len(right["matches"])) == (wrong, 1)


def test_a_pattern_matches_a_personal_field_only_for_an_admin(d):
    needs.root()
    d.reload(runtime(roles={"admin": {"users": [os.geteuid()]}, "operator": {"users": [7001]}}), name="r.d/r.yaml")

    def found(pattern):
        call = {"agent": "a", "tool": "work.search_code", "arguments": {"pattern": pattern}, "wait": 60}
        return len(result(d.request_as(7001, "POST", "/v1/calls", **call)[1])["matches"])

    assert (found("555 9198"), found("person198,5"), found("team198")) == (0, 0, 1)
    assert len(result(d.call("work.search_code", {"pattern": "555 9198"}))["matches"]) == 1


def test_a_tool_that_echoes_its_secret_does_not_store_it_however_many_the_run_has(d):
    step = {"for_each": "event", "concurrency": 4, "call": "idp.set_login", "with": {"word": "{{ item }}"}}
    d.reload(agent("book", steps=[step]), name="books.d/book.yaml")
    run = d.run("", "book", event=[f"salal{n:03}" for n in range(140)])
    assert (run["state"], "salal" in json.dumps(run) + stored(d)) == ("completed", False)
