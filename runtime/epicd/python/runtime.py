"""The daemon inside another program."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

from starlette.requests import Request
from starlette.types import ASGIApp

from epicd.config.files import files_of
from epicd.daemon.embedded import EmbeddedDaemon
from epicd.domain.plugins import Event
from epicd.python.identity import Identity
from epicd.python.inprocess import InProcessTransport
from epicd.python.mounting import MountedApi, caller_for
from epicd.python.operations import Operations
from epicd.python.transports import StrPath


class Runtime(Operations):
    """`config` is a folder, a document as a dict, or a list of those. It works inside `async with`.

    Its own methods act as this process's account would on the socket. There is a socket only if one is named.
    """

    def __init__(
        self,
        config: StrPath | Mapping[str, Any] | Sequence[Mapping[str, Any]],
        state: StrPath,
        *,
        socket: StrPath | None = None,
    ) -> None:
        given = Path(config).absolute() if isinstance(config, str | PathLike) else files_of(config, Path.cwd())
        self._daemon = EmbeddedDaemon(
            given, Path(state).absolute(), None if socket is None else Path(socket).absolute()
        )
        super().__init__(InProcessTransport(self._daemon, None))

    async def __aenter__(self) -> Self:
        """Returns once the model and each server have been tried. Raises ConfigError with every fault."""
        await self._daemon.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        """Calls in flight get the Runtime's `drain` to finish. Open runs go on at the next opening."""
        await self._daemon.close()

    def acting_as(self, identity: Identity) -> Operations:
        """The same methods, with that person's role, and recorded under their name."""
        return Operations(InProcessTransport(self._daemon, caller_for(identity)))

    def events(self, *, after: int | None = None) -> AsyncGenerator[Event, None]:
        """Every audit record after that id, or from now on, until the runtime closes.

        They are read from the log at the reader's pace. `events.missed` stands for any that were pruned first,
        or were still unread at the close.
        """
        return self._daemon.events(after)

    def app(self, identify: Callable[[Request], Identity | Awaitable[Identity | None] | None] | None = None) -> ASGIApp:
        """The control API, to mount. `identify` returns the caller, or None to use the bearer token."""
        return MountedApi(self._daemon, identify)
