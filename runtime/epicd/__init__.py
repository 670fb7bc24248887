"""A daemon that runs AI agents unattended.

The names in `__all__` are the Python API, and later releases keep them. Every module under `epicd` is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from epicd.config.faults import ConfigError, Fault
    from epicd.domain.errors import (
        BusyError,
        ConflictError,
        EpicdError,
        ForbiddenError,
        InvalidError,
        NotFoundError,
        TooLargeError,
        UnauthorizedError,
        UnavailableError,
    )
    from epicd.domain.plugins import Attempt, Event, Objection, Prompt, Tool, ToolError
    from epicd.python.clients import AsyncClient, Client
    from epicd.python.identity import Identity
    from epicd.python.operations import Operations
    from epicd.python.results import Approval, Call, Inverse, Run, ServerStatus, Status, Undo
    from epicd.python.runtime import Runtime
else:
    # The lightest first. Nothing is imported until it is asked for, since `epicctl` starts through here.
    _HOMES = "domain.errors domain.plugins config.faults python.results python.identity python.clients python.runtime"

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'epicd' has no attribute {name!r}")
        homes = (vars(import_module(f"epicd.{home}")) for home in _HOMES.split())
        return globals().setdefault(name, next(home[name] for home in homes if name in home))

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Approval",
    "AsyncClient",
    "Attempt",
    "BusyError",
    "Call",
    "Client",
    "ConfigError",
    "ConflictError",
    "EpicdError",
    "Event",
    "Fault",
    "ForbiddenError",
    "Identity",
    "InvalidError",
    "Inverse",
    "NotFoundError",
    "Objection",
    "Operations",
    "Prompt",
    "Run",
    "Runtime",
    "ServerStatus",
    "Status",
    "TooLargeError",
    "Tool",
    "ToolError",
    "UnauthorizedError",
    "UnavailableError",
    "Undo",
]
