"""Find profiles that are the same up to a factor."""

import numpy as np

from cytoatlas.arrays import Floats, Ints

# Distances of a cosine from 1.
IDENTICAL = 1e-14  # to the precision of the arithmetic
INDISTINGUISHABLE = 1e-6  # to the precision of a table with three or four digits


def inverse_lengths(lengths: Floats) -> Floats:
    """Return what brings profiles to unit length, and 0 for a profile of zeros."""
    inverse: Floats = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)
    return inverse


def cosines(profiles: Floats) -> Floats:
    """Return the (types, types) cosines of (types, genes)."""
    unit = profiles * inverse_lengths(np.linalg.norm(profiles, axis=1))[:, None]
    return unit @ unit.T


def first_alike(cosines: Floats, tolerance: float) -> Ints:
    """For each profile, the first one whose cosine with it is 1, within the tolerance."""
    alike = cosines >= 1 - tolerance
    np.fill_diagonal(alike, True)
    first: Ints = alike.argmax(axis=1)
    while (first != first[first]).any():  # follow chains to their start
        first = first[first]
    return first
