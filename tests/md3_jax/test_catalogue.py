import random
from collections import Counter

import pytest

from md3_jax.catalogue import Document, split_catalogue
from md3_jax.dialogues import simulate


def test_the_split_is_70_30_whatever_the_order():
    documents = [Document(str(n), f"text {n}") for n in range(200)]
    parts = split_catalogue(documents)
    assert list(map(len, parts)) == [126, 14, 60]
    assert split_catalogue(documents[::-1]) == parts
    assert parts.unseen(parts.everything()) == parts.test


def test_equal_texts_stay_in_one_part():
    parts = split_catalogue([Document(str(n), f"text {n % 29}") for n in range(203)])
    assert sum(len({document.text for document in part}) for part in parts) == 29


def test_questions_are_drawn_in_proportion_to_entropy():
    facts = [{"two": (str(n % 4),), "one": (str(n % 2),), "none": ("same",)} for n in range(4)]
    documents, rng = [Document("", "", known, known) for known in facts], random.Random(0)
    dialogues = [simulate(documents, 3, rng) for _ in range(3000)]
    first = Counter(dialogue.turns[0].attribute for dialogue in dialogues)
    assert first.keys() == {"two", "one"}
    assert first["two"] / 3000 == pytest.approx(2 / 3, abs=0.03)
    assert all(d.guess == 3 for d in dialogues if any(turn.value == "3" for turn in d.turns))
