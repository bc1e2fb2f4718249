"""Opens a command's `--data`, and `djax data build`."""

from pathlib import Path
from typing import Any

from data_builders import downloads
from data_builders.acts import default_tagger
from data_builders.building import DataSet, SourceBuilder, open_data_set
from data_builders.guess_movie import GuessMovie
from data_builders.topical_chat import AnnotatedTopicalChat
from dialogue_core.caches import cache_folder
from launch import terminal
from launch.flags import DataBuild
from pdnrg_jax.tagger import Tagger


def locate(source: Path) -> Path:
    """`source`, or the folder of the public corpus that it names."""
    if source.exists() or str(source) not in downloads.CORPORA:
        return source
    return downloads.fetch(str(source), cache_folder("downloads"))


def open_data(
    builder: type[SourceBuilder], source: Path, data_dir: Path | None = None, **options: Any
) -> DataSet:
    """Builds `source` if need be, and says what it holds and what it lacks."""
    terminal.say(f"Opening {source}")
    data = open_data_set(builder, locate(source), data_dir or cache_folder("data"), **options)
    for split, counts in data.counts.items():
        terminal.say(f"{split}: {', '.join(f'{count:,} {what}' for what, count in counts.items())}")
    return data


def open_tagger(folder: Path | None) -> Tagger:
    return Tagger.load(folder) if folder else default_tagger()


def build(flags: DataBuild) -> None:
    if flags.corpus == "guess-movie":
        print(open_data(GuessMovie, flags.data, flags.out, columns=flags.columns).folder)
    else:
        tagger = open_tagger(flags.tagger)
        print(open_data(AnnotatedTopicalChat, flags.data, flags.out, tagger=tagger).folder)
