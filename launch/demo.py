"""`djax demo`: both models, small and quick, on the bundled synthetic sample."""

import random
from pathlib import Path

import md3_jax
import pdnrg_jax
from data_builders import SAMPLE
from launch import terminal
from launch.flags import Demo, PdnrgEval
from launch.md3 import evaluate as md3
from launch.md3.play import converse
from launch.md3.settings import Md3Eval, Md3Training
from launch.md3.train import train_md3
from launch.pdnrg import evaluate as pdnrg
from launch.pdnrg.train import train_pdnrg
from launch.settings import PdnrgTraining
from md3_jax import nlg
from md3_jax.game import Move
from md3_jax.haze import blur
from md3_jax.settings import USERS
from md3_jax.storage import load_agent
from pdnrg_jax.settings import Limits

_CHATS, _CATALOGUE = SAMPLE / "topical_chat", SAMPLE / "catalogue.jsonl"
_HISTORY = [
    "Hi! Do you like the sea?",
    "I do, I love to go diving.",
    "Have you ever seen an octopus?",
]
_KNOWLEDGE = ["An octopus has three hearts.", "The Moon has no air to carry sound."]


def demo(flags: Demo) -> None:
    md3_run, pdnrg_run = flags.out / "md3", flags.out / "pdnrg"
    train_md3(Md3Training(data=_CATALOGUE, out=md3_run, policy_steps=100))
    train_pdnrg(
        PdnrgTraining(
            data=_CHATS,
            out=pdnrg_run,
            base="distilbert/distilgpt2",
            minutes=2,
            learning_rate=3e-4,
            limits=Limits(history=64, knowledge=32, sentence=32),
        )
    )
    _show_reply(pdnrg_run)
    print("\nPD-NRG's scores on the sample's test conversations")
    pdnrg.evaluate_models(PdnrgEval(models=[pdnrg_run], data=_CHATS, split="test_freq", limit=32))
    _show_game(md3_run)
    print("\nMD3's scores on the sample's unseen board games")
    md3.evaluate_models(
        Md3Eval(models=[md3_run], candidates=(32, "all"), user="hazy", episodes=1000)
    )
    print("\nThe sample is synthetic and tiny: these scores say nothing about real data.")


def _show_reply(run: Path) -> None:
    reply = pdnrg_jax.load(run).reply(_HISTORY, _KNOWLEDGE)
    print(f"\nPD-NRG plans a reply to: {_HISTORY[-1]}")
    rows = [[s.act, s.knowledge, s.text] for s in reply.sentences]
    terminal.print_table([["act", "fact", "sentence"], *rows])


def _show_game(run: Path) -> None:
    agent, parts = load_agent(run)
    target, rng = parts.test[0], random.Random(0)
    print(f'\nMD3 plays with a simulated user who half remembers "{target.name}"')

    def answer(move: Move) -> str:
        if move.attribute is None:
            text = "Yes!" if move.text == nlg.guess(target.name) else "No."
        else:
            value = next(iter(target.kb_full.get(move.attribute, ())), None)
            kind = agent.schema.kinds[agent.schema.number(move.attribute)]
            text = nlg.answer(
                move.attribute, value and blur(value, kind, USERS["hazy"], rng), "test", rng
            )
        print(f"User:  {text}")
        return text

    converse(md3_jax.load(run).start(), answer)
