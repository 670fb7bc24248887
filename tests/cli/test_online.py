"""Commands that talk to a daemon."""

import json
import os
import pty
import subprocess

import pytest
import yaml
from tests.support.daemon import BIN, Daemon, epicctl
from tests.support.documents import TOOLS, agent, policy
from tests.support.scripted import order

TYPED = {"type": "object", "properties": {"id": {"type": "string"}, "n": {"type": "integer"}}}
HOSTILE = "ok\x1b[2K\r\x9b2J\u202eevil\nrisk       low"
NIGHT = {"name": "night", "match": "isolate", "when": "now.getHours('UTC') >= 22 && confidence < 0.9", "tier": "deny"}


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("cli"), scripted=True) as d:
        tools = [*TOOLS, {"name": "get_typed", "description": HOSTILE, "inputSchema": TYPED}]
        yield d.write(
            d.wire(tools=tools), agent(description="Does things."), agent("reader", ["s.read"]), policy(NIGHT)
        ).start()


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("status", "is ready"),
        ("wait", "is ready at"),
        ("agents", "Does things."),
        ("servers", "stdio"),
        ("tools", "s.isolate"),
        ("tools list --agent reader", "s.read"),
        ("tools show s.get_typed", '"integer"'),
        ("call a s.read", "s.read gave"),
        ("runs", "completed"),
        ("runs list --agent nobody", "No run matches."),
        ("approvals --all", ""),
        ("threads", "no threads"),
        ("usage", "No model"),
        ("files list", "none"),
        ("batch list", "none"),
        ("reviews", "Nothing waits"),
        ("audit list", "daemon.started"),
        ("audit verify", "verifies"),
        ("policy explain a s.read", "auto: "),
    ],
)
def test_tables_for_people_and_json_for_scripts(d, command, shown):
    plain = epicctl(*command.split(), env=os.environ | {"EPICD_SOCKET": str(d.socket)})
    assert (plain.returncode, shown in plain.stdout) == (0, True), plain
    assert isinstance(json.loads(d.ctl(*command.split(), "--json").stdout), dict | list)


@pytest.mark.parametrize("things", ["agents", "approvals", "knowledge", "runs"])
def test_what_lists_things_may_be_told_to(d, things):
    told = d.ctl(things, "list", "--json")
    assert (told.returncode, told.stdout) == (0, d.ctl(things, "--json").stdout)
    assert d.ctl(things, "lost").returncode != 0


def test_call_types_its_arguments_by_the_schema(d):
    assert d.ctl("call", "a", "s.get_typed", "id=007", "n=7", "tags=[1]", "note=a=b").returncode == 0
    assert d.effects()[-1][1] == {"id": "007", "n": 7, "tags": [1], "note": "a=b"}
    assert json.loads(d.ctl("call", "a", "s.get_typed", '{"id": "1"}', "--json").stdout)["state"] == "completed"
    assert [d.ctl("call", "a", *more).returncode for more in (["s.wipe"], ["s.read", "do=fail"], ["s.read", "x"])] == [
        1,
        1,
        2,
    ]


def test_without_a_terminal_run_says_how_to_approve(d):
    ran = d.ctl("run", "a", order("s.read"), order("s.block", ip="203.0.113.9"))
    approval = d.get("/v1/approvals")[-1]
    assert (ran.returncode, 's.block (ip: "203.0.113.9") is held' in ran.stdout) == (0, True)
    for part in (
        "-> s.read",
        "from the request",
        "risk       high",
        'lists "block"',
        f"epicctl approve {approval['id']}",
    ):
        assert part in ran.stderr
    assert [d.ctl("approve", approval["id"]).returncode, d.ctl("deny", approval["id"]).returncode] == [0, 1]
    assert 's.block (ip: "203.0.113.9") gave' in d.ctl("runs", "follow", approval["run"]).stdout
    assert "2. s.block (succeeded)" in d.ctl("runs", "show", approval["run"]).stdout


@pytest.mark.parametrize(
    ("typed", "status", "state"), [(b"what\nY\n", 0, "succeeded"), (b"n\n", 1, "denied"), (b"\n", 0, "held")]
)
def test_on_a_terminal_run_offers_the_approval_in_place(d, typed, status, state):
    ours, theirs = pty.openpty()
    command = [BIN / "epicctl", "--socket", d.socket, "run", "a", order("s.block")]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        screen = b""
        while b"Approve?" not in screen:
            screen += os.read(ours, 4096)
        os.write(ours, typed)
    os.close(ours)
    assert (process.returncode, d.get("/v1/runs", limit=1)[0]["calls"][0]["state"]) == (status, state)


def test_no_text_from_outside_drives_the_terminal_or_fakes_a_line(d):
    run = d.call("s.block", {HOSTILE: HOSTILE})
    approvals = d.ctl("approvals").stdout
    assert "\\u202eevil" in approvals
    assert "risk       low" not in [line.strip()[:14] for line in approvals.splitlines()]
    d.decide(run, reason=HOSTILE)
    for command in (
        ["runs"],
        ["runs", "show", run["id"]],
        ["runs", "follow", run["id"]],
        ["audit", "list"],
        ["tools"],
        ["tools", "show", "s.get_typed"],
    ):
        done = subprocess.run([BIN / "epicctl", "--socket", d.socket, *command], capture_output=True)
        assert not set((done.stdout + done.stderr).decode() + approvals) & set("\x1b\r\x9b\u202e"), command


