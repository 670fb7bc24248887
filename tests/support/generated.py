"""The files that are generated from the code. `make generate` writes them, and a test finds any that has drifted."""

import json
from datetime import timedelta
from enum import Enum
from inspect import signature
from typing import Annotated, Literal, get_args, get_origin
from unittest.mock import Mock

import typer.main
from pydantic import BaseModel
from tests.support.daemon import ROOT

from epicd.cli.main import build_app
from epicd.config.documents import KINDS
from epicd.config.documents.builtin import GROUPS
from epicd.config.documents.server import Server
from epicd.config.schemas import schema_files
from epicd.config.validation import section_in
from epicd.daemon.api.routes import ROUTES, openapi_json
from epicd.daemon.main import parser
from epicd.daemon.toolbox import Toolbox
from epicd.domain.times import format_duration

NOTICE = "<!-- Generated from the code by `make generate`. -->"


def files():
    pages = {
        "docs/reference/documents.md": documents(),
        "docs/reference/epicctl.md": commands(),
        "docs/reference/routes.md": routes(),
    }
    written = {name: "\n".join([NOTICE, *lines]).rstrip() + "\n" for name, lines in pages.items()}
    schemas = schema_files() | {"openapi.json": openapi_json()}
    written["runtime/epicd/config/builtin_tools.json"] = builtin_schemas()
    return written | {f"schemas/{name}": text for name, text in schemas.items()}


def builtin_schemas():
    """One line a tool. Listing a group's tools uses none of its services."""
    toolbox = Toolbox(*(Mock() for _ in signature(Toolbox).parameters))

    def lines(group):
        tools = toolbox.source(Server.model_construct(name="s", builtin=(group,)), Mock()).tools()
        return ",\n".join(f'    "{tool.own_name}": {json.dumps(tool.schema)}' for tool in tools)

    return "{\n" + ",\n".join(f'  "{group}": {{\n{lines(group)}\n  }}' for group in GROUPS) + "\n}\n"


def documents():
    yield "# Every key of every document\n"
    for kind, model in KINDS.items():
        yield from (
            f"## {kind}\n",
            f"{model.__doc__}\n",
            "| Key | Default | Meaning |",
            "|---|---|---|",
            *_keys(model, ""),
            "",
        )


def _keys(model, prefix):
    for name, field in model.model_fields.items():
        key, inner = prefix + (field.alias or name), section_in(field.annotation)
        if key != "kind":
            yield f"| `{key}` | {_default(field)} | {_with_choices(field.description, _choices(field.annotation))} |"
        if inner and inner is not model:
            container = str(field.annotation).partition("[")[0]
            yield from _keys(inner, key + {"tuple": "[].", "dict": ".NAME."}.get(container, "."))


def _default(field):
    value = field.default
    if field.is_required():
        return "required"
    if isinstance(value, BaseModel) or value in (None, (), {}, ""):
        return ""
    if isinstance(value, timedelta):
        value = format_duration(value)
    if isinstance(value, tuple):
        value = value[0] if len(value) == 1 else f"[{', '.join(map(str, value))}]"
    return f"`{str(value).lower() if isinstance(value, bool) else value}`"


def _choices(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return list(annotation)
    parts = get_args(annotation)[: 1 if get_origin(annotation) is Annotated else None]
    return [] if str in parts or get_origin(annotation) is dict else [one for part in parts for one in _choices(part)]


def commands():
    root = typer.main.get_command(build_app())
    yield from ("# epicctl and epicd\n", "## epicd\n", f"{parser().description} It stays in the foreground.\n")
    for option in parser()._actions:
        if option.metavar:  # its default is this machine's
            meaning = option.help.removesuffix(f" ({option.default})")
            yield f"- `{option.option_strings[0]} {option.metavar}`: {meaning[0].upper()}{meaning[1:]}."
    yield "- `--version`: Print the version.\n"
    yield "[Places](../how-to/operations.md#places) gives the defaults.\n\n## epicctl\n"
    yield "It exits with 0 for success, 1 for a failure or a failed check, and 2 for wrong usage. Before a command:\n"
    yield from (*map(_option, root.params), "")
    for name, command in root.commands.items():
        yield from _command(name, command)


def _command(path, command):
    children = getattr(command, "commands", {})
    if not children or command.invoke_without_command:
        arguments = [one for one in command.params if one.param_type_name == "argument"]
        names = [(one.metavar or one.name.upper()) + ("..." if one.nargs < 0 else "") for one in arguments]
        usage = [name if one.required else f"[{name}]" for name, one in zip(names, arguments, strict=True)]
        yield f"### `{' '.join([path, *usage])}`\n\n{command.help}\n"
        described = [f"- `{name}`: {text}" for name, one in zip(names, arguments, strict=True) if (text := _help(one))]
        described += [_option(one) for one in command.params if one not in arguments]
        yield from [*described, ""] if described else []
    for name, child in children.items():
        yield from _command(f"{path} {name}", child)


def _option(option):
    value = "" if option.is_flag else f" {option.metavar or 'VALUE'}"
    return f"- `{', '.join(option.opts)}{value}`: {_help(option)}"


def _help(parameter):
    default = parameter.default
    shown = isinstance(default, str | int | float) and default != "" and not isinstance(default, bool)
    text = _with_choices(parameter.help or "", parameter.type_descriptor.choices or ())
    return f"{text} The default is `{default}`.".strip() if shown else text


def _with_choices(text, choices):
    names = [f"`{getattr(one, 'value', one)}`" for one in choices]
    opening = "One of" if len(names) > 1 else "Only"
    return text if all(name in text for name in names) else f"{text} {opening} {', '.join(names)}.".strip()


def routes():
    yield from ("# Routes and roles\n", "| Route | Who may use it | Where |", "|---|---|---|")
    for method, path, who, _ in ROUTES:
        where = "socket, TCP, tenants" if who.tenants else "socket, TCP" if who.network else "socket"
        yield f"| `{method} {path}` | {', '.join(who.roles) or 'anyone'} | {where} |"


if __name__ == "__main__":
    for name, text in files().items():
        (ROOT / name).parent.mkdir(exist_ok=True)
        (ROOT / name).write_text(text)
