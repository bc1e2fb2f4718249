"""Hugging Face's PyTorch models, scoring and writing with a row for each sentence."""

from typing import Any

import torch
import transformers

from benchmarks.race import Work

_SCORED_AT_ONCE = 8


def _load(base: str, vocabulary: int) -> Any:
    transformers.logging.set_verbosity_error()
    model = transformers.AutoModelForCausalLM.from_pretrained(base)
    model.resize_token_embeddings(vocabulary, mean_resizing=False)
    return model.to("cuda" if torch.cuda.is_available() else "cpu").eval()


def _pad(rows: list[list[int]], side: str, device: Any) -> Any:
    tensors = [torch.tensor(row, device=device) for row in rows]
    return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_side=side)


class Scorer:
    """Rows are sorted by length, so that batches have little padding."""

    def __init__(self, base: str, vocabulary: int, sentences: list[Any]):
        self._model = _load(base, vocabulary)
        self._sentences = sorted(sentences, key=lambda s: len(s[0][0]) + len(s[1][0][0]))
        self._score(self._sentences[:1])

    def __call__(self, repeat: int) -> Work:
        for start in range(0, len(self._sentences), _SCORED_AT_ONCE):
            self._score(self._sentences[start : start + _SCORED_AT_ONCE])
        return {"work": len(self._sentences)}

    @torch.inference_mode()
    def _score(self, batch: list[Any]) -> float:
        device = self._model.device
        ids, segments = (_pad([p[n] + c[0][n] for p, c in batch], "right", device) for n in (0, 1))
        is_target = _pad([[0] * len(p[0]) + [1] * len(c[0][0]) for p, c in batch], "right", device)
        labels = torch.where(is_target > 0, ids, -100)
        return float(self._model(ids, token_type_ids=segments, labels=labels).loss)


class Writer:
    """Algorithm 1 over `generate`. Turns with as many sentences go together."""

    def __init__(self, base: str, vocabulary: int, plans: list[Any], batch: int, length: int):
        self._model, self._batch, self._length = _load(base, vocabulary), batch, length
        self._plans = sorted(plans, key=lambda plan: len(plan[1]))
        self._write([self._plans[0][1][0]])

    def __call__(self, repeat: int) -> Work:
        for start in range(0, len(self._plans), self._batch):
            turns = [
                (*context, frames) for context, frames in self._plans[start : start + self._batch]
            ]
            while turns:
                prompts = [
                    (ids + frames[0][0], types + frames[0][1]) for ids, types, frames in turns
                ]
                turns = [
                    (ids + said, types + frames[0][1][-1:] * len(said), frames[1:])
                    for (ids, types, frames), said in zip(turns, self._write(prompts), strict=True)
                    if frames[1:]
                ]
        return {"work": len(self._plans)}

    @torch.inference_mode()
    def _write(self, prompts: list[Any]) -> list[list[int]]:
        device = self._model.device
        ids, types = (_pad([prompt[n] for prompt in prompts], "left", device) for n in (0, 1))
        written = self._model.generate(
            ids,
            # GPT-1's `generate` can't extend segment ids. They would cost it nothing.
            **({"token_type_ids": types} if self._model.config.model_type == "gpt2" else {}),
            attention_mask=(types > 0).long(),
            **{"do_sample": True, "top_p": 0.9, "top_k": 0, "temperature": 0.7, "pad_token_id": 0},
            **{"min_new_tokens": self._length, "max_new_tokens": self._length},
        )
        return written[:, ids.shape[1] :].tolist()
