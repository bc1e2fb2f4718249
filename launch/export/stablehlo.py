"""Programs from `jax.export`, with a symbolic batch size. docs/export.md gives their arguments."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from dialogue_core.files import write_json
from launch.export.hugging_face import named_weights
from md3_jax import tracker
from md3_jax.agent import Agent
from md3_jax.catalogue import Parts
from pdnrg_jax import pretrained
from pdnrg_jax.bot import Bot
from pdnrg_jax.generation import Prompts, Samples, Writer, empty_caches, prompt_width, write_samples
from pdnrg_jax.gpt import GPT, Tokens
from pdnrg_jax.settings import Sampling

Writers = dict[str, Callable[[Path], None]]

_PLATFORMS = ("cpu", "cuda", "tpu")


def pdnrg_programs(bot: Bot) -> Writers:
    """Weights are an argument, as a program with them inside could outgrow its format's 2 GB."""
    gpt, limits, vocabulary = GPT(bot.gpt.config), bot.prompter.limits, bot.prompter.vocabulary
    end, every = vocabulary.special["end"], np.arange(vocabulary.size)

    def score(weights: Any, ids: Array, segments: Array) -> Array:
        model, places = gpt.bind({"params": pretrained.convert(weights)}), jnp.arange(ids.shape[1])

        def one(ids: Array, segments: Array) -> Array:
            states = model(Tokens(ids, places, segments), jnp.full_like(ids, len(ids)))
            chances = jax.nn.log_softmax(model.word_logits(states[:-1]))
            return jnp.take_along_axis(chances, ids[1:, None], 1)[:, 0]

        return jax.vmap(one)(ids, segments)

    def decode(weights: Any, ids: Array, segments: Array, lengths: Array, seeds: Array) -> Array:
        padding = (0, 0), (0, prompt_width(limits) - limits.prompt)
        prompts = Prompts(
            *(jnp.pad(ids, padding), jnp.pad(segments, padding), jnp.zeros_like(lengths), lengths),
            jnp.tile(np.isin(every, [end, *vocabulary.blank()]), (lengths.shape[0], 1)),
            seeds[:, None],
        )
        rows, writer = lengths.shape[0], Writer(gpt, Sampling(samples=1), end)
        blank = jnp.full((rows, 1, limits.sentence), end)
        samples, _ = write_samples(
            *(writer, pretrained.convert(weights), np.isin(every, vocabulary.unspeakable())),
            empty_caches(writer, limits, rows, split=False),
            prompts,
            Samples(blank, jnp.zeros_like(lengths), lengths > 0),
        )
        return samples.ids[:, 0]

    weights = jax.eval_shape(lambda named: named, named_weights(bot))
    (batch,) = jax.export.symbolic_shape("batch")
    whole, prompt = (_ints(batch, size) for size in (limits.sequence, limits.prompt))
    return {
        "score.stablehlo": functools.partial(_write, score, (weights, whole, whole)),
        "decode.stablehlo": functools.partial(
            _write, decode, (weights, prompt, prompt, _ints(batch), _ints(batch))
        ),
    }


def md3_programs(agent: Agent, parts: Parts) -> Writers:
    """The tracker and the policy, for the model's own catalogue."""
    documents, attributes = parts.everything(), len(agent.schema.attributes)
    policy = agent.read([document.text for document in documents]).policy(agent)

    def turn(belief: Any, attribute: Array, evidence: Any, questions_left: Array) -> Any:
        belief = tracker.update(tracker.Belief(*belief), attribute, tracker.Evidence(*evidence))
        move = policy.logits(belief, None, questions_left, jax.random.key(0)).argmax()
        return tuple(belief), jnp.where(questions_left > 0, move, attributes)

    (batch,) = jax.export.symbolic_shape("batch")
    by_document, by_attribute = (
        jax.ShapeDtypeStruct((batch, n), np.float32) for n in (len(documents), attributes)
    )
    belief, evidence = (by_document, by_attribute, by_attribute), (by_document, by_attribute)
    order = {
        "documents": [document.name for document in documents],
        "attributes": agent.schema.attributes,
        "questions": agent.schema.questions,
    }
    return {
        "turn.stablehlo": functools.partial(
            _write, jax.vmap(turn), (belief, _ints(batch), evidence, _ints(batch))
        ),
        "turn.json": lambda path: write_json(path, order),
    }


def _ints(*shape: Any) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(shape, np.int32)


def _write(function: Callable[..., Any], arguments: tuple[Any, ...], path: Path) -> None:
    path.write_bytes(
        jax.export.export(jax.jit(function), platforms=_PLATFORMS)(*arguments).serialize()
    )
