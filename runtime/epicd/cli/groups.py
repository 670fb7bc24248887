"""Command groups whose bare name runs their `list` subcommand."""

from collections.abc import Callable
from functools import wraps

import typer


def list_command(group: typer.Typer) -> Callable[[Callable[..., None]], None]:
    """Register a function as both `epicctl GROUP list` and `epicctl GROUP`."""

    def register(command: Callable[..., None]) -> None:
        @wraps(command)
        def unless_subcommand(context: typer.Context, **options: object) -> None:
            if not context.invoked_subcommand:
                command(context, **options)

        group.callback(invoke_without_command=True)(unless_subcommand)
        group.command("list")(command)

    return register
