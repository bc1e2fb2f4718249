"""MD3 in plain PyTorch, from the paper's equations: one dialogue or example at a time."""

import random
import time
from typing import Any

import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from benchmarks.race import Work

_HIDDEN = 200
_CANDIDATES = 32
_EPISODES = 150
_EXAMPLES = 8


class AaHan(nn.Module):
    def __init__(self, embeddings: Any, attributes: int):
        super().__init__()
        self.embed = nn.Embedding.from_pretrained(torch.tensor(embeddings))
        self.grus = nn.ModuleList(
            nn.GRU(2 * _HIDDEN, _HIDDEN, batch_first=True, bidirectional=True) for _ in range(2)
        )
        self.attention = nn.ModuleList(
            nn.Sequential(
                nn.Linear(2 * _HIDDEN, _HIDDEN), nn.Tanh(), nn.Linear(_HIDDEN, attributes)
            )
            for _ in range(2)
        )

    def forward(self, documents: list[Any], attributes: list[int]) -> Any:
        """[documents, attributes, width]"""
        sentences = [self.embed(torch.tensor(s)) for document in documents for s in document]
        pooled = self._pool(0, sentences)[:, attributes].split([len(d) for d in documents])
        by_attribute = [
            self._pool(1, [d[:, n] for d in pooled])[:, a] for n, a in enumerate(attributes)
        ]
        return torch.stack(by_attribute, 1)

    def _pool(self, level: int, sequences: list[Any]) -> Any:
        packed = nn.utils.rnn.pack_sequence(sequences, enforce_sorted=False)
        states, _ = nn.utils.rnn.pad_packed_sequence(self.grus[level](packed)[0], batch_first=True)
        real = pad_sequence([torch.ones(len(s), 1, dtype=torch.bool) for s in sequences], True)
        return self.attention[level](states).masked_fill(~real, -1e9).softmax(1).mT @ states


class Pretrainer:
    def __init__(
        self,
        tokenizer: Any,
        embeddings: Any,
        texts: list[Any],
        facts: list[Any],
        questions: list[str],
    ):
        self._texts, self._attributes = texts, len(questions)
        self._encoders = nn.ModuleList(AaHan(embeddings, self._attributes) for _ in range(2))
        self._optimizer = torch.optim.Adam(
            [p for p in self._encoders.parameters() if p.requires_grad]
        )
        self._example()

    def __call__(self, repeat: int) -> Work:
        for _ in range(_EXAMPLES):
            self._example()
        return {"work": _EXAMPLES}

    def _example(self) -> None:
        """Equations 1 to 3. Which documents share a value makes no difference to the time."""
        target, *candidates = random.sample(self._texts, _CANDIDATES)
        attribute = [random.randrange(self._attributes)]
        scores = (
            self._encoders[1](candidates, attribute)[:, 0]
            @ self._encoders[0]([target], attribute)[0, 0]
        )
        self._optimizer.zero_grad()
        (-scores.log_softmax(0)[0]).backward()
        self._optimizer.step()


class Player:
    def __init__(
        self,
        tokenizer: Any,
        embeddings: Any,
        texts: list[Any],
        facts: list[Any],
        questions: list[str],
    ):
        self._tokenizer, self._facts, self._questions = tokenizer, facts, questions
        encoders, width = [AaHan(embeddings, len(questions)) for _ in range(2)], 2 * _HIDDEN
        start, every = time.perf_counter(), list(range(len(questions)))
        with torch.no_grad():
            self._q = torch.cat(
                [
                    torch.cat([encoder(texts[n : n + 64], every) for encoder in encoders], -1)
                    for n in range(0, len(texts), 64)
                ]
            )
        self._q_diff = (self._q - self._q.mean(0)) ** 2
        self._embed, self._gru = encoders[0].embed, nn.GRU(width, _HIDDEN, bidirectional=True)
        self._heads = nn.Linear(width, 2 * width + len(questions) + 1)
        self._w_diff = torch.zeros(2 * width, requires_grad=True)
        self._optimizer = torch.optim.Adam([self._w_diff])
        self._episode(learn=True)
        self._setup = time.perf_counter() - start

    def __call__(self, repeat: int) -> Work:
        rates = {}
        for name, learn in ("training_rate", True), ("evaluation_rate", False):
            start = time.perf_counter()
            with torch.set_grad_enabled(learn):
                for _ in range(_EPISODES):
                    self._episode(learn)
            rates[name] = _EPISODES / (time.perf_counter() - start)
        return {"work": 2 * _EPISODES, "training_setup": self._setup, **rates}

    def _episode(self, learn: bool) -> None:
        """Untrained, it is never sure, and asks four questions. So does our side."""
        hand = random.sample(range(len(self._q)), _CANDIDATES)
        q, q_diff = self._q[hand], self._q_diff[hand]
        memory = [[v for v in values if random.random() > 0.1] for values in self._facts[hand[0]]]
        belief, used = torch.full((_CANDIDATES,), 1 / _CANDIDATES), torch.zeros(len(memory))
        log_chances: list[Any] = []
        while len(log_chances) < 4 and belief.max() <= 0.5:
            logits = torch.einsum("d,daw->aw", belief, q_diff) @ self._w_diff * (1 - used)
            asked = int(torch.multinomial(logits.softmax(0), 1) if learn else logits.argmax())
            log_chances.append(logits.log_softmax(0)[asked])
            answer = f"It's {memory[asked].pop()}." if memory[asked] else "I don't know."
            turn_belief, marked = self._understand(f"{self._questions[asked]} {answer}", q)
            belief, used = (
                belief * turn_belief / (belief @ turn_belief),
                (used + marked).clamp(max=1),
            )
        rank, total, loss = int((belief > belief[0]).sum()), 0.0, torch.zeros(())
        for n, log_chance in enumerate(reversed(log_chances)):
            total = 0.9 * total + (-0.1 if n else 2 * (1 - rank / 5) if rank < 5 else -1)
            loss = loss - total * log_chance
        if learn:
            self._optimizer.zero_grad()
            loss.backward()
            self._optimizer.step()

    @torch.no_grad()
    def _understand(self, text: str, q: Any) -> tuple[Any, Any]:
        """Equations 7 to 13, with the NLU frozen."""
        ids = torch.tensor(self._tokenizer.encode(text, add_special_tokens=False).ids)
        last = self._gru(self._embed(ids))[1].ravel()
        query, attribute, unknown = self._heads(last).split([q.shape[2], q.shape[1], 1])
        marked = attribute.softmax(0)
        return (q @ query @ (marked * (1 - unknown.sigmoid()))).softmax(0), marked
