"""Single cells whose true positions are known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cytoatlas.arrays import Floats, Ints
from cytoatlas.simulation.brain import SimulatedBrain

CELLS_PER_TYPE = 40
_DEPTH, _DISPERSION, _AMBIENT = 1500, 0.2, 0.1


@dataclass(frozen=True, eq=False)
class SimulatedCells:
    """Counts of (cells, the brain's panel genes), and a table of the truth with a row per cell."""

    counts: Ints
    truth: pd.DataFrame


def simulate_cells(brain: SimulatedBrain, seed: int = 0) -> SimulatedCells:
    """Draw cells of each type from where it is dense. A tenth of their RNA is the neighbours'."""
    rng, annotation = np.random.default_rng([seed, 1]), brain.annotation
    present = np.flatnonzero(brain.density.any(axis=0))
    chances = brain.density[:, present].T / brain.density[:, present].sum(axis=0)[:, None]
    voxels = np.concatenate([rng.choice(len(p), CELLS_PER_TYPE, p=p) for p in chances])
    order = rng.permutation(len(voxels))
    voxels, types = voxels[order], present.repeat(CELLS_PER_TYPE)[order]

    profiles = brain.counts / brain.counts.sum(axis=1, keepdims=True)
    neighbours = brain.density[voxels] / brain.density[voxels].sum(axis=1, keepdims=True)
    means = (1 - _AMBIENT) * profiles[types] + _AMBIENT * neighbours @ profiles

    indices = np.argwhere(annotation.labels)[voxels]
    regions = [annotation.regions[i].acronym for i in annotation.labels[tuple(indices.T)].tolist()]
    names = pd.Index([f"cell_{number:03}" for number in range(1, len(voxels) + 1)])
    labels = {"cluster": np.array(brain.types)[types], "true_region": regions}
    truth = pd.DataFrame(labels, names).astype("category")
    truth[["true_ap", "true_dv", "true_lr"]] = indices * annotation.grid.voxel_size / 1000
    return SimulatedCells(draw_counts(means, _DEPTH, _DISPERSION, rng), truth)


def draw_counts(means: Floats, depth: float, dispersion: float, rng: np.random.Generator) -> Ints:
    """Draw negative binomial counts in proportion to (cells, genes), about `depth` to a cell."""
    sizes = rng.lognormal(0, 0.4, (len(means), 1)) * depth / means.sum(axis=1).mean()
    bursts = rng.gamma(1 / dispersion, dispersion, means.shape) if dispersion else 1
    return np.asarray(rng.poisson(means * sizes * bursts), np.int32)
