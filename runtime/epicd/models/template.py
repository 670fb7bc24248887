"""A model's chat template, and the format of tool calls that it shows. Runs in the worker only."""

import json
import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from llama_cpp.llama_chat_format import Jinja2ChatFormatter

from epicd.domain.errors import ModelError
from epicd.domain.models import CallFormat, ModelPrompt
from epicd.domain.values import Json

_PLAIN = "{% for message in messages %}{{ message.content }}\n{% endfor %}"
_ZERO_WIDTH_SPACE = "\u200b"
_PROBE_TOOL = {"name": "@tool@", "description": "@purpose@", "parameters": {"type": "object", "properties": {}}}
_PROBE_NAME, _PROBE_ARGUMENTS = "@call@", {"@key@": 1}
_QUESTION = {"role": "user", "content": "@question@"}


class ChatTemplate:
    def __init__(self, source: str | None, bos: str, eos: str, special: Sequence[str]) -> None:
        try:
            self._formatters = {
                open_reply: Jinja2ChatFormatter(source or _PLAIN, eos, bos, add_generation_prompt=open_reply)
                for open_reply in (True, False)
            }
        except Exception as error:  # Jinja's errors, and whatever a template's own code raises.
            raise ModelError(f"the model's chat template cannot be read: {error}") from error
        self._has_system = "@system@" in self._probe([{"role": "system", "content": "@system@"}, _QUESTION])
        self.call_format = self._native_format() or CallFormat()
        syntax = str(vars(self.call_format)) if self.call_format.native else ""
        self._in_prompts = _any_of(special)
        self._in_replies = _any_of([text for text in special if text not in syntax])

    def prompt(self, prompt: ModelPrompt) -> str:
        system, *turns = (_escaped(self._in_prompts, text) for text in (prompt.system, *prompt.turns))
        messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(turns)]
        if self._has_system:
            messages.insert(0, {"role": "system", "content": system})
        else:
            messages[0]["content"] = f"{system}\n\n{turns[0]}"
        tools = [json.loads(_escaped(self._in_prompts, json.dumps(one, ensure_ascii=False))) for one in prompt.tools]
        return self._render(messages, tools)

    def reply(self, text: str) -> str:
        """Escapes every special token except those of the call format."""
        return _escaped(self._in_replies, text)

    def _render(self, messages: Any, tools: Sequence[Json] = (), *, open_reply: bool = True) -> str:
        functions: Any = [{"type": "function", "function": one} for one in tools] or None
        try:
            return self._formatters[open_reply](messages=messages, tools=functions, enable_thinking=False).prompt
        except Exception as error:
            raise ModelError(f"the model's chat template failed: {error}") from error

    def _probe(self, messages: Any, tools: Sequence[Json] = (), *, open_reply: bool = True) -> str:
        try:
            return self._render(messages, tools, open_reply=open_reply)
        except ModelError:
            return ""

    def _native_format(self) -> CallFormat | None:
        """Renders one call and then two, and reads off the text around them. None unless arguments are JSON."""
        asked = self._probe([_QUESTION], [_PROBE_TOOL])
        one, two = (self._around_calls(count) for count in (1, 2))
        if "@purpose@" not in asked or len(one) != 3:
            return None
        # A text reply shows where the reply's header ends. The prompt already has that header.
        plain = self._probe([_QUESTION, {"role": "assistant", "content": "@text@"}], [_PROBE_TOOL], open_reply=False)
        opening = one[0][sum(1 for _ in takewhile(bool, map(str.__eq__, plain, one[0]))) :]
        return CallFormat(opening, one[1], two[2] if len(two) == 5 else "", one[2], native=True)

    def _around_calls(self, count: int) -> list[str]:
        function = {"name": _PROBE_NAME, "arguments": _PROBE_ARGUMENTS}
        calls = [{"id": f"call0000{number}", "type": "function", "function": function} for number in range(count)]
        reply = {"role": "assistant", "content": "", "tool_calls": calls}
        text = self._probe([_QUESTION, reply], [_PROBE_TOOL], open_reply=False)
        return re.split(rf'{_PROBE_NAME}|\{{"@key@": ?1\}}', text)


def _any_of(texts: Sequence[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, texts)) or "(?!)")


def _escaped(special: re.Pattern[str], text: str) -> str:
    """Splits each special token's text, so that the tokenizer reads it as plain text."""
    return special.sub(lambda found: _ZERO_WIDTH_SPACE.join(found[0]), text)
