"""`djax pdnrg generate` and `chat`."""

import contextlib
import dataclasses
import json

from dialogue_core.files import located, read_records, read_text
from dialogue_core.sentences import split_sentences
from launch import terminal
from launch.flags import Decoding, PdnrgChat, PdnrgGenerate
from launch.mesh import make_mesh, spread_over
from launch.pdnrg.models import open_bot, sharded
from pdnrg_jax import Reply, Request, load
from pdnrg_jax.bot import Bot


def reply_all(bot: Bot, requests: list[Request], flags: Decoding) -> list[Reply]:
    with terminal.progress("replies", 0, len(requests)) as show:
        return bot.reply_all(
            requests, flags.sampling, flags.seed, flags.batch_size, lambda done: show(done, "")
        )


def reply_json(reply: Reply) -> dict[str, object]:
    return {"text": reply.text, **dataclasses.asdict(reply)}


def generate(flags: PdnrgGenerate) -> None:
    requests = []
    for place, record in read_records(flags.input):
        with located(place):
            requests.append(Request.from_json(record))
    mesh = make_mesh(flags.mesh)
    bot = sharded(open_bot(flags.model, flags.policy, flags.ranker), mesh)
    with spread_over(mesh):
        replies = reply_all(bot, requests, flags)
    for reply in replies:
        print(json.dumps(reply_json(reply)))


def chat(flags: PdnrgChat) -> None:
    lines = read_text(flags.knowledge).splitlines() if flags.knowledge else []
    facts = [sentence for line in lines for sentence in split_sentences(line)]
    bot = load(flags.model, flags.policy, flags.ranker)
    terminal.say(f"{len(facts):,} facts. Ctrl-D ends the chat.")
    history: list[str] = []
    with contextlib.suppress(EOFError):
        while True:
            if not (turn := input("You: ").strip()):
                continue
            history.append(turn)
            reply = bot.reply(history, facts, sampling=flags.sampling, seed=flags.seed)
            history.append(reply.text)
            for sentence in reply.sentences:
                plan = ": ".join(filter(None, [sentence.act, sentence.knowledge]))
                print(terminal.printable(f"Bot: {sentence.text}  [{plan}]"))
    print()
