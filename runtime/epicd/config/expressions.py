"""CEL for policies, playbooks, triggers and jobs. Compiled at load time; an evaluation error always raises."""

import asyncio
import ipaddress
import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, TypeVar

from cel_expr_python import cel
from cel_expr_python.ext import ext_lists, ext_math, ext_strings

from epicd.domain.errors import InvalidError
from epicd.domain.names import did_you_mean
from epicd.domain.values import shorten

BUDGET_SECONDS = 5
_BATCH = 256
_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)  # in the thread's CPU time
_R = TypeVar("_R")
_T = cel.Type
_MAP = _T.Map(_T.STRING, _T.DYN)
_PROBLEM = re.compile(r"<input>:\d+:\d+: (.*)")
_UNDECLARED = re.compile(r"undeclared reference to '(\w+)")
_LITERAL_RANGE = re.compile(r"""in_cidr\([^(),]*,\s*["']([^"']*)["']\s*\)""")


class ExpressionError(InvalidError):
    code = "expression"


class _IterationError(ExpressionError):
    """CEL's own limit on the iterations of one evaluation."""


async def evaluating(work: Callable[..., _R], *arguments: Any) -> _R:
    """Runs work that evaluates users' expressions on a thread, under one CPU budget. CEL releases the GIL."""

    def within_budget() -> _R:
        _deadline.set(time.thread_time() + BUDGET_SECONDS)
        return work(*arguments)

    return await asyncio.to_thread(within_budget)


def check_budget() -> None:
    """An evaluation cannot be interrupted, so this is called before each."""
    if (deadline := _deadline.get()) and time.thread_time() > deadline:
        raise ExpressionError(f"its expressions take more than {BUDGET_SECONDS} s of CPU; have the tool return less")


@lru_cache(maxsize=4096)
def _network(text: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
    return ipaddress.ip_network(text, strict=False)


def _in_cidr(address: str, network: str) -> bool:
    """Whether an address or a range lies in the network. `::ffff:10.0.0.1` counts as 10.0.0.1.

    A partial overlap raises: a rule may use the result to allow or to deny, so neither answer is safe.
    """
    given, wanted = _network(address), _network(network)
    if given.version == 6 and wanted.version == 4:
        wanted = ipaddress.IPv6Network(f"::ffff:{wanted.network_address}/{96 + wanted.prefixlen}")
    overlaps = given.version == wanted.version and given.overlaps(wanted)
    if overlaps and given.prefixlen < wanted.prefixlen:
        raise ValueError(f"{address} lies only partly in {network}")
    return overlaps


class CelEnvironment:
    """CEL with one set of variables."""

    def __init__(self, variables: Mapping[str, cel.Type]) -> None:
        self._names = [*variables, "in_cidr"]
        self._env = cel.NewEnv(
            variables=variables,
            extensions=[ext_strings.ExtStrings(), ext_lists.ExtLists(), ext_math.ExtMath()],
            functions=[cel.FunctionDecl("in_cidr", [cel.Overload("in_cidr", _T.BOOL, [_T.STRING, _T.STRING])])],
            function_impls={"in_cidr": _in_cidr},
        )
        self._compile = lru_cache(maxsize=16384)(self._env.compile)

    def check(self, text: str, returns: str | None = None) -> str:
        """Return the text if it compiles and has the type `returns` (`bool` or `list`). Raises ValueError."""
        try:
            kind = self._compile(text).return_type().name().partition("<")[0].lower()
        except RuntimeError as error:
            problem = found[1] if (found := _PROBLEM.search(str(error))) else str(error)
            hint = did_you_mean(name[1], self._names) if (name := _UNDECLARED.search(problem)) else ""
            raise ValueError("not valid CEL: " + problem.removesuffix(" (in container '')") + hint) from None
        if returns and kind not in (returns, "dyn"):
            raise ValueError(f"this expression gives a {kind}, where a {returns} is needed")
        for network in _LITERAL_RANGE.findall(text):
            _network(network)
        return text

    def evaluate(self, text: str, variables: Mapping[str, Any]) -> Any:
        check_budget()
        try:
            result = self._compile(text).eval(data=variables)
            if result.type() not in (_T.ERROR, _T.UNKNOWN):
                return result.plain_value()
            problem = str(result.value())
        except (RuntimeError, ValueError, TypeError, OverflowError) as error:
            problem = str(error)
        if "Iteration budget" in problem:
            raise _IterationError("it loops over more than 10,000 items; have the tool return fewer")
        raise ExpressionError(shorten(re.sub(r"^[A-Z_]+: ", "", problem), 300))

    def holds(self, text: str, variables: Mapping[str, Any]) -> bool:
        return _boolean(self.evaluate(text, variables))

    def select(self, text: str, variables: Mapping[str, Any], items: Sequence[Any]) -> list[Any]:
        """The items for which the condition holds, with each as `item`.

        Evaluates them in batches, since converting the variables for each item would cost far more than the condition.
        """
        answers: list[Any] = []
        size = _BATCH
        while batch := items[len(answers) : len(answers) + size]:
            if len(batch) == 1:
                answers.append(self.evaluate(text, {**variables, "item": batch[0]}))
                continue
            try:
                answers += self.evaluate(f"item.map(item, ({text}\n))", {**variables, "item": batch})
            except _IterationError:
                size = len(batch) // 2
        return [item for item, answer in zip(items, answers, strict=True) if _boolean(answer)]


def _boolean(value: object) -> bool:
    if not isinstance(value, bool):
        raise ExpressionError("it gave neither true nor false")
    return value


RULES = CelEnvironment(
    {
        **dict.fromkeys(("tool", "server", "agent", "persona", "risk"), _T.STRING),
        **dict.fromkeys(("args", "sources", "caller"), _MAP),
        **dict.fromkeys(("confidence", "intent"), _T.DYN),  # as doubles, `confidence < 1` would not compile
        "now": _T.TIMESTAMP,
        "prior": _T.List(_MAP),
    }
)
PLAYBOOKS = CelEnvironment({"input": _T.STRING, "steps": _MAP, "item": _T.DYN, "event": _T.DYN, "now": _T.TIMESTAMP})
EVENTS = CelEnvironment({"event": _T.DYN})
VERDICTS = CelEnvironment({"result": _T.DYN, "artifacts": _MAP})
