"""The voxel grid. Arrays are (ap, dv, lr), with index 0 anterior, dorsal and left."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from cytoatlas.arrays import Bools, Floats
from cytoatlas.errors import InputError, check_choice

Hemisphere = Literal["left", "right", "both"]

# Where the ap, dv and lr axes point in NIfTI's (right, anterior, superior) world.
_DIRECTIONS = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]], np.float64)
ALLEN_SHAPE, ALLEN_STEP = (67, 41, 58), 200  # of the expression grids, in µm
_ALLEN_BOX = np.array([13_200, 8_000, 11_400])  # µm


@dataclass(frozen=True, eq=False)
class Grid:
    """A box of voxels.

    Attributes
    ----------
    shape
        Voxels along (ap, dv, lr).
    affine
        (4, 4): from (ap, dv, lr) indices to NIfTI's world in mm.
    placed
        Whether its file gave it a position, and did not just start at the origin. None if it
        came from no file, and so lies wherever the grid that it is compared with lies.
    """

    shape: tuple[int, ...]
    affine: Floats
    placed: bool | None = None

    @classmethod
    def regular(cls, shape: Sequence[int], voxel_size: float | Sequence[float]) -> "Grid":
        """Make an upright grid from a voxel size in µm: one number, or (ap, dv, lr)."""
        sizes = np.asarray(voxel_size, np.float64)
        if sizes.shape not in ((), (3,)) or not (np.isfinite(sizes) & (sizes > 0)).all():
            raise InputError(f"voxel_size must be 1 or 3 positive numbers, not {voxel_size!r}.")
        affine = np.eye(4)
        affine[:3, :3] = _DIRECTIONS * sizes / 1000
        return cls(tuple(shape), affine)

    @property
    def voxel_size(self) -> tuple[float, ...]:
        """The voxel's sides along (ap, dv, lr), in µm."""
        sides = np.linalg.norm(self.affine[:3, :3], axis=0) * 1000
        return tuple(float(f"{side:.6g}") for side in sides)  # headers hold float32

    @property
    def extent(self) -> Floats:
        """The box's sides along (ap, dv, lr), in µm."""
        return np.multiply(self.shape, self.voxel_size, dtype=np.float64)

    @property
    def is_allens(self) -> bool:
        """Whether its box is the CCF's, or that of Allen's grids, which is one voxel larger."""
        beyond = (self.extent - _ALLEN_BOX) / self.voxel_size
        return any(np.allclose(beyond, voxels, atol=0.01) for voxels in (0, 1))

    def __str__(self) -> str:
        sides = [f"{side:g}" for side in self.voxel_size]
        size = sides[0] if len(set(sides)) == 1 else " x ".join(sides)
        return f"{' x '.join(map(str, self.shape))} voxels of {size} µm"

    def hemisphere_mask(self, hemisphere: Hemisphere) -> Bools:
        """Select one side of the grid's middle. An odd grid's middle slice counts as left."""
        check_choice("hemisphere", hemisphere, get_args(Hemisphere))
        left = np.arange(self.shape[2]) < self.shape[2] / 2
        sides = {"left": left, "right": ~left, "both": left | ~left}
        return np.broadcast_to(sides[hemisphere], self.shape)

    def require_same(self, other: "Grid", label: str, other_label: str) -> None:
        """Refuse another grid whose voxels are not these voxels."""
        tolerance = min(self.voxel_size) / 1000
        if self.shape != other.shape or not np.allclose(self.voxel_size, other.voxel_size, 1e-3):
            cause = f"{label} has {self}, but {other_label} has {other}"
        elif self.placed is None or other.placed is None:
            return
        elif not np.allclose(self.affine[:3, :3], other.affine[:3, :3], atol=tolerance / 100):
            cause = f"{label} is rotated against {other_label}"
        elif (self.placed or other.placed) and self._shift_from(other) > tolerance / 2:
            cause = f"{label} is shifted by {self._shift_from(other):.3g} mm against {other_label}"
        else:
            return
        raise InputError(f"The grids differ: {cause}. Resample one onto the other.")

    def _shift_from(self, other: "Grid") -> float:
        return float(np.linalg.norm(self.affine[:3, 3] - other.affine[:3, 3]))
