"""CEL for policies, playbooks, triggers and jobs. Compiled at load time; an evaluation error always raises."""

import asyncio
import re
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import lru_cache
from typing import Any, TypeVar

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_lists, ext_math, ext_optional, ext_strings

from epicd.config.cel import functions, messages, optionals
from epicd.domain.errors import InvalidError
from epicd.domain.names import did_you_mean

BUDGET_SECONDS = 5
_BATCH = 256
# Apart from the loop's few threads, so that one agent's slow expressions leave some for every other agent.
_THREADS = ThreadPoolExecutor(256, "cel")
_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)  # in the thread's CPU time
_R = TypeVar("_R")
_T = cel.Type
_MAP = _T.Map(_T.STRING, _T.DYN)
_PROBLEM = re.compile(r"<input>:\d+:\d+: (.*)")
_UNDECLARED = re.compile(r"undeclared reference to '(\w+)")
_LITERAL_RANGE = re.compile(r"""in_cidr\([^(),]*,\s*["']([^"']*)["']\s*\)""")
_LITERAL_PATTERN = re.compile(r"""\bcapture(?:_all)?\((?:[^(),"']*,)?\s*(r?"[^"\n]*"|r?'[^'\n]*')\s*\)""")


class ExpressionError(InvalidError):
    code = "expression"


async def evaluating(work: Callable[..., _R], *arguments: Any) -> _R:
    """Runs work that evaluates users' expressions on a thread, under one CPU budget. CEL releases the GIL."""

    def within_budget() -> _R:
        _deadline.set(time.thread_time() + BUDGET_SECONDS)
        return work(*arguments)

    return await asyncio.get_running_loop().run_in_executor(_THREADS, copy_context().run, within_budget)


def check_budget() -> None:
    """An evaluation cannot be interrupted, so this is called before each."""
    if (deadline := _deadline.get()) and time.thread_time() > deadline:
        raise ExpressionError(f"its expressions take more than {BUDGET_SECONDS} s of CPU; have the tool return less")


class CelEnvironment:
    """CEL with one set of variables."""

    def __init__(self, variables: Mapping[str, cel.Type]) -> None:
        self._names = [*variables, *functions.NAMES, "sort", "sortBy", "orValue"]
        extensions = [
            ext_strings.ExtStrings(),
            ext_lists.ExtLists(),
            ext_math.ExtMath(),
            ext_optional.ExtOptional(),
            ext_bindings.ExtBindings(),
        ]
        self._env = cel.NewEnv(variables=variables, extensions=extensions, functions=functions.declarations())
        self._compile = lru_cache(maxsize=16384)(self._compile_uncached)

    def _compile_uncached(self, text: str) -> cel.Expression:
        expression = self._env.compile(text)
        optionals.check_unwrapped(text)
        return expression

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
            functions.network(network)
        for literal in _LITERAL_PATTERN.findall(text):
            with suppress(ExpressionError):  # the match may lie inside a string or a comment
                functions.pattern(self.evaluate(literal, {}))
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
        raise ExpressionError(messages.explain(text, problem, variables))

    def holds(self, text: str, variables: Mapping[str, Any]) -> bool:
        return _boolean(text, self.evaluate(text, variables))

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
            except ExpressionError:  # too many iterations, or an item whose error should quote the user's own text
                size = len(batch) // 2
        return [item for item, answer in zip(items, answers, strict=True) if _boolean(text, answer)]


def _boolean(text: str, value: object) -> bool:
    if not isinstance(value, bool):
        gave = f"{messages.quote(text)} gave {functions.type_name(value)}"
        raise ExpressionError(f"{gave}, which is neither true nor false; compare it with a value")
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
PLAYBOOKS = CelEnvironment(
    {
        **dict.fromkeys(("item", "event"), _T.DYN),
        **dict.fromkeys(("steps", "error", "notes"), _MAP),
        **dict.fromkeys(("now", "step_time"), _T.TIMESTAMP),
        "input": _T.STRING,
    }
)
INVERSES = CelEnvironment({"args": _MAP})
EVENTS = CelEnvironment({"event": _T.DYN})
VERDICTS = CelEnvironment({"result": _T.DYN, "artifacts": _MAP})
