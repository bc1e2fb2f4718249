"""Text as token ids, and the frozen embedding of each token."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from dialogue_core import hub, model_folder
from dialogue_core.batching import pad_sequences
from dialogue_core.errors import UserError
from dialogue_core.sentences import split_sentences
from md3_jax.settings import Sizes

PADDING = -1
_GLOVE_WORDS = 400_000  # the files list the commonest first


class Text(NamedTuple):
    tokens: Any
    sentence: Any
    """For each token, the number of its sentence, or PADDING."""


def load_embeddings(model: str, width: int) -> tuple[Tokenizer, np.ndarray]:
    """The tokenizer and whitened word embeddings of a BERT-like model or a GloVe text file."""
    if Path(model).is_file():
        tokenizer, table = _read_glove(Path(model))
        return tokenizer, _whiten(table, width)
    tokenizer = Tokenizer.from_file(str(hub.fetch(model, "tokenizer.json")))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    weights = model_folder.read_arrays(hub.fetch(model, "model.safetensors"))
    tables = [array for name, array in weights.items() if name.endswith("word_embeddings.weight")]
    if not tables:
        raise UserError(f"{model} has no word_embeddings table; give a BERT-like model")
    return tokenizer, _whiten(tables[0].astype(np.float32), width)


def _read_glove(path: Path) -> tuple[Tokenizer, np.ndarray]:
    """A word and its numbers on each line. The file is streamed, as it can hold gigabytes."""
    vectors: dict[str, np.ndarray] = {}
    width = None
    with path.open("rb") as lines:
        for number, line in enumerate(filter(bytes.strip, lines), 1):
            width = width or len(line.split()) - 1
            try:
                word, *numbers = line.decode("utf-8-sig").rstrip().rsplit(" ", width)
                vector = np.array(numbers, np.float32).reshape(width or -2)
            except ValueError as error:
                raise UserError(f"{path}, line {number}: not a word and its vector") from error
            vectors.setdefault(word.lower(), vector)
            if len(vectors) == _GLOVE_WORDS:
                break
    if len(vectors) < 2:
        raise UserError(f"{path}: holds no word vectors")
    vectors["[UNK]"] = np.ones(width or 0, np.float32)
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(vectors)}, "[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return tokenizer, np.stack(list(vectors.values()))


def _whiten(table: np.ndarray, width: int) -> np.ndarray:
    """Decorrelates the dimensions. Raw tables put 1994 and 1995, or two surnames, side by side."""
    centred = table - table.mean(0)
    variances, axes = np.linalg.eigh(centred.T.astype(np.float64) @ centred)
    kept = np.flatnonzero(variances > 1e-4 * variances[-1])[-width:]
    white = centred @ (axes[:, kept] / np.sqrt(variances[kept])).astype(np.float32)
    white *= np.float32(width**0.5) / np.linalg.norm(white, axis=1, keepdims=True)
    return np.pad(white, ((0, 0), (0, width - len(kept))))


def tokenize_documents(tokenizer: Tokenizer, texts: Sequence[str], sizes: Sizes) -> list[Text]:
    split = [split_sentences(text) for text in texts]
    encoded = iter(_ids(tokenizer, [sentence for sentences in split for sentence in sentences]))
    documents = []
    for sentences in split:
        tokens: list[int] = []
        numbers: list[int] = []
        for number in range(len(sentences)):
            tokens += next(encoded)
            numbers += [min(number, sizes.sentences - 1)] * (len(tokens) - len(numbers))
        documents.append(Text(tokens[: sizes.document_tokens], numbers[: sizes.document_tokens]))
    return documents


def tokenize_exchanges(
    tokenizer: Tokenizer, exchanges: Sequence[tuple[str, str]], sizes: Sizes
) -> list[Text]:
    """Each question with its answer, as one long sentence."""
    encoded = _ids(tokenizer, [f"{question} {answer}" for question, answer in exchanges])
    trimmed = (tokens[: sizes.utterance_tokens] for tokens in encoded)
    return [Text(tokens, [0] * len(tokens)) for tokens in trimmed]


def pad_texts(texts: Sequence[Text], length: int) -> Text:
    return Text(
        pad_sequences([text.tokens[:length] for text in texts], length),
        pad_sequences([text.sentence[:length] for text in texts], length, PADDING),
    )


def _ids(tokenizer: Tokenizer, texts: list[str]) -> list[list[int]]:
    return [e.ids for e in tokenizer.encode_batch_fast(texts, add_special_tokens=False)]
