"""Checks a Server's commands when they are loaded."""

import re
from collections.abc import Iterator
from pathlib import PurePath

from epicd.config import templates
from epicd.config.adapters.checks import Scope, parameter_fault
from epicd.config.commands.argv import format_fault, parameters_read
from epicd.config.documents.commands import Command
from epicd.config.documents.server import Server
from epicd.config.yaml12 import KeyPath, Problem

_SHELLS = {"sh", "ash", "bash", "dash", "ksh", "zsh"}
_CONSTRAIN = "give it a format such as ip or unit, an enum, or a pattern between ^ and $"
_UNNAMED_READ = re.compile(r"(?<![\w.])args\b(?!\.\??\w+\b(?!\())")
_CHANGING = re.compile(r"(?<![\w.])(uuid|moment)\s*\(")


def check_commands(server: Server) -> Iterator[Problem]:
    for name, command in server.commands.items():
        path = ("commands", name)
        yield from _parameters(path, command, privileged=server.privileged)
        problems = list(_templates((*path, "run"), command))
        yield from problems or _shell_scripts((*path, "run"), command)
        if server.privileged and "/" in command.program and not command.program.startswith("/"):
            yield (*path, "run"), "a privileged program is given by its name or its full path"
        if server.privileged and command.groups:
            yield (*path, "groups"), "a privileged command runs as root, so it needs no groups"


def _parameters(path: KeyPath, command: Command, *, privileged: bool) -> Iterator[Problem]:
    for name, parameter in command.parameters.items():
        place = (*path, "parameters", name)
        if problem := parameter_fault(parameter):
            yield place, problem
        elif parameter.default is not None and (problem := format_fault(parameter, parameter.default)):
            yield place, f"its default {problem}"
        elif privileged and parameter.is_free_text:  # nft, for one, joins its arguments and parses them again
            yield place, f"{name} would pass any text to a program that runs as root; {_CONSTRAIN}"


def _templates(path: KeyPath, command: Command) -> Iterator[Problem]:
    scope = Scope({"args": command.parameters})
    for index, item in enumerate(command.run):
        place, words = (*path, index), [item] if isinstance(item, str) else list(item.add)
        when = None if isinstance(item, str) else item.when
        if problems := [*scope.expression(place, when), *scope.template(place, words)]:
            yield from ((place, problem) for _, problem in problems)
            continue
        code = re.sub(templates.QUOTED, '""', " ".join([when or "", *templates.expressions(words)]))
        if _UNNAMED_READ.search(code):  # the checks on a value follow its name
            yield place, "read each parameter as args.NAME"
        if changing := _CHANGING.search(code):
            yield place, f"{changing[1]}() cannot go here, since the argv that is approved must be the one that runs"


def _shell_scripts(path: KeyPath, command: Command) -> Iterator[Problem]:
    shell, takes_script = None, False
    for index, item in enumerate(command.run):
        for word in [item] if isinstance(item, str) else item.add:
            if shell is None:
                shell = word if PurePath(word).name in _SHELLS else None
            elif word.startswith("-"):
                takes_script |= bool(re.fullmatch(r"-[a-z]*c[a-z]*", word))
            elif takes_script:
                for name in (name for name, one in parameters_read(command, word).items() if one.is_free_text):
                    fix = f'pass it after the script and read it as "$1", or {_CONSTRAIN}'
                    yield (*path, index), f"{shell} would run args.{name} as code; {fix}"
                return
