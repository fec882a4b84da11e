"""Errors and warnings that are written for the user. The command prints each as one line."""

import warnings
from collections.abc import Iterable


class JaxtsError(Exception):
    """Base of the errors that jaxts raises on purpose."""


class InputError(JaxtsError, ValueError):
    """An argument, setting, file or folder cannot be used."""


class DivergedError(JaxtsError, ArithmeticError):
    """Training produced a number that is not finite."""


class DataWarning(UserWarning):
    """The data was read, but a part of it was left out or may not mean what it seems to."""


def warn_of(notes: Iterable[str]) -> None:
    for note in dict.fromkeys(notes):
        warnings.warn(note, DataWarning, stacklevel=2)
