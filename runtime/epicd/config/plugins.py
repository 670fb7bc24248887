"""Loads plug-ins, and calls them without blocking the event loop."""

import asyncio
import importlib
import inspect
import textwrap
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import entry_points
from typing import Any, get_type_hints

from pydantic import BaseModel

from epicd.domain.errors import UnavailableError
from epicd.domain.names import did_you_mean

GENERATORS, TOOLS, SINKS, PROMPTS = "epicd.generators", "epicd.tools", "epicd.sinks", "epicd.prompts"
GUARDS = "epicd.guards"
MAX_UNFINISHED = 1000  # calls per plug-in; threads cannot be stopped, so hung calls accumulate


class PluginError(UnavailableError):
    """A plug-in failed to load, or raised. The exception that it raised is the cause."""


@dataclass(frozen=True)
class Plugin:
    function: Callable[..., Any]
    model: type[BaseModel] | None  # of its parameter `settings`

    def bind(self, settings: Mapping[str, Any]) -> Callable[..., Any]:
        return partial(self.function, settings=self.model.model_validate(settings)) if self.model else self.function


def installed(group: str) -> list[str]:
    """The names of the installed plug-ins, without importing them."""
    return sorted({name.lower() for name in entry_points(group=group).names})


@cache
def load(group: str, name: str) -> Plugin:
    """Blocks on first use. Failures are not cached, so a reload finds a newly installed plug-in."""
    importlib.invalidate_caches()
    found = {one.value: one for one in entry_points(group=group) if one.name.lower() == name}
    if not found:
        known = installed(group)
        hint = did_you_mean(name, known) or "; install its package where epicd is installed"
        raise PluginError(f'there is no plug-in "{name}" in {group}{hint}')
    if len(found) > 1:
        raise PluginError(f'both {" and ".join(sorted(found))} are the plug-in "{name}"; uninstall one')
    try:
        function = found.popitem()[1].load()
        takes_settings = "settings" in inspect.signature(function).parameters
        model = get_type_hints(function).get("settings") if takes_settings else None
    except (Exception, SystemExit) as error:
        raise PluginError(f'the plug-in "{name}" cannot be loaded: {explain(error)}') from None
    if takes_settings and not (isinstance(model, type) and issubclass(model, BaseModel)):
        raise PluginError(f'the plug-in "{name}" must annotate its parameter "settings" with a pydantic model')
    return Plugin(function, model)


def explain(error: BaseException) -> str:
    """Truncate between words, since the redactor would miss half of a secret."""
    return textwrap.shorten(f"it raised {type(error).__name__}: {error}", 300, break_on_hyphens=False)


class PluginCaller:
    """Runs an `async def` in its own task, and a `def` in a daemon thread."""

    def __init__(self) -> None:
        self._unfinished: set[object] = set()

    @property
    def full(self) -> bool:
        return len(self._unfinished) >= MAX_UNFINISHED

    async def plugin(self, group: str, name: str, settings: Mapping[str, Any], *arguments: object) -> Any:
        return await self.make(lambda: load(group, name).bind(settings)(*arguments))

    async def make(self, function: Callable[[], Any]) -> Any:
        """Raises PluginError. Cancellation ends the wait at once, even if the function ignores it."""
        if self.full:
            raise PluginError(f"{MAX_UNFINISHED} earlier calls of it have not returned")
        task = asyncio.create_task(self._outcome(function))
        self._unfinished.add(task)
        task.add_done_callback(self._unfinished.discard)
        try:
            result, error = await asyncio.shield(task)
        finally:
            task.cancel()
        if error:
            raise PluginError(explain(error)) from error
        return result

    async def _outcome(self, function: Callable[[], Any]) -> tuple[Any, BaseException | None]:
        try:
            result, error = (
                (function(), None) if inspect.iscoroutinefunction(function) else await self._in_thread(function)
            )
            return (await result if inspect.isawaitable(result) else result), error
        except BaseException as error:  # a `sys.exit` in a task would end the event loop
            return None, error

    async def _in_thread(self, function: Callable[[], Any]) -> tuple[Any, BaseException | None]:
        done: Future[tuple[Any, BaseException | None]] = Future()
        done.set_running_or_notify_cancel()

        def work() -> None:
            try:
                done.set_result((function(), None))
            except BaseException as error:
                done.set_result((None, error))

        threading.Thread(target=work, name="plug-in", daemon=True).start()
        self._unfinished.add(done)
        done.add_done_callback(self._unfinished.discard)
        return await asyncio.wrap_future(done)
