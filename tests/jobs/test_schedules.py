import json
import shutil
import signal
from collections import Counter

from tests.support import needs
from tests.support.clock import Clock
from tests.support.daemon import ROOT, eventually
from tests.support.documents import TOOLS, agent, policy, runtime
from tests.support.scripted import order

YEARLY = {"cron": "@yearly", "timezone": "UTC"}


def scheduled(*triggers, tool="s.read", name="a", **arguments):
    return agent(name, steps=[{"call": tool, "with": arguments}], triggers=list(triggers))


def fired(daemon, type_="trigger.fired"):
    return [record["data"] for record in daemon.records(type=type_)]


def first_run_ends(daemon):
    """Its effect comes sooner, and a fire in between would be skipped as an overlap."""
    daemon.settled(eventually(lambda: daemon.get("/v1/runs"))[-1])


def test_the_shipped_guard_fires_waits_through_a_crash_and_leaves_a_trail(daemon):
    clock = Clock(daemon)
    for folder in ("agents.d", "policies.d"):
        shutil.copytree(ROOT / folder, daemon.config / folder)
    assert len((ROOT / "agents.d/ssh-guard.yaml").read_text().splitlines()) <= 20
    clock.set("2027-03-01T10:07:00Z")
    daemon.start()
    assert daemon.get("/v1/triggers")[0]["next"].startswith("2027-03-01T10:15:00")
    assert daemon.get("/v1/runs") == []

    clock.set("2027-03-01T10:15:01Z")
    [approval] = eventually(lambda: daemon.get("/v1/approvals"))
    assert (approval["tool"], approval["requester"]) == ("firewall.block_ip", "trigger:ssh-guard/cron")
    daemon.stop(signal.SIGKILL).start()
    daemon.settled({"id": approval["run"]})  # or the next fire could be skipped as an overlap
    clock.set("2027-03-01T10:30:01Z")
    eventually(lambda: len(fired(daemon)) == 2)
    daemon.settled(daemon.get("/v1/runs")[0])
    same = [one["id"] for one in daemon.get("/v1/approvals") if one["arguments"] == approval["arguments"]]
    assert same == [approval["id"]]

    assert daemon.ctl("approve", approval["id"]).returncode == 0
    run = daemon.settled({"id": approval["run"]})
    assert next(call for call in run["calls"] if call["id"] == approval["call"])["state"] == "succeeded"
    trail = [record["type"] for record in daemon.records(run=run["id"])]
    assert {"trigger.fired", "approval.requested", "approval.approved", "call.succeeded"} <= set(trail)
    assert daemon.ctl("audit", "verify").returncode == 0
    assert "cron */15 * * * *" in daemon.ctl("triggers").stdout


def test_no_fire_is_doubled_by_a_restart_a_reload_or_a_clock_set_back(daemon):
    clock, server = Clock(daemon), daemon.wire("s", TOOLS)
    documents = [server, policy(), scheduled({"cron": "0 * * * *", "timezone": "UTC"})]
    clock.set("2027-03-01T09:30:00Z")
    daemon.write(*documents).start()
    clock.set("2027-03-01T10:00:01Z")
    first_run_ends(daemon)
    daemon.reload(*documents, agent("b"))
    daemon.stop(signal.SIGKILL).start()
    clock.set("2027-03-01T09:59:57Z")
    eventually(lambda: "the clock was moved by -" in daemon.log)
    eventually(lambda: daemon.get("/v1/triggers")[0]["next"].startswith("2027-03-01T11"))
    clock.set("2027-03-01T11:00:01Z")
    eventually(lambda: len(daemon.effects()) > 1)
    assert [one["occasion"][:16] for one in fired(daemon)] == ["2027-03-01T10:00", "2027-03-01T11:00"]


