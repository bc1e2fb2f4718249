"""`djax md3 eval`."""

import dataclasses
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from data_builders.building import find_built
from data_builders.catalogues import read_source
from data_builders.guess_movie import GuessMovie, read_parts
from dialogue_core.errors import UserError
from dialogue_core.locations import location
from launch import terminal
from launch.checkpoints import is_checkpoint, read_weights
from launch.data import locate, open_data
from launch.evaluations import evaluations_of, keep_scores
from launch.md3.extraction import extract_spans
from launch.md3.settings import Md3Eval
from launch.md3.train import say_trimmed, with_policy
from launch.mesh import make_mesh, spread_over
from md3_jax.agent import Agent
from md3_jax.arena import Arena
from md3_jax.baselines.mrc import Reader
from md3_jax.catalogue import Document, Parts
from md3_jax.evaluation import evaluate
from md3_jax.rollout import World
from md3_jax.settings import USERS, Columns
from md3_jax.storage import load_agent

SCORES = ("s1", "s3", "mrr", "turns", "reward")
_GAMES_FOR_REPORTS = 3


def evaluate_models(flags: Md3Eval) -> None:
    for rows in score_models(flags):
        if flags.json:
            print(json.dumps(rows), flush=True)
            continue
        names = ["candidates", *SCORES, "confident", "confident_s1"]
        table = [[*names, *["bm25_s1"] * flags.baseline]]
        for row in rows:
            table.append(
                [row[name] for name in names] + ([row["bm25"]["s1"]] if flags.baseline else [])
            )
        terminal.print_table(table)
        for row in rows:
            print_transcripts(row["transcripts"][: flags.transcripts])


def score_models(flags: Md3Eval) -> Iterator[list[dict[str, Any]]]:
    examiner = Examiner()
    for model in flags.models:
        yield examiner.score(model, flags)


def print_transcripts(transcripts: list[dict[str, Any]]) -> None:
    for transcript in transcripts:
        print(terminal.printable(f"\nTarget: {transcript['target']}"))
        turns = [list(turn.values()) for turn in transcript["turns"]]
        terminal.print_table([["agent", "user", "rank", "belief"], *turns])


class Examiner:
    """Scores any NLU with any policy. Models that differ only in their policy read once."""

    def __init__(self) -> None:
        self._key: Any = None

    def score(self, model: Path, flags: Md3Eval) -> list[dict[str, Any]]:
        """A row for each number of candidates."""
        agent, parts = open_agent(model)
        phrasings = flags.phrasings or agent.phrasings
        weights = jax.tree.leaves(agent.params | {"policy": None})
        key = [zlib.crc32(np.asarray(array).data) for array in weights], agent.schema, parts
        key += flags.data, flags.user, flags.turns, flags.seed, flags.reader, phrasings  # type: ignore[assignment]
        if key != self._key:
            documents = parts.test
            if flags.data:
                documents = parts.unseen(read_documents(flags.data, agent.schema.columns))
            _check_counts(model, flags, len(documents))
            habits = USERS[flags.user]
            habits = dataclasses.replace(habits, turns=flags.turns or habits.turns)
            self._arena = Arena(agent, documents, habits, phrasings, flags.seed)
            self._key, self._parts = key, parts
            self._worlds: dict[str, tuple[str, World]] = {}
        self._arena.agent, unseen = agent, len(self._arena.documents)
        _check_counts(model, flags, unseen)
        terminal.say(f"{model}: {flags.episodes:,} games on {unseen:,} unseen documents")
        if agent.policy_saw_test:
            terminal.say("Its policy was trained on the test part, as in the paper.")
        scored = {
            "model": str(model),
            "agent": agent.name,
            "nlu": self._world(flags.nlu, flags)[0],
            "phrasings": phrasings,
            "ablation": agent.ablation,
            "policy_saw_test": agent.policy_saw_test,
            "data": flags.data and str(flags.data),
        } | {name: getattr(flags, name) for name in ("policy", "user", "episodes", "threshold")}
        with spread_over(make_mesh(flags.mesh)):
            rows = [self._row(count, flags) | scored for count in _counts(flags, unseen)]
        settings = dataclasses.replace(flags, models=[model], json=False, mesh=None)
        keep_scores(
            evaluations_of(model), f"{flags.user}-{zlib.crc32(repr(settings).encode()):08x}", rows
        )
        return rows

    def _row(self, candidates: int, flags: Md3Eval) -> dict[str, Any]:
        arena, games = self._arena, (candidates, flags.episodes, flags.seed)
        player = (
            self._world(flags.nlu, flags)[1],
            arena.policy(flags.policy, flags.threshold, flags.order),
        )
        row = {"candidates": candidates, **evaluate(*player, *games)}
        if flags.baseline:
            # Its scores are no probabilities, so it asks all its questions.
            bm25 = self._world("bm25", flags)[1], arena.policy("fixed", 1.0, flags.order)
            row["bm25"] = evaluate(*bm25, *games)
        shown = flags.transcripts or _GAMES_FOR_REPORTS
        return row | {"transcripts": arena.transcripts(*player, candidates, shown, flags.seed)}

    def _world(self, nlu: str, flags: Md3Eval) -> tuple[str, World]:
        """With the name that its rows get."""
        arena = self._arena
        if nlu == "mrc" and nlu not in self._worlds:
            reader = Reader.load(flags.reader)
            spans = extract_spans(
                reader, arena.documents, self._parts.validation, arena.agent.schema
            )
            self._worlds[nlu] = (
                "mrc" if reader.fine_tuned else "mrc, zero-shot",
                arena.mrc_world(spans),
            )
        elif nlu not in self._worlds:
            self._worlds[nlu] = nlu, getattr(arena, f"{nlu}_world")()
            if nlu == "own":
                say_trimmed(arena.reading)
        return self._worlds[nlu]


def read_documents(source: Path, columns: Columns) -> list[Document]:
    source = locate(source)
    if source.is_dir() and find_built(source, GuessMovie.name):
        return read_parts(open_data(GuessMovie, source))[0].everything()
    return read_source(source, columns)[0]


def _check_counts(model: Path, flags: Md3Eval, documents: int) -> None:
    if not documents or max(_counts(flags, documents)) > documents:
        raise UserError(
            f"there are {documents} documents that {model} never trained on, "
            f"too few for --candidates {' '.join(map(str, flags.candidates))}"
        )


def open_agent(model: Path) -> tuple[Agent, Parts]:
    """Also from a policy's checkpoint, in a finished run."""
    path = location(model)
    if not is_checkpoint(path):
        return load_agent(path)
    if path.parent.name != "policy":
        raise UserError(f"{model} holds no policy; take one of {path.parent.with_name('policy')}")
    agent, parts = load_agent(path.parents[2])
    return with_policy(agent, read_weights(path)), parts


def _counts(flags: Md3Eval, documents: int) -> list[int]:
    return [documents if count == "all" else count for count in flags.candidates]
