"""`djax pdnrg ab-page`: Table 6's blind comparison, as one HTML file."""

import json
import random
import secrets
from pathlib import Path
from typing import Any

from dialogue_core.errors import UserError
from dialogue_core.files import expect_texts, field, located, read_records, read_text, write_json
from launch.flags import AbPage

_CONTEXT_TURNS = 5


def write_page(flags: AbPage) -> None:
    key_path = flags.out.with_suffix(".key.json")
    for path in (flags.out, key_path):
        if path.exists():
            raise UserError(
                f"{path} exists, and raters' files may depend on it; choose another --out"
            )
    first = _read_generations(flags.first, "text")
    second = _read_generations(flags.second or flags.first, "text" if flags.second else "reference")
    shared = [name for name in first if name in second and first[name][0] == second[name][0]]
    if not shared:
        raise UserError(f"{flags.first} and {flags.second} have no turn in common")
    rng = random.SystemRandom()  # a known seed would give the sides away
    chosen = rng.sample(shared, min(flags.items, len(shared)))
    sides = rng.sample([n % 2 for n in range(len(chosen))], len(chosen))
    items: list[dict[str, Any]] = []
    for name, side in zip(chosen, sides, strict=True):
        # Capitals would tell people from GPT-1.
        replies = [system[name][1].lower() for system in (first, second)]
        history = first[name][0][-_CONTEXT_TURNS:]
        items.append({"history": history, "replies": replies[:: -1 if side else 1]})
    page = secrets.token_hex(8)
    data = json.dumps({"page": page, "items": items}).replace("<", "\\u003c")
    template = read_text(Path(__file__).with_suffix(".html"))
    flags.out.parent.mkdir(parents=True, exist_ok=True)
    systems = [str(flags.first), str(flags.second or "people")]
    write_json(key_path, {"page": page, "systems": systems, "turns": chosen, "first_is_at": sides})
    flags.out.write_text(template.replace("{{data}}", data), encoding="utf-8")
    print(f"{len(chosen)} of {len(shared)} turns. Send raters {flags.out}, and keep {key_path}.")


def _read_generations(path: Path, reply: str) -> dict[str, tuple[list[str], Any]]:
    turns = {}
    for place, record in read_records(path):
        with located(place):
            history = expect_texts(field(record, "history", list), '"history"')
            turns[field(record, "id", str)] = history, field(record, reply, str)
    return turns
