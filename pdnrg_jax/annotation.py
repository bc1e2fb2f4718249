"""Gives bare turns their sentences, acts and knowledge (section 5.2)."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from dialogue_core.sentences import split_sentences
from pdnrg_jax.conversation import Conversation, Turn
from pdnrg_jax.knowledge import Tfidf, closest, cosines
from pdnrg_jax.plan import Sentence
from pdnrg_jax.tagger import Tagger


class BareTurn(NamedTuple):
    text: str
    """Not blank."""
    speaker: int
    topics: tuple[str, ...] = ()
    sentences: tuple[Sentence, ...] = ()
    """Annotations that came with the data, which are kept as they are."""
    knowledge: str | None = None


class BareConversation(NamedTuple):
    name: str
    turns: list[BareTurn]
    reading_sets: tuple[tuple[str, ...], ...]
    fact_topics: dict[str, str]


def alternate(turns: Iterable[BareTurn]) -> list[BareTurn]:
    """Joins one speaker's messages in a row, as the model takes speakers to alternate."""
    joined = []
    for speaker, group in itertools.groupby(turns, lambda turn: turn.speaker):
        texts, _, topics, sentences, facts = zip(*group, strict=True)
        topic_names = tuple(dict.fromkeys(itertools.chain(*topics)))
        given, fact = tuple(itertools.chain(*sentences)), next(filter(None, facts), None)
        joined.append(BareTurn(" ".join(texts), speaker, topic_names, given, fact))
    return joined


def annotate(conversations: Sequence[BareConversation], tagger: Tagger) -> Iterator[Conversation]:
    """Word weights come from these conversations and their reading sets alone."""
    split = {turn.text: split_sentences(turn.text) for c in conversations for turn in c.turns}
    sentences = list(dict.fromkeys(s for sentences in split.values() for s in sentences))
    facts = [fact for c in conversations for reading in c.reading_sets for fact in reading]
    acts = dict(zip(sentences, tagger.tag(sentences), strict=True))
    places = {text: n for n, text in enumerate(dict.fromkeys([*split, *sentences, *facts]))}
    vectors = Tfidf.fit([*sentences, *facts]).vectors(list(places))

    def select(texts: list[str], reading: Sequence[str]) -> dict[str, str | None]:
        if not texts or not reading:
            return {}
        queries, knowledge = (vectors[[places[text] for text in side]] for side in (texts, reading))
        return dict(zip(texts, closest(cosines(queries, knowledge), reading), strict=True))

    for name, bare_turns, reading_sets, fact_topics in conversations:
        fact_of = [
            select(
                [s for t in bare_turns if t.speaker == n for s in (t.text, *split[t.text])], reading
            )
            for n, reading in enumerate(reading_sets)
        ]
        turns = [
            Turn(
                given or tuple(Sentence(s, acts[s], fact_of[speaker].get(s)) for s in split[text]),
                speaker,
                given_fact if given else fact_of[speaker].get(text),
                topics,
            )
            for text, speaker, topics, given, given_fact in bare_turns
        ]
        yield Conversation(name, tuple(turns), reading_sets, fact_topics)


def fit_tfidf(conversations: Sequence[Conversation]) -> Tfidf:
    """The word weights that `annotate` used for these conversations."""
    said = (s.text for c in conversations for turn in c.turns for s in turn.sentences)
    read = (fact for c in conversations for reading in c.reading_sets for fact in reading)
    return Tfidf.fit([*said, *read])
