"""A Gaussian mixture on the target, with a component for each class."""

import jax
import jax.numpy as jnp

from jaxts import randomness
from jaxts.candidates.linear import Sample

_COMPONENTS = 128
_ROUNDS = 10
_PULL = 10  # rows' worth of trust in where the source puts a class
_TEMPERATURE = 3  # real rows are not Gaussian, so the likelihood is too sure of itself


def mixture(source: Sample, means: jax.Array, target: Sample, start: jax.Array) -> jax.Array:
    """[N, K] probabilities after EM. `start` has the first guesses, and stays in as a prior.

    The classes share a covariance: the mean of both domains', shrunk half way to a sphere. Each
    class's mean is pulled towards the source's, moved by the offset between the domains.
    """
    centre, axes = _principal_axes(
        Sample(*map(jnp.concatenate, zip(source[:2], target[:2], strict=True)))
    )
    within = source.real[:, None] * (source.rows - means[source.labels]) @ axes
    rows, means = target.real[:, None] * (target.rows - centre) @ axes, (means - centre) @ axes
    of_source, moments = within.T @ within / source.total, rows.T @ rows
    width = jnp.minimum(target.width, _COMPONENTS)

    def improve(_: int, guesses: jax.Array) -> jax.Array:
        counts, sums = target.total * target.mean(guesses), guesses.T @ rows
        shares = (counts + 0.1) / (counts + 0.1).sum()
        expected = means + target.mean(rows) - shares @ means
        centres = (sums + _PULL * expected) / (counts + _PULL)[:, None]
        cross = sums.T @ centres
        of_target = (moments - cross - cross.T + (counts * centres.T) @ centres) / target.total
        both = (of_source + of_target) / 2
        covariance = (both + (jnp.trace(both) / width + 1e-6) * jnp.eye(len(both))) / 2
        weights = jnp.linalg.solve(covariance, centres.T)
        fit = rows @ weights - (centres * weights.T).sum(axis=1) / 2
        return jax.nn.softmax(fit / _TEMPERATURE + jnp.log(shares) + jnp.log(start + 1e-30))

    return jax.lax.fori_loop(0, _ROUNDS, improve, jax.nn.softmax(4 * jnp.log(start + 1e-30)))


def _principal_axes(sample: Sample) -> tuple[jax.Array, jax.Array]:
    """The mean, and an orthonormal basis near the leading components, by subspace iteration."""
    centre, width = sample.mean(sample.rows), sample.rows.shape[1]
    if width <= _COMPONENTS:
        return centre, jnp.eye(width)
    rows = sample.real[:, None] * (sample.rows - centre)
    axes = randomness.normal(jax.random.key(0), (width, _COMPONENTS))
    return centre, jax.lax.fori_loop(0, 3, lambda _, a: jnp.linalg.qr(rows.T @ (rows @ a))[0], axes)
