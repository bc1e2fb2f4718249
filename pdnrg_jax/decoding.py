"""Algorithm 1: realises plans sentence by sentence, in batches, from a key-value cache."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from dialogue_core.batching import pad_sequences
from dialogue_core.trainable import Params
from pdnrg_jax.attention import Cache
from pdnrg_jax.gpt import GPT, Tokens
from pdnrg_jax.prompt import Prompter, Span
from pdnrg_jax.sampling import sample
from pdnrg_jax.settings import Limits, Sampling
from pdnrg_jax.vocabulary import Vocabulary

_CHUNK = 32  # Prompts go in this many tokens at a time, so their length compiles nothing.


class Job(NamedTuple):
    history: Span
    frames: list[Span]
    number: int
    """Picks the random stream, so that a reply doesn't depend on the batch that it is in."""


class Prompts(NamedTuple):
    """What each row adds to its cache. The last token starts the sentence."""

    ids: Int[Any, "rows width"]
    segments: Int[Any, "rows width"]
    start: Int[Any, "rows"]
    length: Int[Any, "rows"]
    """0 for a row that has finished its plan."""


class Decoder:
    def __init__(self, gpt: GPT, params: Params, vocabulary: Vocabulary, limits: Limits):
        self._gpt, self._params, self._limits = gpt, params, limits
        self._prompter, self._end = Prompter(vocabulary, limits), vocabulary.special["end"]
        banned = np.zeros((2, vocabulary.size), bool)  # as the first token, and as a later one
        banned[:, vocabulary.unspeakable()] = True
        banned[0, [self._end, *vocabulary.blank()]] = True
        self._banned = jax.device_put(banned)

    def realise(
        self, jobs: Sequence[Job], sampling: Sampling, seed: int, batch_size: int
    ) -> list[list[list[int]]]:
        """The tokens of each sentence of each job."""
        # A batch takes as long as its longest plan, so like goes with like.
        ordered = sorted(jobs, key=lambda job: -len(job.frames))
        size = min(batch_size, len(jobs))
        said = {}
        for start in range(0, len(jobs), size or 1):
            batch = ordered[start : start + size]
            idle = [Job(Span([], []), [], 0)] * (size - len(batch))
            replies = self._realise_batch(batch + idle, sampling, seed)
            said.update({job.number: reply for job, reply in zip(batch, replies, strict=False)})
        return [said[job.number] for job in jobs]

    def _realise_batch(
        self, jobs: list[Job], sampling: Sampling, seed: int
    ) -> list[list[list[int]]]:
        caches = _empty_caches(self._gpt, len(jobs), self._limits.sequence)
        cached = [Span([], []) for _ in jobs]
        said: list[list[list[int]]] = [[] for _ in jobs]
        numbers = np.array([job.number for job in jobs])
        width = -(-self._limits.prompt // _CHUNK) * _CHUNK
        for n in range(max(len(job.frames) for job in jobs)):
            additions, starts = [Span([], [])] * len(jobs), np.zeros(len(jobs), np.int32)
            active = [row for row, job in enumerate(jobs) if n < len(job.frames)]
            for row in active:
                # The last sentence takes its frame's place; the context before it stays cached.
                context = self._prompter.context(jobs[row].history, said[row])
                starts[row], cached[row] = context.shared_start(cached[row]), context
                additions[row] = context.tail(starts[row]).then(jobs[row].frames[n])
            prompts = Prompts(
                pad_sequences([span.ids for span in additions], width),
                pad_sequences([span.segments for span in additions], width),
                starts,
                np.array([len(span.ids) for span in additions], np.int32),
            )
            tokens, caches = _write_sentences(
                *(self._gpt, self._limits.sentence, sampling, self._end),
                *(self._params, self._banned, caches, prompts, _keys(seed, numbers, n)),
            )
            for row, ids in enumerate(np.asarray(tokens)):
                if row in active:
                    said[row].append(ids[ids != self._end].tolist())
        return said


@jax.jit
def _keys(seed: int, numbers: Array, sentence: int) -> PRNGKeyArray:
    key = jax.random.fold_in(jax.random.key(seed), sentence)
    return jax.vmap(jax.random.fold_in, (None, 0))(key, numbers)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _empty_caches(gpt: GPT, rows: int, length: int) -> list[Cache]:
    config = gpt.config
    empty = jnp.zeros((rows, config.heads, length, config.width // config.heads), gpt.dtype)
    return [Cache(empty, empty)] * config.layers


@functools.partial(jax.jit, static_argnums=(0, 1, 2, 3), donate_argnames="caches")
def _write_sentences(
    gpt: GPT,
    longest: int,
    sampling: Sampling,
    end: int,
    params: Params,
    banned: Bool[Array, "2 vocabulary"],
    caches: list[Cache],
    prompts: Prompts,
    keys: PRNGKeyArray,
) -> tuple[Int[Array, "rows longest"], list[Cache]]:
    """One sentence for each row, filled up with `end`.

    Rows that are shorter than the others write rubbish past their last token. No token attends to
    a later position, and each is written before it is read, so the rubbish is never seen.
    """
    apply = functools.partial(gpt.apply, {"params": params})
    extend: Any = jax.vmap(functools.partial(apply, method="extend"))

    def read_chunk(n: Array, caches: list[Cache]) -> list[Cache]:
        places = n * _CHUNK + jnp.arange(_CHUNK)
        positions = prompts.start[:, None] + places
        return extend(
            Tokens(prompts.ids[:, places], positions, prompts.segments[:, places]), caches
        )[1]

    last = jnp.maximum(prompts.length - 1, 0)[:, None]
    caches = jax.lax.fori_loop(0, (last.max() + _CHUNK - 1) // _CHUNK, read_chunk, caches)
    segment = jnp.take_along_axis(prompts.segments, last, 1)

    def write_token(state: Any) -> Any:
        n, previous, written, caches = state
        states, caches = extend(
            Tokens(previous, prompts.start[:, None] + last + n, segment), caches
        )
        logits: Any = apply(states[:, 0], method="word_logits")
        logits = jnp.where(banned[jnp.minimum(n, 1)], -jnp.inf, logits)
        drawn = jax.vmap(lambda row, key: sample(row, sampling, jax.random.fold_in(key, n)))(
            logits, keys
        )
        token = jnp.where(previous[:, 0] == end, end, drawn)
        return n + 1, token[:, None], written.at[:, n].set(token), caches

    first = jnp.where(prompts.length[:, None] > 0, jnp.take_along_axis(prompts.ids, last, 1), end)
    _, _, written, caches = jax.lax.while_loop(
        lambda state: (state[0] < longest) & (state[1] != end).any(),
        write_token,
        (0, first, jnp.full((len(first), longest), end), caches),
    )
    return written, caches
