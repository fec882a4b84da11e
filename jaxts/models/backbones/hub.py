"""Finding a pretrained network's weights."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from jaxts.errors import InputError

_FILE = "model.safetensors"


def locate(repository: str, folder: Path | None) -> Path:
    """The weights in `folder`, which may be the file itself, or else from the Hugging Face hub."""
    if folder is not None:
        path = folder / _FILE if folder.is_dir() else folder
        if not path.is_file():
            raise InputError(f"{path}: no such file; it should be the {_FILE} of {repository}")
        return path

    import huggingface_hub

    cached = huggingface_hub.try_to_load_from_cache(repository, _FILE)
    if isinstance(cached, str):
        return Path(cached)
    try:
        with _discreet_hub():
            return Path(huggingface_hub.hf_hub_download(repository, _FILE, token=False))
    except Exception as error:  # its errors have no common base, and differ between versions
        raise InputError(
            f"cannot download {repository} from the Hugging Face hub ({type(error).__name__}); "
            f"put its {_FILE} in a folder and pass --backbone-weights FOLDER"
        ) from error


@contextlib.contextmanager
def _discreet_hub() -> Iterator[None]:
    """No telemetry and no warning at each retry. The client has no argument for either."""
    from huggingface_hub import constants, logging

    before = constants.HF_HUB_DISABLE_TELEMETRY, logging.get_verbosity()
    constants.HF_HUB_DISABLE_TELEMETRY = True
    logging.set_verbosity_error()
    try:
        yield
    finally:
        constants.HF_HUB_DISABLE_TELEMETRY = before[0]
        logging.set_verbosity(before[1])
