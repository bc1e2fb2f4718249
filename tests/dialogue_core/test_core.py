import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from dialogue_core import model_folder
from dialogue_core.batching import bucket
from dialogue_core.dropout import dropout
from dialogue_core.errors import UserError
from dialogue_core.files import read_records
from dialogue_core.intervals import bootstrap
from dialogue_core.sentences import split_sentences


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Seuss wrote it in the U.S. in 1957.", "Did you read it?"],
        ["Wow!!", "It costs $3.50 on Amazon.com.", "That is great! :)"],
        ["He lives in the U.S.", "He likes it."],
        [],
    ],
)
def test_sentences(sentences):
    assert split_sentences(" \n".join(sentences)) == sentences


def test_sentences_that_lack_their_space():
    assert split_sentences("It came out in Japan.The next sold.") == [
        "It came out in Japan.",
        "The next sold.",
    ]


def test_buckets():
    assert [bucket(n) for n in (0, 16, 17, 24, 25, 33, 97)] == [16, 16, 24, 24, 32, 48, 128]


def test_dropout_keeps_the_mean_and_draws_independently():
    first, second = (
        np.asarray(dropout(jnp.ones((500, 512)), 0.1, jax.random.key(n))) for n in (0, 1)
    )
    assert first.mean() == pytest.approx(1, abs=0.003)
    assert (first == 0).mean() == pytest.approx(0.1, abs=0.003)
    for other in (second, np.roll(first, 1, 0), np.roll(first, 1, 1)):
        assert ((first == 0) & (other == 0)).mean() == pytest.approx(0.01, abs=0.001)


def test_records_as_windows_saves_them(tmp_path):
    path = tmp_path / "records.jsonl"
    path.write_bytes('\ufeff{"a": "é\u2028"}\r\n\r\n{"a": 2}\r\n'.encode())
    assert read_records(path) == [
        (f"{path}, line 1", {"a": "é\u2028"}),
        (f"{path}, line 3", {"a": 2}),
    ]


@pytest.mark.parametrize(
    ("content", "message"), [(b'{}\n{"a":\n', "line 2: not valid JSON"), (b'"\xe9"', "not UTF-8")]
)
def test_bad_records(tmp_path, content, message):
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_records(tmp_path / "bad")


def test_model_folder(tmp_path):
    folder, weights = tmp_path / "model", {"a": {"b": np.arange(6.0).reshape(2, 3).T}}
    with pytest.raises(FileNotFoundError):
        model_folder.write(folder, "md3", {}, weights, {"other": lambda path: path.read_text()})
    assert not folder.exists()
    model_folder.write(folder, "md3", {}, weights)
    np.testing.assert_array_equal(
        model_folder.read(tmp_path, "md3")[2]["a"]["b"], weights["a"]["b"]
    )
    with pytest.raises(UserError, match="kind md3, not pdnrg"):
        model_folder.read(folder, "pdnrg")
    (folder / "model.json").write_text(
        json.dumps({"kind": "md3", "format": model_folder.FORMAT + 1})
    )
    with pytest.raises(UserError, match="upgrade"):
        model_folder.read(folder, "md3")


def test_a_bootstrap_interval_is_the_textbook_one():
    hits = np.arange(400) < 80
    scores, intervals = bootstrap(
        {"hits": hits}, lambda sums: {"share": sums["hits"] / 400, "none": None}
    )
    assert scores == {"share": 0.2, "none": None}
    assert intervals == {"share": pytest.approx([0.2 - 1.96 * 0.02, 0.2 + 1.96 * 0.02], abs=0.006)}
