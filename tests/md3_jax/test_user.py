import json
import random
from collections import Counter
from pathlib import Path

import jax
import numpy as np
import pytest

import md3_jax
from md3_jax.catalogue import Document
from md3_jax.haze import blur
from md3_jax.schema import infer_schema
from md3_jax.settings import USERS
from md3_jax.user import simulate_user
from md3_jax.values import NO_VALUE

DOCUMENTS = [
    Document(
        "",
        "",
        {},
        {"cast": (f"Ann Lee{n}", f"Bo Ek{n}"), "size": (str(n),), "year": (str(1900 + n),)},
    )
    for n in range(100)
]
SCHEMA = infer_schema(DOCUMENTS)


def test_kinds_are_inferred_and_can_be_overridden():
    assert SCHEMA.kinds == ("person", "number", "year")
    assert SCHEMA.with_kinds(["Cast=other"]).kinds[0] == "other"
    assert SCHEMA.with_questions({"year": "When?"}).questions[1:] == ("What is its size?", "When?")


@pytest.mark.parametrize(("name", "forgotten", "wrong"), [("paper", 0.1, 0), ("hazy", 0.4, 0.03)])
def test_memory(name, forgotten, wrong):
    user = simulate_user(DOCUMENTS, SCHEMA, USERS[name], "train", 0).user
    keys = jax.random.split(jax.random.key(0), 5000)
    cast = jax.vmap(user.remember, (None, 0))(7, keys)[:, 0]
    assert (cast == NO_VALUE).mean() == pytest.approx(forgotten, abs=0.015)
    assert ((cast != NO_VALUE) & (cast != user.values[7, 0])).mean() == pytest.approx(
        wrong, abs=0.006
    )


def test_no_value_is_given_twice():
    user, exchanges, meant = simulate_user(DOCUMENTS, SCHEMA, USERS["paper"], "train", 0)
    memory, said = user.values[7], []
    for key in jax.random.split(jax.random.key(0), 3):
        utterance, memory = user.answer(memory, 0, user.whim(key))
        said.append(int(utterance))
    assert sorted(meant[said[:2]]) == np.asarray(user.values[7, 0]).tolist()
    assert meant[said[2]] == NO_VALUE and "7" in exchanges[said[0]].answer


def test_haze():
    rng = random.Random(0)
    names = Counter(blur("Anne Baxter", "person", USERS["hazy"], rng) for _ in range(5000))
    assert (names["Anne Baxter"] / 5000, names["Baxter"] / 5000) == pytest.approx(
        (0.48, 0.32), abs=0.025
    )
    years = Counter(blur("1994", "year", USERS["hazy"], rng) for _ in range(5000))
    shares = years["1994"] / 5000, (years["1993"] + years["1995"]) / 5000
    assert shares == pytest.approx((0.25, 0.25), abs=0.025)
    assert years.keys() == {"1993", "1994", "1995", "the 1990s", "the 90s", "the nineties"}


def test_no_phrasing_is_in_two_sets():
    sets = [
        json.loads(p.read_text()) for p in Path(md3_jax.__file__).parent.glob("phrasings/*.json")
    ]
    templates = [text.lower() for own in sets for texts in own.values() for text in texts]
    assert len(sets) == 3 and len(set(templates)) == len(templates)
