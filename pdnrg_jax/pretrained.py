"""Hugging Face's GPT-1 and GPT-2 checkpoints as weights of our module."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from flax import serialization, traverse_util

from dialogue_core import hub, model_folder
from dialogue_core.errors import UserError
from dialogue_core.files import read_json
from dialogue_core.trainable import Params
from pdnrg_jax.gpt import GPTConfig

_RENAMES = {
    r"^transformer\.": "",
    r"^(tokens_embed|wte)\.\w+": "wte",
    r"^(positions_embed|wpe)\.\w+": "wpe",
    r"^h\.": "h_",
    r"attn\.c_attn": "qkv",
    r"attn\.c_proj": "out",
    r"mlp\.c_fc": "up",
    r"mlp\.c_proj": "down",
    r"^multiple_choice_head\.summary": "choice",
    r"(ln_\w)\.weight": r"\1.scale",
    r"\.weight": ".kernel",
}
CONFIG_NAMES = {
    "vocabulary": "vocab_size",
    "positions": "n_positions",
    "width": "n_embd",
    "layers": "n_layer",
    "heads": "n_head",
    "epsilon": "layer_norm_epsilon",
    "embedding_dropout": "embd_pdrop",
    "attention_dropout": "attn_pdrop",
    "residual_dropout": "resid_pdrop",
    "choice_dropout": "summary_first_dropout",
}
_DEFAULTS = {"layer_norm_epsilon": 1e-5} | {n: 0.1 for n in CONFIG_NAMES.values() if "drop" in n}
# Options that change the computation, with the values that we implement. GPT-1's "gelu" is tanh.
_SUPPORTED: dict[str, list[Any]] = {
    "afn": ["gelu"],
    "activation_function": ["gelu_new", "gelu_pytorch_tanh"],
    "scale_attn_weights": [True],
    "scale_attn_by_inverse_layer_idx": [False],
    "tie_word_embeddings": [True],
}


def load_config(base: str) -> GPTConfig:
    stored = _DEFAULTS | read_json(hub.fetch(base, "config.json"))
    if stored.get("model_type") not in ("openai-gpt", "gpt2"):
        raise UserError(f"{base} is of type {stored.get('model_type')}, not GPT-1 or GPT-2")
    for name, values in _SUPPORTED.items():
        if stored.get(name, values[0]) not in values:
            raise UserError(f"{base} has {name}={stored[name]}; only {values[0]} is supported")
    if missing := [name for name in CONFIG_NAMES.values() if name not in stored]:
        raise UserError(f"the config.json of {base} lacks {', '.join(missing)}")
    return GPTConfig(
        **{ours: stored[theirs] for ours, theirs in CONFIG_NAMES.items()},
        inner=stored.get("n_inner") or 4 * stored["n_embd"],
        pre_norm=stored["model_type"] == "gpt2",
    )


def load_weights(base: str, config: GPTConfig) -> Params:
    """The weights of a hub model or folder. A choice head is there only if the file has one."""
    path = hub.fetch(base, "model.safetensors", "flax_model.msgpack")
    params = convert(
        _read_flax(path) if path.suffix == ".msgpack" else model_folder.read_arrays(path)
    )
    needed = ["wte", "wpe", *(f"h_{layer}" for layer in range(config.layers))]
    if missing := [name for name in needed if name not in params]:
        raise UserError(f"{path} lacks the weights {', '.join(missing)}")
    return params


def convert(arrays: Mapping[str, Any]) -> Params:
    """Our tree, from arrays with PyTorch's names and layout."""
    flat = {}
    for name, array in arrays.items():
        for pattern, replacement in _RENAMES.items():
            name = re.sub(pattern, replacement, name)
        # Left out: stored causal masks, and the output layer, which is the token table.
        if not re.search(r"\.attn\.|^lm_head|position_ids", name):
            array = array if array.dtype == np.float32 else array.astype(np.float32)
            flat[name] = array.T if name == "choice.kernel" else array
    return traverse_util.unflatten_dict(flat, sep=".")


def _read_flax(path: Path) -> dict[str, np.ndarray]:
    flat = traverse_util.flatten_dict(serialization.msgpack_restore(path.read_bytes()), sep=".")
    # FlaxConv1D stores [out, in], where PyTorch's Conv1D and Flax's Dense have [in, out].
    return {name: array.T if name.endswith("kernel") else array for name, array in flat.items()}


def start_fine_tuning(
    params: Params, config: GPTConfig, cues: Mapping[int, list[int]], seed: int
) -> Params:
    """Adds a choice head, and token rows that start at the mean of their cues, or of all."""
    rng = np.random.default_rng(seed)

    def noise(*shape: int) -> np.ndarray:
        return rng.standard_normal(shape, np.float32)

    table = params["wte"]
    mean = table.mean(0)
    added = mean + 0.1 * table.std() * noise(config.vocabulary - len(table), config.width)
    for token, cue in cues.items():
        added[token - len(table)] += table[cue].mean(0) - mean
    choice = {"kernel": 0.002 * noise(config.width, 1), "bias": np.zeros(1, np.float32)}
    # Every input gains a segment's row, about `mean`. Taking that off the positions leaves the
    # inputs as pretraining knew them.
    return params | {
        "wte": np.vstack([table, added]),
        "wpe": params["wpe"] - mean,
        "choice": choice,
    }
