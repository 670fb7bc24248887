"""Compiles untrusted regular expressions with RE2, which matches in linear time."""

from typing import Any

import re2

_QUIET = re2.Options()
_QUIET.log_errors = False


def compiled(pattern: str) -> Any:
    """Returns None for a pattern that RE2 does not support, such as look-around and back-references."""
    return None if pattern_fault(pattern) else re2.compile(pattern, _QUIET)


def compiled_for_bytes(pattern: str) -> Any:
    """For UTF-8 bytes. The pattern must be valid."""
    return re2.compile(pattern.encode(), _QUIET)


def pattern_fault(pattern: str) -> str | None:
    try:
        re2.compile(pattern, _QUIET)
    except re2.error as error:
        (problem,) = error.args
        return str(problem.decode(errors="replace") if isinstance(problem, bytes) else problem)
    return None
