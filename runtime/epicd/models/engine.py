"""The `LanguageModel` protocol on llama.cpp, with grammars from llguidance. Runs in the worker only."""

import json
import math
import os
from collections import defaultdict
from collections.abc import Sequence

import llama_cpp as llama
import numpy as np
from llguidance import LLMatcher
from llguidance.llamacpp import lltokenizer_from_vocab

from epicd.domain.errors import InvalidError, ModelError
from epicd.domain.models import CallFormat, ModelPrompt, ModelSettings, ProgressCallback
from epicd.domain.values import Json, shorten
from epicd.models.context import LlamaContext, Logits, common_length
from epicd.models.template import ChatTemplate
from epicd.models.vocabulary import LlamaVocabulary

MAX_VALUE_TOKENS = 200  # beyond the length of the request, which a value may copy
_UNLIKELY = math.log(0.004)  # Options with a less likely prefix are not scored separately.
_DRAFT = 11  # tokens of a draft that are checked at a time
_LOOKUP = 3  # tokens that are drafted from the request at a time
_LOOP = 12  # tokens
_JSON_STYLE = {"item_separator": ", ", "key_separator": ": ", "whitespace_flexible": False, "lenient": True}


class LlamaEngine:
    def __init__(self, path: str, settings: ModelSettings, progress: ProgressCallback) -> None:
        llama.llama_backend_init()
        wanted = llama.llama_model_default_params()
        wanted.n_gpu_layers = settings.gpu_layers
        wanted.load_mode = llama.LLAMA_LOAD_MODE_NONE  # Weights are repacked, so a mapped file would be held twice.
        if not (model := llama.llama_model_load_from_file(os.fsencode(path), wanted)):
            raise ModelError(f"llama.cpp cannot read {path}")
        self._context = LlamaContext(model, settings.context, settings.threads, progress)
        self._vocabulary = vocab = LlamaVocabulary(model)
        source = llama.llama_model_chat_template(model, None)
        self._template = ChatTemplate(source.decode() if source else None, vocab.bos, vocab.eos, vocab.special)
        self._tokenizer = lltokenizer_from_vocab(vocab.handle)

    def call_format(self) -> CallFormat:
        return self._template.call_format

    def count_tokens(self, text: str) -> int:
        return len(self._vocabulary.encode(text))

    def choose(self, prompt: ModelPrompt, stem: str, options: Sequence[str]) -> list[float]:
        """Walks the tree of the options' tokens, and evaluates only where it branches."""
        text = self._template.prompt(prompt)
        # Stem and option are encoded as one text, since a token may span the join.
        paths = [self._vocabulary.encode_prompt(text + self._template.reply(stem + option)) for option in options]
        self._context.check_room(max(map(len, paths)))
        scores = [0.0] * len(options)

        def divide(members: list[int], share: float) -> None:
            depth = min(common_length(paths[members[0]], paths[member]) for member in members)
            if share < _UNLIKELY or any(len(paths[member]) == depth for member in members):
                for member in members:
                    scores[member] = share - math.log(len(members))
                return
            branches = defaultdict(list)
            for member in members:
                branches[paths[member][depth]].append(member)
            logits = self._context.logits(prompt.system, paths[members[0]][:depth])
            log_probs = _log_softmax(logits[list(branches)]).tolist()
            for score, branch in sorted(zip(log_probs, branches.values(), strict=True)):  # The likeliest stays cached.
                divide(branch, share + score)

        divide(list(range(len(options))), 0.0)
        return scores

    def write(self, prompt: ModelPrompt, stem: str, schema: Json, draft: str = "") -> tuple[str, float] | None:
        # The punctuation after the value is part of the grammar, since tokenizers fuse it with a closing quote.
        value = json.dumps(schema | {"x-guidance": _JSON_STYLE})
        grammar = f'start: " " value /[,}}][,}}\\]\\n]*/\nvalue: %json {value}'
        if not (written := self._decode(prompt, stem, grammar, draft and f" {draft}", may_go_on=False)):
            return None
        text = written[0].lstrip()
        return text[: json.JSONDecoder().raw_decode(text)[1]], written[1]

    def generate(self, prompt: ModelPrompt, grammar: str) -> tuple[str, float] | None:
        return self._decode(prompt, "", grammar, "", may_go_on=True)

    def likelihood(self, prompt: ModelPrompt, reply: str, limit: int) -> float:
        text = self._template.prompt(prompt)
        asked = self._vocabulary.encode_prompt(text)
        tokens = self._vocabulary.encode_prompt(text + self._template.reply(reply))[: len(asked) + limit]
        places = range(common_length(asked, tokens), len(tokens))
        rows = (self._context.logits(prompt.system, tokens[:at], tokens[at:-1]) for at in places)
        return sum(float(_log_softmax(row)[tokens[at]]) for at, row in zip(places, rows, strict=True))

    def complete(self, prompt: ModelPrompt, limit: int) -> tuple[str, bool]:
        tokens, text = self._vocabulary.encode_prompt(self._template.prompt(prompt)), b""
        self._context.check_room(len(tokens) + limit)
        for _ in range(limit):
            tokens.append(int(self._context.logits(prompt.system, tokens).argmax()))
            ended = self._vocabulary.ends_turn(tokens[-1])
            text = (text + self._vocabulary.piece(tokens[-1]) * (not ended)).lstrip()
            if ended or b"\n" in text:
                return text.partition(b"\n")[0].decode(errors="ignore"), True
        return text.decode(errors="ignore"), False

    def _decode(
        self, prompt: ModelPrompt, stem: str, grammar: str, draft: str, *, may_go_on: bool
    ) -> tuple[str, float] | None:
        """Where the grammar may end, `may_go_on` continues while the grammar allows the model's likeliest token."""
        matcher = LLMatcher(self._tokenizer, grammar, log_level=0)
        if matcher.is_error():
            raise _no_grammar(matcher)
        text = self._template.prompt(prompt) + self._template.reply(stem)
        tokens, request = self._vocabulary.encode_prompt(text), self._vocabulary.encode(prompt.turns[-1])
        drafted = self._vocabulary.encode_prompt(text + self._template.reply(draft))[len(tokens) :] if draft else []
        written: list[int] = []
        log_prob = 0.0
        while not (matcher.is_stopped() or (matcher.is_accepting() and not may_go_on)):
            if len(written) > MAX_VALUE_TOKENS + len(request) or _is_looping(written, request):
                return None
            if not (following := matcher.compute_ff_tokens()):  # Forced syntax joins the next batch.
                on_draft = drafted[len(written) :][:_DRAFT] if drafted[: len(written)] == written else []
                logits = self._context.logits(prompt.system, tokens + written, on_draft or _lookup(written, request))
                allowed = np.flatnonzero(np.frombuffer(matcher.compute_logit_bias(), np.uint8))
                log_probs = _log_softmax(logits[allowed])
                following = [best := int(allowed[log_probs.argmax()])]
                if matcher.is_accepting() and (best != logits.argmax() or self._vocabulary.ends_turn(best)):
                    break
                log_prob += float(log_probs.max())
            written += following
            if not matcher.consume_tokens(following):
                raise _no_grammar(matcher)
        if matcher.is_error():
            raise _no_grammar(matcher)
        return b"".join(map(self._vocabulary.piece, written)).decode(errors="replace"), log_prob


def _no_grammar(matcher: LLMatcher) -> InvalidError:
    return InvalidError(f"no grammar can hold it: {shorten(matcher.get_error().strip().splitlines()[0], 200)}")


def _lookup(written: list[int], request: list[int]) -> list[int]:
    """Drafts the tokens that follow the last two in the request: a value that copies the request usually goes on."""
    tail = written[-2:]
    places = (at for at in range(len(request), 1, -1) if request[at - 2 : at] == tail)
    return next((request[at : at + _LOOKUP] for at in places), [])


def _is_looping(written: list[int], request: list[int]) -> bool:
    """Whether the last tokens have now come three times, and more often than the request has them."""
    tail = written[-_LOOP:]
    times = [sum(tokens[at : at + _LOOP] == tail for at in range(len(tokens))) for tokens in (written, request)]
    return len(tail) == _LOOP and times[0] > max(2, times[1])


def _log_softmax(logits: Logits) -> Logits:
    shifted = logits - logits.max()
    return np.asarray(shifted - np.log(np.exp(shifted).sum()), np.float32)
