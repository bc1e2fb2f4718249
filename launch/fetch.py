"""`djax fetch`."""

from data_builders import downloads
from dialogue_core import hub
from dialogue_core.caches import cache_folder
from dialogue_core.errors import UserError
from launch.flags import Fetch
from launch.md3.settings import Md3Training
from launch.settings import PdnrgLayout
from md3_jax.settings import DEFAULT_READER
from pdnrg_jax.vocabulary import load_tokenizer


def fetch(flags: Fetch) -> None:
    if unknown := [name for name in flags.data if name not in downloads.CORPORA]:
        raise UserError(f"{unknown[0]} is not a public corpus: {', '.join(downloads.CORPORA)}")
    defaults = PdnrgLayout.base, Md3Training.embeddings, DEFAULT_READER
    for model in flags.models or (() if flags.data else defaults):
        hub.fetch(model, "config.json")
        load_tokenizer(model)
        print(hub.fetch(model, "model.safetensors", "flax_model.msgpack").parent)
    for name in flags.data:
        print(downloads.fetch(name, cache_folder("downloads")))
