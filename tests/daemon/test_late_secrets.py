"""Through the daemon: a value that turns out to be a secret only when a later call puts it in a secret parameter."""

import json
import signal

import pytest
from tests.delegation.asking import TOOL, events
from tests.support.daemon import Daemon, eventually
from tests.support.documents import agent, policy
from tests.support.scripted import order

LOGIN = {
    "name": "set_login",
    "inputSchema": {"type": "object", "properties": {"user": {}, "word": {"format": "password"}}},
}
RESULTS = {
    "users": [{"user": "admin", "ip": "192.0.2.1", "logins": 1, "note": "marmalades, default"}],
    "weak": [{"user": "u8", "w": "admin"}, {"user": "u9", "w": 1}, {"user": "u10", "w": "default"}],
}
SET = {"call": "idp.set_login", "with": {"user": "{{ item.user }}", "word": "{{ item.w }}"}}


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("late"), scripted=True) as d:
        d.write(
            d.wire("s", ["echo", "hold", "release", *RESULTS], spec={"results": RESULTS}),
            d.wire("idp", [LOGIN]),
            agent(),
            agent("lead", delegates=["a"]),
            agent("one", steps=[{"call": "idp.set_login", "with": {"word": "{{ event.w }}"}}]),
            policy(
                tiers={"auto": ["s.echo", "s.release", "s.users", "s.weak", "idp.*", "delegate"], "approve": ["s.hold"]}
            ),
        )
        yield d.start()


def book(d, steps, event, **more):
    d.reload(agent("book", steps=steps, **more), name="books.d/book.yaml")
    return d.run("", "book", event=event)


def stored(d, run):
    """All but the audit log, which keeps the arguments of earlier calls."""
    tables = ("runs", "calls", "attachments", "step_records", "undos")
    rows = [d.sql(f"SELECT * FROM {table}") for table in tables]
    return (json.dumps([d.get(f"/v1/runs/{run['id']}"), d.get("/v1/threads"), rows]) + d.log).lower()


def everywhere(d, run):
    files = b"".join(path.read_bytes() for path in d.state.iterdir() if path.is_file()).decode("latin-1")
    has_ended = d.get(f"/v1/runs/{run['id']}")["ended_at"]
    return stored(d, run) + (json.dumps([d.records(), events(d, run) if has_ended else []]) + files).lower()


def test_an_earlier_call_that_passed_the_value_keeps_it_only_in_the_audit_log(d):
    arguments = {"host": "web-01", "text": "try Mirabelle next"}
    run = d.run(order("s.echo", **arguments) + order("idp.set_login", user="u1", word="Mirabelle"))
    assert (run["state"], d.effects()[-1][1]) == ("completed", arguments)
    assert "mirabelle" not in stored(d, run)
    (record,) = (one for one in d.records(run=run["id"]) if "Mirabelle" in json.dumps(one))
    assert (record["type"], record["data"]["arguments"]) == ("call.decided", arguments)


def test_a_doubt_that_quotes_the_value_in_lower_case_loses_it(d):
    run = d.run("Then let u2 in by Bullace. " + order("idp.set_login", word="Bullace", doubt=True))
    assert "not understood: then let u2 in by [secret]" in json.dumps(d.get("/v1/approvals"))
    d.stop(signal.SIGKILL).start()
    assert (d.decide(run)["state"], d.effects("idp")[-1][1]) == ("completed", {"word": "Bullace"})
    assert "bullace" not in everywhere(d, run)


def test_a_delegates_secret_is_taken_out_of_the_runs_above_it(d):
    task = order("idp.set_login", word="quandong").replace("CALL", "\\u0043ALL")
    run = d.run(f"CALL {TOOL} " + json.dumps({"agent": "a", "task": task}).replace("\\\\u", "\\u"), "lead")
    assert d.effects("idp")[-1][1] == {"word": "quandong"}
    assert "quandong" not in stored(d, run)


def test_a_sub_playbooks_secret_is_taken_out_of_its_parent_and_of_an_earlier_child(d):
    d.reload(agent("tell", steps=[{"call": "s.echo", "with": {"text": "{{ event.w }}"}}]), name="t.d/t.yaml")
    each = [{"playbook": name, "with": {"w": "{{ item }}"}} for name in ("tell", "one")]
    run = book(d, [{"for_each": "event", "steps": each}], ["rowanberry", "cloudberry"], output="event")
    assert (run["state"], d.effects("idp")[-1][1]) == ("completed", {"word": "cloudberry"})
    assert "berry" not in stored(d, run)


def test_expressions_and_tools_still_get_the_real_value_after_it_is_erased(d):
    words = ['jo"sta\\berry', 73619025]
    later = {"for_each": "event", "call": "s.echo", "with": {"text": "{{ item.w }}", "n": "{{ size(string(item.w)) }}"}}
    steps = [{"for_each": "event", **SET}, {"call": "s.hold"}, later]
    run = book(d, steps, [{"user": "u3", "w": one} for one in words])
    assert [one for one in ("sta\\", "73619025") if one in everywhere(d, run)] == []
    d.stop(signal.SIGKILL).start()
    assert d.decide(run)["state"] == "completed"
    assert [arguments for _, arguments in d.effects()[-2:]] == [{"text": one, "n": len(str(one))} for one in words]
    assert [one for one in ("sta\\", "73619025") if one in everywhere(d, run)] == []
    assert d.sql("SELECT id FROM calls WHERE withheld IS NOT NULL") == []


