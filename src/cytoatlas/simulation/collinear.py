"""Plain matrices at any size, as hard for a solver as the papers' own."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from cytoatlas.arrays import Bools, Floats
from cytoatlas.engine.runner import spans

SECTION_VOXELS = 777  # the mean in the papers' brain


@dataclass(frozen=True, eq=False)
class Matrices:
    """Expression (voxels, genes), profiles (types, genes) and true density (voxels, types)."""

    expression: Floats
    profiles: Floats
    density: Floats
    mask: Bools
    genes: list[str]
    types: list[str]


def simulate_matrices(
    n_voxels: int = 49_742,
    n_genes: int = 2_131,
    n_types: int = 64,
    *,
    missing: float = 0.0,
    dtype: DTypeLike = np.float32,
    seed: int = 0,
) -> Matrices:
    """Simulate profiles with cosines of about 0.96 and up, of which a fit uses about four a voxel.

    Parameters
    ----------
    missing
        The share of values that are NaN: seven eighths as whole sections, the rest scattered.
    """
    rng = np.random.default_rng(seed)
    families = rng.normal(0, 0.9, (8, n_genes))[np.arange(n_types) % 8]
    profiles = rng.gamma(4, 1.5, n_genes) + families + rng.normal(0, 0.8, (n_types, n_genes))
    profiles = profiles.clip(min=0)

    density = np.zeros((n_voxels, n_types))
    homes = rng.integers(0, n_types, (n_voxels // 16 + 1, 3)).repeat(16, axis=0)[:n_voxels]
    np.put_along_axis(density, homes, rng.gamma(2, 0.2, homes.shape), axis=1)
    # Like real tissue, it holds more contrast than any mixture of the panel has.
    contrasted = profiles + 0.5 * (profiles - profiles.mean(axis=0))

    expression = np.empty((n_voxels, n_genes), dtype)
    sections = spans(n_voxels, SECTION_VOXELS)
    for section in sections:
        block = density[section] @ contrasted.clip(min=0)
        block *= np.exp(0.5 * rng.standard_normal(block.shape, np.float32))
        if missing:
            block[:, rng.random(n_genes) < missing * 7 / 8] = np.nan
            block[rng.random(block.shape, np.float32) < missing / 8] = np.nan
        expression[section] = block
    mask = (np.arange(len(sections) * SECTION_VOXELS) < n_voxels).reshape(-1, 21, 37)
    genes, types = [f"Gene{g}" for g in range(n_genes)], [f"Type {t}" for t in range(n_types)]
    return Matrices(expression, profiles, density, mask, genes, types)
