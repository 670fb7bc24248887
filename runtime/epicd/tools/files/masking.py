"""Masks the secrets in a whole file, keeping its lines. The gate sees only excerpts, and misses part of a key."""

import re
from dataclasses import dataclass

from epicd.policy.redaction import Redactor, SecretMarkers
from epicd.policy.secret_detector import SECRET

MARK = "[secret]"
_WITHIN_A_LINE = re.compile(r"[^\r\n]+")


@dataclass(frozen=True)
class MaskedText:
    text: str  # same number of lines as the original
    hidden: dict[int, list[str]]  # the whole secrets that touch each line (from 0), except configured ones


def mask_secrets(text: str, redactor: Redactor, *, numbered: bool = True) -> MaskedText:
    mark = SecretMarkers(text) if numbered else lambda _: MARK
    known = redactor.without_known(text, mark)
    if known.count("\n") != text.count("\n"):  # a multi-line secret is also known line by line
        known = "\n".join(redactor.without_known(line, mark) for line in text.split("\n"))
    pieces: list[str] = []
    hidden: dict[int, list[str]] = {}
    position = line = 0
    for start, end in sorted(SECRET.spans(known), key=lambda span: (span[0], -span[1])):
        if end <= position:
            continue
        start = max(start, position)
        secret, first = known[start:end], line + known.count("\n", position, start)
        line = first + secret.count("\n")
        for number in range(first, line + 1):
            hidden.setdefault(number, []).append(secret)
        pieces += [known[position:start], _WITHIN_A_LINE.sub(mark(secret), secret)]
        position = end
    return MaskedText("".join([*pieces, known[position:]]), hidden)