def test_an_undo_loses_the_value_and_still_sends_it(d):
    undo = {"call": "s.release", "with": {"text": "{{ event.w }}"}}
    steps = [{"call": "s.echo", "undo": undo}, {"call": "idp.set_login", "with": {"word": "{{ event.w }}"}}]
    run = book(d, steps, {"w": "chokecherry"})
    assert "chokecherry" not in stored(d, run)
    d.post(f"/v1/runs/{run['id']}/undo")
    eventually(lambda: d.effects()[-1] == ("release", {"text": "chokecherry"}))


def test_a_long_loop_rewrites_its_rows_once_and_hides_each_secret_from_later_results(d):
    rows = [{"user": f"u{n}", "w": f"saskatoon{n:03}"} for n in range(300)]
    steps = [{"for_each": "event", "concurrency": 4, **SET}, {"call": "s.echo", "with": {"all": "{{ event }}"}}]
    run = book(d, steps, rows)
    assert (run["state"], d.effects()[-1][1]) == ("completed", {"all": rows})
    assert len({row["w"] for row in json.loads(run["calls"][-1]["result"])["all"]}) == 300
    assert "saskatoon" not in everywhere(d, run)


def test_a_copy_that_an_expression_makes_after_the_erasure_is_not_stored(d):
    login = {"call": "idp.set_login", "with": {"word": "{{ event.w }}"}}
    later = {"call": "s.echo", "with": {"text": "{{ steps.copy[0] }}"}}
    run = book(d, [login, {"id": "copy", "set": "[event.w]"}, {"call": "s.hold"}, later], {"w": "jostaberry7"})
    assert "jostaberry" not in everywhere(d, run)
    assert (d.decide(run)["state"], d.effects()[-1][1]) == ("completed", {"text": "jostaberry7"})


def test_a_crash_between_the_erasure_and_its_call_loses_no_value(d):
    login = {"call": "idp.set_login", "with": {"word": "{{ event.w }}"}}
    size = {"call": "s.echo", "with": {"n": "{{ size(event.w) }}"}}
    run = book(d, [login, {"call": "s.hold"}, size], {"w": "tayberry8"})
    d.stop(signal.SIGKILL)
    d.sql("UPDATE calls SET withheld = NULL")  # so only the erasure's own commit has the value
    assert (d.start().decide(run)["state"], d.effects()[-1][1]) == ("completed", {"n": 9})


def test_a_cancelled_loop_keeps_no_secret_that_it_used(d):
    steps = [{"for_each": "event", "steps": [SET, {"call": "s.hold"}]}]
    run = book(d, steps, [{"user": "u1", "w": "dewberry9"}])
    d.post(f"/v1/runs/{run['id']}/cancel")
    eventually(lambda: d.get(f"/v1/runs/{run['id']}")["state"] == "cancelled")
    assert "dewberry" not in everywhere(d, run)
    assert d.sql("SELECT id FROM calls WHERE withheld IS NOT NULL") == []


def test_a_common_password_is_erased_from_its_source_and_from_no_other_result(d):
    users = {"call": "s.users"}
    run = book(d, [users, {"id": "weak", "call": "s.weak"}, {"for_each": "steps.weak", **SET}, users], {})
    assert [arguments["word"] for _, arguments in d.effects("idp")[-3:]] == ["admin", 1, "default"]
    before, source, *_, after = (json.loads(call["result"]) for call in run["calls"])
    assert before == after == RESULTS["users"]
    assert [row["w"][:9] for row in source] == ["REDACTED_"] * 3


@pytest.mark.parametrize(("password", "is_kept"), [("admin", True), ("firewall", True), ("Sl0e-gin77", False)])
def test_an_earlier_turn_loses_a_password_unless_it_is_a_word(d, password, is_kept):
    first = d.run(order("s.echo", text=f"the {password} is down"))
    d.run(order("idp.set_login", word=password), thread=first["thread"])
    first = d.get(f"/v1/runs/{first['id']}")
    assert [password in first["input"], password in first["calls"][0]["result"]] == [is_kept] * 2


def test_the_words_of_a_passphrase_stay_in_the_answer(d):
    run = d.run(order("s.echo", text="the gate is open") + order("idp.set_login", word="open the garden gate"))
    assert ("the gate is open" in run["answer"], "garden" in stored(d, run)) == (True, False)


def test_a_reply_erases_its_password_from_the_request_that_raised_the_question(d):
    first = d.run("Let one in by quince. ASK FIRST " + order("idp.set_login", word="quince"))
    assert d.sql("SELECT id FROM runs WHERE ended_at IS NOT NULL AND withheld IS NOT NULL") == []
    reply = d.run("ANSWERED", thread=first["thread"])
    assert (reply["state"], d.effects("idp")[-1][1]) == ("completed", {"word": "quince"})
    assert "quince" not in stored(d, reply)


def test_a_word_that_looks_like_a_password_is_erased_if_nothing_used_it(d):
    assert "p0melo" not in everywhere(d, d.run("u4 pw => P0melo-tree"))


@pytest.mark.parametrize(
    "text",
    [
        "What is pass-the-hash in Kerberos?",
        "Reset the password of jsmith2024 on web-01",
        "Reset the password of JSmith2024 on Win2019srv",
        "password reset jsmith2024",
        "Which hosts pass CIS-1.2 and run nginx",
        "Find credential dumping by mimikatz " + order("s.echo", query="credential dumping mimikatz"),
    ],
)
def test_other_words_of_a_request_about_passwords_stay_in_the_run(d, text):
    assert d.run(text)["input"] == text
