"""Evaluates an adapter's CEL expressions, and tells a missing value from other errors."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_encoders, ext_lists, ext_math, ext_optional, ext_strings

from epicd.config.adapters.functions import FUNCTIONS
from epicd.config.cel import optionals
from epicd.config.expressions import ExpressionError, check_budget
from epicd.domain.names import did_you_mean
from epicd.domain.values import shorten

Variables = Mapping[str, Any]

VARIABLES = frozenset(
    "args settings now steps item page previous status headers body text cookies row failed "
    "credentials session request signature".split()
)
_PART = r"""\.(\??)([A-Za-z_]\w*)|\[(\??)(?:(\d+)|"([^"\\]*)"|'([^'\\]*)')\]"""
_PATH = re.compile(rf"([a-z]+)((?:{_PART})*)")
_MISSING_VALUE = re.compile(
    r"[A-Z_]+: (Key not found|No value with name|Applying SELECT|Index error"
    r"|No matching overloads.*(_\[\?_\]|null_type))"
)


class MissingValueError(ExpressionError):
    """The expression reads a variable, key or index that does not exist."""


def compile_error(text: str, variables: frozenset[str]) -> str | None:
    """Why the text does not compile with these variables, or None if it does."""
    try:
        optionals.check_unwrapped(text, whole_is_unwrapped=_is_optional(_environment(variables).compile(text)))
    except ValueError as error:
        return str(error)
    except RuntimeError as error:
        problem = found[1] if (found := re.search(r"<input>:\d+:\d+: (.*)", str(error))) else str(error)
        if not (unknown := re.search(r"undeclared reference to '(\w+)", problem)):
            return f"not valid CEL: {problem}" + ("; here it goes without {{ }}" if text.startswith("{{") else "")
        hint = did_you_mean(unknown[1], [*variables, *FUNCTIONS]) or f"; there are {', '.join(sorted(variables))}"
        return f'there is no "{unknown[1]}" here{hint}'
    return None


def evaluate(text: str, variables: Variables) -> Any:
    """Raises ExpressionError. A plain path bypasses CEL, which keeps the order of keys and avoids a copy."""
    if (path := _PATH.fullmatch(text)) and path[1] in VARIABLES:
        return _follow(text, path[1], path[2], variables)
    check_budget()
    try:
        result = _compiled(text).eval(data=variables)
        if result.type() not in (cel.Type.ERROR, cel.Type.UNKNOWN):
            return result.plain_value()
        problem = str(result.value())
    except (RuntimeError, ValueError, TypeError, OverflowError) as error:
        problem = str(error)
    kind = MissingValueError if _MISSING_VALUE.match(problem) else ExpressionError
    raise kind(f"{shorten(text, 120)}: {re.sub('^[A-Z_]+: ', '', problem)}")


def optional(text: str | None, variables: Variables) -> Any:
    """Like `evaluate`, but None if there is no expression or it reads a missing value."""
    try:
        return None if text is None else evaluate(text, variables)
    except MissingValueError:
        return None


def holds(text: str, variables: Variables) -> bool:
    """False if the value is false, zero, empty or missing."""
    return bool(optional(text, variables))


def _follow(text: str, root: str, parts: str, variables: Variables) -> Any:
    value, lenient = variables.get(root), False
    if value is None and parts and not parts.startswith((".?", "[?")):
        raise MissingValueError(f"there is no {text}")
    for dot_mark, name, index_mark, index, double, single in re.findall(_PART, parts):
        key, lenient = name or double or single, lenient or bool(dot_mark or index_mark)
        if index and isinstance(value, list) and int(index) < len(value):
            value = value[int(index)]
        elif not index and isinstance(value, dict) and key in value:
            value = value[key]
        elif lenient or value is None:
            return None
        else:
            raise MissingValueError(f"there is no {text}")
    return value


@lru_cache(maxsize=16384)
def _compiled(text: str) -> cel.Expression:
    """`compile_error` has refused any other optional value than the whole expression, whose absence gives null."""
    environment = _environment(VARIABLES)
    expression = environment.compile(text)
    return environment.compile(f"({text}\n).orValue(dyn(null))") if _is_optional(expression) else expression


def _is_optional(expression: cel.Expression) -> bool:
    return str(expression.return_type().name()).startswith("optional")


@cache
def _environment(variables: frozenset[str]) -> cel.Env:
    overloads = {
        name: {f"{name}_{index}": cel.Overload(f"{name}_{index}", gives, takes) for index, takes in enumerate(forms)}
        for name, (gives, forms, _) in FUNCTIONS.items()
    }
    return cel.NewEnv(
        variables={name: cel.Type.TIMESTAMP if name == "now" else cel.Type.DYN for name in variables},
        extensions=[
            ext_strings.ExtStrings(),
            ext_lists.ExtLists(),
            ext_math.ExtMath(),
            ext_optional.ExtOptional(),
            ext_bindings.ExtBindings(),
            ext_encoders.ExtEncoders(),
        ],
        functions=[cel.FunctionDecl(name, list(forms.values())) for name, forms in overloads.items()],
        function_impls={key: FUNCTIONS[name][2] for name, forms in overloads.items() for key in forms},
    )
