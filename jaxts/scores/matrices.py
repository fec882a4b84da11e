"""Shape checks shared by the scores. They run at trace time."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxts.errors import InputError

_AXES = {"N": "rows", "D": "features", "K": "classes"}


def as_matrix(name: str, value: ArrayLike, **smallest: int) -> jax.Array:
    """`value` as a float32 matrix. The two keywords name its axes and give their least sizes."""
    shape = np.shape(value)
    layout = f"[{', '.join(smallest)}]"
    if len(shape) != 2:
        raise InputError(f"{name} must have shape {layout}, not {list(shape)}")
    for size, (axis, least) in zip(shape, smallest.items(), strict=True):
        if size < least:
            raise InputError(
                f"{name} {layout} needs {axis} of at least {least} ({_AXES[axis]}), "
                f"but has shape {list(shape)}"
            )
    return jnp.asarray(value, jnp.float32)
