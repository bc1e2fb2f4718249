"""The default act tagger, trained on the bundled model-labelled sentences."""

import functools

from data_builders import SAMPLE
from dialogue_core.files import read_text
from pdnrg_jax.tagger import Tagger

SENTENCES = SAMPLE / "acts.tsv"


@functools.cache
def default_tagger() -> Tagger:
    acts, texts = zip(
        *(line.split("\t") for line in read_text(SENTENCES).splitlines()[1:]), strict=True
    )
    return Tagger.fit(texts, acts)
