"""`djax md3 play`."""

import contextlib
from collections.abc import Callable

from dialogue_core.errors import UserError
from launch import terminal
from launch.md3.evaluate import read_documents
from launch.md3.settings import Md3Play
from launch.md3.train import say_trimmed
from md3_jax.catalogue_file import read_texts
from md3_jax.game import Game, Guesser, Move
from md3_jax.storage import load_agent


def play(flags: Md3Play) -> None:
    agent, parts = load_agent(flags.model)
    documents = parts.everything()
    if flags.data:
        read = read_texts if flags.data.is_file() else read_documents
        documents = read(flags.data, agent.schema.columns)
    guesser = Guesser(agent, documents)
    say_trimmed(guesser.reading)
    print(f"Think of one of the {len(documents):,} documents.")
    with contextlib.suppress(EOFError):
        converse(guesser.start(), lambda move: input("You: " if move.attribute else "Is that it? "))


def converse(game: Game, answer: Callable[[Move], str]) -> None:
    """Prints a game, until the user accepts a guess."""
    while not game.over:
        if game.turn > 1:
            leaders = game.leaders(3)
            terminal.print_table(
                [[f"  {chance:6.1%}", d.name, ", ".join(matched)] for d, chance, matched in leaders]
            )
        print(terminal.printable(f"Agent: {game.move.text}"))
        before = game.move
        try:
            game.answer(answer(game.move))
        except UserError as error:
            terminal.say(str(error))
    if game.move != before:
        print(f"Agent: {game.move.text}")
