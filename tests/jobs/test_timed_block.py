"""examples/timed-block as it ships, from a real Alertmanager to the undo."""

import shutil
import signal
from datetime import UTC, datetime, timedelta

import yaml
from tests.support.alertmanager import alertmanager
from tests.support.clock import Clock
from tests.support.daemon import ROOT, epicctl, eventually
from tests.support.web import Web, free_port

EXAMPLE = ROOT / "examples/timed-block"
TOKEN = "0123456789abcdef-key"
ATTACKER, PASSING, OURS = "203.0.113.45", "198.51.100.200", "127.0.0.1"


def alert(ip, **more):
    return {"labels": {"alertname": "BruteForce", "ip": ip}, **more}


def settings_for(listen, folder):
    (token := folder / "token").write_text(TOKEN)
    text = (EXAMPLE / "alertmanager.yml").read_text()
    settings = yaml.safe_load(
        text.replace("127.0.0.1:9465", listen).replace("/etc/alertmanager/epicd-token", str(token))
    )
    settings["route"] |= {"group_wait": "100ms", "group_interval": "200ms"}
    return settings


def test_its_own_cases_pass_with_no_daemon_and_no_secrets():
    done = epicctl("test", EXAMPLE)
    assert (done.returncode, "counted from the approval" in done.stdout) == (0, True), done.stdout + done.stderr


def test_an_alert_is_approved_blocked_and_unblocked_across_two_kills(daemon, tmp_path):
    assert len((EXAMPLE / "agents.d/timed-block.yaml").read_text().splitlines()) < 30
    shutil.copytree(EXAMPLE, daemon.config, dirs_exist_ok=True)
    listen, clock = f"127.0.0.1:{free_port()}", Clock(daemon)
    clock.set(datetime.now(UTC).isoformat())

    def pending():
        return {one["arguments"]["ip"]: one for one in daemon.get("/v1/approvals")}

    def blocked():
        return (daemon.config / "blocked.txt").read_text().split()

    with Web() as slack, alertmanager(tmp_path, settings_for(listen, tmp_path)) as sender:
        slack.override = lambda request: (200, {}, b'{"ok": true}')
        daemon.env |= {"ALERTS_TOKEN": TOKEN, "WEBHOOKS_LISTEN": listen}
        daemon.env |= {"SLACK_URL": slack.url, "SLACK_TOKEN": "the-bot-token"}
        daemon.start()
        sender.post(alert(ATTACKER), alert(PASSING), alert(OURS))
        eventually(lambda: len(pending()) == 2 and slack.requests)
        passing = {"id": pending()[PASSING]["run"]}
        sender.post(alert(PASSING, endsAt=datetime.now(UTC).isoformat()))
        eventually(lambda: daemon.settled(passing)["state"] == "cancelled")

        daemon.stop(signal.SIGKILL).start()
        (approval,) = pending().values()
        daemon.post(f"/v1/approvals/{approval['id']}/approve")
        assert (daemon.settled({"id": approval["run"]})["state"], blocked()) == ("completed", [ATTACKER])
        assert [request.json["text"] for request in slack.requests] == [
            f"{OURS} is one of our hosts, so it is not blocked. Failed logins: 0.",
            f"{ATTACKER} is blocked for an hour. Failed logins: 23.",
        ]
        assert len(daemon.records(type="trigger.fired")) == 3

    daemon.stop(signal.SIGKILL)
    clock.set((datetime.now(UTC) + timedelta(hours=1)).isoformat())
    daemon.start()
    eventually(lambda: daemon.records(type="undo.done"))
    assert (blocked(), pending(), daemon.get("/v1/audit/verify")["ok"]) == ([], {}, True)
