"""Threads that work as their caller would."""

import contextvars
from concurrent.futures import ThreadPoolExecutor

from jax._src.config import config_states  # JAX has no public way to list or hand on its contexts


def threads(count: int) -> ThreadPoolExecutor:
    """They get this thread's context variables, and its contexts such as `jax.enable_x64`."""
    variables = contextvars.copy_context()
    settings = [(state, state.get_local()) for state in config_states.values()]

    def inherit() -> None:
        for variable, value in variables.items():
            variable.set(value)
        for state, value in settings:
            state.set_local(value)

    return ThreadPoolExecutor(count, initializer=inherit)
