"""Both sides of the annotation benchmark. They share the tagger and the sentence splitter."""

from collections import Counter
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import cosine_similarity

from benchmarks.race import Work
from data_builders.acts import default_tagger
from data_builders.topical_chat_files import Corpus
from dialogue_core.sentences import split_sentences
from pdnrg_jax.annotation import annotate

_PEER_CONVERSATIONS = 20


class Ours:
    def __init__(self, source: Path):
        self._conversations, self._tagger = (
            Corpus(source).read("test_freq", Counter()),
            default_tagger(),
        )

    def __call__(self, repeat: int) -> Work:
        annotated = annotate(self._conversations, self._tagger)
        return {"work": sum(len(turn.sentences) for c in annotated for turn in c.turns)}


class Peer(Ours):
    """A loop over sentences. Its word weights are fitted ahead, and that time is not counted."""

    def __init__(self, source: Path):
        super().__init__(source)
        said = [turn.text for c in self._conversations for turn in c.turns]
        read = {fact for c in self._conversations for facts in c.reading_sets for fact in facts}
        self._tfidf = TfidfVectorizer().fit([*said, *read])

    def __call__(self, repeat: int) -> Work:
        annotated: list[object] = []
        for conversation in self._conversations[:_PEER_CONVERSATIONS]:
            facts = [self._tfidf.transform(own) for own in conversation.reading_sets]
            for turn in conversation.turns:
                sentences = split_sentences(turn.text)
                closest = [
                    cosine_similarity(self._tfidf.transform([text]), facts[turn.speaker]).argmax()
                    for text in (turn.text, *sentences)
                ]
                annotated += zip(
                    [self._tagger.tag([s]) for s in sentences], closest[1:], strict=True
                )
        return {"work": len(annotated)}
