"""Runs the cases of each PolicyTest. A case that fails is a fault of the configuration."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from epicd.config.documents.policy import PolicyCase, PolicyTest
from epicd.config.faults import ConfigError, Fault
from epicd.config.files import ConfigFiles
from epicd.config.snapshot import Snapshot, load, without_secrets
from epicd.policy.facts import hypothetical_facts
from epicd.policy.rulebook import Rulebook, Verdict


@dataclass(frozen=True)
class CaseResult:
    test: str
    case: PolicyCase
    expected: str
    verdict: Verdict
    fault: Fault | None


def load_policies(files: ConfigFiles, environment: Mapping[str, str] = os.environ) -> Snapshot:
    """Skips servers and agents, so that policies can be tested without their secrets."""
    return load(files, environment, kinds=("Runtime", "Policy", "PolicyTest"))


def load_tested(files: ConfigFiles, environment: Mapping[str, str] = os.environ) -> Snapshot:
    """Loads a configuration and runs its tests. The ConfigError lists failing cases and any other faults."""
    try:
        config = load(files, environment)
    except ConfigError as error:
        faults = error.faults
        with suppress(ConfigError):
            faults = [*faults, *failing_cases(load_policies(files, environment))]
        raise ConfigError(faults) from None
    if faults := failing_cases(config):
        raise ConfigError(faults)
    return config


def run_cases(config: Snapshot) -> Iterator[CaseResult]:
    rulebook = Rulebook(config.policies, config.runtime.strictness, config.builtin_servers)
    for placed in config.placed:
        if not isinstance(suite := placed.document, PolicyTest):
            continue
        for index, case in enumerate(suite.cases):
            verdict, fault = rulebook.decide(hypothetical_facts(case)), None
            expected = f"{case.expect} by {case.rule}" if case.rule else case.expect
            if verdict.tier is not case.expect or case.rule not in (None, verdict.rule, verdict.rule.partition("/")[2]):
                problem = f"wanted {expected}, got {verdict.tier}: {verdict.reason}"
                fault = placed.fault(("cases", index), f'PolicyTest "{suite.name}" fails at "{case.name}": {problem}')
            yield CaseResult(suite.name, case, expected, verdict, fault)


def failing_cases(config: Snapshot) -> list[Fault]:
    return [without_secrets(config.secrets, one.fault) for one in run_cases(config) if one.fault]
