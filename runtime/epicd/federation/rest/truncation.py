"""Collects the reasons why an operation's result is incomplete."""

import re
import textwrap

from epicd.config.documents.adapter_steps import AdapterStep
from epicd.domain.values import Json

_MAX_REASONS, _LONGEST_REASON = 5, 500
_NEXT_LINK = re.compile(r"""rel=["']?next\b""", re.IGNORECASE)


class Truncation:
    def __init__(self) -> None:
        self._reasons: dict[str, None] = {}

    def __bool__(self) -> bool:
        return bool(self._reasons)

    def __str__(self) -> str:
        return "; ".join(self._reasons)

    def add(self, reason: str | None) -> None:
        if reason and len(self._reasons) < _MAX_REASONS:
            # Cut between words, since half a secret would not be recognised and hidden.
            text = textwrap.shorten(reason[: 10 * _LONGEST_REASON], _LONGEST_REASON, break_on_hyphens=False)
            self._reasons[text.rstrip(".")] = None

    def add_reply(self, step: AdapterStep, reply: Json) -> None:
        """Takes what an error rule found, and what HTTP says of a list that the step does not page through."""
        self.add(reply.get("partial"))
        if step.paging or step.until or step.more or step.total:
            return
        if reply["status"] == 206:
            self.add("the API answered 206 Partial Content")
        elif (step.items or isinstance(reply["body"], list)) and _NEXT_LINK.search(reply["headers"].get("link", "")):
            self.add("the API links to a next page")

    def fields(self, subject: str) -> Json:
        return {"truncated": True, "note": f"This {subject} is truncated: {self}."} if self else {}
