"""The inverses that adapters declare, through the real daemon."""

import json

import pytest
from tests.adapters.documents import status
from tests.adapters.fleet import every_builtin
from tests.adapters.loopback import Service
from tests.adapters.scripts import Script, cases_of
from tests.support.daemon import Daemon, epicctl, eventually
from tests.support.documents import agent, policy

from epicd.config.adapters import library

FIREWALL = "fortinet-fortios"


def declared(name):
    return {key: one.undo for key, one in library.find(name, {}).operations.items() if one.undo}


def good_cases(name, operation):
    return [case for case in cases_of(name) if (case.call, case.state) == (operation, "succeeded")]


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("inverses"), scripted=True) as d, Service() as d.api:
        servers = {one["name"]: one | {"retries": 0} for one in every_builtin(d.api.url) if declared(one["name"])}
        own = {"block_ip": {"call": "close_sessions", "with": {"source": "{{ args.ip }}"}}}
        d.names = list(servers)
        servers["own"] = servers[FIREWALL] | {"name": "own", "undo": own}
        free = policy({"name": "all", "tier": "auto"}, agents=["a", "book"])
        yield d.write(*servers.values(), agent(), agent("held"), free).start()


def undo_of(d, tool, arguments):
    (call,) = d.call(tool, arguments, agent="held")["calls"]
    assert call["state"] == "held", call["reason"]
    return call["undo"] and (call["undo"]["tool"], call["undo"]["arguments"])


def test_the_gate_derives_each_inverse_as_a_call_that_its_case_file_sends(d):
    missed = []
    for name, operation, inverse in ((each, *one) for each in d.names for one in declared(each).items()):
        fits = []
        for case, back in ((a, b) for a in good_cases(name, operation) for b in good_cases(name, inverse.call)):
            # The two cases may name different targets. An argument that selects the action stays as it is.
            target = {key: value for key, value in back.with_.items() if key in case.with_ and key != "action"}
            if undo := undo_of(d, f"{name}.{operation}", case.with_ | target):
                same = all(value == (case.with_ | back.with_)[key] for key, value in undo[1].items())
                fits.append(same and undo[0] == f"{name}.{back.call}" and {"comment", "reason"}.isdisjoint(undo[1]))
        missed += [] if any(fits) else [f"{name}.{operation}"]
    assert (missed, len(d.names) > 15) == ([], True)


def test_a_call_that_does_not_meet_the_condition_has_no_inverse_and_a_servers_own_wins(d):
    scan = [undo_of(d, "rapid7-insightvm.update_scan", {"scan_id": 9, "action": one}) for one in ("pause", "stop")]
    assert scan == [("rapid7-insightvm.update_scan", {"scan_id": 9, "action": "resume"}), None]
    assert undo_of(d, "own.block_ip", {"ip": "192.0.2.4"}) == ("own.close_sessions", {"source": "192.0.2.4"})


def test_a_timed_block_is_lifted_at_the_vendor(d):
    block, unblock = (good_cases(FIREWALL, one)[0] for one in ("block_ip", "unblock_ip"))
    script = Script(block.model_copy(update={"exchanges": [*block.exchanges, *unblock.exchanges]}), {"api": d.api})
    step = {"call": f"{FIREWALL}.block_ip", "with": block.with_, "undo": {"after": "10ms"}}
    d.reload(agent("book", steps=[step]), name="books.d/book.yaml")
    run = d.run("", agent="book")
    eventually(lambda: d.get(f"/v1/runs/{run['id']}")["undos"][0]["state"] == "done")
    assert (script.problems, script.waiting) == ([], [])


@pytest.mark.parametrize(("server", "state"), [(FIREWALL, "outstanding"), ("own", "failed")])
def test_a_refused_undo_is_tried_again_only_if_its_operation_is_idempotent(d, server, state):
    good = {"status": "success", "results": {}}
    d.api.answer(good, status(429, b"{}"), good)
    run = d.call(f"{server}.block_ip", {"ip": "192.0.2.77"})
    d.post(f"/v1/runs/{run['id']}/undo")
    eventually(lambda: d.get(f"/v1/runs/{run['id']}")["undos"][0]["reason"])
    assert d.get(f"/v1/runs/{run['id']}")["undos"][0]["state"] == state
    if state == "outstanding":
        assert d.post(f"/v1/runs/{run['id']}/undo", wait=30)["undos"][0]["state"] == "done"


def test_adapters_show_names_the_inverse():
    assert "Undone by unblock_ip." in epicctl("adapters", "show", FIREWALL).stdout
    tools = {one["name"]: one for one in json.loads(epicctl("adapters", "show", FIREWALL, "--json").stdout)["tools"]}
    assert (tools["block_ip"]["undo"]["call"], tools["unblock_ip"]["idempotent"]) == ("unblock_ip", True)
