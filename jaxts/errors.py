"""Errors whose message is written for the user. The command prints them as one line."""


class JaxtsError(Exception):
    """Base of the errors that jaxts raises on purpose."""


class InputError(JaxtsError, ValueError):
    """An argument, setting, file or folder cannot be used."""


class DivergedError(JaxtsError, ArithmeticError):
    """Training produced a number that is not finite."""