def test_missed_fires_are_skipped_or_made_up_once(daemon):
    clock, hourly = Clock(daemon), {"cron": "@hourly", "timezone": "UTC"}
    agents = [scheduled(hourly), scheduled(hourly | {"missed": "once"}, name="b", by="b")]
    clock.set("2027-03-01T09:30:00Z")
    daemon.write(daemon.wire("s", TOOLS), policy(), *agents).start().stop()
    clock.set("2028-03-01T15:30:00Z")
    daemon.start()
    eventually(lambda: daemon.effects() and fired(daemon, "trigger.skipped"))
    assert daemon.effects() == [("read", {"by": "b"})]
    assert "it was missed: it was due at 2028-03-01T15:00" in daemon.get("/v1/triggers")[0]["last"]["reason"]


def test_overlapping_fires_skip_queue_or_run_together(daemon):
    gate = daemon.folder / "go"
    agents = [
        scheduled({"every": "1s", "overlap": way}, name=way, do="wait", until=str(gate), way=way)
        for way in ("skip", "queue", "allow")
    ]
    daemon.write(daemon.wire("s", TOOLS), policy(), *agents).start()

    def sent():
        return Counter(arguments["way"] for _, arguments in daemon.effects())

    eventually(lambda: sent()["allow"] >= 3 and sent()["skip"] and sent()["queue"])
    assert (sent()["skip"], sent()["queue"]) == (1, 1)
    assert len(daemon.get("/v1/runs", agent="skip")) == 1 < len(daemon.get("/v1/runs", agent="queue"))
    assert {one["trigger"] for one in fired(daemon, "trigger.skipped")} == {"skip/every"}
    gate.touch()
    eventually(lambda: sent()["queue"] >= 3 and sent()["skip"] >= 2)


def test_a_repeating_trigger_asks_once_and_is_skipped_while_paused(daemon):
    documents = [daemon.wire("s", TOOLS), policy(), scheduled({"every": "1s"}, tool="s.block", ip="192.0.2.1")]
    daemon.write(*documents).start()
    eventually(lambda: len(daemon.get("/v1/runs", state="completed") + daemon.get("/v1/runs", state="failed")) >= 2)
    assert len(daemon.get("/v1/approvals")) == 1
    daemon.post("/v1/pause")
    eventually(lambda: any(one["reason"] == "effects are paused" for one in fired(daemon, "trigger.skipped")))
    daemon.reload(*documents[:2], agent())
    assert daemon.get("/v1/triggers") == daemon.effects() == []


def test_firing_by_hand(daemon):
    steps = [{"call": "s.read", "with": {"host": "{{ event.host }}"}}]
    watcher = agent("w", steps=steps, triggers=[{"file": "in/*.json", "when": "has(event.host)"}])
    daemon.write(daemon.wire("s", TOOLS), policy(), scheduled({"cron": "@yearly"}), watcher).start()
    before = daemon.get("/v1/triggers")[0]["next"]
    run = json.loads(daemon.ctl("triggers", "fire", "a/cron", "--json").stdout)
    assert (run["state"], run["trigger"]) == ("completed", "a/cron")
    assert daemon.get("/v1/triggers")[0]["next"] == before
    assert daemon.ctl("triggers", "fire", "w/file", "--event", "-", input="host: web1\r\n").returncode == 0
    assert daemon.effects()[-1] == ("read", {"host": "web1"})
    assert "its condition is false" in daemon.ctl("triggers", "fire", "w/file").stderr
    assert 'did you mean "a/cron"' in daemon.ctl("triggers", "fire", "a/corn").stderr.lower()
    assert "AGENT/NAME" in daemon.ctl("triggers", "fire", "a").stderr


def test_an_automation_is_made_kept_and_deleted(daemon):
    daemon.write(daemon.wire("s", TOOLS), policy(), agent()).start()
    assert "five fields" in daemon.ctl("automations", "create", "a", "hi", "--cron", "often").stderr
    assert "exactly one" in daemon.ctl("automations", "create", "a", "hi").stderr
    made = daemon.ctl("automations", "create", "a", order("s.read"), "--every", "1s", "--name", "tick")
    assert "Created a/tick" in made.stdout
    assert "already" in daemon.ctl("automations", "create", "a", "hi", "--every", "1h", "--name", "tick").stderr
    eventually(daemon.effects)
    count = len(daemon.stop().effects())
    daemon.start()
    eventually(lambda: len(daemon.effects()) > count)
    assert "a/tick" in daemon.ctl("automations").stdout
    assert daemon.ctl("automations", "delete", "a/tick").returncode == 0
    assert daemon.get("/v1/automations") == []
    assert [len(fired(daemon, f"automation.{what}")) for what in ("created", "deleted")] == [1, 1]


