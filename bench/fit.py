"""`python -m bench.fit --evals DIR`: fits the planner's weights on the tuning part, stage by stage.

Each stage learns from what the earlier ones make of cases that they were not fitted on. The figures that it prints
are cross-validated in the same way.
"""

import argparse
import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bench.cases import MODEL, Case, Rule, bucket, load, scorer
from bench.loglinear import Choice, Problem
from bench.network import Training
from bench.remembered import Remembered

from epicd.config.paths import cache_dir
from epicd.domain.calls import Proposal
from epicd.domain.tools import Tool
from epicd.domain.values import canonical
from epicd.planner import choice, weights
from epicd.planner.asking import about_values, contested
from epicd.planner.deciding import Decider
from epicd.planner.local import LocalPlanner
from epicd.planner.shortlist import Shortlist
from epicd.planner.text.clauses import clauses
from epicd.planner.text.reading import Reading
from epicd.planner.values.candidate import Features
from epicd.planner.values.filling import Field, Filling, assign, narrow, open_fields, rank, rivalry
from epicd.planner.values.scene import Scene
from epicd.planner.values.slots import Slot, forms
from epicd.planner.weights import SO_FAR, Network, Stage, Weights, log_probabilities

FOLDS = 5
PENALTIES = {"together": 2.0, "asked": 2.0, "tool": 1.0, "tool asked": 2.0}
# Where weights start from, for evidence whose meaning is plain but which few cases show.
PRIORS = {
    SO_FAR: 1.0,
    "opposite action": -5.0,
    "asked to read, tool changes": -3.0,
    "opposite word": -4.0,
    "same action, changing": 2.0,
    "kind expected": 2.0,
    "kind wrong": -2.0,
    "kind not a name": -3.0,
    "coded name": 3.0,
    "default": 1.0,
    "omit required, has default": -5.0,
    "required, passes over a spare value": -1.0,
    "kind is elsewhere": -3.0,
    "unit for a unit": 3.0,
    "named by the slot's own word": -2.0,
    "unit agrees": 1.5,
    "unit converted": 1.5,
    "percent kept, percent said": 1.5,
    "percent divided, fraction said": 2.0,
    "no spare word": -1.0,
    "role agrees": 1.0,
    "role, after a number": 1.0,
    "role, asked about": -1.0,
    "flag said True": 1.0,
    "flag said False": -1.0,
    "negated": -1.0,
    "asked to change distinctly, tool reads": -2.5,
    "drastic action not asked for": -1.0,
    "only a rank": -3.0,
    "ends with duration": -1.5,
    "prose, after quoting word": 2.0,
    "other action, distinct": -4.0,
    "said to be ours": -2.5,
    "in a remark, and the order has its like": -3.0,
    "model prefers": 1.0,
}
DECLINE_WEIGHT = 0.6  # Sets the balance between declining wrongly and calling wrongly.


@dataclass
class Sample:
    case: Case
    scene: Scene
    tool: Tool
    fields: list[Field]
    weight: float
    lacking: Slot | None = None  # the slot whose value was cut out of the request

    @property
    def fold(self) -> int:
        return fold_of(self.case)


def _sign(name: str) -> int:
    """Features of a tool overlap so much that, left free, some would be given weights that make no sense."""
    if name.startswith(("decline", "tool changes", "other action, akin")):
        return 0
    against = "missing|absence|unused|unexplained|unsaid|not |no identifier|wrong|opposite|other action|asked to|needs"
    return -1 if re.search(against, name) else 1


def fold_of(case: Case) -> int:
    return bucket(f"fold:{case.group if case.expect else case.request}") % FOLDS


