"""No change runs unasked under the policy that `epicctl init` writes, and a policy must pass its own cases."""

import json
import subprocess

import pytest
from tests.support.daemon import ROOT, Daemon, epicctl, eventually
from tests.support.documents import agent, policy

TIERS = {
    "auto": "get_user getUserByName list_users_and_groups search_logs get_release list_ban_rules get_sync_status "
    "list_merge_requests get_last_update list_deleted_users get_settings read_file get_commit tag_item tag_additive "
    "git_status git_diff_staged list_loki_label_names get_grafana_datasource get_compile_errors get_audit_log",
    "escalate": "isolate_host quarantine_file host_isolate isolate_additive list_quarantine",
    "approve": "get_or_create_user search_and_replace getAndResetCounter get_or_rotate_key read-then-archive "
    "get_user_and_frobnicate search_replace list_clear search_index_rebuild get_token_refresh read_mark_seen "
    "list_unassign release_from_quarantine quarantine_release frobnicate_quarantine un_isolate isolate_and_reimage "
    "isolate_host_undo tag_and_archive get_marked get_additive fetch_additive tag_marked "
    "get_x_frobnicate get_user_obliterate get_obliterate_user list_files_sanitize get_host_zork read_mail_archive "
    "isolate_host_reimage "
    "git_log_clear save_memory create_report save_artifact web_fetch research",
}
NAMES = [name for names in TIERS.values() for name in names.split()]
HINTS = {"marked": {"readOnlyHint": False}, "additive": {"readOnlyHint": False, "destructiveHint": False}}
CASES = "kind: PolicyTest\nname: t\ncases:\n- {name: reads run, tool: s.read, expect: auto}\n"


def tool(name, hints=None):
    hints = HINTS.get(name.rpartition("_")[2], {}) if hints is None else hints
    return {"name": name, "inputSchema": {"type": "object"}, "annotations": hints}


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("safe"), scripted=True) as d:
        yield d.write(
            (ROOT / "policies.d/default.yaml").read_text(),
            (ROOT / "policies.d/default-tests.yaml").read_text(),
            policy(tiers={"auto": ["tag", "fetch"]}),
            d.wire(tools=map(tool, NAMES)),
            d.wire("logs", ["purge", "failed_logins"]),
            d.wire("firewall", ["block_ip"]),
            {"kind": "Server", "name": "own", "builtin": ["artifacts", "memory"]},
            agent(),
        ).start()


def test_a_keyword_frees_only_a_tool_whose_one_action_it_is(d):
    wanted = {name: tier for tier, names in TIERS.items() for name in names.split()}
    assert {name: d.call(f"s.{name}")["calls"][0]["tier"] for name in NAMES} == wanted
    assert {name: d.post("/v1/policy/explain", agent="a", tool=f"s.{name}")["tier"] for name in NAMES} == wanted
    assert {name for name, _ in d.effects()} == {name for name in NAMES if wanted[name] != "approve"}


def test_a_tool_is_not_freed_by_the_name_of_its_server_but_a_built_in_one_runs(d):
    calls = {"logs.purge": {}, "logs.failed_logins": {}, "own.save_memory": {"text": "The gateway is new."}}
    calls["own.save_artifact"] = {"name": "a.txt", "content": "a"}
    assert [d.call(*call)["calls"][0]["tier"] for call in calls.items()] == ["approve", "auto", "escalate", "auto"]


def test_a_second_action_or_the_servers_word_raises_the_risk(d):
    tools = {one["name"]: one for one in d.get("/v1/tools")}
    assert [name for name in TIERS["approve"].split() if tools[f"s.{name}"]["risk"] == "low"] == []
    assert [tools[f"s.tag_{name}"]["destructive"] for name in ("marked", "additive", "item")] == [True, False, False]


def test_our_own_network_is_never_blocked(d):
    ours = """10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 169.254.1.1 100.64.0.1 127.0.0.1 0.0.0.0 ::1 :: fd00::1
        FC00::1 fe80::1 fe80::1%eth0 ::ffff:192.168.1.1 ::ffff:ac10:1 192.168.1.0/24 172.0.0.0/8 0.0.0.0/0 ::/0
        ::ffff:0:0/96 f000::/4"""
    others = "172.32.0.1 203.0.113.9 198.51.100.0/24 2001:db8::1 ::ffff:203.0.113.9"
    calls = {ip: d.call("firewall.block_ip", {"ip": ip})["calls"][0] for ip in f"{ours} {others}".split()}
    assert {ip for ip, call in calls.items() if call["state"] == "held"} == set(others.split())
    assert all("never-block-our-own-network" in calls[ip]["reason"] for ip in ours.split())


def test_a_pin_from_before_the_default_changed_still_serves_and_a_hint_is_not_taken_back_unasked(tmp_path):
    with Daemon(tmp_path, scripted=True) as d:
        d.write(d.wire(tools=[tool("get_marked"), tool("get_additive")]), agent(), policy()).start().stop()
        for name, pin in d.sql("SELECT name, tool FROM pins"):
            old = json.dumps(json.loads(pin) | {"destructive": False})
            d.sql("UPDATE pins SET tool = ? WHERE name = ?", [old, name])
        assert d.start().call("s.get_marked")["calls"][0]["state"] == "held"
        d.stop().rewire("s", ["get_marked", "get_additive"])
        assert eventually(lambda: d.start().server("s")["held"]) == 2
        assert "tools accept" in d.call("s.get_additive")["calls"][0]["reason"]
        assert "read_only: false" in d.ctl("tools", "accept", "s.get_additive", input="n\n").stdout


def test_a_policy_that_fails_its_own_test_is_refused_everywhere(tmp_path):
    fault = 't.d/t.yaml:4: PolicyTest "t" fails at "reads run": wanted auto, got deny'
    with Daemon(tmp_path, scripted=True) as d:
        good = d.wire(tools=["read"]), agent()
        d.write(CASES, name="t.d/t.yaml").write(*good, policy()).start()
        d.write(*good, policy(tiers={"deny": ["read"]}))
        assert fault in d.http.post("/v1/reload").json()["error"]["message"]
        assert fault in d.get("/v1/status")["config"]["error"]
        assert d.call("s.read")["state"] == "completed"
        d.stop()
        started = subprocess.run(d.command, capture_output=True, text=True, cwd=ROOT, timeout=60)
        assert started.returncode != 0 and fault in started.stderr
        checked = epicctl("check", d.config)
        assert checked.returncode == 1 and fault in checked.stdout
        d.write(agent("b", persnoa="x"), name="b.d/b.yaml")
        assert all(one in epicctl("check", d.config).stdout for one in (fault, "persnoa"))


def test_a_case_without_a_time_does_not_depend_on_when_the_daemon_starts(tmp_path):
    later = {"name": "later", "when": 'now != timestamp("2026-01-07T12:00:00Z")', "tier": "deny"}
    with Daemon(tmp_path, scripted=True) as d:
        assert d.write(CASES, policy(later)).start().get("/v1/status")["config"]["error"] is None