def test_policy_explain_says_which_tier_and_why(d):
    def explained(*arguments):
        return json.loads(d.ctl("policy", "explain", *arguments, "--json").stdout)

    day, night = (
        explained("a", "s.isolate", "--confidence", 0.5, "--at", f"2026-03-02T{hour}:00Z") for hour in (12, 23)
    )
    assert [(one["tier"], one["rule"]) for one in (day, night)] == [("escalate", "p/tiers"), ("deny", "p/night")]
    assert [one["applies"] for one in day["considered"]] == [True, False]
    assert explained("reader", "s.isolate")["rule"] == "capability"
    assert "would be refused first" in explained("a", "s.get_typed", "n=x", "--source", "n=model")["caveat"]


def test_policy_replay_lists_what_a_proposed_policy_would_change(d, tmp_path):
    def replayed(proposed):
        (tmp_path / "p.d").mkdir(exist_ok=True)
        (tmp_path / "p.d/p.yaml").write_text(yaml.safe_dump(proposed))
        return json.loads(d.ctl("policy", "replay", tmp_path, "--json").stdout)

    run = d.run(order("s.read", n=1) + order("s.read", n=500))
    assert replayed(policy(NIGHT))["differences"] == []
    reply = replayed(
        policy(NIGHT, {"name": "big", "when": "has(args.n) && args.n > 100 && size(prior) == 1", "tier": "deny"})
    )
    assert [(one["run"], one["was"], one["now"], one["rule"]) for one in reply["differences"]] == [
        (run["id"], "auto", "deny", "p/big")
    ]
    assert "1 of " in d.ctl("policy", "replay", tmp_path).stdout


def test_policy_replay_skips_calls_that_no_policy_would_have_let_through(daemon):
    work = {"kind": "Server", "name": "w", "builtin": ["files"]}
    typed = {"name": "get_typed", "inputSchema": TYPED}
    d = daemon.write(daemon.wire(tools=["wipe", typed]), work, agent(), agent("none", []), policy()).start()
    refused = [
        d.call("s.wipe", agent="none"),
        d.call("s.absent"),
        d.call("s.get_typed", {"n": "x"}),
        d.call("w.read_file", {"path": "../../config/main.d/main.yaml"}),
        d.call("s.wipe"),
    ]
    assert [run["calls"][0]["rule"] for run in refused[:4]] == ["capability", "catalog", "arguments", "confinement"]
    reply = d.post("/v1/policy/replay", policies=[policy(tiers={"auto": ["*"]})])
    assert (reply["replayed"], [one["run"] for one in reply["differences"]]) == (1, [refused[-1]["id"]])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "items.jsonl has no items"),
        ("\ufeff\r\n \r\n", "items.jsonl has no items"),
        ('{"input": "a"}\n' * 5001, "has 5,001 items, and a batch takes 5,000"),
        ('{"input": "a"}\n' + json.dumps({"input": "a", "id": "1" * 201}), "items.jsonl:2: this item's id is over 200"),
        (json.dumps({"input": "a" * 100_001}), "items.jsonl:1: this item's input is over 100,000"),
    ],
    ids=["empty", "blank", "too many", "long id", "long input"],
)
def test_a_batch_file_that_cannot_be_sent_is_refused_with_the_cause(d, tmp_path, content, cause):
    (tmp_path / "items.jsonl").write_text(content)
    done = d.ctl("batch", "submit", "a", tmp_path / "items.jsonl")
    assert (done.returncode, cause in done.stderr) == (1, True), done.stderr


def test_plan_and_eval_run_nothing(d, tmp_path):
    before, request = d.effects(), order("s.read", ip="192.0.2.1")
    assert 'ip = "192.0.2.1"' in d.ctl("plan", "a", request).stdout
    cases = [
        {"request": request, "expect": {"tool": "s.read", "arguments": {"ip": "192.0.2.1", "n": [1, ""]}}},
        {"request": "hello", "expect": None},
        {"request": request, "expect": {"tool": "s.read", "arguments": {"ip": "19.20.2.1"}}},
        {"request": request, "expect": {"tool": "s.read"}},
    ]
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(cases))
    (tmp_path / "c.jsonl").write_text("\ufeff" + "\r\n\r\n".join(map(json.dumps, cases)))
    for name in ("c.yaml", "c.jsonl"):
        assert "2 of 4 right (50%)" in d.ctl("eval", tmp_path / name, "--agent", "a").stdout
    assert d.ctl("eval", tmp_path / "c.yaml", "--agent", "a", "--at-least", 51).returncode == 1
    assert "c.jsonl:3: this case has neither tools nor agent" in d.ctl("eval", tmp_path / "c.jsonl").stderr
    assert d.effects() == before
