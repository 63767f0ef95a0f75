"""Bring an annotation onto a coarser grid, by majority."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from cytoatlas.arrays import Floats, Ints
from cytoatlas.data.annotation import Annotation
from cytoatlas.data.grid import Grid
from cytoatlas.errors import InputError

ID_BITS = 32
Each = Callable[[Sequence[int]], Iterable[int]]


def on_grid(annotation: Annotation, grid: Grid, label: str = "the atlas") -> Annotation:
    """Return the annotation on this grid: itself, or resampled if it is finer.

    A voxel is labelled if at least half of it is, and takes its commonest label. Any other
    difference between the grids raises `InputError`, which calls the grid's owner `label`.
    """
    source = annotation.source
    labels = labels_on(annotation.labels, annotation.grid, grid, source.label, label)
    if labels is annotation.labels:
        return annotation
    notes = (*source.notes, resampling_note(source.label, annotation.grid))
    return Annotation(labels, grid, annotation.regions, replace(source, notes=notes))


def resampling_note(label: str, fine: Grid) -> str:
    """Tell the user what was done."""
    return f"{label} was resampled by majority from {fine}."


def labels_on(
    labels: Ints, fine: Grid, grid: Grid, label: str, grid_label: str, each: Each = iter
) -> Ints:
    """Do the same for bare labels. `each` iterates over the sections, for progress."""
    ratios = np.divide(fine.voxel_size, grid.voxel_size)
    is_finer = ratios.max() < 1.001 and ratios.min() < 0.999
    is_ccf = fine.shape != grid.shape and fine.is_allens and grid.is_allens
    if not (is_finer or (is_ccf and ratios.max() < 1.001)):
        fine.require_same(grid, label, grid_label)
        return labels

    start = _start(fine, grid, label, grid_label) / grid.voxel_size
    ap, dv, lr = (  # the coarse voxel that holds each fine voxel's centre
        np.floor(start[axis] + ratios[axis] * np.arange(size) + 0.5 + 1e-4).astype(np.int64)
        for axis, size in enumerate(fine.shape)
    )
    rows, columns = _between(dv, 0, grid.shape[1]), _between(lr, 0, grid.shape[2])
    cells = dv[rows, None] * grid.shape[2] + lr[columns]
    coarse = np.zeros(grid.shape, labels.dtype.newbyteorder("="))
    for section in each(range(grid.shape[0])):
        slab = labels[_between(ap, section, section + 1), rows, columns]
        if slab.size:
            winners, ids = _vote(slab, cells)
            coarse[section].flat[winners] = ids
    if not coarse.any():
        raise InputError(f"The grids differ: no label of {label} lies within {grid_label}.")
    return coarse


def _between(rising: Ints, low: int, high: int) -> slice:
    return slice(*np.searchsorted(rising, [low, high]).tolist())


def _vote(slab: Ints, cells: Ints) -> tuple[Ints, Ints]:
    """Return the cells that are at least half labelled, and their commonest (then lowest) ids."""
    ballots = ((cells << ID_BITS) | slab.astype(np.int64))[slab != 0]
    pairs, votes = np.unique(ballots, return_counts=True)
    cell, ids = pairs >> ID_BITS, pairs & ((1 << ID_BITS) - 1)
    sizes = np.bincount(cells.ravel()) * len(slab)
    inside = 2 * np.bincount(cell, votes, len(sizes)) >= sizes
    ranked = np.lexsort((-votes, cell))
    best = ranked[np.diff(cell[ranked], prepend=-1) > 0]
    best = best[inside[cell[best]]]
    return cell[best], ids[best]


def _start(fine: Grid, grid: Grid, label: str, grid_label: str) -> Floats:
    """Return the first fine voxel's centre, in µm along (ap, dv, lr) from the first coarse one."""
    ours, theirs = (g.affine[:3, :3] / g.voxel_size * 1000 for g in (fine, grid))
    if fine.placed and grid.placed is not None:
        if not np.allclose(ours, theirs, atol=0.01):
            raise InputError(f"The grids differ: {label} is rotated against {grid_label}.")
        return np.asarray(1000 * theirs.T @ (fine.affine[:3, 3] - grid.affine[:3, 3]))
    # With no position to go by, the boxes have to say how the two lie.
    excess = np.abs(grid.extent - fine.extent) / grid.voxel_size
    if excess.max() < 0.01:
        return np.subtract(fine.voxel_size, grid.voxel_size) / 2
    if excess.max() < 1.01:  # as in Allen's volumes, whose first voxels share their centre
        return np.zeros(3)
    raise InputError(
        f"The grids differ: {label} has {fine}, and {grid_label} has {grid}. The boxes are not "
        "alike, and no stated position says how they lie. Resample one onto the other."
    )
