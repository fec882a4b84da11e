"""Finding a pretrained network's files."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from jaxts.errors import InputError

WEIGHTS, TOKENIZER = "model.safetensors", "tokenizer.json"


def locate(repository: str, revision: str, names: Sequence[str], folder: Path | None) -> list[Path]:
    """The files in `folder`, which may be the first of them, or else from the Hugging Face hub."""
    if folder is not None:
        first = folder / names[0] if folder.is_dir() else folder
        paths = [first, *(first.parent / name for name in names[1:])]
        for path, name in zip(paths, names, strict=True):
            if not path.is_file():
                raise InputError(f"{path}: no such file; it should be the {name} of {repository}")
        return paths
    try:
        return [_downloaded(repository, revision, name) for name in names]
    except Exception as error:  # its errors have no common base, and differ between versions
        raise InputError(
            f"cannot download {repository} ({type(error).__name__}); put {' and '.join(names)} "
            f"from https://huggingface.co/{repository}/tree/{revision} in a folder and pass "
            "--backbone-weights FOLDER"
        ) from error


def _downloaded(repository: str, revision: str, name: str) -> Path:
    import huggingface_hub

    cached = huggingface_hub.try_to_load_from_cache(repository, name, revision=revision)
    if isinstance(cached, str):
        return Path(cached)
    with _discreet_hub():
        return Path(
            huggingface_hub.hf_hub_download(repository, name, revision=revision, token=False)
        )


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
