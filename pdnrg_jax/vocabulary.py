"""The base model's tokens, and the special tokens that follow them."""

import re
from collections.abc import Sequence

from tokenizers import Tokenizer

from dialogue_core import hub
from pdnrg_jax.plan import ACTS

SPECIALS = ("me", "you", "frame", "end", "knowledge", "no-knowledge", *ACTS)

# An act's embedding starts from a word that is typical of it. Embeddings move slowly, so acts that
# all started at the mean would be hard to tell apart for a long time.
_CUES = {
    "Apology": "Sorry",
    "ChoiceQ": "or",
    "Commissive": "will",
    "Directive": "should",
    "Feedback": "Wow",
    "PropQ": "Did",
    "Salutation": "Hello",
    "SetQ": "What",
    "Statement": "I",
    "Thanking": "Thanks",
}

# GPT-1's tokens don't say where spaces were.
_SPACING = {
    r" ?' (s|t|m|d|re|ve|ll)\b": r"'\1",
    r" (n't|'(?:s|m|d|re|ve|ll))\b": r"\1",
    r"(?<=\d) ([.,:]) (?=\d)": r"\1",
    r'" (.*?) "': r'"\1"',
    r"(?<=\w) - (?=\w)": "-",
    r" ([.,!?;:%)])": r"\1",
    r"([($]) ": r"\1",
}


def load_tokenizer(base: str) -> Tokenizer:
    path = hub.fetch(base, "tokenizer.json", "merges.txt")
    if path.suffix == ".json":
        return Tokenizer.from_file(str(path))
    from transformers import AutoTokenizer  # slow to import, and only older models need it

    return AutoTokenizer.from_pretrained(base).backend_tokenizer


class Vocabulary:
    """The tokenizer doesn't know the special tokens, so no user's text can spell one."""

    def __init__(self, tokenizer: Tokenizer, size: int):
        """`size` counts the special tokens, which come last."""
        tokenizer.encode_special_tokens = True
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self.tokenizer = tokenizer
        self.size = size
        self.special = {name: size - len(SPECIALS) + n for n, name in enumerate(SPECIALS)}
        self._marks_word_ends = bool(getattr(tokenizer.model, "end_of_word_suffix", None))

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Each text follows a space, so that sentences can be joined token by token."""
        spaced = [f" {' '.join(text.split())}".rstrip() for text in texts]
        return [e.ids for e in self.tokenizer.encode_batch_fast(spaced, add_special_tokens=False)]

    def decode(self, ids: Sequence[int]) -> str:
        text = " ".join(self.tokenizer.decode(list(ids)).split())
        if self._marks_word_ends:
            for pattern, replacement in _SPACING.items():
                text = re.sub(pattern, replacement, text)
        return text

    def spell(self, token: int) -> str:
        """A token as the tokenizer writes it, or a special token's name."""
        return self.tokenizer.id_to_token(token) or f"<{SPECIALS[token - self.size]}>"

    def cues(self) -> dict[int, list[int]]:
        """For each act's token, the tokens of its typical word."""
        return {self.special[act]: self.encode([word])[0] for act, word in _CUES.items()}

    def unspeakable(self) -> list[int]:
        """Tokens that no reply may hold."""
        ours = range(min(self.tokenizer.get_vocab_size(), self.size - len(SPECIALS)), self.size)
        return sorted({*self.tokenizer.get_added_tokens_decoder(), *ours} - {self.special["end"]})

    def blank(self) -> list[int]:
        """Tokens that show nothing, and so may not open a sentence."""
        texts = self.tokenizer.decode_batch([[i] for i in range(self.size)])
        return [i for i, text in enumerate(texts) if not text.strip()]
