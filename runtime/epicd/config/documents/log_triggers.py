"""The parts of a `tail` or `journal` trigger."""

import re
from collections.abc import Sequence
from typing import Annotated

from pydantic import BeforeValidator, Field, WithJsonSchema

from epicd.config.documents.fields import Duration, Many, Section, Text, checked_by
from epicd.domain import patterns
from epicd.domain.names import did_you_mean

_EVENT_FIELDS = ("count", "lines")


def _pattern(text: str) -> None:
    if fault := patterns.pattern_fault(text):
        hint = "; write fail2ban's <HOST> as (?P<ip>\\S+)" if "<HOST>" in text else ""
        raise ValueError(f"not a valid RE2 pattern: {fault}{hint}")
    if re.search(r"(?<![?P])<(HOST|ADDR)>", text):
        raise ValueError(r"<HOST> and <ADDR> are fail2ban's; write a named group, such as (?P<ip>\S+)")
    if text.endswith("\n"):
        raise ValueError("the pattern ends in a newline, which no line does; in YAML write >- in place of > or |")
    names = re.findall(r"\(\?P?<(\w+)>", text)
    if twice := next((name for name in patterns.compiled(text).groupindex if names.count(name) > 1), None):
        raise ValueError(f'two groups are named "{twice}"; give match a list, with a pattern for each form')
    if taken := patterns.compiled(text).groupindex.keys() & _EVENT_FIELDS:
        raise ValueError(f'the event has its own "{min(taken)}"; give the group another name')


def _log_path(text: str) -> None:
    if not text or text.endswith("/") or "*" in text:
        raise ValueError('name one file, such as "/var/log/auth.log"; its rotated files are found without a pattern')


def _field(text: str) -> None:
    if not re.fullmatch(r"(?!__)[A-Z_][A-Z0-9_]{0,63}", text):
        raise ValueError(f'"{text}" is not a field of the journal; those are in capitals, such as _COMM')


Patterns = Annotated[Many[Annotated[Text, Field(max_length=10_000), checked_by(_pattern)]], Field(max_length=100)]
LogPath = Annotated[str, checked_by(_log_path)]
_Name = Annotated[Text, Field(min_length=1, max_length=255)]
_SCALARS = ["string", "integer"]
_Values = Annotated[
    tuple[Text, ...],
    Field(min_length=1),
    BeforeValidator(lambda value: [str(value)] if isinstance(value, str | int) else value),
    WithJsonSchema({"type": [*_SCALARS, "array"], "items": {"type": _SCALARS}}),
]


class JournalFilter(Section):
    """An entry must fit each key that is given, and any one value in a key's list."""

    unit: Many[_Name] = ()
    """The systemd units whose entries to read, such as `ssh.service`."""
    identifier: Many[_Name] = ()
    """The syslog identifiers whose entries to read. Any local user can log under any identifier."""
    fields: dict[Annotated[str, checked_by(_field)], _Values] = Field(default={})
    """Other fields that an entry must have, such as `{_COMM: sshd, _UID: 0}`."""
    directory: str | None = None
    """A folder of journal files to read in place of this host's journal, such as `/var/log/journal/remote`."""

    def __str__(self) -> str:
        fields = (f"{name}={value}" for name, values in self.fields.items() for value in values)
        return " ".join(filter(None, [self.directory, *self.unit, *self.identifier, *fields]))


class Threshold(Section):
    count: int = Field(ge=1, le=10_000)
    """How many matching lines fire the trigger. The count then starts again."""
    within: Duration
    """The time within which those lines must be written."""
    by: Many[str] = ()
    """The named groups to count by, such as `ip`. Without any, all matching lines count together."""


def check_groups(match: Sequence[str], threshold: Threshold) -> None:
    for pattern in match or [""]:
        groups = patterns.compiled(pattern).groupindex
        if missing := next((name for name in threshold.by if name not in groups), None):
            hint = did_you_mean(missing, groups) or f"; write it as (?P<{missing}>...)"
            raise ValueError(f'threshold counts by "{missing}", so each pattern of match needs that group{hint}')
