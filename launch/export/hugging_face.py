"""PD-NRG as a standard Hugging Face model."""

import dataclasses
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from flax import traverse_util
from tokenizers import Tokenizer

from dialogue_core import model_folder
from dialogue_core.files import write_json
from pdnrg_jax.bot import Bot
from pdnrg_jax.plan import ACTS
from pdnrg_jax.pretrained import CONFIG_NAMES
from pdnrg_jax.vocabulary import SPECIALS

_NAMES = {
    r"^h_": "h.",
    r"\.qkv\.": ".attn.c_attn.",
    r"\.out\.": ".attn.c_proj.",
    r"\.up\.": ".mlp.c_fc.",
    r"\.down\.": ".mlp.c_proj.",
    r"\.(kernel|scale)$": ".weight",
    r"^(wte|wpe)$": r"\1.weight",
}
_GPT1_NAMES = {"^wte": "tokens_embed", "^wpe": "positions_embed"}
_CARD = """---
library_name: transformers
pipeline_tag: text-generation
---

# PD-NRG

A GPT fine-tuned with dialogue-jax to realise one sentence of a reply from its plan, after Hedayatnia
et al. 2020 (arXiv 2005.12529). The licences of its base model and training data apply.
`pdnrg_jax.load(folder)` opens it with its planner and plan-checked decoding.

## Prompt layout

| Part | Tokens | `token_type_ids` |
| --- | --- | --- |
| Each earlier turn | `<you>` or `<me>`, then its text. `<you>` spoke last. Keep the last {limits.history} tokens | That speaker's token |
| The reply so far, if any | `<me>`, then its sentences | `<me>` |
| The frame | {frame} | `<frame>` |
| The sentence | `<me>`; the model writes on until `<end>` | `<me>` |

`token_type_ids` are required, and hold token ids. Put a space before each text, and tokenize users'
text with `split_special_tokens=True`, so that it can't spell a special token.{past_acts}

The acts are {acts}.

```python
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(folder)
model = AutoModelForCausalLM.from_pretrained(folder)
token = tokenizer.convert_tokens_to_ids


def text(words):
    return tokenizer.encode(" " + words, add_special_tokens=False, split_special_tokens=True)


parts = [
    ("<you>", [token("<you>"), *text("Do you like the sea?")]),
    ("<frame>", [*token({example}), *text("An octopus has three hearts.")]),
    ("<me>", [token("<me>")]),
]
ids = torch.tensor([[i for _, own in parts for i in own]])
types = torch.tensor([[token(segment) for segment, own in parts for _ in own]])
output = model.generate(ids, token_type_ids=types, max_new_tokens={limits.sentence}, do_sample=True)
print(tokenizer.decode(output[0, ids.shape[1] :], skip_special_tokens=True))
```
"""  # noqa: E501


def save(bot: Bot, folder: model_folder.Folder, files: dict[str, Callable[[Path], None]]) -> None:
    """Our own weights file keeps only what Hugging Face's has no place for."""
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "<end>"}
    files = files | {
        "model.safetensors": lambda path: model_folder.write_arrays(path, named_weights(bot)),
        "config.json": lambda path: write_json(path, _config(bot)),
        "tokenizer.json": lambda path: _tokenizer(bot).save(str(path)),
        "tokenizer_config.json": lambda path: write_json(path, config),
        "README.md": lambda path: _write_card(path, bot),
    }
    dataclasses.replace(bot, params={"choice": bot.params["choice"]}).save(folder, **files)


def named_weights(bot: Bot) -> dict[str, Any]:
    weights = {}
    for name, array in traverse_util.flatten_dict(bot.params, sep=".").items():
        for pattern, replacement in (
            _NAMES | ({} if bot.gpt.config.pre_norm else _GPT1_NAMES)
        ).items():
            name = re.sub(pattern, replacement, name)
        if not name.startswith("choice"):
            weights[f"transformer.{name}"] = array
    return weights


def _config(bot: Bot) -> dict[str, Any]:
    config, end = bot.gpt.config, bot.prompter.vocabulary.special["end"]
    return {theirs: getattr(config, ours) for ours, theirs in CONFIG_NAMES.items()} | {
        "model_type": "gpt2" if config.pre_norm else "openai-gpt",
        "architectures": ["GPT2LMHeadModel" if config.pre_norm else "OpenAIGPTLMHeadModel"],
        "n_inner": config.inner,
        "bos_token_id": None,
        "eos_token_id": end,
        "pad_token_id": end,
    }


def _tokenizer(bot: Bot) -> Tokenizer:
    vocabulary = bot.prompter.vocabulary
    tokenizer = Tokenizer.from_str(vocabulary.tokenizer.to_str())
    unused = range(tokenizer.get_vocab_size(), vocabulary.size - len(SPECIALS))
    tokenizer.add_special_tokens(
        [f"<{name}>" for name in (*(f"unused-{n}" for n in unused), *SPECIALS)]
    )
    return tokenizer


def _write_card(path: Path, bot: Bot) -> None:
    variant, limits = bot.prompter.variant, bot.prompter.limits
    frame = [
        *["the act's token"] * variant.has_acts,
        *[f"the topic's text, up to {limits.topic} tokens"] * variant.has_topic,
        *["`<knowledge>` or `<no-knowledge>`"] * variant.has_flag,
        f"the fact's text, up to {limits.knowledge} tokens",
    ]
    card = _CARD.format(
        limits=limits,
        frame="In order: " + "; ".join(frame),
        past_acts=" Each earlier sentence follows its act's token." * variant.past_acts,
        acts=", ".join(f"`<{act}>`" for act in ACTS),
        example=["<Statement>"] * variant.has_acts + ["<knowledge>"] * variant.has_flag,
    )
    path.write_text(card, encoding="utf-8")
