"""How far apart source and target features lie."""

import jax
import jax.numpy as jnp
from jax.scipy.sparse.linalg import cg
from jax.typing import ArrayLike

from jaxts.scores import rows
from jaxts.scores.matrices import as_matrix

MAX_ROWS = 1_024  # of each domain


def mmd(
    features: ArrayLike, source_features: ArrayLike, *, key: jax.Array | None = None
) -> jax.Array:
    """Squared maximum mean discrepancy `E k(t, t') + E k(s, s') − 2 E k(t, s)`. Lower is better.

    `k(a, b)` is the mean of `exp(−‖a − b‖² / cσ²)` over c = ¼, ½, 1, 2 and 4, where σ² is the mean
    squared distance among the rows of both domains, so the features' scale does not matter. The
    estimate is the unbiased one (Gretton et al., JMLR 2012), and can be slightly negative.

    Args:
        features: [N, D] on the target, with N of at least 2.
        source_features: [S, D] with S of at least 2.
        key: draws 1,024 rows from a domain that has more. Without one, a fixed key is used.

    >>> target, source = jax.random.normal(jax.random.key(0), (2, 200, 8))
    >>> bool(mmd(target, source) < 0.01 < mmd(target + 1, source))
    True
    """
    return _mmd(*_domains(features, source_features), rows.as_key(key))


def proxy_a_distance(
    features: ArrayLike, source_features: ArrayLike, *, key: jax.Array | None = None
) -> jax.Array:
    """`2(1 − 2e)`, where e is the held-out error in telling the domains apart. Lower is better.

    The classifier is ridge regression with penalty 1, on features scaled to a mean squared length
    of 1, and e comes from two-fold cross-validation. An error above one half counts as one half,
    so the result runs from 0 to 2 (Ben-David et al., NeurIPS 2006).

    Args:
        features: [N, D] on the target, with N of at least 2.
        source_features: [S, D] with S of at least 2.
        key: draws min(N, S, 1,024) rows from each domain. Without one, a fixed key is used.

    >>> target, source = jax.random.normal(jax.random.key(0), (2, 200, 8))
    >>> float(proxy_a_distance(target + 10, source))
    2.0
    """
    return _proxy_a_distance(*_domains(features, source_features), rows.as_key(key))


def _domains(features: ArrayLike, source_features: ArrayLike) -> tuple[jax.Array, jax.Array]:
    target = as_matrix("features", features, N=2, D=1)
    source = as_matrix("source_features", source_features, N=2, D=1)
    rows.same_size(1, source_features=source, features=target)
    return target, source


@jax.jit
def _mmd(target: jax.Array, source: jax.Array, key: jax.Array) -> jax.Array:
    usable = rows.finite(target) & rows.finite(source)
    target_key, source_key = jax.random.split(key)
    target = rows.at_most(MAX_ROWS, target, target_key)
    source = rows.at_most(MAX_ROWS, source, source_key)
    both = rows.standardized(jnp.concatenate([target, source]))  # now σ² = 2
    target, source = both[: len(target)], both[len(target) :]

    def mean_kernel(a: jax.Array, b: jax.Array) -> jax.Array:
        def of_rows(indices: jax.Array) -> jax.Array:
            widest = jnp.exp(-rows.squared_distances(a[indices], b) / 8)
            return jnp.mean(widest + widest**2 + widest**4 + widest**8 + widest**16, axis=1) / 5

        return rows.mean_by_blocks(of_rows, len(a))

    def within(a: jax.Array) -> jax.Array:
        return (len(a) * mean_kernel(a, a) - 1) / (len(a) - 1)  # without each row's own k = 1

    value = within(target) + within(source) - 2 * mean_kernel(target, source)
    return jnp.where(usable, value, jnp.nan)


def draw_folds(target: jax.Array, source: jax.Array, key: jax.Array) -> jax.Array:
    """[2, rows, D]: two folds, each of target rows and then as many source rows."""
    half = min(len(target), len(source), MAX_ROWS) // 2
    drawn = [
        domain[rows.shuffled(domain_key, len(domain), 2 * half)].reshape(2, half, -1)
        for domain, domain_key in zip((target, source), jax.random.split(key), strict=True)
    ]
    return jnp.concatenate(drawn, axis=1)


@jax.jit
def _proxy_a_distance(target: jax.Array, source: jax.Array, key: jax.Array) -> jax.Array:
    folds = draw_folds(target, source, key)
    _, count, width = folds.shape
    folds = rows.standardized(folds.reshape(-1, width)).reshape(folds.shape)
    domains = jnp.where(jnp.arange(count) < count // 2, 1, -1).astype(jnp.float32)

    def margin(train: jax.Array, test: jax.Array) -> jax.Array:
        """1 − 2e. A row on the boundary counts as half an error."""
        centre = train.mean(axis=0)  # the domains are balanced, so this fits the intercept
        train, test = train - centre, test - centre

        def normal_equations(w: jax.Array) -> jax.Array:
            return rows.products(train.T, rows.products(train, w)) + w

        # Conjugate gradients need no [D, D] matrix. With a plain 0 as their tolerance, JAX 0.12.1
        # cannot lower them under `shard_map`.
        zero = rows.varying_like(jnp.float32(0), train)
        direction, _ = cg(normal_equations, rows.products(train.T, domains), atol=zero, maxiter=100)
        return jnp.mean(jnp.sign(rows.products(test, direction)) * domains)

    value = jnp.maximum(2 * jax.vmap(margin)(folds, folds[::-1]).mean(), 0)
    return jnp.where(rows.finite(target) & rows.finite(source), value, jnp.nan)
