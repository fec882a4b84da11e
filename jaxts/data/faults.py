"""Turning what a library raises on a damaged file into one line that names the file."""

import contextlib
from collections.abc import Iterator

from jaxts.errors import InputError


@contextlib.contextmanager
def blamed_on(file: object, kind: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # every parser and decompressor has its own
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(f"{file}: cannot be read as {kind} ({cause})") from None
