"""Volumes that only serve to draw: fine labels for outlines, and an anatomical template."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cytoatlas.arrays import Floats, read_only
from cytoatlas.data.atlas import Atlas
from cytoatlas.data.grid import Grid
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.io.files import PathLike, as_path
from cytoatlas.io.volumes import open_volumes

_LEAST_COVER = 0.25  # of the brain; one hemisphere's labels must pass


@dataclass(frozen=True, eq=False, repr=False)
class Backdrop:
    """An (ap, dv, lr) volume on a grid of its own. `label` is what messages call it."""

    values: NDArray[Any]
    grid: Grid
    label: str

    def __repr__(self) -> str:
        return f"<Backdrop {self.label}: {self.grid}>"

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The range of its values, less the brightest few."""
        stride = max(1, max(self.values.shape) // 100)
        sample = self.values[::stride, ::stride, ::stride]
        return float(sample.min()), float(np.quantile(sample, 0.995))

    def start_on(self, grid: Grid) -> Floats:
        """Return its first voxel's centre, in mm along (ap, dv, lr) from that of another grid.

        Unless both files state a position, the two coincide, as in Allen's volumes.
        """
        if not (self.grid.placed and grid.placed):
            return np.zeros(3)
        ours, theirs = (g.affine[:3, :3] / g.voxel_size * 1000 for g in (self.grid, grid))
        if not np.allclose(ours, theirs, atol=0.01):
            raise InputError(f"{self.label} is rotated against the atlas. Resample it first.")
        start: Floats = theirs.T @ (self.grid.affine[:3, 3] - grid.affine[:3, 3])
        return start

    def require_over(self, atlas: Atlas) -> None:
        """Refuse a volume that is empty, or absent, where the atlas has its brain."""
        places = np.argwhere(atlas.mask) * atlas.grid.voxel_size - 1000 * self.start_on(atlas.grid)
        voxels = np.rint(places / self.grid.voxel_size).astype(int)
        inside = voxels[((voxels >= 0) & (voxels < self.grid.shape)).all(axis=1)]
        cover = np.count_nonzero(self.values[tuple(inside.T)]) / len(voxels)
        if cover < _LEAST_COVER:
            raise InputError(
                f"{self.label} covers only {cover:.0%} of the atlas's brain, so it lies in another "
                f"space: it has {self.grid}, and the atlas has {atlas.grid}."
            )


@dataclass(frozen=True)
class Anatomy:
    """What sections are drawn with. Neither volume changes any number."""

    outlines: Backdrop | None = None
    template: Backdrop | None = None

    def require_over(self, atlas: Atlas) -> None:
        """Refuse volumes that lie in another space than the atlas."""
        for backdrop in filter(None, (self.outlines, self.template)):
            backdrop.require_over(atlas)


def read_anatomy(
    outlines: PathLike | None = None,
    template: PathLike | None = None,
    *,
    runner: Runner | None = None,
) -> Anatomy:
    """Read volumes for figures, in any format of volume and at any voxel size.

    Parameters
    ----------
    outlines
        Region labels, such as Allen's ``annotation_25.nrrd``. They need no region table.
    template
        A grey image, such as Allen's ``average_template_100.nrrd``.
    """
    runner = runner or Runner()
    labels = None if outlines is None else _read(outlines, runner, labels=True)
    if labels and labels.values.dtype.kind == "f" and (labels.values % 1).any():
        raise InputError(f"{labels.label} holds fractions, so it has no regions to outline.")
    return Anatomy(labels, None if template is None else _read(template, runner))


def _read(path: PathLike, runner: Runner, *, labels: bool = False) -> Backdrop:
    file = open_volumes(as_path(path), labels=labels)
    values = file.read_one(runner)
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, posinf=0, neginf=0)
    return Backdrop(read_only(values), file.grid, file.label)
