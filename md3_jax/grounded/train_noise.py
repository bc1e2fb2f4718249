"""Calibration: fits the answers' noise, on documents that the tagger has not trained on."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import PRNGKeyArray

from dialogue_core.trainable import Params, Term, Terms, Trainable
from md3_jax.catalogue import Document
from md3_jax.grounded.agent import GroundedReading
from md3_jax.grounded.nlu import Noise, unknown_chance, zero_params
from md3_jax.grounded.parsing import Fit
from md3_jax.settings import USERS
from md3_jax.user import first_answers

_ANSWERS = 20_000
_ANSWERS_PER_STEP = 1024
_PRIOR = 0.5  # a normal prior on the weights, against the loss of all documents


def noise_part(
    reading: GroundedReading, documents: Sequence[Document], targets: int, seed: int
) -> Trainable:
    """The first `targets` of the documents are held out; the others make up the catalogue."""
    index, schema = reading.index, reading.agent.schema
    rng = np.random.default_rng(0)
    count = min(_ANSWERS, 40 * targets) // len(USERS)
    chosen = np.tile(rng.integers(targets, size=count), len(USERS))
    asked = np.tile(rng.integers(len(schema.attributes), size=count), len(USERS))
    answers = [
        answer
        for habits in USERS.values()
        for answer in first_answers(
            documents[:targets], schema, habits, chosen[:count], asked[:count]
        )
    ]
    own, background = np.zeros((2, len(answers), len(Fit)), np.float32)
    for n, (exchange, _) in enumerate(answers):
        for claim in reading.parser.parse(exchange).claims[-1:]:
            for key, fit in claim.keys:
                own[n, fit] += index.weight(key, chosen[n])[asked[n]]
                background[n, fit] += index.background[index.numbers[key], asked[n]]
    rows = {
        "target": chosen,
        "attribute": asked,
        "unknown": np.array([not knows for _, knows in answers]),
        "own": own,
        "background": background,
    }
    mean_absent = index.outlook.absent.mean(0)

    def batch(step: int) -> Any:
        taken = np.random.default_rng([seed, step]).integers(len(answers), size=_ANSWERS_PER_STEP)
        return {name: table[taken] for name, table in rows.items()}

    def loss(params: Params, frozen: Any, row: Any, key: PRNGKeyArray | None) -> Terms:
        """The target's share of the catalogue's likelihood, which needs only the means."""
        outlook = jax.tree.map(lambda table: table[row["target"]], frozen[0])
        a = row["attribute"]
        fits, wrong, floor = (table[a] for table in Noise.of(params))
        background = fits @ row["background"]
        target = fits @ row["own"] + (outlook.absent[a] + wrong) * (background + floor)
        anyone = background + (frozen[1][a] + wrong) * (background + floor)
        unknown = unknown_chance(params, outlook)[a]
        return {
            "match": Term(jnp.log(anyone / target), 1),
            "unknown": Term(-jnp.log(jnp.where(row["unknown"], unknown, 1 - unknown)), 1),
            "prior": Term(_PRIOR * optax.tree.norm(params, squared=True) / (4 * targets), 1),
            "answers": Term(None, 1),
        }

    return Trainable(
        lambda key: zero_params(len(schema.attributes)),
        *(loss, batch, "answers", ("match", "unknown", "prior"), (index.outlook, mean_absent)),
        steps_at_once=10,
    )
