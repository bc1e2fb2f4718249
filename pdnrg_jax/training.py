"""GPT as a trainable part."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from dialogue_core.batching import LazyRows
from dialogue_core.errors import UserError
from dialogue_core.trainable import Params, Trainable, compute_dtype
from pdnrg_jax import pretrained
from pdnrg_jax.conversation import Example
from pdnrg_jax.gpt import GPT, Tokens
from pdnrg_jax.loss import OBJECTIVE, perplexity, row_loss
from pdnrg_jax.prompt import Prompter
from pdnrg_jax.recipes import FastRecipe, PaperRecipe
from pdnrg_jax.rows import Recipe, TokenizedTurns
from pdnrg_jax.settings import Limits
from pdnrg_jax.tree import Row
from pdnrg_jax.variants import Variant
from pdnrg_jax.vocabulary import SPECIALS, Vocabulary, load_tokenizer

# New tokens have far to go. At the others' rate, <end> still costs 5 nats after 1,000 sentences.
_NEW_TOKEN_RATE = 20.0


class FineTuning:
    """A pretrained GPT with room for the special tokens."""

    def __init__(
        self,
        base: str,
        limits: Limits = Limits(),
        variant: Variant = Variant(),
        remat: bool | None = None,
    ):
        config = pretrained.load_config(base)
        if config.positions < limits.sequence:
            raise UserError(
                f"{base} has {config.positions} positions, and these limits need "
                f"{limits.sequence}; lower --limits.history"
            )
        config = dataclasses.replace(config, vocabulary=config.vocabulary + len(SPECIALS))
        self.base = base
        self.gpt = GPT(config, compute_dtype(), config.layers > 12 if remat is None else remat)
        self.vocabulary = Vocabulary(load_tokenizer(base), config.vocabulary)
        self.prompter = Prompter(self.vocabulary, limits, variant)

    def tokenize(self, examples: Sequence[Example]) -> TokenizedTurns:
        return TokenizedTurns(examples, self.prompter)

    def recipe(self, name: str, examples: Sequence[Example]) -> Recipe:
        turns = self.tokenize(examples)
        return (
            FastRecipe(turns, self.gpt.config.positions) if name == "fast" else PaperRecipe(turns)
        )

    def initial_params(self, seed: int) -> Params:
        weights = pretrained.load_weights(self.base, self.gpt.config)
        return pretrained.start_fine_tuning(weights, self.gpt.config, self.vocabulary.cues(), seed)

    def _shapes(self) -> Params:
        def use_all(gpt: GPT) -> Any:
            one = jnp.zeros(1, int)
            return gpt.choice_logits(gpt(Tokens(one, one, one), one))

        return jax.eval_shape(lambda: self.gpt.init(jax.random.key(0), method=use_all))["params"]

    def part(
        self, rows: Callable[[int], LazyRows | Row], validation: Sequence[Example], seed: int
    ) -> Trainable:
        def validate(params: Params) -> dict[str, float]:
            return {"ppl": perplexity(self.gpt, params, self.tokenize(validation))["ppl"]}

        def scale_update(update: Params) -> Params:
            is_new = jnp.arange(self.vocabulary.size) >= self.vocabulary.size - len(SPECIALS)
            return update | {"wte": update["wte"] * jnp.where(is_new, _NEW_TOKEN_RATE, 1)[:, None]}

        loss = functools.partial(row_loss, self.gpt)
        return Trainable(
            lambda _: self.initial_params(seed),
            loss,
            rows,
            "sentences",
            OBJECTIVE,
            validate=validate if validation else None,
            scale_update=scale_update,
            shapes=self._shapes,
            counts_flops=True,
        )
