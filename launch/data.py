"""Opens a command's `--data`, and `djax data build`."""

from pathlib import Path

from data_builders.building import DataSet, SourceBuilder, open_data_set
from data_builders.guess_movie import GuessMovie
from data_builders.topical_chat import AnnotatedTopicalChat
from launch import terminal
from launch.caches import cache_folder
from launch.flags import DataBuild


def open_data(builder: type[SourceBuilder], source: Path, data_dir: Path | None = None) -> DataSet:
    """Builds `source` if need be, and says what it holds and what it lacks."""
    terminal.say(f"Opening {source}")
    data = open_data_set(builder, source, data_dir or cache_folder("data"))
    for split, counts in data.counts.items():
        terminal.say(f"{split}: {', '.join(f'{count:,} {what}' for what, count in counts.items())}")
    return data


def build(flags: DataBuild) -> None:
    builder = AnnotatedTopicalChat if flags.corpus == "topical-chat" else GuessMovie
    print(open_data(builder, flags.data, flags.out).folder)
