"""Find profiles that are the same up to a factor."""

import numpy as np

from cytoatlas.arrays import Floats, Ints, reciprocal
from cytoatlas.engine.runner import spans

# Distances of a cosine from 1.
IDENTICAL = 1e-14  # to the precision of the arithmetic
INDISTINGUISHABLE = 1e-6  # to the precision of a table with three or four digits

_SKETCH_AXES = 32
_BLOCK_TYPES = 128


def cosines(profiles: Floats) -> Floats:
    """Return the (types, types) cosines of (types, genes)."""
    unit = profiles * reciprocal(np.linalg.norm(profiles, axis=1))[:, None]
    return unit @ unit.T


def first_alike(cosines: Floats, tolerance: float) -> Ints:
    """For each profile, the first one whose cosine with it is 1, within the tolerance."""
    alike = cosines >= 1 - tolerance
    np.fill_diagonal(alike, True)
    return _chain_starts(alike.argmax(axis=1))


def first_twins(profiles: Floats, tolerance: float) -> Ints:
    """Like `first_alike`, from (types, genes), and with only the cosines that may be 1.

    Unit profiles are no closer than their projections onto a few orthogonal axes.
    """
    n_types, n_genes = profiles.shape
    profiles = np.asarray(profiles, np.float64)
    to_unit = reciprocal(np.sqrt(np.einsum("tg,tg->t", profiles, profiles)))
    axes = np.arange(n_genes)[:, None] % _SKETCH_AXES == np.arange(min(_SKETCH_AXES, n_genes))
    sketch = profiles @ (axes / np.sqrt(axes.sum(axis=0))) * to_unit[:, None]
    halves = np.where(to_unit > 0, (sketch * sketch).sum(axis=1) / 2, np.inf)
    first = np.arange(n_types)
    for block in spans(n_types, _BLOCK_TYPES):
        closeness = sketch[block] @ sketch[: block.stop].T - halves[: block.stop]
        near = closeness >= halves[block, None] - tolerance - 10 * IDENTICAL
        near[:, block] &= np.tri(len(near), k=-1, dtype=np.bool_)
        for t in block.start + np.flatnonzero(near.any(axis=1)):
            earlier = np.flatnonzero(near[t - block.start])
            for some in (earlier[:1], earlier[1:]):  # among many twins, the first will do
                alike = profiles[some] @ profiles[t] * to_unit[some] * to_unit[t] >= 1 - tolerance
                if alike.any():
                    first[t] = some[alike.argmax()]
                    break
    return _chain_starts(first)


def _chain_starts(first: Ints) -> Ints:
    while (first != first[first]).any():
        first = first[first]
    return first
