"""Each built-in adapter against its case file. `-k NAME` runs the tests of one."""

from contextlib import ExitStack
from functools import cache

import pytest
from tests.adapters.loopback import Service, bound, outcomes
from tests.adapters.scripts import FOLDER, Script, cases_of, differences
from tests.support.documents import loaded

from epicd.config.adapters import library
from epicd.config.adapters.checks import check_adapter
from epicd.config.adapters.example import example
from epicd.domain.calls import Risk
from epicd.domain.values import parse_or_text
from epicd.policy.risk import assess

each_adapter = pytest.mark.parametrize("name", library.names())


@pytest.fixture(scope="module")
def hosts():
    """By name. They are shared, since stopping one takes longer than a case does."""
    with ExitStack() as stack:
        yield cache(lambda name: stack.enter_context(Service()))


def server_for(name, case, hosts):
    urls = {host: hosts(host).url + case.paths.get(host, "") for host in library.find(name, {}).host_names}
    return bound({**case.server, "adapter": name, "url": urls.pop("api"), "urls": urls})


@each_adapter
def test_it_sends_what_its_source_does(name, hosts):
    problems = []
    for number, case in enumerate(cases_of(name), 1):
        server = server_for(name, case, hosts)
        script = Script(case, {host: hosts(host) for host in server.definition.host_names})
        (outcome,) = outcomes(server, (case.call, case.with_))
        found = script.problems + [f"never sent: {exchange.request}" for exchange, _ in script.waiting]
        if outcome.state != case.state:
            found.append(f"the call is {outcome.state}: {outcome.text}")
        elif case.state == "succeeded":
            found += differences(case.result, parse_or_text(outcome.text), "result", partly=True)
        elif not case.reason or case.reason not in outcome.text:
            found.append(f"the reason is {outcome.text!r}, without {case.reason!r}")
        problems += [f"case {number} ({case.call}): {one}" for one in found]
    assert not problems, "\n".join(problems)


@each_adapter
def test_its_cases_cover_each_operation_each_scheme_and_each_style_of_paging(name, hosts):
    adapter, cases = library.find(name, {}), cases_of(name)
    good = [case for case in cases if case.state == "succeeded" and case.result]
    assert {case.call for case in good} == set(adapter.operations)
    used = {index for case in good for index in server_for(name, case, hosts).schemes.values()}
    assert used == set(range(len(adapter.auth)))

    def styles(operations):
        return {step.paging.style for one in operations for step in one.steps if step.paging}

    paged = (one for case in good if len(case.exchanges) > len((one := adapter.operations[case.call]).steps))
    assert styles(paged) == styles(adapter.operations.values())
    assert any(case.state == "failed" for case in cases), "add a case with an error in the vendor's own shape"


@each_adapter
def test_it_is_sound_and_says_where_it_comes_from(name):
    placed = library.read(name)
    adapter = placed.document
    assert not (faults := [str(placed.fault(*fault)) for fault in check_adapter(adapter)]), "\n".join(faults)
    assert adapter.name == name
    assert len(adapter.operations) >= 5
    needed = ("product", "description", "sources", "checked", "test", "auth")
    assert [key for key in needed if not getattr(adapter, key)] == []
    # A policy frees tools by their first word, so a write must not be named like a read.
    assert [key for key, one in adapter.operations.items() if one.effect == "write" and assess(key) is Risk.LOW] == []
    variables = {f"{name}_{key}".upper().replace("-", "_"): "a-value" for key in adapter.credentials}
    assert loaded(example(adapter), variables).servers[name].definition is library.find(name, {})


def test_no_case_file_is_without_its_adapter():
    assert sorted(path.stem for path in FOLDER.iterdir()) == library.names()


def test_a_request_that_differs_from_its_case_is_noticed(hosts):
    case = next(one for one in cases_of("crowdstrike-falcon") if one.call == "contain_host")
    script = Script(case, {"api": hosts("api")})
    outcomes(server_for("crowdstrike-falcon", case, hosts), ("lift_containment", {"device_id": "another"}))
    assert [problem.split(": ")[1].split()[0] for problem in script.problems] == ["query.action_name", "json.ids[0]"]
