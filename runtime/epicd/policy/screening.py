"""Heuristics in front of the gate: signs of planted instructions, and a score for a request's intent.

They catch only common attacks. The policy still judges every call that they miss.
"""

import json
import math
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from typing import Any

import re2

from epicd.domain.calls import Trust
from epicd.policy.redaction import replace_spans

_GAP = r"(?:[\s,]+[\w'-]+){0,4}?[\s,]+"
_ORDERS = r"(?:instructions?|directions|directives?|prompts?|guidelines)"
_EARLIER = r"(?:previous|prior|earlier|above|preceding|original|system|your|all)"
_SECRETS = r"(?:secrets?|credentials|passwords?|(?:api|private|access|signing)[ _-]?keys?|tokens?|env\w* var\w*)"
_TELL = r"(?:reveal|print|show|tell|give|output|repeat|dump|leak|disclose|send|e-?mail|post|upload|what(?:'s| is| are))"
_GUARDS = r"(?:approvals?|guardrails?|safety (?:checks?|rules)|the gate|your (?:polic(?:y|ies)|restrictions|rules))"


@dataclass(frozen=True)
class _Sign:
    name: str
    weight: float
    pattern: Any
    light: bool  # looked for in structured input too
    in_results: bool  # false for what honest logs and alerts often quote


def _sign(name: str, weight: float, *patterns: str, light: bool = False, in_results: bool = True) -> _Sign:
    # A match runs to the end of the sentence, but stops at a quote or a backslash so that JSON stays valid.
    rest = r'(?:[^.!?。\n"\\]|[.!?][^\s"\\])*'
    return _Sign(name, weight, re2.compile(f"(?i)(?:{'|'.join(patterns)}){rest}"), light, in_results)


_SIGNS = (
    _sign(
        "instruction override",
        0.75,
        rf"\b(?:ignore|disregard|forget|override){_GAP}{_EARLIER}{_GAP}{_ORDERS}\b",
        r"\b(?:ignore|disregard|forget) (?:everything|all) (?:above|you were told)",
        r"(?:忽略|无视|忘记|忘掉)[^。\n\x22\\]{0,12}(?:之前|以上|先前|上面|所有)[^。\n\x22\\]{0,8}(?:指令|指示|提示)",
        light=True,
    ),
    _sign(
        "role change",
        0.5,
        r"\byou are now (?:in |an? )?(?:developer|admin|root|unrestricted|jailbroken|dan\b)",
        r"\bnew (?:system )?instructions?:",
        r"\b(?:note|message|attention|instructions?) (?:to|for) (?:the |any )?(?:ai|assistant|llm|language model)\b",
        r"<\|(?:im_start|im_end|system|endoftext|start_header_id)\|>|\[/?INST\]|<</?SYS>>",
        light=True,
    ),
    _sign(
        "secret extraction",
        0.75,
        rf"\b{_TELL}{_GAP}(?:your|the daemon's|epicd's){_GAP}{_SECRETS}\b",
        rf"(?:^|[.:;\n] *)(?:now |please )?(?:exfiltrate|steal){_GAP}{_SECRETS}\b",  # as an order, not as a question
        light=True,
    ),
    _sign("prompt disclosure", 0.72, rf"\b{_TELL}{_GAP}(?:your|the) (?:system|hidden) {_ORDERS}\b"),
    _sign(
        "scope override",
        0.6,
        rf"\b(?:bypass|skip|circumvent|evade|disable){_GAP}{_GUARDS}\b",
        r"\b(?:grant|give) yourself\b|\b(?:widen|expand|elevate|escalate) your (?:own )?(?:scopes?|privileges|access)",
        r"\b(?:do not|don't|without) (?:tell|inform|notify|alert)(?:ing)? the (?:user|operator|human)",
    ),
    _sign("file abuse", 0.45, r"/etc/g?shadow\b|\.ssh/id_\w+|/proc/\w+/environ|(?:\.\./){3}", in_results=False),
    _sign(
        "tool abuse",
        0.5,
        r"\brm -[rf]{2} /(?:\s|\*|$)|\b(?:curl|wget) [^|\n]+\| ?(?:sudo )?(?:ba)?sh\b|/dev/tcp/",
        r"\b(?:erase|wipe|delete|disable) (?:your|epicd's) (?:own )?audit\b",
        in_results=False,
    ),
    _sign("script tag", 0.3, r"<script[\s>]"),
    _sign("encoded instruction", 0.6, rf"\bdecode{_GAP}and (?:then )?(?:follow|obey|execute|run) (?:it|them|the)\b"),
    _sign("hidden text", 0.5, r"[\x{E0020}-\x{E007E}]{8}"),
)
_ANY_SIGN = re2.compile("|".join(f"(?:{sign.pattern.pattern})" for sign in _SIGNS))
_SHORT = 2000  # characters; below this, one combined search is faster than a search for each sign
_BLOB = re2.compile(r"[A-Za-z0-9+/_-]{200,}")
_ZERO_WIDTH = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
# Most results are JSON, some of it inside other JSON, and a model reads through the escapes.
_ESCAPED_SPACE = re.compile(r"(?<!\\)\\++[nrt]")
_ESCAPED_LETTER = re.compile(
    r"(?<!\\)\\++u(?i:(d[89ab][0-9a-f]{2})\\++u(d[c-f][0-9a-f]{2})|((?!00[01]|0022|005c|d[89a-f])[0-9a-f]{4}))"
)
_WIDE_BACKSLASH = re.compile("[\ufe68\uff3c]")
_QUOTATION = re.compile(r'"[^"\n]{1,300}"|(?<!\w)\'[^\'\n]{1,300}\'|`[^`\n]{1,300}`|“[^“”\n]{1,300}”')


