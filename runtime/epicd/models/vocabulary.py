"""A GGUF model's tokens. Runs in the worker only."""

import ctypes

import llama_cpp as llama

_SPECIAL = llama.LLAMA_TOKEN_ATTR_CONTROL | llama.LLAMA_TOKEN_ATTR_USER_DEFINED


class LlamaVocabulary:
    def __init__(self, model: llama.llama_model_p) -> None:
        handle = llama.llama_model_get_vocab(model)
        assert handle is not None
        self.handle = handle
        size = llama.llama_vocab_n_tokens(handle)
        self._buffer = ctypes.create_string_buffer(1024)
        self.bos, self.eos = (self._text(get(handle)) for get in (llama.llama_vocab_bos, llama.llama_vocab_eos))
        marked = (token for token in range(size) if llama.llama_token_get_attr(handle, token) & _SPECIAL)
        self.special = [text for text in map(self._text, marked) if len(text.strip()) > 1]

    def encode(self, text: str, *, special: bool = False) -> list[int]:
        data = text.encode(errors="replace")
        tokens = (llama.llama_token * (len(data) + 2))()
        return list(tokens[: llama.llama_tokenize(self.handle, data, len(data), tokens, len(tokens), False, special)])

    def encode_prompt(self, text: str) -> list[int]:
        lacks_start = llama.llama_vocab_get_add_bos(self.handle) and not text.startswith(self.bos)
        return self.encode(self.bos * lacks_start + text, special=True)

    def piece(self, token: int) -> bytes:
        size = llama.llama_token_to_piece(self.handle, token, self._buffer, len(self._buffer), 0, True)
        return self._buffer.raw[: max(size, 0)]

    def ends_turn(self, token: int) -> bool:
        return bool(llama.llama_vocab_is_eog(self.handle, token))

    def _text(self, token: int) -> str:
        return "" if token < 0 else self.piece(token).decode(errors="replace")
