"""Plain matrices at any size, as hard for a solver as the papers' own."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from cytoatlas.arrays import Bools, Floats
from cytoatlas.engine.runner import spans

SECTION_VOXELS = 777  # the mean in the papers' brain
CLUSTERS_PER_SUBCLASS = 16  # a whole mouse brain has 5,322 clusters, 338 subclasses and 34 classes
SUBCLASSES_PER_CLASS = 10
TYPES_PER_VOXEL = 8


@dataclass(frozen=True, eq=False)
class Matrices:
    """Expression (voxels, genes), profiles (types, genes) and true density (voxels, types)."""

    expression: Floats
    profiles: Floats
    density: Floats | csr_array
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
    return _measured(density, profiles, missing, dtype, rng)


def simulate_taxonomy(
    n_voxels: int = 49_742,
    n_genes: int = 2_131,
    n_types: int = 5_000,
    *,
    missing: float = 0.0,
    dtype: DTypeLike = np.float32,
    seed: int = 0,
) -> Matrices:
    """Simulate classes, their subclasses, and clusters whose cosines within one are about 0.999.

    Types are in the taxonomy's order. The density is sparse: each voxel holds eight clusters, in
    overlapping patches of 8 to 64 voxels. `missing` is as in `simulate_matrices`.
    """
    rng = np.random.default_rng(seed)
    subclasses = np.arange(n_types) // CLUSTERS_PER_SUBCLASS
    profiles = rng.gamma(4, 1.5, n_genes) + rng.normal(0, 0.2, (n_types, n_genes))
    for groups, spread in ((subclasses, 0.5), (subclasses // SUBCLASSES_PER_CLASS, 0.9)):
        profiles += rng.normal(0, spread, (groups[-1] + 1, n_genes))[groups]

    patches = np.arange(n_voxels)[:, None] // (8 * np.arange(1, TYPES_PER_VOXEL + 1))
    homes = np.take_along_axis(rng.integers(0, n_types, patches.shape), patches, axis=0)
    amounts = rng.gamma(2, 0.075, homes.size)
    voxels = np.arange(n_voxels).repeat(TYPES_PER_VOXEL)
    density = csr_array((amounts, (voxels, homes.ravel())), shape=(n_voxels, n_types))
    return _measured(density, profiles.clip(min=0), missing, dtype, rng)


def _measured(
    density: Floats | csr_array,
    profiles: Floats,
    missing: float,
    dtype: DTypeLike,
    rng: np.random.Generator,
) -> Matrices:
    n_voxels, (n_types, n_genes) = density.shape[0], profiles.shape
    # Like real tissue, it holds more contrast than any mixture of the panel has.
    contrasted = (profiles + 0.5 * (profiles - profiles.mean(axis=0))).clip(min=0)

    expression = np.empty((n_voxels, n_genes), dtype)
    sections = spans(n_voxels, SECTION_VOXELS)
    for section in sections:
        block = density[section] @ contrasted
        block *= np.exp(0.5 * rng.standard_normal(block.shape, np.float32))
        if missing:
            block[:, rng.random(n_genes) < missing * 7 / 8] = np.nan
            block[rng.random(block.shape, np.float32) < missing / 8] = np.nan
        expression[section] = block
    mask = (np.arange(len(sections) * SECTION_VOXELS) < n_voxels).reshape(-1, 21, 37)
    genes, types = [f"Gene{g}" for g in range(n_genes)], [f"Type {t}" for t in range(n_types)]
    return Matrices(expression, profiles, density, mask, genes, types)
