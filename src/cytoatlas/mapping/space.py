"""Where an atlas's voxels lie, whether on a grid or at the coordinates of a table."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from cytoatlas.arrays import Floats, Ints
from cytoatlas.data.atlas import Atlas
from cytoatlas.data.grid import Grid

_LONGEST_SIDE = 128  # of the grid on which a table is drawn
# A table is drawn with x along the first axis and z upwards. This keeps its handedness.
_TO_GRID = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]], np.float64)


@dataclass(frozen=True, eq=False, repr=False)
class TableAtlas(Atlas):
    """An atlas whose voxels are a table's rows. Its mask is (rows, 1, 1), in the table's order.

    Attributes
    ----------
    coordinates
        (voxels, 3): x, y and z as given.
    unit_um
        The coordinates' unit in µm, which only scale bars need.
    """

    coordinates: Floats = field(kw_only=True)
    unit_um: float = field(default=1.0, kw_only=True)


@dataclass(frozen=True, eq=False)
class Space:
    """The positions of an atlas's voxels, and a grid to draw them on."""

    atlas: Atlas

    @property
    def is_table(self) -> bool:
        """Whether the voxels came with coordinates of their own."""
        return isinstance(self.atlas, TableAtlas)

    @property
    def axes(self) -> tuple[str, ...]:
        """The names of the columns of `positions`."""
        return ("x", "y", "z") if self.is_table else ("ap", "dv", "lr")

    @cached_property
    def positions(self) -> Floats:
        """(voxels, 3): a table's coordinates, or else mm from the grid's first voxel."""
        if isinstance(self.atlas, TableAtlas):
            return self.atlas.coordinates
        micrometres = np.argwhere(self.atlas.mask) * np.array(self.atlas.grid.voxel_size)
        return np.asarray(micrometres / 1000)

    @cached_property
    def folded(self) -> Floats:
        """`positions`, with the halves of a whole brain laid on each other.

        Expression hardly tells left from right, so a mirror image is not another place.
        """
        mask = self.atlas.mask
        if self.atlas.annotation is None or (mask & mask[..., ::-1]).sum() < 0.85 * mask.sum():
            return self.positions
        folded = self.positions.copy()
        folded[:, 2] = np.abs(folded[:, 2] - folded[:, 2].mean())
        return folded

    @property
    def drawn(self) -> Atlas:
        """The anatomy to draw in: the atlas itself, or a table's points filled out on a grid."""
        return self._raster[0]

    @property
    def indices(self) -> Floats:
        """(voxels, 3): each voxel's place on the grid of `drawn`."""
        return self._raster[2]

    def fits(self, other: Atlas) -> bool:
        """Tell whether another atlas's maps can be drawn on the same grid."""
        ours, theirs = self.atlas.grid, other.grid
        same = ours.shape == theirs.shape and ours.voxel_size == theirs.voxel_size
        return same and not self.is_table

    def to_volume(self, values: Floats) -> Floats:
        """Put (voxels,) values on the grid of `drawn`, with NaN outside the tissue."""
        return self.drawn.to_volume(values[self._raster[1]])

    @cached_property
    def _raster(self) -> tuple[Atlas, Ints, Floats]:
        """Return `drawn`, the voxel that each of its own voxels shows, and `indices`."""
        atlas = self.atlas
        if not isinstance(atlas, TableAtlas):
            return atlas, np.arange(atlas.n_voxels), np.argwhere(atlas.mask).astype(np.float64)
        points = atlas.coordinates @ _TO_GRID
        spacing = _spacing(points)
        step = max(spacing / 2, float(np.ptp(points, axis=0).max()) / _LONGEST_SIDE)
        reach = max(spacing / step, 1)
        indices = (points - points.min(axis=0)) / step + np.ceil(reach)
        shape = tuple(int(side) for side in np.ceil(indices.max(axis=0) + reach) + 1)
        distances, nearest = KDTree(indices).query(
            np.argwhere(np.ones(shape)), distance_upper_bound=reach
        )
        inside = np.isfinite(distances)
        grid = Grid.regular(shape, step * atlas.unit_um)
        drawn = Atlas(np.empty((0, 0)), (), inside.reshape(shape), grid, None, atlas.source)
        return drawn, np.asarray(nearest)[inside], indices


def _spacing(points: Floats) -> float:
    """Return the distance within which most points have a neighbour."""
    distinct = np.unique(points, axis=0)
    if len(distinct) < 2:
        return 1.0
    return float(np.quantile(np.asarray(KDTree(distinct).query(distinct, 2)[0])[:, 1], 0.9))
