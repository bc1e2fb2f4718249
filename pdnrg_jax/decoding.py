"""Algorithm 1: realises plans sentence by sentence, in batches."""

import dataclasses
from collections.abc import Callable, Sequence

import jax
import numpy as np

from dialogue_core import spread
from dialogue_core.batching import pad_sequences
from dialogue_core.trainable import Params
from pdnrg_jax.checking import Checker
from pdnrg_jax.generation import Prompts, empty_caches, prompt_width, write_samples
from pdnrg_jax.gpt import GPT
from pdnrg_jax.plan import NO_ACT, Frame
from pdnrg_jax.prompt import Prompter, Span
from pdnrg_jax.settings import Sampling

_DRAWS = 3  # of a sentence's samples, while none follows the plan
_LAST_DRAW = 5  # while all repeat an earlier sentence


@dataclasses.dataclass
class Draft:
    """A reply as it is being written."""

    history: Span
    frames: Sequence[Frame]
    stream: int
    """Picks the random stream, so that a reply doesn't depend on the batch that it is in."""
    said: list[list[int]] = dataclasses.field(default_factory=list)
    samples: list[list[int]] = dataclasses.field(default_factory=list)
    """Of the next sentence, from all draws so far."""
    draws: int = 0
    avoids_repeats: bool = False

    @property
    def is_done(self) -> bool:
        return len(self.said) == len(self.frames)


class Decoder:
    def __init__(self, gpt: GPT, params: Params, prompter: Prompter, checker: Checker):
        self._gpt, self._params, self._prompter, self._checker = gpt, params, prompter, checker
        vocabulary = prompter.vocabulary
        self._end = vocabulary.special["end"]
        ids = np.arange(vocabulary.size)
        self._banned = jax.device_put(np.isin(ids, vocabulary.unspeakable()))
        self._banned_first = np.isin(ids, [self._end, *vocabulary.blank()])

    def realise(
        self,
        drafts: Sequence[Draft],
        sampling: Sampling,
        seed: int,
        batch_size: int,
        report: Callable[[int], None],
    ) -> None:
        """Writes the drafts to their end. A row whose reply is done takes the next that waits."""
        if not drafts:
            return
        limits, waiting = self._prompter.limits, list(reversed(drafts))
        rows = [waiting.pop() for _ in range(min(batch_size, len(drafts)))]
        devices = spread.CURRENT.get()
        rows += [Draft(Span([], []), [], 0)] * (devices.round_up(len(rows)) - len(rows))
        cached = [Span([], [])] * len(rows)
        slots = limits.prompt + sampling.samples * limits.sentence
        caches = devices.split(empty_caches(self._gpt, len(rows), slots))
        while not all(draft.is_done for draft in rows):
            prompts, cached = self._prompts(rows, cached, seed)
            tokens, caches = write_samples(
                *(self._gpt, limits.sentence, sampling, self._end),
                *(self._params, self._banned, caches, devices.split(prompts)),
            )
            for draft, samples in zip(rows, devices.gather(tokens), strict=True):
                if not draft.is_done:
                    self._take(draft, [ids[ids != self._end].tolist() for ids in samples])
            report(len(drafts) - len(waiting) - sum(not draft.is_done for draft in rows))
            # A new history costs every row its reading time, so rows are refilled in groups.
            if 2 * sum(draft.is_done for draft in rows) >= len(rows):
                rows = [waiting.pop() if draft.is_done and waiting else draft for draft in rows]

    def _prompts(
        self, rows: list[Draft], cached: list[Span], seed: int
    ) -> tuple[Prompts, list[Span]]:
        """Each row's prompt, less what its cache holds; and what the caches will then hold."""
        prompter, additions, starts, held = self._prompter, [], [], []
        banned_first = np.tile(self._banned_first, (len(rows), 1))
        for row, draft in enumerate(rows):
            prompt = Span([], [])
            if not draft.is_done:
                earlier = map(
                    prompter.in_context, (frame.act for frame in draft.frames), draft.said
                )
                prompt = prompter.context(draft.history, list(earlier))
                prompt = prompt.then(prompter.frame(draft.frames[len(draft.said)]))
            if draft.avoids_repeats:
                banned_first[row, [ids[0] for ids in draft.said + draft.samples]] = True
            starts.append(max(0, min(prompt.shared_start(cached[row]), len(prompt.ids) - 1)))
            additions.append(prompt.tail(starts[-1]))
            held.append(Span(prompt.ids[:-1], prompt.segments[:-1]))
        width = prompt_width(prompter.limits)
        streams = [(seed, draft.stream, len(draft.said), draft.draws) for draft in rows]
        prompts = Prompts(
            pad_sequences([span.ids for span in additions], width),
            pad_sequences([span.segments for span in additions], width),
            np.array(starts, np.int32),
            np.array([len(span.ids) for span in additions], np.int32),
            banned_first,
            np.array(streams).astype(np.uint32),
        )
        return prompts, held

    def _take(self, draft: Draft, samples: list[list[int]]) -> None:
        """Keeps a sample as the draft's next sentence, or leaves the sentence for another draw."""
        draft.samples += samples
        draft.draws += 1
        place = 0
        if len(samples) > 1:
            decode, frame = self._prompter.vocabulary.decode, draft.frames[len(draft.said)]
            if not self._prompter.variant.has_acts:  # a baseline must get no help from them
                frame = Frame(NO_ACT, frame.knowledge)
            place, is_new, follows_plan = self._checker.choose(
                list(map(decode, draft.samples)), frame, list(map(decode, draft.said))
            )
            draft.avoids_repeats = not is_new
            if draft.draws < (_LAST_DRAW if not is_new else 0 if follows_plan else _DRAWS):
                return
        draft.said.append(draft.samples[place])
        draft.samples, draft.draws, draft.avoids_repeats = [], 0, False