def test_an_automation_has_no_more_authority_than_its_creator(daemon):
    needs.root()
    rest = [daemon.wire("s", TOOLS), policy(), agent(tools=["s.read", "s.isolate"]), agent("closed", groups=["7777"])]
    admin = {"admin": {"users": ["root"]}}
    daemon.write(runtime(roles=admin | {"operator": {"users": ["4001", "4002"]}}), *rest).start()

    def create(**body):
        return daemon.request_as(4001, "POST", "/v1/automations", **{"agent": "a", "every": "1s", "input": "x"} | body)

    assert create(agent="closed")[0] == 403
    daemon.post("/v1/automations", agent="closed", cron="@yearly", input="private")
    assert [daemon.request_as(4001, "GET", path) for path in ("/v1/triggers", "/v1/audit?agent=closed")] == [
        (200, [])
    ] * 2
    assert create(scopes=["s.wipe"])[0] in (400, 403)
    assert create(name="n", scopes=["s.read"], input=order("s.isolate"))[0] == 200
    [run] = eventually(lambda: daemon.get("/v1/runs", state="completed", limit=1))
    assert (run["caller"], run["calls"][0]["state"], daemon.effects()) == ("4001", "denied", [])
    assert daemon.request_as(4002, "DELETE", "/v1/automations/a/n")[0] == 403
    assert daemon.request_as(4002, "POST", "/v1/triggers/a/n/fire")[0] == 403
    daemon.reload(runtime(roles=admin | {"viewer": {"users": ["4001"]}}), *rest)
    eventually(lambda: any("may no longer run" in one["reason"] for one in fired(daemon, "trigger.skipped")))


def test_a_schedule_neither_repeats_what_another_fire_did_nor_what_is_in_doubt(daemon):
    loop = agent(steps=[{"call": "s.block", "for_each": "[1, 2, 3]", "with": {"n": "{{ item }}"}}], triggers=[YEARLY])
    lost = scheduled(YEARLY, name="b", tool="s.isolate", do="exit")
    daemon.write(daemon.wire("s", TOOLS), policy(), loop, lost).start()
    runs = [daemon.post("/v1/triggers/a/cron/fire", wait=60) for _ in range(4)]
    while waiting := daemon.get("/v1/approvals"):
        daemon.post(f"/v1/approvals/{waiting[-1]['id']}/approve")
        runs = [daemon.settled(run) for run in runs]
    assert sorted(arguments["n"] for _, arguments in daemon.effects()) == [1, 2, 3]

    first, second = (daemon.post("/v1/triggers/b/cron/fire", wait=60) for _ in range(2))
    assert [run["calls"][0]["state"] for run in (first, second)] == ["unknown", "denied"]
    daemon.settled(daemon.post(f"/v1/runs/{first['id']}/resolve", outcome="failed"))
    assert daemon.post("/v1/triggers/b/cron/fire", wait=60)["calls"][0]["state"] == "unknown"


def test_an_old_fire_is_not_taken_for_missed(daemon):
    clock = Clock(daemon)
    clock.set("2026-12-31T23:00:00Z")
    daemon.write(daemon.wire("s", TOOLS), policy(), scheduled(YEARLY | {"missed": "once"})).start()
    clock.set("2027-01-01T00:00:01Z")
    first_run_ends(daemon)
    daemon.post("/v1/triggers/a/cron/fire", wait=60)
    for day in ("2027-03-01", "2027-03-02", "2028-01-02"):
        daemon.stop()
        clock.set(f"{day}T00:00:00Z")
        daemon.start()
    eventually(lambda: fired(daemon)[-1]["occasion"].startswith("2028"))
    assert [one["occasion"][:4] for one in fired(daemon)] == ["2027", "manu", "2028"]
