"""The learned act planner: a BiLSTM encoder, and an LSTM decoder with Luong attention."""

import dataclasses
import functools
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from dialogue_core import model_folder
from dialogue_core.batching import pad_sequences
from dialogue_core.dropout import dropout
from dialogue_core.trainable import Params, Term, Terms, Trainable
from pdnrg_jax.conversation import Example
from pdnrg_jax.plan import ACTS, Sentence

_KIND = "planner"
_CONTEXT_TURNS, _CONTEXT_TOKENS, _LONGEST_PLAN, _WORDS = 2, 48, 6, 8000
_PADDING, _UNKNOWN = 0, 1
_STOP = len(ACTS)  # also what the decoder starts from

TaggedTurns = Sequence[Sequence[Sentence]]


class Seq2Seq(nn.Module):
    vocabulary: int
    width: int

    @nn.compact
    def __call__(
        self,
        context: Int[Array, "tokens"],
        previous: Int[Array, "acts"],
        key: PRNGKeyArray | None = None,
    ) -> Float[Array, "acts choices"]:
        """The logits of each act, given those before it."""
        real = context != _PADDING
        words = dropout(nn.Embed(self.vocabulary, self.width)(context), 0.3, key)
        forward, backward = (nn.RNN(nn.OptimizedLSTMCell(self.width // 2)) for _ in range(2))
        encoder = nn.Bidirectional(forward, backward)
        ends, memory = encoder(words, seq_lengths=real.sum(), return_carry=True)
        start = jax.tree.map(lambda *halves: jnp.concatenate(halves), *ends)
        acts = nn.Embed(_STOP + 1, self.width)(previous)
        states: Any = nn.RNN(nn.OptimizedLSTMCell(self.width))(acts, initial_carry=start)
        scores = nn.Dense(self.width, use_bias=False)(states) @ memory.T  # Luong's "general" score
        attended = nn.softmax(scores, where=real) @ memory
        mixed = jnp.tanh(nn.Dense(self.width)(jnp.concatenate([attended, states], -1)))
        return nn.Dense(_STOP + 1)(mixed)


@dataclasses.dataclass(frozen=True)
class ActPlanner:
    tokens: list[str]
    width: int
    params: Params = None

    @classmethod
    def for_data(cls, examples: Sequence[Example], width: int) -> "ActPlanner":
        counts = Counter(
            token for example in examples for token in _tokens([example.turn.sentences])
        )
        common = [token for token, count in counts.most_common(_WORDS) if count > 1]
        return cls(["<padding>", "<unknown>", *common], width)

    def plan(self, turns: TaggedTurns) -> list[str]:
        """The likeliest acts, one by one."""
        numbers = _greedy(self._module, self.params, self._encode([turns])[0]).tolist()
        return [ACTS[number] for number in numbers[: [*numbers, _STOP].index(_STOP)]]

    def part(
        self, train: Sequence[Example], validation: Sequence[Example], batch_size: int, seed: int
    ) -> Trainable:
        def batch(step: int) -> Any:
            numbers = np.random.default_rng([seed, step]).integers(len(train), size=batch_size)
            return self._rows([train[number] for number in numbers])

        def loss(params: Params, _: None, row: Any, key: PRNGKeyArray | None) -> Terms:
            context, acts = row
            previous = jnp.append(_STOP, acts[:-1])
            logits: Any = self._module.apply({"params": params}, context, previous, key)
            counted = (previous != _STOP).at[0].set(True)
            nats = optax.softmax_cross_entropy_with_integer_labels(logits, acts)
            return {"acts": Term(nats.sum(where=counted), counted.sum()), "turns": Term(None, 1)}

        def validate(params: Params) -> dict[str, float]:
            terms = jax.jit(jax.vmap(loss, (None, None, 0, None)))(
                params, None, self._rows(validation), None
            )
            return {"ppl": float(jnp.exp(terms["acts"].total.sum() / terms["acts"].count.sum()))}

        def init(key: PRNGKeyArray) -> Params:
            return jax.jit(self._module.init)(key, *(leaf[0] for leaf in batch(0)))["params"]

        return Trainable(
            init, loss, batch, "turns", ("acts",), validate=validate if validation else None
        )

    def save(self, folder: model_folder.Folder) -> None:
        model_folder.write(folder, _KIND, {"width": self.width, "tokens": self.tokens}, self.params)

    @classmethod
    def load(cls, model: str | Path) -> "ActPlanner":
        _, settings, params = model_folder.read(model, _KIND)
        return cls(settings["tokens"], settings["width"], jax.device_put(params))

    @property
    def _module(self) -> Seq2Seq:
        return Seq2Seq(len(self.tokens), self.width)

    @functools.cached_property
    def _numbers(self) -> dict[str, int]:
        return {token: number for number, token in enumerate(self.tokens)}

    def _encode(self, contexts: Sequence[TaggedTurns]) -> np.ndarray:
        tails = (
            ["<start>", *_tokens(turns[-_CONTEXT_TURNS:])][-_CONTEXT_TOKENS:] for turns in contexts
        )
        numbers = [[self._numbers.get(token, _UNKNOWN) for token in tail] for tail in tails]
        return pad_sequences(numbers, _CONTEXT_TOKENS, _PADDING)

    def _rows(self, examples: Sequence[Example]) -> tuple[np.ndarray, np.ndarray]:
        contexts = [[turn.sentences for turn in e.conversation.turns[: e.number]] for e in examples]
        plans = [[ACTS.index(s.act) for s in e.turn.sentences[:_LONGEST_PLAN]] for e in examples]
        return self._encode(contexts), pad_sequences(plans, _LONGEST_PLAN, _STOP)


def _tokens(turns: TaggedTurns) -> list[str]:
    """Each sentence's words, then its act."""
    tokens = []
    for turn in turns:
        for sentence in turn:
            tokens += [*re.findall(r"\w+|[^\w\s]", sentence.text.lower()), f"<{sentence.act}>"]
        tokens.append("<turn>")
    return tokens


@functools.partial(jax.jit, static_argnums=0)
def _greedy(module: Seq2Seq, params: Params, context: Array) -> Array:
    def choose(n: Array, acts: Array) -> Array:
        logits: Any = module.apply({"params": params}, context, jnp.append(_STOP, acts[:-1]))
        return acts.at[n].set(logits.at[0, _STOP].set(-jnp.inf)[n].argmax())  # no plan is empty

    return jax.lax.fori_loop(0, _LONGEST_PLAN, choose, jnp.full(_LONGEST_PLAN, _STOP))
