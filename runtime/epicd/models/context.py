"""A llama.cpp context that returns the logits after any tokens, evaluating only uncached tokens. Worker only."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import llama_cpp as llama
import numpy as np
from numpy.typing import NDArray

from epicd.domain.errors import InvalidError, ModelError
from epicd.domain.models import ProgressCallback
from epicd.models.threads import SpareCores

Logits = NDArray[np.float32]

_AHEAD = 31  # tokens whose logits come from one batch
_BATCH = 64  # Larger batches are no quicker on a CPU, and progress is reported between them.
_SLOTS = 7  # kinds of prompt that stay cached
_KEPT_ROWS = 22
_NO_ROOM = 1  # llama_decode's status


@dataclass
class _Sequence:
    id: int
    tokens: list[int] = field(default_factory=list)


@dataclass
class _Slot:
    """The cache for one kind of prompt."""

    working: _Sequence
    # A recurrent state cannot be rewound, only restored. These hold the shared prefix and the last branch.
    checkpoints: list[_Sequence]
    rows: dict[int, Logits] = field(default_factory=dict)  # by the number of tokens that they follow


class LlamaContext:
    def __init__(self, model: llama.llama_model_p, size: int, threads: int | None, progress: ProgressCallback) -> None:
        self._rewinds = not (llama.llama_model_is_recurrent(model) or llama.llama_model_is_hybrid(model))
        each = 1 if self._rewinds else 3
        options = llama.llama_context_default_params()
        options.n_ctx = self.size = min(size, llama.llama_model_n_ctx_train(model) or size)
        options.n_batch = options.n_ubatch = _BATCH
        options.n_seq_max = _SLOTS * each
        options.n_threads = options.n_threads_batch = threads or 1
        options.kv_unified = options.swa_full = options.no_perf = True
        options.type_k = options.type_v = llama.GGML_TYPE_Q8_0  # halves the cache, where flash attention allows it
        if not (context := llama.llama_init_from_model(model, options)):
            options.type_k = options.type_v = llama.GGML_TYPE_F16
            context = llama.llama_init_from_model(model, options)
        if not context or not (memory := llama.llama_get_memory(context)):
            raise ModelError(f"llama.cpp cannot generate text from it with a context of {size} tokens")
        self._context, self._memory, self._progress = context, memory, progress
        self._width = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))
        self._batch = llama.llama_batch_init(_BATCH, 0, 1)
        self._spare = None if threads else SpareCores()
        sequences = [[_Sequence(slot * each + place) for place in range(each)] for slot in range(_SLOTS)]
        self._slots: dict[object, _Slot] = {own[0].id: _Slot(own[0], own[1:]) for own in sequences}  # oldest first

    def check_room(self, tokens: int) -> None:
        if tokens > self.size:
            raise InvalidError(
                f"the request and its tools take {tokens} tokens, and the model's context holds {self.size}; "
                "shorten the request or raise orchestrator.context"
            )

    def logits(self, kind: str, tokens: list[int], ahead: Sequence[int] = ()) -> Logits:
        """`ahead` is a guess at the next tokens. It is evaluated in the same batch, for the next calls to use."""
        self.check_room(len(tokens))
        slot = self._slots[kind] = self._slots.pop(kind if kind in self._slots else next(iter(self._slots)))
        for other in (one for one in self._slots.values() if one is not slot):
            other.rows.clear()  # Each row is as wide as the vocabulary.
        shared = common_length(slot.working.tokens, tokens)
        if shared < len(tokens) or len(tokens) not in slot.rows:
            self._rewind(slot, tokens[: min(shared, len(tokens) - 1)])
            guess = ahead[: min(_AHEAD, self.size - len(tokens))] if self._rewinds else ()
            self._extend(slot, [*tokens, *guess], outputs=1 + len(guess))
        return slot.rows[len(tokens)]

    def _rewind(self, slot: _Slot, kept: list[int]) -> None:
        working = slot.working
        slot.rows = {length: row for length, row in list(slot.rows.items())[-_KEPT_ROWS:] if length <= len(kept)}
        if self._rewinds:
            llama.llama_memory_seq_rm(self._memory, working.id, len(kept), -1)
            working.tokens = kept
        elif len(kept) < len(working.tokens):
            usable = [one for one in slot.checkpoints if one.tokens and one.tokens == kept[: len(one.tokens)]]
            self._copy(max(usable, key=lambda one: len(one.tokens), default=None), working)
            self._extend(slot, kept, outputs=0)
            self._copy(working, slot.checkpoints[slot.checkpoints[0] in usable])

    def _copy(self, source: _Sequence | None, target: _Sequence) -> None:
        llama.llama_memory_seq_rm(self._memory, target.id, -1, -1)
        target.tokens = list(source.tokens) if source else []
        if source and source.tokens:
            llama.llama_memory_seq_cp(self._memory, source.id, target.id, -1, -1)

    def _extend(self, slot: _Slot, tokens: list[int], outputs: int) -> None:
        """Evaluates the tokens that the slot lacks, and keeps the logits of the last `outputs`."""
        batch, working = self._batch, slot.working
        while (start := len(working.tokens)) < len(tokens):
            places = range(start, min(start + _BATCH, len(tokens)))
            for index, place in enumerate(places):
                batch.token[index], batch.pos[index] = tokens[place], place
                batch.n_seq_id[index], batch.seq_id[index][0] = 1, working.id
                batch.logits[index] = place >= len(tokens) - outputs
            batch.n_tokens = len(places)
            self._decode(slot)
            working.tokens = tokens[: places.stop]
            for index in (index for index in range(len(places)) if batch.logits[index]):
                row = np.ctypeslib.as_array(llama.llama_get_logits_ith(self._context, index), (self._width,))
                slot.rows[start + index + 1] = row.copy()
            self._progress(len(places))

    def _decode(self, slot: _Slot) -> None:
        if self._spare:
            threads = self._spare.count()
            llama.llama_set_n_threads(self._context, threads, threads)
        # The slots share one context, so evict the least recently used when it is full.
        others = (one for each in self._slots.values() for one in (each.working, *each.checkpoints))
        evictable = [one for one in others if one is not slot.working]
        while (status := llama.llama_decode(self._context, self._batch)) == _NO_ROOM and evictable:
            self._copy(None, evictable.pop(0))
        if status:
            self._copy(None, slot.working)
            raise ModelError(f"llama.cpp could not evaluate the prompt (status {status})")


def common_length(one: Sequence[int], other: Sequence[int]) -> int:
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
