"""The compiled part of decoding: several samples of one sentence for each row, from one cache."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from dialogue_core.trainable import Params
from pdnrg_jax.attention import Cache
from pdnrg_jax.gpt import GPT, Tokens
from pdnrg_jax.sampling import sample
from pdnrg_jax.settings import Limits, Sampling

CHUNK = 32  # Prompts go in this many tokens at a time, so their length compiles nothing.


def prompt_width(limits: Limits) -> int:
    return -(-limits.prompt // CHUNK) * CHUNK


class Prompts(NamedTuple):
    """What each row adds to its cache. The last token starts the sentence."""

    ids: Int[Any, "rows width"]
    segments: Int[Any, "rows width"]
    start: Int[Any, "rows"]
    length: Int[Any, "rows"]
    """0 for a row that has nothing to write."""
    banned_first: Bool[Any, "rows vocabulary"]
    stream: Int[Any, "rows 4"]
    """Numbers that pick the row's random stream."""


def empty_caches(gpt: GPT, rows: int, slots: int) -> list[Cache]:
    heads, depth = gpt.config.heads, gpt.config.width // gpt.config.heads
    shapes = (rows, heads, depth, slots), (rows, heads, slots, depth)
    return [
        Cache(*(jnp.zeros(shape, gpt.dtype) for shape in shapes)) for _ in range(gpt.config.layers)
    ]


@functools.partial(jax.jit, static_argnums=(0, 1, 2, 3), donate_argnames="caches")
def write_samples(
    gpt: GPT,
    longest: int,
    sampling: Sampling,
    end: int,
    params: Params,
    banned: Bool[Array, "vocabulary"],
    caches: list[Cache],
    prompts: Prompts,
) -> tuple[Int[Array, "rows samples longest"], list[Cache]]:
    """Each sample is filled up with `end`.

    A prompt token's slot is its position. The samples follow, interleaved, and each sees only its
    own. Rows that are shorter than the others write rubbish past their last token; no token sees a
    later slot, and each slot is written before it is read, so the rubbish is never seen.
    """
    apply = functools.partial(gpt.apply, {"params": params})
    extend: Any = jax.vmap(functools.partial(apply, method="extend"))
    all_slots, samples = jnp.arange(caches[0].values.shape[2]), jnp.arange(sampling.samples)

    def read_chunk(n: Array, caches: list[Cache]) -> list[Cache]:
        places = n * CHUNK + jnp.arange(CHUNK)
        slots = prompts.start[:, None] + places
        tokens = Tokens(prompts.ids[:, places], slots, prompts.segments[:, places])
        return extend(tokens, slots, all_slots <= slots[..., None], caches)[1]

    last = jnp.maximum(prompts.length - 1, 0)[:, None]
    caches = jax.lax.fori_loop(0, (last.max() + CHUNK - 1) // CHUNK, read_chunk, caches)

    fork = prompts.start[:, None] + last
    past_fork = (all_slots - fork)[:, None]
    is_own = (past_fork < 0) | (past_fork % len(samples) == samples[:, None])
    segment = jnp.take_along_axis(prompts.segments, last, 1)
    keys = jax.vmap(lambda stream: functools.reduce(jax.random.fold_in, stream, jax.random.key(0)))(
        prompts.stream
    )

    def draw(logits: Array, key: Array, n: Array) -> Array:
        sample_keys = jax.random.split(jax.random.fold_in(key, n), len(samples))
        return jax.vmap(sample, (0, None, 0))(logits, sampling, sample_keys)

    def write_token(state: Any) -> Any:
        n, previous, written, caches = state
        slots = fork + n * len(samples) + samples
        visible = is_own & (all_slots <= slots[..., None])
        states, caches = extend(Tokens(previous, fork + n, segment), slots, visible, caches)
        logits: Any = jax.vmap(functools.partial(apply, method="word_logits"))(states)
        logits = jnp.where(banned | (prompts.banned_first[:, None] & (n == 0)), -jnp.inf, logits)
        token = jnp.where(previous == end, end, jax.vmap(draw, (0, 0, None))(logits, keys, n))
        return n + 1, token, written.at[..., n].set(token), caches

    first = jnp.where(prompts.length[:, None] > 0, jnp.take_along_axis(prompts.ids, last, 1), end)
    first = first.repeat(len(samples), 1)
    _, _, written, caches = jax.lax.while_loop(
        lambda state: (state[0] < longest) & (state[1] != end).any(),
        write_token,
        (0, first, jnp.full((*first.shape, longest), end), caches),
    )
    return written, caches