class Fitting:
    def __init__(self, cases: Sequence[Case], models: Remembered, rule: Rule) -> None:
        self.cases, self.models, self.rule = cases, models, rule
        self.shortlist = Shortlist(models)
        self.sizes = Counter((case.set, case.group) for case in cases)
        self.whole: dict[str, Stage] = {}
        self.networks: list[Network] = []  # one without each fold, and lastly one from all
        self.folds: list[dict[str, Stage]] = [{} for _ in range(FOLDS)]

    def weight(self, case: Case) -> float:
        """A tool with many cases must not drown the rest."""
        return min(1, math.sqrt(6 / self.sizes[case.set, case.group])) if case.expect else 1

    def fit_values(self) -> None:
        samples = [sample for case in self.cases if case.expect for sample in self._samples(case)]
        fields = [
            (sample, field, [c.features for c in field.candidates]) for sample in samples for field in sample.fields
        ]
        training = Training([self._choice(*described) for described in fields], PRIORS)
        self.networks = [training.solve(fold) for fold in (*range(FOLDS), None)]
        for sample, field, evidence in fields:
            rank(field, self.networks[sample.fold].log_probabilities(evidence))
            narrow(field)
        self._report("alone", samples)
        self._stage("together", samples, lambda s: [(field, rivalry(field, s.fields)) for field in s.fields])
        self._stage(
            "asked", samples, lambda s: about_values(self.models, s.scene.reading.text, assign(s.tool, s.fields))
        )

    def _samples(self, case: Case) -> Iterator[Sample]:
        """The case, and for some a copy without one required value, from which to learn that a value is missing."""
        sample = self._sample(case)
        yield sample
        reading = sample.scene.reading
        for field in sample.fields if bucket(case.request) % 4 == 0 else ():
            right = [offer for offer in field.offers if self._is_right(sample, field.slot, offer.value)]
            if field.slot.needed and right and all(o.origin == "request" and o.overlaps(right[0]) for o in right):
                first, last = min(offer.first for offer in right), max(offer.last for offer in right)
                while first and not reading.word(first - 1).is_content:
                    first -= 1
                last += reading.word(last + 1).low in ("'", '"', "'s")
                text = reading.text[: reading.word(first - 1).end] + reading.text[reading.words[last].end :]
                cut = self._sample(replace(case, request=text))
                yield replace(cut, weight=cut.weight / 2, lacking=field.slot)
                break

    def _sample(self, case: Case) -> Sample:
        task = case.task
        tool = next(tool for tool in task.tools if tool.name == case.group)
        scene = Scene(Reading(case.request, task.now), self.models)
        return Sample(case, scene, tool, open_fields(scene, tool, forms(tool.schema)[0]), self.weight(case))

    def _is_right(self, sample: Sample, slot: Slot, value: Any) -> bool:
        if sample.lacking and sample.lacking.path == slot.path:
            return value is None
        assert sample.case.expect
        accepted: list[Any] = [sample.case.expect["arguments"]]
        for step in slot.path:
            inner = [
                node.get(step, [""]) if isinstance(node, dict) else node[:1] or [""]
                for node in accepted
                if node is not None and isinstance(node, dict | list | str)
            ]
            accepted = [option for options in inner for option in (options if isinstance(options, list) else [options])]
        if value is None:
            return "" in accepted and not slot.needed
        # The part before a comma is right as far as copying goes: the rest is generated afterwards.
        if isinstance(value, str) and not any(
            isinstance(o, str) and o.lower() in sample.case.request.lower() for o in accepted if o
        ):
            accepted += [option.partition(",")[0] for option in accepted if isinstance(option, str)]
        return self.rule({"tool": "", "arguments": {"value": accepted}}, "", {"value": value})

    def _stage(
        self, name: str, samples: Sequence[Sample], describe: Callable[[Sample], list[tuple[Field, list[Features]]]]
    ) -> None:
        described = [(sample, field, evidence) for sample in samples for field, evidence in describe(sample)]
        self._solve(name, [self._choice(*each) for each in described])
        for sample, field, evidence in described:
            rank(field, log_probabilities(self.folds[sample.fold][name], field.slot.kind, evidence))
        self._report(name, samples)

    def _choice(self, sample: Sample, field: Field, evidence: list[Features]) -> Choice:
        right = [self._is_right(sample, field.slot, candidate.value) for candidate in field.candidates]
        return Choice(field.slot.kind, evidence, right, sample.weight, sample.fold)

    def _report(self, name: str, samples: Sequence[Sample]) -> None:
        firsts = [self._is_right(s, f.slot, f.candidates[0].value) for s in samples if not s.lacking for f in s.fields]
        print(f"{name}: the right value is first for {100 * sum(firsts) / len(firsts):.1f}% of {len(firsts)} slots")

    def _weights(self, fold: int) -> Weights:
        return Weights(self.networks[fold], self.folds[fold])

    def save(self) -> None:
        folder = Path(weights.__file__).parent
        rows = (f"{json.dumps(name)}:{canonical(row)}" for name, row in self.networks[-1].rows.items())
        (folder / "network.json").write_text("{\n" + ",\n".join(rows) + "\n}\n")
        (folder / "stages.json").write_text(json.dumps(self.whole, indent=1, sort_keys=True) + "\n")

    def _solve(self, name: str, choices: Sequence[Choice]) -> None:
        problem = Problem(choices, PENALTIES[name], PRIORS, _sign if name == "tool" else lambda _name: 0)
        for fold, stages in enumerate(self.folds):
            stages[name] = problem.solve(without_fold=fold)
        self.whole[name] = problem.solve()

    def fit_tools(self) -> None:
        contests = [self._contest(case) for case in self.cases]
        self._solve("tool", [found for contest in contests for found in self._tool_choices(*contest)])
        self._solve("tool asked", [found for contest in contests for found in self._second_opinions(*contest)])

    def _decider(self, case: Case) -> Decider:
        return Decider(self.models, self.models, self.shortlist, self._weights(fold_of(case)))

    def _contest(self, case: Case) -> tuple[Case, Scene, list[Filling], list[float]]:
        decider, task = self._decider(case), case.task
        scene = decider.scene(case.request, task)
        matches = decider.contenders(scene, task)
        return case, scene, [decider.fill(scene, match.tool) for match in matches], [match.score for match in matches]

    def _second_opinions(
        self, case: Case, scene: Scene, fillings: list[Filling], scores: list[float]
    ) -> Iterator[Choice]:
        evidence = choice.describe(scene, fillings, scores, len(case.tools))
        shares = log_probabilities(self.folds[fold_of(case)]["tool"], "", evidence[:-1])
        if case.expect and (places := contested(shares)):
            opinions = self._decider(case).second_opinion(scene, fillings, shares, places)
            right = [fillings[place].tool.name == case.group for place in places]
            yield Choice("", opinions, right, self.weight(case), fold_of(case))

    def _tool_choices(self, case: Case, scene: Scene, fillings: list[Filling], scores: list[float]) -> Iterator[Choice]:
        weight = self.weight(case) if case.expect else DECLINE_WEIGHT
        right = [bool(case.expect) and filling.tool.name == case.group for filling in fillings]
        if not case.expect and case.set != "irrelevance":  # Asking for a missing value is as good as declining.
            right = [bool(filling.missing) for filling in fillings]
        if case.expect or all(clause.mood != "ban" for clause in clauses(scene.reading, frozenset())):
            evidence = choice.describe(scene, fillings, scores, len(case.tools))
            yield Choice("", evidence, [*right, not case.expect], weight, fold_of(case))
        others = [index for index, filling in enumerate(fillings) if filling.tool.name != case.group]
        if case.expect and others and bucket(case.request) % 4 == 1:  # Without its tool, a request is to be declined.
            evidence = choice.describe(
                scene, [fillings[i] for i in others], [scores[i] for i in others], len(case.tools) - 1
            )
            yield Choice("", evidence, [False] * len(others) + [True], weight / 4, fold_of(case))

    def validate(self, *, show: bool) -> None:
        planners = [LocalPlanner(self.models, self.models, self._weights(fold)) for fold in range(FOLDS)]
        marks = defaultdict(list)
        for case in self.cases:
            planned = planners[fold_of(case)].plan(case.task)
            call = (planned.tool, planned.arguments) if isinstance(planned, Proposal) else (None, {})
            marks[case.set].append(self.rule(case.expect, *call))
            if show and not marks[case.set][-1]:
                print(
                    json.dumps(
                        [case.set, case.request, case.expect, *call, getattr(planned, "message", "")],
                        ensure_ascii=False,
                    )
                )
        for name, rights in marks.items():
            print(f"{name}: {100 * sum(rights) / len(rights):.1f}% of {len(rights)} calls are exactly right")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evals", type=Path, required=True)
    parser.add_argument("--failures", action="store_true", help="print each tuning case that comes out wrong")
    options = parser.parse_args()
    fitting = Fitting(load(options.evals, "tune"), Remembered(MODEL, cache_dir() / "fit.sqlite"), scorer(options.evals))
    fitting.fit_values()
    fitting.fit_tools()
    fitting.save()
    fitting.validate(show=options.failures)


if __name__ == "__main__":
    main()
