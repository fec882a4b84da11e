"""A Gaussian mixture on the target, with a component for each class."""

import jax
import jax.numpy as jnp

from jaxts import randomness

_COMPONENTS = 128
_ROUNDS = 10
_PULL = 10  # rows' worth of trust in where the source puts a class
_TEMPERATURE = 3  # real rows are not Gaussian, so the likelihood is too sure of itself


def mixture(
    source: jax.Array, labels: jax.Array, means: jax.Array, target: jax.Array, start: jax.Array
) -> jax.Array:
    """[N, K] probabilities after EM. `start` has the first guesses, and stays in as a prior.

    The classes share a covariance: the mean of both domains', shrunk half way to a sphere. Each
    class's mean is pulled towards the source's, moved by the offset between the domains.
    """
    centre, axes = _principal_axes(jnp.concatenate([source, target]))
    source, means, target = ((rows - centre) @ axes for rows in (source, means, target))
    within, width = source - means[labels], axes.shape[1]
    of_source, moments = within.T @ within / len(source), target.T @ target

    def improve(_: int, guesses: jax.Array) -> jax.Array:
        counts, sums = guesses.sum(axis=0), guesses.T @ target
        shares = (counts + 0.1) / (counts + 0.1).sum()
        expected = means + target.mean(axis=0) - shares @ means
        centres = (sums + _PULL * expected) / (counts + _PULL)[:, None]
        cross = sums.T @ centres
        of_target = (moments - cross - cross.T + (counts * centres.T) @ centres) / len(target)
        both = (of_source + of_target) / 2
        covariance = (both + (jnp.trace(both) / width + 1e-6) * jnp.eye(width)) / 2
        weights = jnp.linalg.solve(covariance, centres.T)
        fit = target @ weights - (centres * weights.T).sum(axis=1) / 2
        return jax.nn.softmax(fit / _TEMPERATURE + jnp.log(shares) + jnp.log(start + 1e-30))

    return jax.lax.fori_loop(0, _ROUNDS, improve, jax.nn.softmax(4 * jnp.log(start + 1e-30)))


def _principal_axes(rows: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The mean, and an orthonormal basis near the leading components, by subspace iteration."""
    centre, width = rows.mean(axis=0), rows.shape[1]
    if width <= _COMPONENTS:
        return centre, jnp.eye(width)
    rows = rows - centre
    axes = randomness.normal(jax.random.key(0), (width, _COMPONENTS))
    return centre, jax.lax.fori_loop(0, 3, lambda _, a: jnp.linalg.qr(rows.T @ (rows @ a))[0], axes)
