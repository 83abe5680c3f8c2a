"""Convert a Llama-style checkpoint for llama.cpp: `python -m perdure.stack.weights REPOSITORY TARGET`."""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
from filelock import FileLock
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file


def read_json(repository: str, name: str) -> Any:
    return json.loads(Path(hf_hub_download(repository, name)).read_bytes())


def add_shape(out: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_block_count(config["num_hidden_layers"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(out: gguf.GGUFWriter, config: dict[str, Any], repository: str) -> None:
    tokenizer = read_json(repository, "tokenizer.json")
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    out.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)
    out.add_chat_template(read_json(repository, "tokenizer_config.json")["chat_template"])


def add_tensors(out: gguf.GGUFWriter, config: dict[str, Any], repository: str) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in load_file(hf_hub_download(repository, "model.safetensors")).items():
        weight = tensor.astype(np.float32)
        if heads := rotated.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring pairs; the checkpoint stores the two halves apart.
            weight = weight.reshape(heads, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)
        stored = names.get_name(name, try_suffixes=(".weight",))
        if stored is None:
            raise ValueError(f"llama.cpp has no name for the tensor {name}")
        if weight.ndim == 1:
            out.add_tensor(stored, weight)
        else:
            kind = gguf.GGMLQuantizationType.Q8_0
            out.add_tensor(stored, gguf.quantize(weight, kind), raw_dtype=kind)


def main(repository: str, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{target}.lock"):
        if target.exists():
            return
        partial = target.with_suffix(".partial")
        config = read_json(repository, "config.json")
        out = gguf.GGUFWriter(partial, "llama")
        add_shape(out, config)
        add_tokenizer(out, config, repository)
        add_tensors(out, config, repository)
        out.write_header_to_file()
        out.write_kv_data_to_file()
        out.write_tensors_to_file()
        out.close()
        partial.rename(target)


if __name__ == "__main__":
    try:
        main(sys.argv[1], Path(sys.argv[2]))
    except Exception as error:
        print(error)
        sys.exit(1)
