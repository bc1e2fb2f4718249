"""python -m benchmarks.answers MODEL [DOCUMENTS]

Times a person's game with MD3, on the first DOCUMENTS of the model's own catalogue.
"""

import random
import resource
import sys
import time

import numpy as np

from md3_jax import nlg
from md3_jax.game import Guesser
from md3_jax.haze import blur
from md3_jax.settings import USERS
from md3_jax.storage import load_agent

_GAMES = 100


def main(model: str, count: str | None = None) -> None:
    agent, parts = load_agent(model)
    documents, rng = parts.everything()[: int(count) if count else None], random.Random(0)
    start = time.perf_counter()
    guesser = Guesser(agent, documents)
    reading, waits = time.perf_counter() - start, []
    for target in rng.choices(documents, k=_GAMES):
        game = guesser.start()
        while attribute := game.move.attribute:
            value = rng.choice([*target.kb_full.get(attribute, ()), None])
            kind = agent.schema.kinds[agent.schema.number(attribute)]
            text = nlg.answer(
                attribute, value and blur(value, kind, USERS["hazy"], rng), "test", rng
            )
            start = time.perf_counter()
            game.answer(text)
            waits.append(1000 * (time.perf_counter() - start))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    median, slow = np.quantile(waits, [0.5, 0.99])
    print(f"{len(documents):,} documents read in {reading:.1f} s, with {peak:.2f} GB at peak")
    print(f"An answer takes {median:.1f} ms; the 99th percentile is {slow:.1f} ms")


main(*sys.argv[1:])
