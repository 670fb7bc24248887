"""Builds the unified diff that an approver sees, or explains why it is unfit for approval."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from epicd.config.references import SHORTEST_SECRET
from epicd.domain.errors import TooLargeError
from epicd.domain.values import digest
from epicd.policy.active_config import ActiveConfig
from epicd.policy.personal_detector import personal_detector
from epicd.tools.files.alignment import LineMatcher
from epicd.tools.files.masking import MARK, mask_secrets
from epicd.tools.files.text import lines_of

MAX_DIFF = 4 << 20  # characters
MAX_DIFF_TO_APPROVE = 256 << 10
_MAX_LISTED, _MAX_TRACKED = 10, 100
_ONE_VALUE = re.compile(r"[\w+/=.:@~%!#*^-]+|[\d ()+.-]+", re.ASCII)  # cannot hold a second command
_MARKS = re.compile(r"\[secret\]+(?:#\d+)?")  # a later pass of the redactor may add a bracket or a number
# Python calls these printable, but they are invisible: fillers, joiners and variation selectors.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")


@dataclass(frozen=True)
class FileDiff:
    text: str
    obstacle: str | None = None  # why the diff is unfit for approval


def fingerprint(diff: str) -> str:
    """Hash what an approver must see: the file name, each added line, and the presence of every other line."""
    lines = _MARKS.sub(MARK, diff).split("\n")
    return digest([line if number < 2 or line[:1] == "+" else line[:1] for number, line in enumerate(lines)])


def deletion_diff(path: str, size: int) -> FileDiff:
    note = f"# The whole file is deleted: {size:,} bytes, not shown.\n"
    return FileDiff(f"--- a/{make_visible(path)}\n+++ /dev/null\n{note}")


def make_diff(
    path: str, before: str | None, after: str | None, active: ActiveConfig, secrets: Sequence[object]
) -> FileDiff:
    """None means that the file does not exist. `secrets` are those that the gate found in the arguments."""
    texts = [before or "", after or ""]
    crlf = any("\n" in text for text in texts) and all(text.count("\n") == text.count("\r\n") for text in texts)
    texts = [text.replace("\r\n", "\n") for text in texts] if crlf else texts
    groups = list(LineMatcher(*map(lines_of, texts)).get_grouped_opcodes())
    changes = [code for group in groups for code in group if code[0] != "equal"]
    removed = [number for _, start, end, _, _ in changes for number in range(start, end)]
    added = [number for _, _, _, start, end in changes for number in range(start, end)]

    old, new = (mask_secrets(text, active.redactor, numbered=False) for text in texts)
    # A value stays secret even if the key that marked it as secret is renamed.
    moved = {value for number in removed for value in old.hidden.get(number, ())}
    tracked = sorted(value for value in {*moved, *map(str, secrets)} if _is_one_secret(value))[:_MAX_TRACKED]
    old_lines, new_lines = (lines_of(_mask_values(tracked, side.text)) for side in (old, new))
    name = make_visible(path)
    names = ["/dev/null" if text is None else f"{side}/{name}" for side, text in (("a", before), ("b", after))]
    hunks = "".join(line for group in groups for line in _hunk(group, old_lines, new_lines))
    if len(hunks) > MAX_DIFF:
        raise TooLargeError(f"the diff would be larger than {MAX_DIFF >> 20} MiB; make the change in parts")

    escaped = [number for number in added if make_visible(line := new_lines[number].removesuffix("\n")) != line]
    notes = [
        crlf and groups and "Lines end in CRLF.",
        before == after and "Nothing changes.",
        escaped and f"Invisible characters are spelled out, on {_lines(escaped)}.",
        (some := [n for n in added if MARK in new_lines[n]]) and f"What looks secret is not shown, on {_lines(some)}.",
    ]
    text = f"--- {names[0]}\n+++ {names[1]}\n{hunks}" + "".join(f"# {note}\n" for note in notes if note)
    fresh = set().union(*new.hidden.values()) - set().union(*old.hidden.values())
    unseen = {value for value in fresh if not _is_one_value(value)}
    opaque = [number for number in added if not unseen.isdisjoint(new.hidden.get(number, ()))]
    return FileDiff(text, _obstacle(text, opaque, active, secrets))


def make_visible(text: str) -> str:
    """Escape characters that could move a cursor, reorder a line, pass for a space or be invisible."""
    if text.isprintable() and not _BLANK.search(text):
        return text
    plain = {char for char in set(text) if char == "\t" or (char.isprintable() and not _BLANK.match(char))}
    return "".join(char if char in plain else char.encode("unicode_escape").decode() for char in text)


def _obstacle(diff: str, opaque: list[int], active: ActiveConfig, secrets: Sequence[object]) -> str | None:
    if len(diff) > MAX_DIFF_TO_APPROVE:
        return f"its diff is too large to be read (the limit is {MAX_DIFF_TO_APPROVE >> 10} KiB); make it in parts"
    if opaque:
        return f"more than a single value looks secret, and would not be shown, on {_lines(opaque)}"
    if fingerprint(active.redactor.without_secrets(diff, secrets)) != fingerprint(diff):
        return "a part of its diff looks secret, and would not be shown"
    runtime = active.config.runtime
    if runtime.roles and not all(map(_is_one_value, _personal_additions(diff, runtime.personal_fields))):
        return "more than a single value looks personal, and only an admin would be shown it"
    return None


def _personal_additions(diff: str, fields: Iterable[str]) -> Iterator[str]:
    position, sign = 0, "-"
    for start, end in sorted(personal_detector(fields).spans(diff)):
        if (last_end := diff.rfind("\n", position, start)) >= 0:
            sign = diff[last_end + 1]
        position = start
        if sign == "+" or "\n" in diff[start:end]:
            yield diff[start:end]


def _hunk(group: Sequence[tuple[str, int, int, int, int]], old: list[str], new: list[str]) -> Iterator[str]:
    yield f"@@ -{_range(group[0][1], group[-1][2])} +{_range(group[0][3], group[-1][4])} @@\n"
    for kind, old_start, old_end, new_start, new_end in group:
        sides = [("-", old[old_start:old_end]), ("+", new[new_start:new_end])]
        for sign, lines in [(" ", sides[0][1])] if kind == "equal" else sides:
            for line in lines:
                end = "\n" if line.endswith("\n") else "\n\\ No newline at end of file\n"
                yield sign + make_visible(line.removesuffix("\n")) + end


def _range(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _lines(numbers: list[int]) -> str:
    named = ", ".join(str(number + 1) for number in numbers[:_MAX_LISTED])
    more = f" and {len(numbers) - _MAX_LISTED:,} more" if len(numbers) > _MAX_LISTED else ""
    return f"line{'s' * (len(numbers) > 1)} {named}{more}"


def _mask_values(secrets: Sequence[str], text: str) -> str:
    if not secrets:
        return text
    return re.sub("|".join(map(re.escape, [MARK, *sorted(secrets, key=len, reverse=True)])), MARK, text)


def _is_one_value(text: str) -> bool:
    return bool(_ONE_VALUE.fullmatch(text))


def _is_one_secret(text: str) -> bool:
    return len(text) >= SHORTEST_SECRET and _is_one_value(text)
