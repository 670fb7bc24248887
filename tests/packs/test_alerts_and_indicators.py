"""The alertmanager pack, with a real Prometheus and Alertmanager, and the indicator pack, with a mocked product."""

import subprocess
import textwrap
from contextlib import contextmanager

import yaml
from tests.packs.adding import add
from tests.support import needs
from tests.support.alertmanager import alertmanager
from tests.support.daemon import eventually
from tests.support.documents import runtime
from tests.support.helper import Helper
from tests.support.web import Web, free_port


@contextmanager
def prometheus(folder, address, alertmanager_address, target):
    """The unit has failed for as long as `target` serves that sample."""
    rules = [{"alert": "SystemdUnitFailed", "expr": 'node_systemd_unit_state{state="failed"} == 1'}]
    (folder / "rules.yml").write_text(yaml.safe_dump({"groups": [{"name": "units", "rules": rules}]}))
    settings = {
        "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
        "rule_files": ["rules.yml"],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": [alertmanager_address]}]}]},
        "scrape_configs": [{"job_name": "node", "static_configs": [{"targets": [target]}]}],
    }
    (file := folder / "prometheus.yml").write_text(yaml.safe_dump(settings))
    options = [f"--config.file={file}", f"--storage.tsdb.path={folder}/tsdb", f"--web.listen-address={address}"]
    command = [needs.program("prometheus"), *options, "--rules.alert.resend-delay=1s"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def test_an_alert_is_enriched_its_remedy_proposed_and_then_withdrawn(daemon, tmp_path):
    listen, metrics, failed = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}", [1]
    add(daemon, "alertmanager").write(runtime(webhooks={"listen": listen})).env["PROMETHEUS_URL"] = f"http://{metrics}"
    comment = (daemon.config / "agents.d/alertmanager.yaml").read_text().partition("alertmanager.yml:\n")[2]
    receivers = textwrap.dedent(comment.partition("kind:")[0].replace("#", "")).replace("127.0.0.1:9465", listen)
    token = str(daemon.config / "secrets/alertmanager-token")
    settings = yaml.safe_load(receivers.replace("/etc/alertmanager/epicd-token", token))
    settings["route"] = {"receiver": "epicd", "group_wait": "100ms", "group_interval": "200ms"}
    sample = 'node_systemd_unit_state{name="nginx.service",state="failed"} %d\n'
    with Helper(daemon) as helper, Web() as node, alertmanager(tmp_path, settings) as sender:
        node.override = lambda request: (200, {"Content-Type": "text/plain"}, (sample % failed[0]).encode())
        daemon.start()
        helper.admit()
        with prometheus(tmp_path, metrics, sender.address, node.url.removeprefix("http://")):
            (approval,) = eventually(lambda: daemon.get("/v1/approvals"), 90)
            assert (approval["tool"], approval["arguments"]) == ("units.restart_unit", {"unit": "nginx.service"})
            results = {one["tool"]: one["result"] for one in daemon.settled({"id": approval["run"]})["calls"]}
            assert "Read the unit's last log lines" in results["runbooks.read_file"]
            assert '"alertname": "SystemdUnitFailed"' in results["prometheus.list_firing_alerts"], results
            failed[0] = 0
            eventually(lambda: daemon.settled({"id": approval["run"]})["state"] == "cancelled", 90)

        sender.post({"labels": {"alertname": "../secrets/alertmanager-token"}})
        (other,) = eventually(lambda: daemon.get("/v1/runs", state="completed"))
        assert (other["output"]["runbook"], daemon.get("/v1/approvals")) == (None, [])


def test_an_indicator_goes_to_each_product_that_takes_its_kind_and_one_failure_spares_the_rest(daemon):
    with Web() as working, Web() as broken:
        working.override = lambda request: (200, {}, b'{"data": {"risk": {"score": 91}}}')
        broken.override = lambda request: (403, {}, b"{}")
        product = {"kind": "Server", "adapter": "recorded-future", "credentials": {"token": "0123456789"}}
        daemon.write(product | {"name": "rf-eu", "url": working.url}, product | {"name": "old", "url": broken.url})
        run = add(daemon, "indicator").start().run(" example[.]com\n", "indicator")
        assert (run["state"], run["output"]["kind"], len(run["undone"])) == ("completed", "domain", 1)
        assert run["output"]["found"]["rf_eu_domain"] and run["output"]["found"]["old_domain"] is None
        assert ["example.com" in request.path for request in working.requests] == [True]
