"""A trained PD-NRG: a policy that plans, and a GPT that realises."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
from tokenizers import Tokenizer

from dialogue_core import model_folder
from dialogue_core.sentences import split_sentences
from dialogue_core.trainable import Params, compute_dtype
from pdnrg_jax.decoding import Decoder, Job
from pdnrg_jax.gpt import GPT, GPTConfig
from pdnrg_jax.knowledge import Tfidf
from pdnrg_jax.plan import Frame, Reply, Request, Sentence
from pdnrg_jax.policy import Planner
from pdnrg_jax.prompt import Prompter
from pdnrg_jax.settings import Limits, Sampling
from pdnrg_jax.tagger import Tagger
from pdnrg_jax.vocabulary import Vocabulary

_KIND = "pdnrg"


@dataclasses.dataclass(frozen=True)
class Bot:
    gpt: GPT
    params: Params
    vocabulary: Vocabulary
    limits: Limits
    planner: Planner

    def reply(
        self,
        history: Sequence[str],
        knowledge: Sequence[str] = (),
        plan: Sequence[Frame] | None = None,
        sampling: Sampling = Sampling(),
        seed: int = 0,
    ) -> Reply:
        """The next turn. Without a plan, KD-DA-P makes one from `knowledge`."""
        return self.reply_all([Request(history, knowledge, plan)], sampling, seed)[0]

    def reply_all(
        self,
        requests: Sequence[Request],
        sampling: Sampling = Sampling(),
        seed: int = 0,
        batch_size: int = 16,
    ) -> list[Reply]:
        """Replies in the order of the requests, decoded in batches."""
        plans = [
            request.plan
            or self.planner.plan(
                request.history, request.knowledge, np.random.default_rng([seed, n])
            )
            for n, request in enumerate(requests)
        ]
        jobs = [self._job(requests[n].history, plan, n) for n, plan in enumerate(plans)]
        said = self._decoder.realise(jobs, sampling, seed, batch_size)
        return [
            Reply(
                tuple(
                    Sentence(self.vocabulary.decode(ids), frame.act, frame.knowledge)
                    for frame, ids in zip(plan, sentences, strict=True)
                )
            )
            for plan, sentences in zip(plans, said, strict=True)
        ]

    def _job(self, history: Sequence[str], plan: Sequence[Frame], number: int) -> Job:
        prompter = Prompter(self.vocabulary, self.limits)
        # Spaced as in training. Each turn takes a token or more, so older ones can't matter.
        turns = [" ".join(split_sentences(turn)) for turn in history[-self.limits.history :]]
        facts = self.vocabulary.encode([frame.knowledge or "" for frame in plan])
        frames = [prompter.frame(frame.act, fact) for frame, fact in zip(plan, facts, strict=True)]
        return Job(prompter.history(self.vocabulary.encode(turns)), frames, number)

    @functools.cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self.gpt, self.params, self.vocabulary, self.limits)

    def save(self, folder: Path) -> None:
        settings = {
            "gpt": dataclasses.asdict(self.gpt.config),
            "limits": dataclasses.asdict(self.limits),
            "policy": self.planner.rules,
        }
        weights = {"gpt": self.params, "idf": self.planner.tfidf.idf}
        with model_folder.writing(folder, _KIND, settings, weights) as partial:
            self.vocabulary.tokenizer.save(str(partial / "tokenizer.json"))
            self.planner.tagger.save(partial / "tagger.json")

    @classmethod
    def load(cls, model: str | Path) -> "Bot":
        folder, settings, weights = model_folder.read(model, _KIND)
        config = GPTConfig(**settings["gpt"])
        return cls(
            GPT(config, compute_dtype()),
            jax.device_put(weights["gpt"]),
            Vocabulary(Tokenizer.from_file(str(folder / "tokenizer.json")), config.vocabulary),
            Limits(**settings["limits"]),
            Planner(Tfidf(weights["idf"]), Tagger.load(folder / "tagger.json"), settings["policy"]),
        )
