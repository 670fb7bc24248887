"""Random playbooks with random outcomes, walked with no daemon."""

import random
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from epicd.agent.playbook.history import History
from epicd.agent.playbook.interpreter import Interpreter
from epicd.agent.playbook.loops import WITHDRAWN
from epicd.agent.steps import Resume
from epicd.config.documents.agent import Agent, AgentDefinition
from epicd.domain import times
from epicd.domain.callers import Caller, Role
from epicd.domain.calls import OPEN_STATES, Call, CallState, Risk
from epicd.domain.runs import Envelope, Run
from epicd.runs.context import RunContext

RUN = Run(
    id="run",
    agent="a",
    definition="",
    caller=Caller("root", 0, (), Role.ADMIN),
    input="",
    envelope=Envelope(("*",), None, "2100-01-01T00:00:00Z"),
    created_at="2030-01-01T00:00:00Z",
)


def random_steps(chance, depth):
    return [random_step(chance, depth) for _ in range(chance.randint(1, 3 if depth else 2))]


def random_step(chance, depth):
    kind = chance.choice(["call", "call", "call", "set", "wait", *["steps", "parallel"] * depth])
    step = {
        "call": lambda: {"call": chance.choice(["s.get", "s.tag", "s.block"])},
        "set": lambda: {"id": f"v{chance.getrandbits(40)}", "set": chance.choice(["1"] * 5 + ["event.gone"])},
        "wait": lambda: {"wait": f"{chance.randint(1, 9)}s"},
    }.get(kind, lambda: {kind: random_steps(chance, depth - 1)})()
    sometimes = {
        "when": (0.2, lambda: chance.choice(["true", "true", "false"])),
        "for_each": (0.4, lambda: f"lists.range({chance.randint(0, 4)})"),
        "optional": (0.2, lambda: True),
        "on_error": (0.3 * bool(depth), lambda: random_steps(chance, 0)),
        "timeout": (0.3 * (kind in ("steps", "parallel")), lambda: f"{chance.randint(5, 60)}s"),
    }
    step |= {key: value() for key, (odds, value) in sometimes.items() if chance.random() < odds}
    return step | ({"concurrency": chance.randint(1, 3)} if "for_each" in step else {})


class World:
    """Stands for the store, the gate, the approvers and the clock. Only `s.block` needs approval."""

    def __init__(self, chance):
        self.chance, self.moment = chance, datetime(2030, 1, 1, tzinfo=UTC)
        self.definition = AgentDefinition(agent=Agent(kind="Agent", name="a", steps=random_steps(chance, 2)))
        self.calls, self.records, self.pending = [], [], set()

    def context(self):
        calls = [call for call in self.calls if call.state in OPEN_STATES]
        obstacles = {call.id: "approval" if call.id in self.pending else None for call in calls}
        stored = {"step_records": [*self.records], "open_calls": calls, "obstacles": obstacles}
        return RunContext(RUN, self.definition, [*self.calls], **stored)

    def take(self, action):
        if isinstance(action, Resume):
            assert action.call.state is CallState.HELD and action.call.id not in self.pending
            self.calls[action.call.position] = replace(action.call, state=CallState.RUNNING, attempts=1)
            return
        assert all(call.place != action.place for call in self.calls), "a call was proposed twice"
        at, is_held = len(self.calls), action.tool == "s.block"
        state, risk = CallState.HELD if is_held else CallState.RUNNING, Risk.LOW if "get" in action.tool else Risk.HIGH
        self.calls.append(Call(id=str(at), position=at, state=state, attempts=not is_held, risk=risk, **vars(action)))
        self.pending |= {str(at)} if is_held else set()

    def end(self, call, state, reason=None):
        self.pending.discard(call.id)
        self.calls[call.position] = replace(call, state=CallState(state), reason=reason, ended_at=times.now())

    def go_on(self, until):
        calls = [call for call in self.calls if call.state is CallState.RUNNING or call.id in self.pending]
        assert calls or until, "the run is stuck"
        self.moment = self.moment + timedelta(seconds=1) if calls else datetime.fromisoformat(until)
        for call in self.chance.sample(calls, min(len(calls), self.chance.randint(1, 2))):
            if call.state is CallState.RUNNING:
                self.end(call, self.chance.choice(["succeeded"] * 9 + ["failed"]))
            elif ending := self.chance.choice([None] * 8 + ["denied", "expired"]):
                self.end(call, ending)
            else:
                self.pending.remove(call.id)

    def check_concurrency(self):
        busy = set()
        for call in (call for call in self.calls if call.state is CallState.RUNNING):
            steps, path = self.definition.agent.steps, call.place.playbook
            for depth, (index, item) in enumerate(path):
                busy.add((path[:depth], index, steps[index].concurrency, item))
                steps = steps[index].children
        assert all(items <= loop[2] for loop, items in Counter(one[:3] for one in busy).items())


def walked(context, history):
    walk = Interpreter(context, history)
    result, decided = walk.walk(), walk.decisions
    if isinstance(result, str):
        return result, decided.records, decided.actions, decided.withdrawn, decided.until
    return (replace(result, others=()), {one.path for one in result.others}), decided.records, [], [], None


def test_a_walk_depends_only_on_what_is_stored(monkeypatch):
    monkeypatch.setattr("epicd.agent.playbook.decisions._MAX_SECONDS", float("inf"))
    monkeypatch.setattr(times, "now", lambda: times.stamp(world.moment))
    endings = Counter()
    for seed in range(500):
        world, result, records = World(random.Random(seed)), "open", []
        cached = History(world.context())
        while result == "open" or records:
            context = world.context()
            result, records, actions, withdrawn, until = found = walked(context, cached)
            assert walked(context, History(context)) == found, seed
            world.records += records
            for call in withdrawn:
                world.end(call, "expired", WITHDRAWN)
            for action in actions:
                world.take(action)
            world.check_concurrency()
            if result == "open" and not (records or actions or withdrawn):
                world.go_on(until)
        assert not world.context().open_calls, seed
        endings[result if result == "done" else result[0].state] += 1
    assert set(endings) == {"done", "failed", "denied", "expired"}
