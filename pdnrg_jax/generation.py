"""The compiled part of decoding: several samples of one sentence for each row, from one cache."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from dialogue_core.trainable import Params
from pdnrg_jax.attention import ROWS, Cache, SplitCache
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
    banned_first: Bool[Any, "rows vocabulary"]
    stream: Int[Any, "rows 4"]
    """Numbers that pick the row's random stream."""


class Samples(NamedTuple):
    """Each row's samples of its sentence, as far as they are written."""

    ids: Int[Any, "rows samples longest"]
    """Filled up with the end token."""
    steps: Int[Any, "rows"]
    is_open: Bool[Any, "rows"]
    """A sample has yet to end."""


class Writer(NamedTuple):
    """What is compiled in."""

    gpt: GPT
    sampling: Sampling
    end: int
    groups: int = 1
    """Rows read their prompts in this many groups, and a group with nothing to read is skipped."""


def empty_caches(writer: Writer, limits: Limits, rows: int, split: bool) -> list[SplitCache]:
    """With `split`, the slots that only long samples reach lie apart."""
    gpt, width = writer.gpt, prompt_width(limits)
    heads, depth = gpt.config.heads, gpt.config.width // gpt.config.heads
    for_samples = writer.sampling.samples * limits.sentence
    slots = max(width, limits.prompt + for_samples)
    near = max(width, limits.prompt + for_samples // 4) if split else slots

    def part(slots: int) -> Cache:
        shapes = (rows, heads, depth, slots), (rows, heads, slots, depth)
        return Cache(*(jnp.zeros(shape, gpt.dtype) for shape in shapes))

    return [SplitCache(part(near), part(slots - near)) for _ in range(gpt.config.layers)]


@functools.partial(jax.jit, static_argnums=0, donate_argnames="caches")
def write_samples(
    writer: Writer,
    params: Params,
    banned: Bool[Array, "vocabulary"],
    caches: list[SplitCache],
    prompts: Prompts,
    samples: Samples,
    left_open: int = 0,
) -> tuple[Samples, list[SplitCache]]:
    """Goes on with the samples until no more than `left_open` rows are open.

    A prompt token's slot is its position. The samples follow, interleaved, and each sees only its
    own. No token sees a later slot, so what earlier sentences left there does no harm.
    """
    gpt, sampling, end, _ = writer
    apply = functools.partial(gpt.apply, {"params": params})
    extend: Any = jax.vmap(functools.partial(apply, method="extend"), axis_name=ROWS)
    read = _read_prompts(extend, writer.groups, prompts, [cache.near for cache in caches])
    caches = [cache._replace(near=near) for cache, near in zip(caches, read, strict=True)]

    all_slots, numbers = (
        jnp.arange(sum(part.values.shape[2] for part in caches[0])),
        jnp.arange(sampling.samples),
    )
    places = jnp.arange(samples.ids.shape[2])
    last = jnp.maximum(prompts.length - 1, 0)[:, None]
    fork = prompts.start[:, None] + last
    past_fork = (all_slots - fork)[:, None]
    is_own = (past_fork < 0) | (past_fork % len(numbers) == numbers[:, None])
    first, segment = (jnp.take_along_axis(x, last, 1) for x in (prompts.ids, prompts.segments))
    keys = jax.vmap(lambda stream: functools.reduce(jax.random.fold_in, stream, jax.random.key(0)))(
        prompts.stream
    )

    def draw(logits: Array, key: Array, step: Array) -> Array:
        sample_keys = jax.random.split(jax.random.fold_in(key, step), len(numbers))
        return jax.vmap(sample, (0, None, 0))(logits, sampling, sample_keys)

    def write_token(state: Any) -> tuple[Samples, list[SplitCache]]:
        (ids, steps, is_open), caches = state
        n = steps[:, None]
        previous = jnp.where(n == 0, first, (ids * (places == n - 1)[:, None]).sum(2))
        slots = fork + n * len(numbers) + numbers
        visible = is_open[:, None, None] & is_own & (all_slots <= slots[..., None])
        states, caches = extend(Tokens(previous, fork + n, segment), slots, visible, caches)
        logits: Any = jax.vmap(functools.partial(apply, method="word_logits"))(states)
        logits = jnp.where((banned | prompts.banned_first & (n == 0))[:, None], -jnp.inf, logits)
        goes_on = is_open[:, None] & (previous != end)
        token = jnp.where(goes_on, jax.vmap(draw)(logits, keys, steps), end)
        ids = jnp.where((places == n)[:, None], token[..., None], ids)
        steps += is_open
        return Samples(ids, steps, (token != end).any(1) & (steps < len(places))), caches

    return jax.lax.while_loop(
        lambda state: state[0].is_open.sum() > left_open, write_token, (samples, caches)
    )


def _read_prompts(extend: Any, groups: int, prompts: Prompts, caches: list[Cache]) -> list[Cache]:
    """All but each row's last token. Groups interleave, so each has rows on every device."""
    width = prompts.ids.shape[1]
    unread = jnp.maximum(prompts.length - 1, 0)
    grouped, rows = jax.tree.map(
        lambda x: x.reshape(x.shape[0] // groups, groups, *x.shape[1:]),
        (caches, (prompts.ids, prompts.segments, prompts.start[:, None], unread[:, None])),
    )
    chunks = -(-rows[-1].max((0, 2)) // CHUNK)
    busy_first = jnp.argsort(-chunks)

    def read_group(n: Array, grouped: list[Cache]) -> list[Cache]:
        group = busy_first[n]
        ids, segments, start, unread = (x[:, group] for x in rows)

        def read_chunk(n: Array, own: list[Cache]) -> list[Cache]:
            places = n * CHUNK + jnp.arange(CHUNK)
            tokens = Tokens(ids[:, places], start + places, segments[:, places])
            # Padding goes past the last slot, and is dropped: its row may be amid a sentence.
            slots = jnp.where(places < unread, tokens.positions, width)
            return extend(tokens, slots, jnp.arange(width) <= slots[..., None], own)[1]

        own = [Cache(k[:, group, :, :, :width], v[:, group, :, :width]) for k, v in grouped]
        own = jax.lax.fori_loop(0, chunks[group], read_chunk, own)
        return jax.tree.map(
            lambda all, part: jax.lax.dynamic_update_index_in_dim(all, part, group, 1), grouped, own
        )

    grouped = jax.lax.fori_loop(0, (chunks > 0).sum(), read_group, grouped)
    return jax.tree.map(lambda new, old: new.reshape(old.shape), grouped, caches)
