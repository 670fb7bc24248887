"""Checks a call's arguments, and turns them into an argv. The daemon and the helper each do this for themselves."""

import json
import shlex
from collections.abc import Iterator, Sequence

from epicd.config import templates
from epicd.config.adapters import expressions
from epicd.config.adapters.escaping import stringify
from epicd.config.adapters.rendering import render
from epicd.config.documents.commands import Command, CommandParameter
from epicd.config.expressions import ExpressionError
from epicd.domain.errors import InvalidError
from epicd.domain.formats import FORMATS
from epicd.domain.schemas import argument_fault, with_defaults
from epicd.domain.values import Json, value_fault

MAX_ARGV_BYTES = 100_000  # Linux takes 128 KiB in one argument


def build_argv(command: Command, arguments: Json) -> list[str]:
    """Raises InvalidError."""
    schema = command.input_schema
    if problem := value_fault(arguments) or argument_fault(schema, arguments):
        raise InvalidError(f"the arguments do not fit: {problem}")
    args = with_defaults(schema, arguments)
    for name, value in args.items():
        if problem := format_fault(command.parameters[name], value):
            raise InvalidError(f"{name} {problem}")
    argv: list[str] = []
    options_ended = False
    try:
        for template in _chosen(command, args):
            words = _render(command, template, args)
            if not options_ended and any(word.startswith("-") for word in words):
                _check_dash(command, template)
            options_ended |= template == "--"
            argv += words
    except (ExpressionError, ValueError) as error:
        raise InvalidError(f"cannot work out the command: {error}") from None
    if problem := value_fault(argv):
        raise InvalidError(f"the command {problem}")
    if sum(len(word.encode()) + 1 for word in argv) > MAX_ARGV_BYTES:
        raise InvalidError(f"the command is longer than {MAX_ARGV_BYTES:,} bytes")
    return argv


def format_fault(parameter: CommandParameter, value: object) -> str | None:
    """The value is left out of the message, since it may be a secret."""
    if parameter.format is None:
        return None
    form, values = FORMATS[parameter.format], value if isinstance(value, list) else [value]
    return None if all(form.accepts(str(one)) for one in values) else f"must be {form.expected}"


def parameters_read(command: Command, template: str) -> dict[str, CommandParameter]:
    read = {member for expression in templates.expressions(template) for member in templates.members_read(expression)}
    return {name: one for name, one in command.parameters.items() if ("args", name) in read}


def quote_argv(argv: Sequence[str]) -> str:
    """JSON's quoting hides no character, and redaction still finds a secret in it. A shell's quoting does neither."""
    return " ".join(word if shlex.quote(word) == word else json.dumps(word) for word in argv)


def _chosen(command: Command, args: Json) -> Iterator[str]:
    for item in command.run:
        if isinstance(item, str):
            yield item
        elif expressions.holds(item.when, {"args": args}):
            yield from item.add


def _render(command: Command, template: str, args: Json) -> list[str]:
    value = render(template, {"args": args})
    if value is not None:
        return list(map(stringify, value if isinstance(value, list) else [value]))
    # Only a parameter that was left out drops an argument: a change without its target may hit everything.
    if parameters_read(command, template).keys() <= args.keys():
        raise ValueError(f"{template} has no value")
    return []


def _check_dash(command: Command, template: str) -> None:
    if not template.startswith("{{"):  # the dash is the author's
        return
    read = parameters_read(command, template)
    if names := [name for name, one in read.items() if not (one.allow_dash or one.enum or one.type == "boolean")]:
        raise InvalidError(
            f'{" or ".join(names)} begins with "-", so {command.program} could read it as an option; '
            'to accept such a value, put "--" before it in run, or give the parameter allow_dash: true'
        )
