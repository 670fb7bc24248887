"""Turns a Llama-architecture safetensors folder into a quantized GGUF file, without torch."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from epicd.domain.errors import ModelError
from epicd.domain.values import Json

Weights = NDArray[np.float32]

_MAX_HEADER_BYTES = 100_000_000  # the format's own limit
_STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_Q4, _Q8 = gguf.GGMLQuantizationType.Q4_0, gguf.GGMLQuantizationType.Q8_0
_NARROW = 1024  # A model with a smaller hidden size is quick at 8 bits, and loses much at 4.
_ADVICE = "use a GGUF file of this model instead (hf:OWNER/REPO/FILE.gguf)"


def check_architecture(config: Json) -> None:
    if config.get("model_type") != "llama":
        raise ModelError(f'only the Llama architecture can be converted, not "{config.get("model_type")}"; {_ADVICE}')
    scaling = _rope(config).get("rope_type", _rope(config).get("type", "default"))
    if scaling not in ("default", "llama3"):
        raise ModelError(f'the position scaling "{scaling}" cannot be converted; {_ADVICE}')


def convert(folder: Path, target: Path) -> None:
    try:
        config = json.loads((folder / "config.json").read_bytes())
        check_architecture(config)
        writer = gguf.GGUFWriter(target, "llama", use_temp_file=True)
        _describe(writer, config)
        _add_tokenizer(writer, folder, config)
        _add_tensors(writer, folder, config)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise ModelError(f"cannot convert {folder}: {type(error).__name__}: {error}") from error


def _rope(config: Json) -> Json:
    given = config.get("rope_parameters") or config.get("rope_scaling") or {}
    return {"rope_theta": config.get("rope_theta", 10000.0), **given}


def _head_size(config: Json) -> int:
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])


def _precision(config: Json) -> gguf.GGMLQuantizationType:
    return _Q8 if config["hidden_size"] < _NARROW else _Q4


def _describe(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{_precision(config).name}"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config.get("num_key_value_heads") or config["num_attention_heads"])
    writer.add_key_length(_head_size(config))
    writer.add_value_length(_head_size(config))
    writer.add_rope_dimension_count(_head_size(config))
    writer.add_rope_freq_base(_rope(config)["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: Json) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_splitter(tokenizer))
    tokens = [f"[PAD{index}]" for index in range(config["vocab_size"])]
    kinds = [gguf.TokenType.UNUSED] * len(tokens)
    for text, index in tokenizer["model"]["vocab"].items():
        tokens[index], kinds[index] = text, gguf.TokenType.NORMAL
    for added in tokenizer.get("added_tokens", ()):
        tokens[added["id"]] = added["content"]
        kinds[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def _splitter(tokenizer: Json) -> str:
    """llama.cpp's name for this pre-tokenizer. A wrong guess would silently degrade the model."""
    first = tokenizer.get("pre_tokenizer") or {}
    steps = first.get("pretokenizers", [first])
    kinds = [step.get("type") for step in steps]
    if kinds == ["ByteLevel"]:
        return "gpt-2"
    if kinds == ["Digits", "ByteLevel"]:
        return "smollm"
    if kinds == ["Split", "ByteLevel"] and r"\p{N}{1,3}" in steps[0]["pattern"].get("Regex", ""):
        return "llama-bpe"
    raise ModelError(f"this model's tokenizer cannot be converted; {_ADVICE}")


def _add_tensors(writer: gguf.GGUFWriter, folder: Path, config: Json) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    files = sorted(folder.glob("model*.safetensors"))
    if not files:
        raise ModelError(f"{folder} holds no model*.safetensors file")
    for file in files:
        for name, weights in _tensors(file):
            if name.endswith("rotary_emb.inv_freq"):
                continue
            known = names.get_name(name, try_suffixes=(".weight", ".bias"))
            if known is None:
                raise ModelError(f'the tensor "{name}" is not part of the Llama architecture; {_ADVICE}')
            if ".q_proj." in name or ".k_proj." in name:
                weights = _interleave(weights, _head_size(config))
            kind = _precision(config) if known.startswith("blk.") else _Q8
            if weights.ndim == 2 and weights.shape[1] % gguf.GGML_QUANT_SIZES[kind][0] == 0:
                writer.add_tensor(known, gguf.quantize(weights, kind), raw_dtype=kind)
            else:
                writer.add_tensor(known, weights)
    if _rope(config).get("rope_type") == "llama3":
        writer.add_tensor("rope_freqs.weight", _rope_factors(_rope(config), _head_size(config)))


def _tensors(file: Path) -> Iterator[tuple[str, Weights]]:
    with file.open("rb") as stream:
        size = int.from_bytes(stream.read(8), "little")
        if size > _MAX_HEADER_BYTES:
            raise ModelError(f"{file} is not a safetensors file")
        header: dict[str, Any] = json.loads(stream.read(size))
        header.pop("__metadata__", None)
        for name, entry in header.items():
            start, end = entry["data_offsets"]
            stream.seek(8 + size + start)
            stored = np.frombuffer(stream.read(end - start), _STORED_AS[entry["dtype"]]).reshape(entry["shape"])
            if entry["dtype"] == "BF16":
                stored = (stored.astype(np.uint32) << 16).view(np.float32)
            yield name, stored.astype(np.float32, copy=False)


def _interleave(weights: Weights, head_size: int) -> Weights:
    """Transformers rotates the two halves of each head against each other; llama.cpp rotates neighbours."""
    return weights.reshape(-1, 2, head_size // 2, *weights.shape[1:]).swapaxes(1, 2).reshape(weights.shape)


def _rope_factors(rope: Json, head_size: int) -> Weights:
    """Llama 3 stretches long wavelengths, leaves short ones, and blends between."""
    wavelengths = 2 * math.pi * rope["rope_theta"] ** (np.arange(0, head_size, 2) / head_size)
    low, high = rope["low_freq_factor"], rope["high_freq_factor"]
    blend = np.clip((rope["original_max_position_embeddings"] / wavelengths - low) / (high - low), 0, 1)
    return np.asarray(1 / ((1 - blend) / rope["factor"] + blend), np.float32)
