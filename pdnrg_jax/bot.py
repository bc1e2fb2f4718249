"""A trained PD-NRG: a policy that plans, and a GPT that realises."""

import dataclasses
import functools
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from dialogue_core import model_folder
from dialogue_core.files import read_text
from dialogue_core.trainable import Params, compute_dtype
from pdnrg_jax import pretrained
from pdnrg_jax.checking import Checker
from pdnrg_jax.decoding import Decoder, Draft
from pdnrg_jax.gpt import GPT, GPTConfig
from pdnrg_jax.knowledge import Tfidf
from pdnrg_jax.plan import Frame, Reply, Request, Sentence
from pdnrg_jax.policy import Planner
from pdnrg_jax.prompt import Prompter, Span
from pdnrg_jax.settings import Limits, Sampling
from pdnrg_jax.tagger import Tagger
from pdnrg_jax.variants import Variant
from pdnrg_jax.vocabulary import Vocabulary

KIND = "pdnrg"


@dataclasses.dataclass(frozen=True)
class Bot:
    gpt: GPT
    params: Params
    prompter: Prompter
    planner: Planner

    def reply(
        self,
        history: Sequence[str],
        knowledge: Sequence[str] = (),
        plan: Sequence[Frame] | None = None,
        sampling: Sampling = Sampling(),
        seed: int = 0,
    ) -> Reply:
        """The next turn. Without a plan, the policy makes one from `knowledge`."""
        return self.reply_all([Request(history, knowledge, plan)], sampling, seed)[0]

    def reply_all(
        self,
        requests: Sequence[Request],
        sampling: Sampling = Sampling(),
        seed: int = 0,
        batch_size: int | None = None,
        report: Callable[[int], None] = lambda done: None,
    ) -> list[Reply]:
        """Replies in the order of the requests, decoded `batch_size` at a time."""
        drafts = [self._draft(request, place, seed) for place, request in enumerate(requests)]
        self._decoder.realise(drafts, sampling, seed, batch_size, report)
        return [
            Reply(
                tuple(
                    Sentence(self.prompter.vocabulary.decode(ids), frame.act, frame.knowledge)
                    for frame, ids in zip(draft.frames, draft.said, strict=True)
                )
            )
            for draft in drafts
        ]

    def _draft(self, request: Request, place: int, seed: int) -> Draft:
        # With one random stream for every turn, a conversation would get the same acts each time.
        stream = zlib.crc32(repr([place, *request.history]).encode())
        plan = request.plan or self.planner.plan(request, np.random.default_rng([seed, stream]))
        return Draft(self._history(request.history), self.prompter.variant.adapt(plan), stream)

    def _history(self, history: Sequence[str]) -> Span:
        """Cut into sentences and tagged, as the training data is."""
        prompter = self.prompter
        turns: list[list[int]] = []
        for turn in reversed(history):
            if len(turns) + sum(map(len, turns)) >= prompter.limits.history:
                break
            tagged = self.planner.tagger.tag_turn(turn)
            ids = prompter.vocabulary.encode([sentence.text for sentence in tagged])
            sentences = map(prompter.in_context, (sentence.act for sentence in tagged), ids)
            turns.insert(0, [token for sentence in sentences for token in sentence])
        return prompter.history(turns)

    @functools.cached_property
    def _decoder(self) -> Decoder:
        return Decoder(
            self.gpt, self.params, self.prompter, Checker(self.planner.tagger, self.planner.tfidf)
        )

    def save(self, folder: model_folder.Folder, **more_files: Callable[[Path], None]) -> None:
        settings = {
            "gpt": dataclasses.asdict(self.gpt.config),
            "limits": dataclasses.asdict(self.prompter.limits),
            "variant": dataclasses.asdict(self.prompter.variant),
        }
        weights = {"gpt": self.params, "idf": self.planner.tfidf.idf}
        files = {
            "tokenizer.json": lambda path: self.prompter.vocabulary.tokenizer.save(str(path)),
            "tagger": self.planner.tagger.save,
        }
        model_folder.write(folder, KIND, settings, weights, files | more_files)

    @classmethod
    def load(cls, model: model_folder.Folder, policy: str | Path, ranker: str) -> "Bot":
        """The weights are still on the host, for the caller to place."""
        folder, settings, weights = model_folder.read(model, KIND)
        config = GPTConfig(**settings["gpt"])
        params = weights.get("gpt", {})
        if (folder / "model.safetensors").is_file():  # an export has most in Hugging Face's file
            params |= pretrained.load_weights(str(folder), config)
        tokenizer = Tokenizer.from_str(read_text(folder / "tokenizer.json"))
        vocabulary = Vocabulary(tokenizer, config.vocabulary)
        return cls(
            GPT(config, compute_dtype()),
            params,
            Prompter(vocabulary, Limits(**settings["limits"]), Variant(**settings["variant"])),
            Planner(Tfidf(weights["idf"]), Tagger.load(folder / "tagger"), policy, ranker),
        )
