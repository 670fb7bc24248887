"""A server that is trusted only as far as its results have the shape that the manual gives."""

import re

import pytest
import yaml
from tests.support.daemon import ROOT, Daemon
from tests.support.documents import agent, loaded, policy

from epicd.config.faults import ConfigError

MANUAL = yaml.safe_load(
    re.search(r"```yaml\n(.*?)```", (ROOT / "docs/design/untrusted-input.md").read_text(), re.DOTALL)[1]
)
FITS = [{"ip": "203.0.113.9", "count": 30}]
TOOLS = ["failed_logins", "other", "isolate"]


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    def acting_on(tool):
        isolate = {"call": "logs.isolate", "with": {"ip": "{{ steps.found[0].ip }}"}}
        return agent(tool, steps=[{"id": "found", "call": f"logs.{tool}"}, isolate])

    with Daemon(tmp_path_factory.mktemp("shapes"), scripted=True) as d:
        server = d.wire("logs", TOOLS, trust=MANUAL["trust"], result_schemas=MANUAL["result_schemas"])
        shipped = (ROOT / "policies.d/default.yaml").read_text()
        freed = policy(tiers={"auto": ["logs.other"]})
        yield d.write(server, acting_on("failed_logins"), acting_on("other"), shipped, freed).start()


@pytest.mark.parametrize(
    ("tool", "found", "state", "logged"),
    [
        ("failed_logins", FITS, "succeeded", False),
        ("failed_logins", [FITS[0] | {"user": "any words"}], "held", True),
        ("failed_logins", [{"ip": "203.0.113.9\n"}], "held", True),
        ("other", FITS, "held", False),
    ],
)
def test_the_shipped_policy_holds_a_change_unless_its_evidence_fits(d, tool, found, state, logged):
    d.rewire("logs", TOOLS, results={tool: found})
    run = d.run("", agent=tool)
    assert [call["state"] for call in run["calls"]] == ["succeeded", state]
    assert (f"{run['id']} does not fit result_schemas" in d.log) is logged


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("result_schemas: {a: {}}", "add trust: structured_external"),
        ("trust: structured_external, result_schemas: {a: {type: words}}", "not a JSON Schema"),
        ("trust: structured_external, result_schemas: {a: {format: ipv4}}", "would not be checked"),
        ("trust: structured_external, result_schemas: {a: {pattern: '(?=a)'}}", "RE2 cannot match"),
    ],
)
def test_a_schema_that_would_check_nothing_is_a_fault(keys, message):
    with pytest.raises(ConfigError, match=message):
        loaded(f"{{kind: Server, name: s, command: [x], {keys}}}")