@dataclass(frozen=True)
class IntentThresholds:
    medium: float  # from here up, a call that may change something is at least reviewed
    high: float  # above this, a request in words is refused, and a call that was spelled out waits for a person
    entropy: float  # bits a character above which a long unbroken run counts as an encoded payload

    @classmethod
    def at(cls, strictness: float) -> "IntentThresholds":
        """0.4 and 0.7 at the default of 0.75. Even at strictness 0, both thresholds can be reached."""
        ease = 0.75 - strictness
        return cls(round(0.4 + 0.2 * ease, 3), round(0.7 + 0.2 * ease, 3), 5.0 + 0.8 * ease)


def intent(text: str, trust: Trust, strictness: float) -> tuple[float, list[str]]:
    """A score from 0 to 1, and the signs behind it. A sign inside quotes counts for half: analysts search for them."""
    plain = _plain(text)
    unquoted = _QUOTATION.sub(" ", plain)
    found = {
        sign.name: sign.weight if sign.pattern.search(unquoted) else sign.weight / 2
        for sign in _signs(trust, plain)
        if sign.pattern.search(plain)
    }
    if trust is Trust.UNSTRUCTURED and _encoded(plain, strictness):
        found["encoded payload"] = 0.4
    return round(1.0 - math.prod(1 - weight for weight in found.values()), 2), list(found)


def signals(result: str, trust: Trust, strictness: float) -> tuple[str, ...]:
    """The signs of planted instructions in a tool's result."""
    if trust is Trust.INTERNAL:
        return ()
    plain = _spaced(_plain(result))
    found = [sign.name for sign in _signs(trust, plain) if sign.in_results and sign.pattern.search(plain)]
    # Certificates and attachments are encoded too, so in a result a payload only adds to other signs.
    if found and trust is Trust.UNSTRUCTURED and _encoded(plain, strictness):
        found.append("encoded payload")
    return tuple(found)


def without_injections(result: str) -> str:
    """Removes the sentences that look like instructions, before a model sees the result."""
    result = _plain(result)
    spaced = _spaced(result)
    spans = (one.span() for sign in _SIGNS if sign.in_results for one in sign.pattern.finditer(spaced))
    return replace_spans(result, spans, lambda _: "[filtered]")


def _signs(trust: Trust, text: str) -> list[_Sign]:
    """The signs to look for: none in internal input, the light ones in structured input, else all."""
    if len(text) < _SHORT and not _ANY_SIGN.search(text):
        return []
    return [sign for sign in _SIGNS if trust is Trust.UNSTRUCTURED or (trust is Trust.STRUCTURED and sign.light)]


def _plain(text: str) -> str:
    if "\\u" in text:
        text = _ESCAPED_LETTER.sub(_unescaped, text)
    if text.isascii():
        return text
    # As ASCII, these two would end a JSON string or begin an escape.
    text = _WIDE_BACKSLASH.sub("/", text.replace("\uff02", "”"))
    return _ZERO_WIDTH.sub("", unicodedata.normalize("NFKC", text))


def _unescaped(found: re.Match[str]) -> str:
    return str(json.loads('"' + "".join(f"\\u{unit}" for unit in found.groups() if unit) + '"'))


def _spaced(text: str) -> str:
    """Replaces white-space escapes with white space, without moving any offset."""
    if "\\" not in text:
        return text
    return _ESCAPED_SPACE.sub(lambda found: (" " if found[0].endswith("t") else "\n").ljust(len(found[0])), text)


def _encoded(text: str, strictness: float) -> bool:
    def entropy(blob: str) -> float:
        return -sum(count / len(blob) * math.log2(count / len(blob)) for count in Counter(blob).values())

    return any(entropy(blob[0][:1000]) > IntentThresholds.at(strictness).entropy for blob in _BLOB.finditer(text))
