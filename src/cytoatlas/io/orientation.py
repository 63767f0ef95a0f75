"""Turn a file's axes to (ap, dv, lr). Every reader of volumes goes through here."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from nibabel import orientations
from numpy.typing import NDArray

from cytoatlas.arrays import Floats
from cytoatlas.data.grid import ALLEN_SHAPE, ALLEN_STEP, Grid
from cytoatlas.errors import InputError

_UPRIGHT = orientations.axcodes2ornt(("P", "I", "R"))
FROM_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])  # ITK's world, to NIfTI's


class Turn:
    """How one file's axes become upright, and its `grid` once they are.

    Parameters
    ----------
    affine
        From the file's indices to (right, anterior, superior). None if it states none.
    mm_per_unit
        None if the file states no unit.
    remedy
        What the format needs to state its orientation.
    """

    def __init__(
        self,
        affine: Floats | None,
        shape: Sequence[int],
        mm_per_unit: float | None,
        label: str,
        remedy: str,
    ) -> None:
        if (
            affine is None
            or not np.isfinite(affine).all()
            or np.linalg.matrix_rank(affine[:3, :3]) < 3
        ):
            raise InputError(
                f"{label} does not state its orientation, so left could not be told from right. "
                f"Save it with {remedy}."
            )
        steps = np.diag(affine if affine[0, 0] > 0 else FROM_LPS @ affine)[:3]
        if np.count_nonzero(affine[:3, :3]) == 3 and steps.min() > 0:
            # Allen's files say LPS, and arrays of them get saved as RAS, but they are upright as
            # they are. At their word, the brain would be wider and higher than it is long.
            if (steps == 1).all() and tuple(shape[:3]) == ALLEN_SHAPE:  # the identity says nothing
                steps = steps * ALLEN_STEP
            claimed = Grid.regular(
                shape[:3], (steps if steps.min() >= 5 else steps * 1000).tolist()
            )
            if claimed.is_allens:
                affine, mm_per_unit = claimed.affine, 1.0
        if mm_per_unit is None:  # mm is usual, but no brain has voxels of 10 mm
            mm_per_unit = 0.001 if np.linalg.norm(affine[:3, :3], axis=0).min() >= 10 else 1.0
        in_mm = np.diag([mm_per_unit] * 3 + [1.0]) @ affine
        self._turn = orientations.ornt_transform(orientations.io_orientation(in_mm), _UPRIGHT)
        turned_shape = tuple(int(shape[axis]) for axis in np.argsort(self._turn[:, 0]))
        upright = in_mm @ orientations.inv_ornt_aff(self._turn, shape[:3])
        self.grid = Grid(turned_shape, upright, placed=bool(in_mm[:3, 3].any()))

    @classmethod
    def of_axes(
        cls, towards: str, shape: Sequence[int], voxel_size: Sequence[float], label: str
    ) -> "Turn":
        """Make the turn for axes that run towards these sides, such as "PIR", in steps of µm."""
        affine = np.diag([0.0, 0.0, 0.0, 1.0])
        for axis, (world, sign) in enumerate(orientations.axcodes2ornt(towards)):
            affine[int(world), axis] = sign * voxel_size[axis]
        return cls(affine, shape, 0.001, label, "a voxel size")

    def __call__(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return a view of the file's array, upright."""
        return np.asarray(orientations.apply_orientation(values, self._turn))
