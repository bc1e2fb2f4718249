"""Random models and made-up inputs of realistic sizes, for the accelerator benchmark."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import tokenizers
import transformers

from benchmarks.branches import plain
from launch.mesh import make_mesh
from launch.step import Stepper
from md3_jax.catalogue import Document
from md3_jax.evaluation import play_games
from md3_jax.paper.nlu import FrozenNlu, Meaning
from md3_jax.paper.policy import DaPO
from md3_jax.rollout import World
from md3_jax.schema import infer_schema
from md3_jax.settings import USERS
from md3_jax.user import simulate_user
from pdnrg_jax.conversation import Conversation, Turn, examples_of
from pdnrg_jax.plan import Sentence
from pdnrg_jax.rows import TrainingRows
from pdnrg_jax.training import FineTuning

_MICROBATCH = 64


def save_random_gpt(folder: str, tiny: bool) -> None:
    """GPT-1, with a token for each number."""
    sizes = {"n_embd": 16, "n_layer": 2, "n_head": 2, "vocab_size": 1000} if tiny else {}
    config = transformers.OpenAIGPTConfig(**sizes)
    transformers.OpenAIGPTLMHeadModel(config).save_pretrained(folder)
    numbers = {str(n): n for n in range(config.vocab_size)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(numbers, "0"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(f"{folder}/tokenizer.json")


def _conversations() -> list[Conversation]:
    """22 turns of about 2.1 sentences of 12 tokens; a quarter of the sentences have a fact."""
    rng = np.random.default_rng(0)

    def text(mean: int) -> str:
        return " ".join(
            map(str, rng.integers(1000, size=1 + int(rng.gamma(2.5, (mean - 0.5) / 2.5))))
        )

    def turn(number: int) -> Turn:
        facts = [text(28) if rng.random() < 0.25 else None for _ in range(1 + rng.poisson(1.1))]
        return Turn(
            tuple(Sentence(text(12), "Statement", fact) for fact in facts), number % 2, None, ()
        )

    return [Conversation(str(n), tuple(map(turn, range(22))), ((), ()), {}) for n in range(100)]


def gpt_stepper(base: str, recipe: str, sentences: int) -> tuple[Stepper, list[Any], int]:
    """With one step's sentences as the peer takes them, and the vocabulary's size."""
    tuning = FineTuning(base)
    rows = TrainingRows(tuning.recipe(recipe, examples_of(_conversations())), sentences, seed=0)
    branches = [plain(branch) for row in rows.trees(0) for tree in row for branch in tree.branches]
    stepper = Stepper(
        tuning.part(rows.lazily, [], seed=0), make_mesh("data=1"), _MICROBATCH, seed=0
    )
    return stepper, branches, tuning.vocabulary.size


def steps_of(stepper: Stepper) -> Callable[[int], dict[str, float]]:
    """Four steps a call, with the host's work, which overlaps the device's as in training."""
    state, done = stepper.initial_state(), 0

    def take(_: int) -> dict[str, float]:
        nonlocal state, done
        results = []
        for done in range(done + 1, done + 5):  # noqa: B020
            state, metrics = stepper(state, done, [1e-5])
            results.append(metrics)
        return {name: sum(float(m[name][0]) for m in results) for name in ("sentences", "flops")}

    return take


def md3_games(tiny: bool) -> Callable[[int], dict[str, float]]:
    """Evaluation of the paper agent among 32 candidates."""
    count, width, episodes = (64, 8, 64) if tiny else (2255, 400, 1 << 17)
    rng = np.random.default_rng(0)
    facts: list[Any] = [
        {name: (str(rng.integers(count)),) for name in "abcdef"} for _ in range(count)
    ]
    documents = [Document("", "", own, own) for own in facts]
    user, exchanges, _ = simulate_user(
        documents, infer_schema(documents), USERS["paper"], "train", 0
    )

    def noise(*shape: int) -> Any:
        return jax.device_put(rng.standard_normal(shape, np.float32) / width**0.5)

    meanings = Meaning(
        noise(len(exchanges), width), noise(len(exchanges), 6), noise(len(exchanges))
    )
    player = World(FrozenNlu(noise(count, 6, width), meanings), user), DaPO(noise(count, 6), 0.5)
    return lambda seed: {"episodes": len(play_games(*player, 32, episodes, seed)[0])}
