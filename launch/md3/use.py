"""`djax md3 eval` and `play`."""

import json
from collections.abc import Callable
from pathlib import Path

from data_builders.guess_movie import GuessMovie, read_parts
from dialogue_core.errors import UserError
from launch import terminal
from launch.data import open_data
from launch.flags import Md3Eval, Md3Play
from md3_jax.agent import Agent
from md3_jax.catalogue import Document, read_catalogue
from md3_jax.evaluation import build_world, evaluate
from md3_jax.game import Game, Guesser


def evaluate_models(flags: Md3Eval) -> None:
    catalogue = _read_documents(flags.data)
    for model in flags.models:
        agent, parts = Agent.load(model)
        documents = parts.unseen(catalogue) if catalogue else parts.test
        counts = [len(documents) if n == "all" else n for n in flags.candidates]
        if not 0 < max(counts) <= len(documents):
            raise UserError(
                f"there are {len(documents)} documents that {model} never trained on, "
                f"too few for --candidates {' '.join(map(str, flags.candidates))}"
            )
        terminal.say(f"{model}: {flags.episodes:,} games on {len(documents):,} unseen documents")
        world = build_world(agent, documents)
        rows = [
            {"candidates": n, **evaluate(agent, world, n, flags.episodes, flags.policy, flags.seed)}
            for n in counts
        ]
        if flags.json:
            scored = {"model": str(model), "policy": flags.policy, "episodes": flags.episodes}
            print(json.dumps([row | scored for row in rows]), flush=True)
        else:
            names = [name for name in rows[0] if name != "intervals"]
            terminal.print_table([names, *([row[name] for name in names] for row in rows)])


def play(flags: Md3Play) -> None:
    agent, parts = Agent.load(flags.model)
    documents = _read_documents(flags.data) or parts.everything()
    game = Guesser(agent, documents).start()
    print(f"Think of one of the {len(documents):,} documents.")
    try:
        converse(game, lambda _: input("You: "))
    except EOFError as error:
        raise UserError("the input ended before the agent could guess") from error


def converse(game: Game, answer: Callable[[str], str]) -> None:
    """Prints a game. `answer` is given the attribute that the agent asks about."""
    while True:
        print(terminal.printable(f"Agent: {game.move.text}"))
        if game.move.attribute is None:
            break
        game.answer(answer(game.move.attribute))
    terminal.print_table([[f"{chance:6.1%}", name] for name, chance in game.ranking(3)])


def _read_documents(source: Path | None) -> list[Document]:
    if source is None:
        return []
    if source.is_dir():
        return read_parts(open_data(GuessMovie, source))[0].everything()
    return read_catalogue(source)
