"""WikiMovies (Miller et al. 2016) as a catalogue, the way GuessMovie was made from it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from dialogue_core.errors import UserError
from dialogue_core.files import read_text
from md3_jax.catalogue import Document, Facts, spelled_out

_ATTRIBUTES = (
    "directed_by",
    "has_genre",
    "in_language",
    "release_year",
    "starred_actors",
    "written_by",
)
_FACT = re.compile(rf"(.+?) ({'|'.join(_ATTRIBUTES)}) (.+)")
_QUALIFIER = re.compile(r" \([^()]*\)$")


def find_files(folder: Path) -> list[Path]:
    """The texts, the knowledge base and the entities; empty if the folder is not WikiMovies."""
    for source in (folder / "movieqa/knowledge_source", folder / "knowledge_source", folder):
        if (source / "wiki.txt").is_file():
            return [
                source / n
                for n in ("wiki.txt", "wiki_entities/wiki_entities_kb.txt", "entities.txt")
            ]
    return []


def read_wikimovies(folder: Path) -> tuple[list[Document], int]:
    """The films, and how many texts no entry of the knowledge base fits."""
    texts, knowledge, entities = find_files(folder)
    with_commas = {name.strip() for name in read_text(entities).split("\n") if ", " in name}
    by_title: dict[str, list[Facts]] = defaultdict(list)
    for lines in _blocks(knowledge):
        if found := [fact for line in lines if (fact := _FACT.fullmatch(line))]:
            by_title[found[0][1].casefold()].append(
                {f[2]: _split(f[3], with_commas) for f in found}
            )
    documents, skipped = [], 0
    for name, *sentences in _blocks(texts):
        text = " ".join(" ".join(sentences).split())
        entries = by_title.get(name.casefold()) or by_title.get(
            _QUALIFIER.sub("", name).casefold(), []
        )
        # Several films can share a title. The text's own is the one that it says most of.
        facts = max(entries, key=lambda f: sum(map(len, spelled_out(f, text).values())), default={})
        if spelled := spelled_out(facts, text):
            documents.append(Document(name, text, spelled, facts))
        else:
            skipped += 1
    if not documents:
        raise UserError(f"{texts}: no text fits an entry of {knowledge}")
    return documents, skipped


def _blocks(path: Path) -> Iterator[list[str]]:
    for block in re.split(r"\n\s*\n", read_text(path).strip()):
        yield [re.sub(r"^\d+ ", "", line).strip() for line in block.split("\n")]


def _split(values: str, with_commas: set[str]) -> tuple[str, ...]:
    pieces, names = values.split(", "), []
    while pieces:
        size = next(
            (n for n in range(len(pieces), 1, -1) if ", ".join(pieces[:n]) in with_commas), 1
        )
        names.append(", ".join(pieces[:size]))
        pieces = pieces[size:]
    return tuple(dict.fromkeys(names))
