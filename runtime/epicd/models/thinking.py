"""Removes the reasoning that some models write before their answer, as a leading `<think>` block."""

import re

from epicd.domain.chat import TextListener

_TAGS = ("think", "thinking", "thought")
_BLOCKS = re.compile(rf"(?:\s*<({'|'.join(_TAGS)})>.*?(?:</\1>\s*|\Z))+", re.DOTALL | re.IGNORECASE)


def without_thinking(text: str) -> str:
    """A block that is never closed runs to the end."""
    found = _BLOCKS.match(text)
    return text[found.end() :] if found else text


class ThinkingFilter:
    """Passes a stream's text to the listener, from where the answer begins."""

    def __init__(self, listener: TextListener) -> None:
        self._listener = listener
        self._held: str | None = ""  # None once the answer has begun
        self._is_inside = False

    def __call__(self, piece: str) -> None:
        self._listener(piece if self._held is None else self._hold(self._held + piece, piece))

    def _hold(self, text: str, piece: str) -> str:
        self._held = text
        if self._is_inside and ">" not in piece:  # spares a scan of the whole block for each piece
            return ""
        self._is_inside = not without_thinking(f"{text}.")
        answer = without_thinking(text)
        if any(f"<{tag}>".startswith(answer.lstrip().lower()) for tag in _TAGS):
            return ""
        self._held = None
        return answer
