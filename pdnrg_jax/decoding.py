"""Algorithm 1: realises plans sentence by sentence, in batches."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

import jax
import numpy as np

from dialogue_core import spread
from dialogue_core.trainable import Params
from pdnrg_jax.checking import Checker
from pdnrg_jax.generation import Prompts, Samples, Writer, empty_caches, prompt_width, write_samples
from pdnrg_jax.gpt import GPT, for_serving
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


class _Batch:
    """The drafts that are being written, and the host's copy of their rows."""

    def __init__(self, writer: Writer, prompter: Prompter, rows: int):
        limits, self._end = prompter.limits, writer.end
        self.drafts: dict[int, Draft] = {}
        self._cached = [Span([], [])] * rows
        ids, segments = np.zeros((2, rows, prompt_width(limits)), np.int32)
        start, length = np.zeros((2, rows), np.int32)
        self.prompts = Prompts(
            *(ids, segments, start, length),
            np.zeros((rows, prompter.vocabulary.size), bool),
            np.zeros((rows, 4), np.uint32),
        )
        blank = np.zeros((rows, writer.sampling.samples, limits.sentence), np.int32)
        self.samples = Samples(blank, np.zeros(rows, np.int32), np.zeros(rows, bool))

    def open(self, row: int, draft: Draft, prompt: Span, banned: list[int], seed: int) -> None:
        """Starts a draw of the draft's next sentence. Only what the row's cache lacks is sent."""
        start = min(prompt.shared_start(self._cached[row]), len(prompt.ids) - 1)
        self.drafts[row], self._cached[row] = draft, Span(prompt.ids[:-1], prompt.segments[:-1])
        prompts, length = self.prompts, len(prompt.ids) - start
        prompts.ids[row, :length], prompts.segments[row, :length] = prompt.tail(start)
        prompts.start[row], prompts.length[row] = start, length
        prompts.banned_first[row] = False
        prompts.banned_first[row, banned] = True
        prompts.stream[row] = np.array([seed, draft.stream, len(draft.said), draft.draws])
        for array, value in zip(self.samples, (self._end, 0, True), strict=True):
            array[row] = value

    def update(self, samples: Samples) -> Iterator[tuple[int, Draft, list[list[int]]]]:
        """Takes in what was written, and gives up each row whose samples have all ended."""
        self.samples = Samples(*map(np.array, samples))
        ids, segments, start, length, *_ = self.prompts
        for row in np.flatnonzero(length > 1).tolist():  # read now, but for the last token
            last = length[row] - 1
            ids[row, 0], segments[row, 0] = ids[row, last], segments[row, last]
            start[row], length[row] = start[row] + last, 1
        for row in [row for row in self.drafts if not samples.is_open[row]]:
            written = [ids[ids != self._end].tolist() for ids in samples.ids[row]]
            yield row, self.drafts.pop(row), written


class Decoder:
    def __init__(self, gpt: GPT, params: Params, prompter: Prompter, checker: Checker):
        self._gpt, self._params = for_serving(gpt, params)
        self._prompter, self._checker = prompter, checker
        vocabulary = prompter.vocabulary
        self._end = vocabulary.special["end"]
        self._banned = jax.device_put(np.isin(np.arange(vocabulary.size), vocabulary.unspeakable()))
        self._banned_first = [self._end, *vocabulary.blank()]

    def realise(
        self,
        drafts: Sequence[Draft],
        sampling: Sampling,
        seed: int,
        batch_size: int | None,
        report: Callable[[int], None],
    ) -> None:
        """Writes the drafts to their end. No row waits for another's sentence."""
        if not drafts:
            return
        devices, on_cpu = spread.CURRENT.get(), jax.default_backend() == "cpu"
        batch_size = batch_size or _rows_per_device(sampling.samples, on_cpu) * devices.rows
        # A power of two, so that few numbers of requests need a program of their own.
        rows = devices.round_up(min(batch_size, 1 << (len(drafts) - 1).bit_length()))
        # A CPU pays for each token that it reads, and an accelerator for each call.
        writer = Writer(self._gpt, sampling, self._end, rows // devices.rows if on_cpu else 1)
        batch = _Batch(writer, self._prompter, rows)
        # An accelerator would stall at each layer's choice between the parts of a split cache.
        split = on_cpu and sampling.samples > 1
        caches = devices.split(empty_caches(writer, self._prompter.limits, rows, split))
        # Long plans go first, so that the batch stays full to the end.
        waiting = sorted(drafts, key=lambda draft: len(draft.frames))
        for row in range(min(rows, len(waiting))):
            self._open(batch, row, waiting.pop(), seed)
        while busy := len(batch.drafts):
            samples, caches = write_samples(
                *(writer, self._params, self._banned, caches),
                *devices.split((batch.prompts, batch.samples)),
                busy - 1 if on_cpu else busy // 2,
            )
            for row, draft, written in batch.update(devices.gather(samples)):
                self._take(draft, written)
                if waiting or not draft.is_done:
                    self._open(batch, row, waiting.pop() if draft.is_done else draft, seed)
            report(len(drafts) - len(waiting) - len(batch.drafts))

    def _open(self, batch: _Batch, row: int, draft: Draft, seed: int) -> None:
        prompter = self._prompter
        earlier = map(prompter.in_context, (frame.act for frame in draft.frames), draft.said)
        context = prompter.context(draft.history, list(earlier))
        prompt = context.then(prompter.frame(draft.frames[len(draft.said)]))
        avoided = [ids[0] for ids in draft.said + draft.samples] if draft.avoids_repeats else []
        batch.open(row, draft, prompt, self._banned_first + avoided, seed)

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


def _rows_per_device(samples: int, on_cpu: bool) -> int:
    """A step reads all the weights once, so it should serve many sequences."""
    return max(1, min(16, 32 // samples) if on_cpu else min(128, 512 // samples))
