"""Stricter checks for the embedded model's arguments, since a small model copies words where they do not belong."""

import re
from typing import Any

from epicd.domain.names import wordset
from epicd.domain.values import Json, shorten
from epicd.knowledge.stemming import light_stem
from epicd.planner.checks.support import SupportCheck
from epicd.planner.profile import profile_of
from epicd.planner.rules.retrieved import described_in, facts_in, is_retrieved
from epicd.planner.text import lexicon, synonyms
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.text.quantities import convert
from epicd.planner.text.words import (
    IDENTIFIERS,
    STRUCTURED,
    alphanumeric,
    kind_of,
    name_words,
    parts_of,
    refang,
    split,
    stems,
)
from epicd.planner.values import hints
from epicd.planner.values.candidates import mentions
from epicd.planner.values.slots import Path, Slot, leaves, method_of, slots_of, takes_a_query

_VERY_ALIKE = 0.55  # the cosine at which an unused word names one of a parameter's choices
_WORD_WEIGHT = 0.4  # the weight of an unused ordinary word; a number or an identifier has 1
_URL_WEIGHT = 1.5  # at most, for the unused parts of one URL
_EXCLUDING = lexicon.NEGATIONS | wordset("exclude skip ignore ignoring drop")
_NEGATING = re.compile(r"(?i)!|<>|(?<!\S)-\w|= ?0\b|\b(?:not|no|null|empty|false|unless|absent|unresolved)\b")


