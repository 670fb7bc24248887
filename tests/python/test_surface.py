"""The public names and their signatures. surface.txt may gain lines and optional parameters, and lose nothing."""

import inspect
import re
import subprocess
import sys
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

import pytest

import epicd
from epicd.daemon.api.overview import ServerView, StatusView
from epicd.reports.approval_view import ApprovalView
from epicd.reports.run_view import CallView, RunView, UndoView

DUNDERS = ("__enter__", "__exit__", "__aenter__", "__aexit__")


def surface():
    for name in sorted(epicd.__all__):
        kind = getattr(epicd, name)
        if issubclass(kind, Exception):
            yield f"{name}({kind.__base__.__name__}) {getattr(kind, 'code', '')}".strip()
            continue
        frozen = "frozen " if hasattr(kind, "__dataclass_params__") and kind.__dataclass_params__.frozen else ""
        yield name if kind is epicd.Operations else f"{frozen}{name}{inspect.signature(kind)}".removesuffix(" -> None")
        for own, member in inspect.getmembers(kind):
            function = getattr(member, "fget", member)
            if inspect.isfunction(function) and (own in DUNDERS or own[0] != "_"):
                how = "property " * (function is not member) + "async " * inspect.iscoroutinefunction(function)
                yield f"    {how}{own}{inspect.signature(function)}"


def spelled():
    return re.sub(r"\b(?:[a-z_]+\.)+(?=[A-Z])", "", "\n".join(surface())) + "\n"


def test_the_surface_is_as_it_was_promised():
    assert spelled() == Path(__file__).with_name("surface.txt").read_text()
    assert (dir(epicd), hasattr(epicd, "Parts")) == (sorted(epicd.__all__), False)


def test_nothing_is_imported_before_it_is_used():
    script = """
import sys, epicd
print([name for name in sys.modules if name.startswith("epicd.")])
epicd.Tool, epicd.Client
print([name for name in ("epicd.daemon", "pydantic", "starlette", "numpy") if name in sys.modules])
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n[]\n"


@pytest.mark.parametrize(
    ("public", "reply", "derived"),
    [
        (epicd.Run, RunView, {"approval"}),
        (epicd.Call, CallView, set()),
        (epicd.Undo, UndoView, set()),
        (epicd.Approval, ApprovalView, set()),
        (epicd.ServerStatus, ServerView, set()),
        (epicd.Status, StatusView, {"generation", "error"}),
    ],
)
def test_a_result_has_only_fields_and_states_that_the_reply_declares(public, reply, derived):
    declared = get_type_hints(reply)
    for name, type_ in get_type_hints(public).items():
        assert name in declared.keys() | derived | {"raw"}
        if get_origin(type_) is Literal:
            assert set(get_args(type_)) == set(declared[name])
