"""Which voxels adjoin, and how much of each other they take when expression is smoothed."""

import numpy as np

from cytoatlas.arrays import Bools, Floats, Ints


def lines_along(mask: Bools, axis: int) -> tuple[Ints, Ints]:
    """Return (2, voxels): the brain's next voxel each way, or itself; and each one's position."""
    places = np.nonzero(mask)
    across = [places[other] for other in range(3) if other != axis]
    line = across[0] * max(mask.shape) + across[1]
    order = np.argsort(line, kind="stable").astype(np.uint32)
    joined = line[order[1:]] == line[order[:-1]]
    before, after = order[:-1][joined], order[1:][joined]
    pairs = np.tile(np.arange(len(order), dtype=np.uint32), (2, 1))
    pairs[0, after], pairs[1, before] = before, after
    return pairs, places[axis]


def smoothing_weights(guide: Floats, pairs: Ints, positions: Ints) -> Floats:
    """Weigh a voxel's two neighbours along an axis, given (voxels, features) that show edges.

    Neighbours count as much as the voxel itself while they differ from it no more than is
    usual. Where neighbours are no more alike than any two voxels, nothing is smoothed.
    """
    adjoining = np.abs(positions[pairs] - positions) == 1
    differences = guide - guide[pairs[1]]
    steps = np.einsum("vf,vf->v", differences, differences)
    usual = float(np.median(steps[adjoining[1]])) if adjoining.any() else 0.0
    if usual == 0:  # no noise to remove
        return np.zeros(pairs.shape, np.float32)
    likeness = max(1 - usual / (2 * float(guide.var(axis=0).sum())), 0)
    onward = likeness * np.exp(np.minimum(1 - steps / usual, 0))
    weights = np.stack([onward[pairs[0]], onward]) * adjoining
    return np.asarray(weights / (1 + weights.sum(axis=0)), np.float32)
