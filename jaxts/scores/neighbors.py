"""Nearest-neighbour distances, from FAISS or from XLA, inside traced code."""

import functools
from typing import Literal, NamedTuple, get_args

import jax
import jax.numpy as jnp
import numpy as np

from jaxts.errors import InputError
from jaxts.scores.host import call_host
from jaxts.scores.rows import varying_like

Neighbors = Literal["faiss", "xla"]

_CHUNK_ROWS = 2_048


class _Search(NamedTuple):
    """A search in the frame `(x − centre) / scale`, where all rows lie in [−1, 1].

    Both searches expand ‖a − b‖² into ‖a‖² + ‖b‖² − 2ab, which cancels in float32 far from the
    origin. They move `rows` into the frame a chunk at a time, to hold no second copy.
    """

    queries: jax.Array  # [M, D], already in the frame
    rows: jax.Array  # [N, D], as given
    excluded: jax.Array  # [M]
    centre: jax.Array  # [D]
    scale: jax.Array  # []


def nearest_distances(
    queries: jax.Array,
    rows: jax.Array,
    excluded: jax.Array,
    neighbors: Neighbors,
    *,
    exact: bool = True,
) -> jax.Array:
    """The Euclidean distance from each query to its nearest row. It has no gradient.

    Args:
        queries: [M, D] float32.
        rows: [N, D] float32.
        excluded: [M] index of a row that each query must not match, or −1. A query that is itself
            a row is not always its own first hit, so it has to be left out by index.
        neighbors: which search to use.
        exact: if not, FAISS may scan a large set, as far as the Hopkins statistic allows.
    """
    if neighbors not in get_args(Neighbors):
        raise InputError(f"neighbors must be 'faiss' or 'xla', not {neighbors!r}")
    queries, rows = jax.lax.stop_gradient((queries, rows))
    low, high = rows.min(axis=0), rows.max(axis=0)
    centre, reach = low / 2 + high / 2, jnp.max(high / 2 - low / 2)
    scale = jnp.where(reach > 0, reach, 1)
    search = _Search((queries - centre) / scale, rows, excluded, centre, scale)
    if neighbors == "xla":
        nearest = _xla_nearest(search)
    else:
        result = jax.ShapeDtypeStruct(excluded.shape, jnp.int32)
        nearest = call_host(functools.partial(_faiss_nearest, exact), result, *search)
    # Only the index is trusted: the distance is measured again, without the expansion.
    return jnp.linalg.norm((queries - rows[nearest]) / scale, axis=1) * scale


def _xla_nearest(search: _Search) -> jax.Array:
    total = len(search.rows)
    size = min(total, _CHUNK_ROWS)

    def visit(
        best: tuple[jax.Array, jax.Array], start: jax.Array
    ) -> tuple[tuple[jax.Array, jax.Array], None]:
        best_cost, best_index = best
        chunk = jax.lax.dynamic_slice_in_dim(search.rows, start, size)
        chunk = (chunk - search.centre) / search.scale
        # Accelerators multiply float32 at reduced precision unless told otherwise.
        products = jnp.matmul(search.queries, chunk.T, precision="highest")
        costs = jnp.square(chunk).sum(axis=1) / 2 - products
        indices = start + jnp.arange(size, dtype=jnp.int32)
        costs = jnp.where(indices == search.excluded[:, None], jnp.inf, costs)
        cost, index = costs.min(axis=1), indices[costs.argmin(axis=1)]
        return (jnp.minimum(cost, best_cost), jnp.where(cost < best_cost, index, best_index)), None

    # The last chunk overlaps the one before it, so nothing is padded.
    starts = np.minimum(np.arange(0, total, size), total - size).astype(np.int32)
    count = len(search.queries)
    nothing = (
        varying_like(jnp.full(count, jnp.inf, jnp.float32), *search),
        varying_like(jnp.zeros(count, jnp.int32), *search),
    )
    (_, nearest), _ = jax.lax.scan(visit, nothing, jnp.asarray(starts))
    return nearest


def _faiss_nearest(
    exact: bool,
    queries: np.ndarray,
    rows: np.ndarray,
    excluded: np.ndarray,
    centre: np.ndarray,
    scale: np.ndarray,
) -> np.ndarray:
    # Imported here, so that users of the XLA search never load a second OpenMP runtime.
    from jaxts.scores import faiss_search

    framed = faiss_search.Rows(rows, centre, scale)
    return faiss_search.nearest(queries, framed, excluded, exact=exact)
