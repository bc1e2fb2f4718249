"""`djax pdnrg eval` and `generate`."""

import dataclasses
import json

from data_builders.topical_chat import AnnotatedTopicalChat, read_conversations
from dialogue_core.files import located, read_records
from launch import terminal
from launch.data import open_data
from launch.flags import PdnrgEval, PdnrgGenerate
from pdnrg_jax import Request, load
from pdnrg_jax.conversation import pick_examples
from pdnrg_jax.evaluation import evaluate


def evaluate_models(flags: PdnrgEval) -> None:
    conversations = read_conversations(open_data(AnnotatedTopicalChat, flags.data), flags.split)
    examples = pick_examples(conversations, flags.limit)
    for model in flags.models:
        bot, gold = load(model), flags.plan == "gold"
        terminal.say(f"{model}: scoring {len(examples):,} turns")
        scores = evaluate(bot, examples, gold, flags.sampling, flags.seed, flags.batch_size)
        scored = {"model": str(model), "split": flags.split, "plan": flags.plan}
        if flags.json:
            decoding = dataclasses.asdict(flags.sampling) | {"seed": flags.seed}
            print(json.dumps(scored | {"decoding": decoding} | scores), flush=True)
        else:
            terminal.print_table([[name, value] for name, value in (scored | scores).items()])


def generate(flags: PdnrgGenerate) -> None:
    requests = []
    for place, record in read_records(flags.input):
        with located(place):
            requests.append(Request.from_json(record))
    for reply in load(flags.model).reply_all(
        requests, flags.sampling, flags.seed, flags.batch_size
    ):
        print(json.dumps({"text": reply.text, **dataclasses.asdict(reply)}))
