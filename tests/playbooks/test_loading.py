import pytest
from tests.support.documents import loaded

from epicd.config.faults import ConfigError

HEAD = "kind: Agent\nname: a\ntools: [s.tag, s.get]\nsteps:\n  - {id: first, call: s.get}\n"
OTHERS = """
---
{kind: Server, name: s, command: [x], undo: {tag: {call: untag}}}
---
{kind: Agent, name: plain}
"""


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ("{playbook: a}", "cycle: a -> a"),
        ("{steps: [{playbook: b}]}\n---\n{kind: Agent, name: b, steps: [{playbook: a}]}", "cycle: a -> b -> a"),
        ("{playbook: plane}", 'did you mean "plain"'),
        ("{playbook: plain}", "has no steps"),
        ("{wait: -5s}", "not a duration"),
        ("{wait: 5}", "wait"),
        ("{wait: 8d}", "raise its expires"),
        ("{wait: {until: tomorrow}}", "not a time"),
        ("{call: s.tag, undo: {call: s.untag}}", "may not call s.untag"),
        ("{call: s.tag, undo: {after: 1h}}", "may not call s.untag"),
        ("{call: s.get, undo: {after: 1h}}", "declares no inverse"),
        ("{call: s.tag, undo: {call: s.get, after: -1h}}", "not a duration"),
        ("{parallel: [{id: x, call: s.get}, {steps: [{id: y, set: steps.x}]}]}", "runs in parallel"),
        ("{parallel: [{id: y, set: steps.x}, {id: x, call: s.get}]}", "runs in parallel"),
        ("{steps: [{id: first, call: s.get}]}", "already has the id"),
        ("{id: x, set: error.state}", "only inside on_error"),
        ("{id: x, set: item}", "only inside a step with for_each"),
        ("{id: x, set: '{{ 1 }}'}", "leave out"),
        ("{set: '1'}", "needs an id"),
        ("{call: s.get, wait: 1s}", "this has call and wait"),
        ("{wait: 1s, retry: 2}", "retry goes with call"),
        ("{call: s.get, concurrency: 2}", "goes with for_each"),
        ("{steps: []}", "cannot be empty"),
        ("{steps: [{cal: s.get}]}", 'did you mean "call"'),
        ("{call: s.get, on_error: [{call: s.other}]}", "may not call s.other"),
    ],
)
def test_a_mistake_is_a_fault_at_its_line(step, said):
    with pytest.raises(ConfigError) as raised:
        loaded(f"{HEAD}  - {step}{OTHERS}")
    fault = min(raised.value.faults, key=lambda one: one.line)
    assert (fault.line, said in fault.message) == (6, True), fault