class ArgumentReview(SupportCheck):
    def is_wanted(self, path: Path, value: Any, arguments: Json) -> bool:
        """Whether an optional value is supported by words that no other value has used."""
        spare = self.unused_words(arguments, without=path)
        is_sound = all(self._is_sound(slot, leaf, spare) for slot, leaf in self.leaves(path, value))
        return is_sound and not self._is_taken(path, value, arguments) and self.is_supported(path, value, arguments)

    def is_made_up(self, slot: Slot, value: Any, arguments: Json) -> bool:
        """Whether a required value has no source, or only describes a name, as `the jump host` does."""
        parsed, lows = self.parsed, str(value).lower().split()
        if slot.expects & {"host", "user", "ip", "path"} and lows and all(map(str.isalpha, lows)):
            places = [at for at, low in enumerate(parsed.lows) if low == lows[0]]
            follows_an_article = any(parsed.low(at - 1) in lexicon.DESCRIBING for at in places)
            if synonyms.things(stems(str(value))) or (follows_an_article and all(map(self.embedder.knows, lows))):
                return True
        if self._is_a_setting(slot, value):
            return False
        lacks_a_number = slot.kind == "number" and not parsed.quantities and str(value) not in slot.description
        lacks_a_time = slot.expects & hints.MOMENTS and not (parsed.moments or re.search(r"\d{4}", parsed.text))
        if lacks_a_number or lacks_a_time:
            return value != slot.default and not self.is_stated(slot, value)
        is_the_order = len(lows) > 2 and " ".join(parsed.text.lower().split()).startswith(" ".join(lows))
        if is_the_order and profile_of(self.tool).is_known_to_change and not slot.takes_a_query:
            return True
        joined = name_words(str(value)[:200]) if str(value) not in parsed.text else []
        if len(joined) > 1 and joined == parsed.lows[: len(joined)] and profile_of(self.tool).changes:
            return True  # the order's first words, joined into a name
        is_a_name = slot.kind == "text" and slot.label.rpartition(" ")[2] in ("name", "id") and len(lows) == 1
        if is_a_name and len(joined) > 1 and not {*joined} <= {*name_words(parsed.text)}:
            return not self.is_stated(slot, value)  # as `my-printer` is, where the request says `printer`
        if slot.kind == "text" and slot.is_called(light_stem(" ".join(lows))):
            return True
        is_taken = isinstance(value, str) and any(value == one for path, one in arguments.items() if path != slot.name)
        if (is_taken and parsed.text.count(value) == 1) or self._is_about_something_else(slot, value):
            return True
        if slot.expects & {"host", "user", "ip"} and profile_of(self.tool).changes and value != slot.default:
            return not all(self.is_stated(*leaf) for leaf in self.leaves(slot.path, value))
        return value != slot.default and not self.is_supported(slot.path, value, arguments)

    def is_relevant_query(self, query: str) -> bool:
        """A query with none of the request's words was copied from the schema, unless a result suggested it."""
        return bool(stems(query[:4000]) & self.parsed.all_stems or (stems(query[:80]) and self.task.calls))

    def omitted_from(self, query: str, request: str) -> str:
        """A negation, quotation, address, column's name or plain number that the request has and the query lacks."""
        parsed, written = ParsedText(request, self.parsed.now), alphanumeric(query)
        words = [one.text for one in parsed.words if one.kind in STRUCTURED - {"url"} or "_" in one.text]
        if not any(slot.kind == "number" for slot in slots_of(self.tool.described_schema)):
            plain = (one.first for one in parsed.quantities if not one.unit and one.value > 1)
            plain = (at for at in plain if at not in parsed.dated and parsed.low(at + 1) not in ("%", "percent"))
            words += [parsed.lows[at] for at in plain if parsed.lows[at].isdecimal()]
        values = [*(one.text for one in parsed.quotes), *(part for one in words for part in parts_of(one))]
        if not _NEGATING.search(query):
            values += [parsed.words[at].text for at in sorted(parsed.find(_EXCLUDING) - parsed.quoted)]
        return next((shorten(one, 100) for one in values if alphanumeric(one) not in written), "")

    def invents_text(self, arguments: Json) -> bool:
        """Whether most of the words of some text, such as a file's content, are the model's own."""
        written = (stems(text[:4000]) for text in self._unstated_texts(arguments))
        return any(2 * len(own & self.parsed.all_stems) < len(own) > 2 for own in written)

    def normalize(self, slot: Slot, value: Any) -> Any:
        """Restore a name's spelling, remove its label, convert a unit, and drop list items that the request lacks."""
        if isinstance(value, list):
            items = [one for at, one in enumerate(value) if not isinstance(one, str) or one not in value[:at]]
            unsaid = [one for one in items if isinstance(one, str) and not stems(one) & self.parsed.all_stems]
            kept = [one for one in items if one not in unsaid or self.is_stated(slot.item, one)]
            return (kept or items) if slot.item.kind == "text" else value
        if slot.unit and slot.kind == "number":  # A small model copies the 15 of `15 min` into seconds.
            amounts = {one.value: convert(one, slot.unit) for one in self.parsed.quantities}
            return value if value in amounts.values() else amounts.get(value) or value
        if not isinstance(value, str) or slot.takes_a_query or slot.kind != "text":
            return value
        words = split(value := value if lexicon.is_prose(slot.label) else refang(value))
        if len(words) == 2 and words[1].text == "?":
            return words[0].text
        if len(words) == 2 and words[0].text.islower() and words[0].kind == "word" and " " in value:
            is_marked = words[1].kind in IDENTIFIERS | {"number"} or "-" in words[1].text
            return words[1].text if is_marked and not lexicon.is_prose(slot.label) else value
        if 2 < len(value) < 40 and value.isalpha() and light_stem(value.lower()) not in self.parsed.all_stems:
            typed = (one.text for one in self.parsed.words[:400] if len(one.text) == len(value) + 1)
            fuller = (one for one in typed if any(one[:at] + one[at + 1 :] == value for at in range(1, len(one))))
            value = next(fuller, value)  # The model dropped a letter.
        spelled = (self.parsed.words[at].text for at in self.parsed.identifiers if value not in self.parsed.text)
        return next((one for word in spelled for one in (word, *parts_of(word)) if one.lower() == value.lower()), value)

    def unexplained(self, arguments: Json) -> float:
        """How much of the request a call leaves unexplained."""
        own = [f"{slot.name} {slot.gist} {value}" for slot, value in leaves(self.tool.described_schema, arguments)]
        own += [one.request for one in self.task.examples if one.tool == self.tool.name]
        known = stems(" ".join([self.tool.own_name, self.tool.description[:400], *own])[:4000])
        parsed, things = self.parsed, synonyms.things(known)
        # An identifier that the model made up is no better than one that it left out.
        weight = float(sum(kind_of(text) == "code" for text in self._unstated_texts(arguments)))
        weight += parsed.text.strip() in map(str, arguments.values()) and not parsed.query  # A copy explains nothing.
        for url in (word.text for word in parsed.words[:400] if word.kind == "url"):
            left = [one for one in parts_of(url.partition("?")[0]) if not stems(one[:200]) <= known]
            weight += min(sum(1 if re.search(r"\d", one) else _WORD_WEIGHT / 2 for one in left), _URL_WEIGHT)
        for at in (at for at in self.unused_words(arguments) if parsed.words[at].kind != "url"):
            word, found = parsed.words[at], stems(parsed.lows[at][:200])
            if word.kind != "word" or at in parsed.quoted:
                weight += len(found - known) / max(len(found), 1) / (3 if at in parsed.quoted else 1)
            elif not (found & known or synonyms.things(found) & things or word.low in lexicon.READING_VERBS):
                weight += 0 if takes_a_query(self.tool) else _WORD_WEIGHT  # A query says it in its own language.
        return weight

    def unused_values(self, arguments: Json) -> set[int]:
        """The unused words that look like values: numbers, identifiers, names, and quoted or listed words."""
        parsed, method = self.parsed, method_of(self.tool)

        def stands_out(at: int) -> bool:
            is_a_name = parsed.words[at].text[0].isupper() and not parsed.starts_sentence(at)
            is_introduced = parsed.low(at - 1) in lexicon.QUOTE_MARKS | {"and"}
            is_introduced |= parsed.low(at - 1) == "," and parsed.low(at + 1) in (",", "and")
            is_a_choice = method is not None and parsed.lows[at] in method.options
            return parsed.words[at].kind != "word" or is_a_name or is_introduced or is_a_choice

        return set(filter(stands_out, self.unused_words(arguments)))

    def _is_taken(self, path: Path, value: Any, arguments: Json) -> bool:
        """Whether the request has this text only inside another value, as it has `web` in `web-01`."""
        others = [str(one) for slot, one in leaves(self.tool.described_schema, arguments) if slot.path != path]
        text = value.lstrip("#") if isinstance(value, str) else ""
        return bool(text) and 0 < sum(one.count(text) for one in others) >= self.parsed.text.count(text)

    def _is_a_setting(self, slot: Slot, value: Any) -> bool:
        """Whether the value names no target, so that the model may know it: a listed kind, or an end of a range."""
        if slot.kind == "number":
            return value in (0, -1) and bool(slot.role) and not profile_of(self.tool).changes
        is_listed = re.search(rf"(?<![\w/]){re.escape(str(value))}(?![\w/])", slot.description)
        return slot.names_a_kind and bool(is_listed)

    def _unstated_texts(self, arguments: Json) -> list[str]:
        texts = (one for one in leaves(self.tool.described_schema, arguments) if one[0].kind == "text")
        return [str(value) for slot, value in texts if not (slot.takes_a_query or self.is_stated(slot, value))]

    def _is_sound(self, slot: Slot, value: Any, spare: list[int]) -> bool:
        if spans := mentions(slot, value, self.parsed):
            is_a_word = slot.is_an_id and str(value).isalpha() and str(value).islower()
            if is_a_word and not slot.name_stems & self.parsed.all_stems:
                return False
            return slot.kind not in ("text", "number") or any(at in spare for one in spans for at in one.places)
        if value == slot.default and not slot.required:
            return False
        if self.is_stated(slot, value):
            is_by_chance = slot.kind == "number" and not slot.name_stems & self.parsed.all_stems
            has_results = not all(map(is_retrieved, (*self.task.background, *self.task.calls)))
            return not (is_by_chance and has_results) and not self._is_about_something_else(slot, value)
        if slot.kind == "choice":
            said = stems(" ".join(self.parsed.lows[at] for at in spare)[:4000])
            is_begun = any(len(one) > 2 and alphanumeric(value).startswith(one) for one in said)
            is_named = is_begun or bool((stems(str(value)) | slot.name_stems) & said)
            return is_named or self.similarity(str(value), spare) >= _VERY_ALIKE
        if slot.kind != "text" or slot.takes_a_query or slot.expects & hints.MOMENTS:
            return value != "" and not (slot.kind == "number" and slot.unit)  # The rules convert amounts.
        # Other text may be the request's words in the form that the schema's examples show.
        is_a_name = len(split(value)) < 8 and kind_of(value) not in IDENTIFIERS - {"code"}
        is_a_name &= not lexicon.is_prose(slot.label)
        return is_a_name and bool(slot.examples or stems(value) & self.parsed.all_stems)

    def _is_about_something_else(self, slot: Slot, value: Any) -> bool:
        """Whether the value comes from retrieved context that does not define what the request describes."""
        retrieved = [call for call in self.task.background if is_retrieved(call)]
        if not retrieved or self.tracer.source(slot, value).call not in {call.id for call in retrieved}:
            return False
        return described_in(self.parsed, slot, facts_in(retrieved)) is None
