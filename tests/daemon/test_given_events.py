"""An event that comes with the request, and not from a trigger."""

import json

from tests.support.daemon import ROOT
from tests.support.documents import agent


def test_a_playbook_reads_the_callers_event_and_does_not_trust_it(daemon):
    steps = [{"call": f"s.{tool}", "with": {"host": "{{ event.alert.host }}"}} for tool in ("read", "isolate")]
    shipped = (ROOT / "policies.d/default.yaml").read_text()
    daemon.write(daemon.wire(tools=["read", "isolate"]), agent(steps=steps), shipped).start()
    run = json.loads(daemon.ctl("run", "a", "--event", "-", "--json", input="alert: {host: web-01}").stdout)
    assert daemon.effects() == [("read", {"host": "web-01"})]
    assert (run["state"], run["calls"][1]["rule"]) == ("waiting", "default/untrusted-arguments-need-approval")
    assert daemon.records(type="run.started")[0]["data"]["event_sha256"]
    (slip := daemon.folder / "event.json").write_text("{count:1}")
    assert "event.json is not valid JSON" in daemon.ctl("run", "a", "--event", slip).stderr
    assert daemon.run("")["state"] == "failed"
    assert daemon.http.post("/v1/runs", json={"agent": "a", "event": "x" * (1 << 20)}).status_code == 413
