"""Redacts a remote agent's events, in which a secret may be split over several pieces of text."""

import re
from collections import deque
from collections.abc import Iterator
from typing import Any

from epicd.domain.values import Json
from epicd.policy.redaction import Redactor

_CONTEXT = 4000  # characters; enough for a private key
_MAX_HELD = 500
_UNFINISHED = re.compile(r"[!-~]{0,1000}")  # matched backwards
_TEXT_KEYS = ("text", "content")


class EventRedactor:
    """Holds a piece until its last word has ended, since the start of a secret cannot be recognised alone."""

    def __init__(self) -> None:
        self._earlier = ""  # the end of the text that has been released
        self._later = ""  # the text of the held events
        self._held: deque[tuple[Json, int]] = deque()  # each with the length of its text

    def feed(self, event: Json, redactor: Redactor) -> list[Json]:
        """Returns the events that can now be shown, in order."""
        text = "".join(_texts(event))
        self._held.append((event, len(text)))
        self._later += text
        may_continue = _is_piece(event) and len(self._held) < _MAX_HELD
        unfinished = _UNFINISHED.match(self._later[::-1]) if may_continue else None
        return self.release(redactor, keep=unfinished.end() if unfinished else 0)

    def release(self, redactor: Redactor, keep: int = 0) -> list[Json]:
        """Releases each event that has none of the last `keep` characters."""
        shown = []
        while self._held and len(self._later) - self._held[0][1] >= keep:
            shown.append(redactor.without_secrets(self._redact(self._held.popleft()[0], redactor)))
        return shown

    def _redact(self, value: Any, redactor: Redactor, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: self._redact(item, redactor, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self._redact(item, redactor) for item in value]
        if not (isinstance(value, str) and key in _TEXT_KEYS):
            return value
        earlier, self._earlier = self._earlier, (self._earlier + value)[-_CONTEXT:]
        self._later = self._later[len(value) :]
        return redactor.without_secrets_between(earlier, value, self._later[:_CONTEXT])


def _is_piece(event: Json) -> bool:
    chunk = event.get("artifactUpdate")
    return not chunk.get("lastChunk") if isinstance(chunk, dict) else event.get("type") == "message"


def _texts(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _texts(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, str) and key in _TEXT_KEYS:
        yield value
