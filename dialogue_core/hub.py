"""Files of pretrained models, from a folder or the Hugging Face hub."""

from pathlib import Path

import huggingface_hub
from huggingface_hub import errors

from dialogue_core.errors import UserError


def fetch(model: str, *filenames: str) -> Path:
    """The first of `filenames` that the model has. A cached file needs no network."""
    try:
        found = _in_folder(model, filenames) if Path(model).is_dir() else _in_hub(model, filenames)
    except (OSError, errors.HFValidationError) as error:
        cause = str(error).strip().splitlines()[0]
        raise UserError(f"{model} is not a folder, and the hub did not give it: {cause}") from error
    if found is None:
        raise UserError(f"{model} has no {' or '.join(filenames)}")
    return found


def _in_folder(folder: str, filenames: tuple[str, ...]) -> Path | None:
    return next((path for name in filenames if (path := Path(folder, name)).is_file()), None)


def _in_hub(model: str, filenames: tuple[str, ...]) -> Path | None:
    for name in filenames:
        if isinstance(cached := huggingface_hub.try_to_load_from_cache(model, name), str):
            return Path(cached)
    for name in filenames:
        try:
            return Path(huggingface_hub.hf_hub_download(model, name))
        except errors.RemoteEntryNotFoundError:
            continue
    return None
