"""What `djax md3 train --agent paper` and `eval` do."""

import time
from collections.abc import Sequence

import jax

from benchmarks.race import Work
from dialogue_core.trainable import Trainable
from launch.mesh import make_mesh
from launch.step import Stepper
from md3_jax.catalogue import Document
from md3_jax.evaluation import play_games
from md3_jax.paper.agent import PaperAgent
from md3_jax.paper.train_encoder import encoder_part
from md3_jax.paper.train_policy import policy_part
from md3_jax.paper.vocabulary import Text, load_embeddings, pad_texts
from md3_jax.rollout import World
from md3_jax.schema import infer_schema
from md3_jax.settings import Reward, Sizes

_STEPS = 40
_EVALUATED = 10_000


def untrained_agent(documents: Sequence[Document], embeddings: str) -> PaperAgent:
    tokenizer, table = load_embeddings(embeddings, 2 * Sizes.hidden)
    agent = PaperAgent(
        schema=infer_schema(documents), params={}, sizes=Sizes(), tokenizer=tokenizer
    )
    return agent.with_params(embeddings=table)


class _Learner:
    def __init__(self, part: Trainable):
        self._stepper = Stepper(part, make_mesh("data=1"), None, seed=0)
        self.state, self._done = self._stepper.initial_state(), 0
        self.learn(1)

    def learn(self, steps: int) -> float:
        part, counts = self._stepper.part, []
        for _ in range(0, steps, part.steps_at_once):
            rates = [1e-3] * min(steps, part.steps_at_once)
            self.state, metrics = self._stepper(self.state, self._done, rates)
            self._done += len(rates)
            counts.append(metrics[part.unit])
        return float(sum(counts).sum())  # type: ignore[union-attr]


class Player:
    def __init__(self, documents: Sequence[Document], embeddings: str):
        agent, text = untrained_agent(documents, embeddings), pad_texts([Text([0], [0])], 1)
        arguments = jax.random.key(0), agent.params["embeddings"], text
        modules = {"encoder": agent.encoder, "nlu": agent.nlu}
        agent = agent.with_params(
            **{n: jax.jit(m.init)(*arguments)["params"] for n, m in modules.items()}
        )
        start = time.perf_counter()
        reading = agent.read([document.text for document in documents])
        part = policy_part(reading, documents, Reward(), joint=False)
        self._learner = _Learner(part)
        self._setup = time.perf_counter() - start
        policy = reading.policy(
            agent.with_params(policy=jax.device_get(self._learner.state.params))
        )
        self._player = World(*part.frozen[1:]), policy
        play_games(*self._player, 32, 1, 0)

    def __call__(self, repeat: int) -> Work:
        start = time.perf_counter()
        episodes = self._learner.learn(_STEPS)
        trained = time.perf_counter()
        play_games(*self._player, 32, _EVALUATED, repeat)
        return {
            "work": episodes + _EVALUATED,
            "training_setup": self._setup,
            "training_rate": episodes / (trained - start),
            "evaluation_rate": _EVALUATED / (time.perf_counter() - trained),
        }


class Pretrainer(_Learner):
    def __init__(self, documents: Sequence[Document], embeddings: str):
        super().__init__(encoder_part(untrained_agent(documents, embeddings), documents, 1, seed=0))

    def __call__(self, repeat: int) -> Work:
        return {"work": self.learn(8)}
