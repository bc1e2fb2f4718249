"""The peer: Hugging Face's PyTorch `DoubleHeadsModel`, trained as TransferTransfo trains it.

Each candidate is a row of its own, padded to the longest in its batch. Dropout is the checkpoint's.
"""

from typing import Any

import torch
import transformers

from benchmarks.race import Work

_IGNORED = -100


class Trainer:
    def __init__(self, base: str, vocabulary: int, steps: list[list[Any]], batch: int):
        transformers.logging.set_verbosity_error()
        config = transformers.AutoConfig.from_pretrained(base, use_cache=False)
        kind = "GPT2" if config.model_type == "gpt2" else "OpenAIGPT"
        model = getattr(transformers, f"{kind}DoubleHeadsModel").from_pretrained(
            base, config=config
        )
        model.resize_token_embeddings(vocabulary)
        self._model = model.to("cuda" if torch.cuda.is_available() else "cpu").train()
        self._optimizer = torch.optim.AdamW(model.parameters(), 6.25e-5, weight_decay=0, fused=True)
        self._steps, self._batch = steps, batch
        self._update(steps[0][:1])

    def __call__(self, step: int) -> Work:
        return {"loss": self._update(self._steps[step]), "work": len(self._steps[step])}

    def _update(self, sentences: list[Any]) -> float:
        device, total = self._model.device, 0.0
        for start in range(0, len(sentences), self._batch):
            batch = sentences[start : start + self._batch]
            inputs = {name: tensor.to(device) for name, tensor in _collate(batch).items()}
            with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
                output = self._model(**inputs)
                loss = (output.loss + output.mc_loss) * len(batch) / len(sentences)
            del output  # its logits are large, and the backward pass has no use for them
            loss.backward()
            total += loss.detach()
        torch.nn.utils.clip_grad_norm_(self._model.parameters(), 1.0)
        self._optimizer.step()
        self._optimizer.zero_grad()
        return float(total)


def _collate(sentences: list[Any]) -> dict[str, Any]:
    ends = torch.tensor([[len(p[0]) + len(c[0]) for c in options] for p, options in sentences])
    ids, segments = torch.zeros((2, *ends.shape, int(ends.max())), dtype=torch.long)
    labels = torch.full_like(ids, _IGNORED)
    for n, (prompt, candidates) in enumerate(sentences):
        for c, candidate in enumerate(candidates):
            ids[n, c, : ends[n, c]] = torch.tensor(prompt[0] + candidate[0])
            segments[n, c, : ends[n, c]] = torch.tensor(prompt[1] + candidate[1])
        labels[n, 0, len(prompt[0]) : ends[n, 0]] = torch.tensor(candidates[0][0])
    return {
        "input_ids": ids,
        "token_type_ids": segments,
        "mc_token_ids": ends - 1,
        "labels": labels,
        "mc_labels": torch.zeros(len(sentences), dtype=torch.long),
    }
