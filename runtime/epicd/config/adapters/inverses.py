"""Checks that a declared inverse can be called with what its operation's call holds."""

import re
from collections.abc import Iterator, Mapping

from epicd.config import templates
from epicd.config.documents.adapter_steps import AdapterOperation
from epicd.config.documents.inverses import DeclaredInverse
from epicd.config.yaml12 import KeyPath, Problem
from epicd.domain.names import did_you_mean


def inverse_faults(
    path: KeyPath, name: str, inverse: DeclaredInverse, operations: Mapping[str, AdapterOperation]
) -> Iterator[Problem]:
    for place, one in ((path, name), ((*path, "call"), inverse.call)):
        if one not in operations:
            yield place, f'there is no operation "{one}"{did_you_mean(one, operations)}'
            return
        if operations[one].effect == "read":
            yield place, f"{one} only reads; an undo is a write that reverses a write"
            return
    own, theirs = operations[name].parameters, operations[inverse.call].parameters
    if inverse.with_ is None and inverse.call == name:
        yield path, f"this would repeat {name}; give the arguments that reverse it under with"
    given = [key for key in own if own[key].required] if inverse.with_ is None else inverse.with_
    for key in (key for key in theirs if theirs[key].required and key not in given):
        yield path, f"{inverse.call} needs {key}, which a call to {name} may not have; give it under with"
    for key in (key for key in inverse.with_ or () if key not in theirs):
        yield (*path, "with", key), f'{inverse.call} has no parameter "{key}"{did_you_mean(key, theirs)}'
    places: dict[KeyPath, list[str]] = {(*path, "when"): [inverse.when or ""]}
    places |= {(*path, "with", key): templates.expressions(value) for key, value in (inverse.with_ or {}).items()}
    for place, expression in ((place, one) for place, expressions in places.items() for one in expressions):
        for key in dict.fromkeys(key for variable, key in templates.members_read(expression) if variable == "args"):
            if key not in own:
                yield place, f"{name} has no args.{key}{did_you_mean(key, own)}"
            elif not own[key].required and not re.search(rf"(has\(args\.|args\.\?){key}\b", expression):
                yield place, f"a call to {name} may leave out {key}; test it with has(args.{key})"
