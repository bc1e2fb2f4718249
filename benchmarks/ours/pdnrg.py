"""What `djax pdnrg train`, `eval` and `generate` do."""

from pathlib import Path

import jax

import pdnrg_jax
from benchmarks.race import Work
from data_builders.acts import default_tagger
from launch.mesh import make_mesh
from launch.settings import RECIPES
from launch.step import Stepper
from pdnrg_jax.bot import Bot
from pdnrg_jax.conversation import Example
from pdnrg_jax.evaluation import request_for
from pdnrg_jax.knowledge import Tfidf
from pdnrg_jax.loss import perplexity, rows_at_once
from pdnrg_jax.plan import Frame, Request
from pdnrg_jax.policy import Planner
from pdnrg_jax.settings import Limits, Sampling
from pdnrg_jax.training import FineTuning
from pdnrg_jax.tree import Row


class Trainer:
    def __init__(self, base: str, rows: list[Row]):
        part = FineTuning(base).part(rows.__getitem__, validation=[], seed=0)
        self._stepper = Stepper(part, make_mesh("data=1"), rows_at_once(), seed=0)
        self._state = self._stepper.initial_state()
        self(0)

    def __call__(self, step: int) -> Work:
        self._state, metrics = self._stepper(self._state, step, [RECIPES["paper"].learning_rate])
        return {"work": float(metrics["sentences"][0]), "flops": float(metrics["flops"][0])}


class Scorer:
    def __init__(self, base: str, examples: list[Example]):
        self._tuning, self._examples = FineTuning(base), examples
        self._params = jax.device_put(self._tuning.initial_params(seed=0))
        perplexity(self._tuning.gpt, self._params, self._tuning.tokenize(examples[:1]))

    def __call__(self, repeat: int) -> Work:
        turns = self._tuning.tokenize(self._examples)
        return {"work": perplexity(self._tuning.gpt, self._params, turns)["scored_sentences"]}


class Writer:
    def __init__(
        self, model: Path | Bot, examples: list[Example], samples: int, batch: int | None = None
    ):
        self._bot = model if isinstance(model, Bot) else pdnrg_jax.load(model)
        self._requests = [
            request_for(e, self._bot.prompter.variant, gold_plan=True) for e in examples
        ]
        self._sampling, self._batch = Sampling(samples), batch
        # As many rows as later, with little to write.
        short = [Request([], plan=[Frame("Feedback")])] * len(examples)
        self._bot.reply_all(short, self._sampling, 0, batch)

    def __call__(self, repeat: int) -> Work:
        return {
            "work": len(self._bot.reply_all(self._requests, self._sampling, repeat, self._batch))
        }


class PlainWriter(Writer):
    def __init__(self, base: str, limits: Limits, examples: list[Example], batch: int):
        tuning = FineTuning(base, limits)
        params, planner = tuning.initial_params(seed=0), Planner(Tfidf.fit([]), default_tagger())
        super().__init__(
            Bot(tuning.gpt, jax.device_put(params), tuning.prompter, planner), examples, 1, batch
        )
