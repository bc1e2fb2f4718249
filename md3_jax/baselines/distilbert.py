"""DistilBERT with a head for extractive questions, and its weights from Hugging Face."""

import dataclasses
import re
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util
from jaxtyping import Array, Float, Int, PRNGKeyArray

from dialogue_core import hub, model_folder
from dialogue_core.dropout import dropout, split
from dialogue_core.errors import UserError
from dialogue_core.files import read_json
from dialogue_core.trainable import Params

_DROPOUT = 0.1


@dataclasses.dataclass(frozen=True)
class Shape:
    """By the names of Hugging Face's config."""

    vocab_size: int
    max_position_embeddings: int
    dim: int
    hidden_dim: int
    n_heads: int
    n_layers: int


class DistilBert(nn.Module):
    shape: Shape
    dtype: Any

    @nn.compact
    def __call__(
        self,
        tokens: Int[Array, "batch time"],
        lengths: Int[Array, "batch"],
        key: PRNGKeyArray | None,
    ) -> Float[Array, "batch time 2"]:
        """The logits of each token as the answer's start and end."""
        shape, positions = self.shape, jnp.arange(tokens.shape[1])
        keys = iter(split(key, 1 + shape.n_layers))
        real = (positions < lengths[:, None])[:, None, None]

        def dense(x: Array, width: int, name: str) -> Array:
            return nn.Dense(width, dtype=self.dtype, name=name)(x)

        def norm(x: Array, name: str) -> Array:
            return nn.LayerNorm(1e-12, name=name)(x)

        x = nn.Embed(shape.vocab_size, shape.dim, name="word_embeddings")(tokens)
        x += nn.Embed(shape.max_position_embeddings, shape.dim, name="position_embeddings")(
            positions
        )
        x = dropout(norm(x, "LayerNorm"), _DROPOUT, next(keys))
        for n in range(shape.n_layers):
            q, k, v = (
                dense(x, shape.dim, f"{n}_{part}_lin").reshape(*tokens.shape, shape.n_heads, -1)
                for part in "qkv"
            )
            attended = jax.nn.dot_product_attention(q, k, v, mask=real).reshape(x.shape)
            x = norm(x + dense(attended, shape.dim, f"{n}_out_lin"), f"{n}_sa_layer_norm")
            hidden = nn.gelu(dense(x, shape.hidden_dim, f"{n}_lin1"), approximate=False)
            change = dropout(dense(hidden, shape.dim, f"{n}_lin2"), _DROPOUT, next(keys))
            x = norm(x + change, f"{n}_output_layer_norm")
        return nn.Dense(2, name="qa_outputs")(x)


def load_pretrained(model: str) -> tuple[Shape, Params]:
    config = read_json(hub.fetch(model, "config.json"))
    weights = model_folder.read_arrays(hub.fetch(model, "model.safetensors"))
    if config.get("model_type") != "distilbert" or "qa_outputs.weight" not in weights:
        raise UserError(f"{model} is not a DistilBERT for question answering")
    params = {}
    for name, array in weights.items():
        *_, module, part = name.split(".")
        if layer := re.search(r"layer\.(\d+)\.", name):
            module = f"{layer[1]}_{module}"
        if part == "weight" and module.endswith("embeddings"):
            part = "embedding"
        elif part == "weight":
            part, array = ("scale", array) if array.ndim == 1 else ("kernel", array.T)
        params[module, part] = np.ascontiguousarray(array, np.float32)
    shape = Shape(*(config[field.name] for field in dataclasses.fields(Shape)))
    return shape, traverse_util.unflatten_dict(params)
