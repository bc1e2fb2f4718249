"""`djax md3 eval`."""

import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from data_builders.building import find_built
from data_builders.catalogues import read_source
from data_builders.guess_movie import GuessMovie, read_parts
from dialogue_core.errors import UserError
from launch import terminal
from launch.data import locate, open_data
from launch.md3.extraction import extract_spans
from launch.md3.settings import Md3Eval
from md3_jax.arena import Arena
from md3_jax.baselines.mrc import Reader
from md3_jax.catalogue import Document
from md3_jax.evaluation import evaluate
from md3_jax.rollout import World
from md3_jax.settings import USERS, Columns
from md3_jax.storage import load_agent

SCORES = ("s1", "s3", "mrr", "turns", "reward")


def evaluate_models(flags: Md3Eval) -> None:
    for model in flags.models:
        rows = list(Examiner(model, flags).rows(flags))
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
            print_transcripts(row.get("transcripts", []))


def print_transcripts(transcripts: list[dict[str, Any]]) -> None:
    for transcript in transcripts:
        print(terminal.printable(f"\nTarget: {transcript['target']}"))
        turns = [list(turn.values()) for turn in transcript["turns"]]
        terminal.print_table([["agent", "user", "rank", "belief"], *turns])


class Examiner:
    """A model with its unseen documents and a user. It scores any NLU with any policy."""

    def __init__(self, model: Path, flags: Md3Eval):
        self._model = model
        agent, self._parts = load_agent(model)
        documents = self._parts.test
        if flags.data:
            documents = self._parts.unseen(read_documents(flags.data, agent.schema.columns))
        if not documents or max(_counts(flags, len(documents))) > len(documents):
            raise UserError(
                f"there are {len(documents)} documents that {model} never trained on, "
                f"too few for --candidates {' '.join(map(str, flags.candidates))}"
            )
        terminal.say(f"{model}: {flags.episodes:,} games on {len(documents):,} unseen documents")
        if agent.policy_saw_test:
            terminal.say("Its policy was trained on the test part, as in the paper.")
        habits = USERS[flags.user]
        habits = dataclasses.replace(habits, turns=flags.turns or habits.turns)
        self._phrasings = flags.phrasings or agent.phrasings
        self._arena = Arena(agent, documents, habits, self._phrasings, flags.seed)
        self._worlds: dict[str, tuple[str, World]] = {}

    def rows(self, flags: Md3Eval) -> Iterator[dict[str, Any]]:
        """One for each number of candidates."""
        arena = self._arena
        nlu, world = self._world(flags.nlu, flags)
        policy = arena.policy(flags.policy, flags.threshold, flags.order)
        for count in _counts(flags, len(arena.documents)):
            row = {
                "candidates": count,
                **evaluate(world, policy, count, flags.episodes, flags.seed),
            }
            if flags.baseline:
                # Its scores are no probabilities, so it asks all its questions.
                bm25 = self._world("bm25", flags)[1], arena.policy("fixed", 1.0, flags.order)
                row["bm25"] = evaluate(*bm25, count, flags.episodes, flags.seed)
            if flags.transcripts:
                row["transcripts"] = arena.transcripts(
                    world, policy, count, flags.transcripts, flags.seed
                )
            yield row | {
                "model": str(self._model),
                "agent": arena.agent.name,
                "nlu": nlu,
                "policy": flags.policy,
                "user": flags.user,
                "phrasings": self._phrasings,
                "episodes": flags.episodes,
                "policy_saw_test": arena.agent.policy_saw_test,
            }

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
        return self._worlds[nlu]


def read_documents(source: Path, columns: Columns) -> list[Document]:
    source = locate(source)
    if source.is_dir() and find_built(source, GuessMovie.name):
        return read_parts(open_data(GuessMovie, source))[0].everything()
    return read_source(source, columns)[0]


def _counts(flags: Md3Eval, documents: int) -> list[int]:
    return [documents if count == "all" else count for count in flags.candidates]
