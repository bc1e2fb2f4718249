"""`djax demo`: both models, small and quick, on the bundled synthetic sample."""

from pathlib import Path

import md3_jax
import pdnrg_jax
from data_builders import SAMPLE
from launch import terminal
from launch.flags import Demo, Md3Eval, PdnrgEval
from launch.md3 import use as md3
from launch.md3.train import train_md3
from launch.pdnrg import evaluate as pdnrg
from launch.pdnrg.train import train_pdnrg
from launch.settings import Md3Training, PdnrgTraining
from md3_jax import nlg
from md3_jax.agent import Agent
from md3_jax.settings import Sizes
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
    train_md3(
        Md3Training(
            data=_CATALOGUE,
            out=md3_run,
            sizes=Sizes(hidden=48),
            encoder_steps=200,
            nlu_steps=200,
            policy_steps=60,
            encoder_learning_rate=5e-3,
            nlu_learning_rate=3e-3,
            policy_learning_rate=4e-3,
        )
    )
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
    md3.evaluate_models(Md3Eval(models=[md3_run], candidates=(32, "all"), episodes=1000))
    print("\nThe sample is synthetic and tiny: these scores say nothing about real data.")


def _show_reply(run: Path) -> None:
    reply = pdnrg_jax.load(run).reply(_HISTORY, _KNOWLEDGE)
    print(f"\nPD-NRG plans a reply to: {_HISTORY[-1]}")
    rows = [[s.act, s.knowledge, s.text] for s in reply.sentences]
    terminal.print_table([["act", "fact", "sentence"], *rows])


def _show_game(run: Path) -> None:
    target = Agent.load(run)[1].test[0]
    print(f'\nMD3 plays with a simulated user who has "{target.name}" in mind')

    def answer(attribute: str) -> str:
        text = nlg.answer(attribute, next(iter(target.kb_full.get(attribute, ())), None), 1)
        print(f"User:  {text}")
        return text

    md3.converse(md3_jax.load(run).start(), answer)
