"""GPT as a trainable part."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

from dialogue_core.errors import UserError
from dialogue_core.trainable import Params, Trainable, compute_dtype
from pdnrg_jax import pretrained
from pdnrg_jax.conversation import Example
from pdnrg_jax.gpt import GPT
from pdnrg_jax.loss import OBJECTIVE, perplexity, row_loss
from pdnrg_jax.rows import TokenizedTurns
from pdnrg_jax.settings import Limits
from pdnrg_jax.tree import Row
from pdnrg_jax.vocabulary import SPECIALS, Vocabulary


class FineTuning:
    """A pretrained GPT with room for the special tokens."""

    def __init__(self, base: str, limits: Limits):
        config = pretrained.load_config(base)
        if config.positions < limits.sequence:
            raise UserError(
                f"{base} has {config.positions} positions, and these limits need "
                f"{limits.sequence}; lower --limits.history"
            )
        config = dataclasses.replace(config, vocabulary=config.vocabulary + len(SPECIALS))
        self.base, self.limits = base, limits
        self.gpt = GPT(config, compute_dtype())
        self.vocabulary = Vocabulary.of_base(base, config.vocabulary)

    def tokenize(self, examples: Sequence[Example]) -> TokenizedTurns:
        return TokenizedTurns(examples, self.vocabulary, self.limits)

    def initial_params(self, seed: int) -> Params:
        weights = pretrained.load_weights(self.base, self.gpt.config)
        return pretrained.start_fine_tuning(weights, self.gpt.config, self.vocabulary.cues(), seed)

    def part(
        self, rows: Callable[[int], Row], validation: Sequence[Example], seed: int
    ) -> Trainable:
        def validate(params: Params) -> dict[str, float]:
            return {"ppl": perplexity(self.gpt, params, self.tokenize(validation))["ppl"]}

        loss = functools.partial(row_loss, self.gpt)
        return Trainable(
            lambda _: self.initial_params(seed),
            loss,
            rows,
            "sentences",
            OBJECTIVE,
            validate=validate if validation else None,
        )
