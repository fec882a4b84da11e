"""Random changes to training images, made on the device."""

import dataclasses
import math

import jax
import jax.numpy as jnp
from jax.scipy.ndimage import map_coordinates

from jaxts import randomness
from jaxts.settings import is_zero, setting

COLOURS = ("color", "invert", "shading")  # the settings that change the source alone
_TURN, _SHEAR, _ZOOM, _SHIFT = math.radians(20), 0.2, 1.2, 0.1  # the limits at `affine` = 1
_LEAST_CONTRAST = 0.4
_BLOTCHES = {3: 1.0, 8: 0.5}  # the most that they add, by how many there are along a side


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Augmentation:
    """How strong each change is. At 0 it leaves images exactly as they were."""

    crop: float = setting(
        0.0, "enlarge a random crop that drops up to this share of each side", at_least=0, below=1
    )
    flip: float = setting(0.0, "probability of mirroring left and right", at_least=0, at_most=1)
    affine: float = setting(
        0.0,
        "random warp; 1 turns by up to 20°, shears by 0.2, zooms by 1.2 and shifts by a tenth",
        at_least=0,
        at_most=1,
    )
    color: float = setting(
        0.0,
        "random gain and offset for each channel of the source; 0.2 suits photos, "
        "and 1 turns black and white into random colours",
        at_least=0,
        at_most=1,
    )
    invert: float = setting(
        0.0, "probability of taking the negative of a source image", at_least=0, at_most=1
    )

    shading: float = setting(
        0.0,
        "add blotches of light and colour to the source; 0.5 suits a target with clutter",
        at_least=0,
        at_most=1,
    )
    zoom: float = setting(
        0.0, "widen the warp's zoom, in and out, by a factor of 1 plus this", at_least=0, at_most=1
    )

    def is_off(self) -> bool:
        return all(map(is_zero, jax.tree.leaves(self)))

    def geometric(self) -> "Augmentation":
        """For the target. Its own colours are what the source is varied to cover."""
        return dataclasses.replace(self, **dict.fromkeys(COLOURS, 0.0))

    def apply(self, images: jax.Array, key: jax.Array) -> jax.Array:
        """Changes each of [N, H, W, C] float32 images in [0, 1] on its own, within that range."""
        count, height, width, channels = images.shape
        draws = randomness.uniform(key, (10 + 3 * channels, count, 1, 1))
        images = _resample(images, *self._origins(draws[:9], height, width))
        images = self._recolor(images, jnp.moveaxis(draws[10:], 0, -1))
        images = jnp.where(draws[9, ..., None] < self.invert, 1 - images, images)
        images += self.shading * _blotches(jax.random.fold_in(key, 1), images.shape)
        # Without the barrier, XLA may do all this again for each reader of the images.
        return jax.lax.optimization_barrier(jnp.clip(images, 0, 1))

    def _origins(self, draws: jax.Array, height: int, width: int) -> tuple[jax.Array, jax.Array]:
        """The row and the column that each new pixel is read from, as [N, H, W] arrays."""
        mirrored, dropped = draws[0] < self.flip, self.crop * draws[1]
        crop_down, crop_across = dropped * (draws[2:4] - 0.5)
        turn, shear, zoom, down, across = self.affine * (signed := 2 * draws[4:] - 1)

        middle_row, middle_column = (height - 1) / 2, (width - 1) / 2
        y = jnp.arange(height, dtype=jnp.float32)[:, None] - middle_row
        x = jnp.arange(width, dtype=jnp.float32) - middle_column
        x = jnp.where(mirrored, -x, x) + _SHEAR * shear * y
        scale = (1 - dropped) * jnp.exp(math.log(_ZOOM) * zoom + jnp.log1p(self.zoom) * signed[2])
        cos, sin = scale * jnp.cos(_TURN * turn), scale * jnp.sin(_TURN * turn)
        return (
            cos * y + sin * x + middle_row + height * (crop_down + _SHIFT * down),
            cos * x - sin * y + middle_column + width * (crop_across + _SHIFT * across),
        )

    def _recolor(self, images: jax.Array, draws: jax.Array) -> jax.Array:
        white, black, place = jnp.split(draws, 3, axis=-1)
        gain = 1 + self.color * (white - black - 1)
        # The strongest channel keeps some contrast, so that the picture never vanishes.
        size = jnp.abs(gain)
        # XLA may compute `size` twice and round it differently, so it need not equal its maximum.
        strongest = jnp.arange(size.shape[-1]) == size.argmax(axis=-1, keepdims=True)
        size = jnp.where(strongest, jnp.maximum(size, _LEAST_CONTRAST), size)
        # The offset is uniform over those that keep both black and white in range.
        return size * jnp.where(gain < 0, 1 - images, images) + place * (1 - size)


def _blotches(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """Smooth noise, broad and fine, of a random strength. Half of it is shared by the channels."""
    count, *_, channels = shape
    total = jnp.zeros(shape, jnp.float32)
    for side, most in _BLOTCHES.items():
        grid_key, strength_key = jax.random.split(jax.random.fold_in(key, side))
        grid = randomness.uniform(grid_key, (count, side, side, channels + 1)) - 0.5
        strength = most * randomness.uniform(strength_key, (count, 1, 1, 1))
        total += jax.image.resize(strength * (grid[..., 1:] + grid[..., :1]), shape, "linear")
    return total


def _resample(images: jax.Array, rows: jax.Array, columns: jax.Array) -> jax.Array:
    """Bilinear interpolation. Beyond an edge, the edge's pixels continue."""

    def one_channel(plane: jax.Array, rows: jax.Array, columns: jax.Array) -> jax.Array:
        return map_coordinates(plane, [rows, columns], order=1, mode="nearest")

    return jax.vmap(jax.vmap(one_channel, (2, None, None), 2))(images, rows, columns)
