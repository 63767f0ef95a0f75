"""Pearson's r between the columns of sparse maps, without making them dense."""

import numpy as np
from scipy.sparse import csr_array

from cytoatlas.arrays import Floats


def paired(first: csr_array, second: csr_array) -> Floats:
    """Return (columns,) for two matrices of one shape. It is NaN where either is flat."""
    (sums, spreads), (other_sums, other_spreads) = _moments(first), _moments(second)
    products = first.multiply(second).sum(axis=0) - sums * other_sums / first.shape[0]
    return np.asarray((products / (spreads * other_spreads)).clip(-1, 1))


def crossed(first: csr_array, second: csr_array) -> Floats:
    """Return (first's columns, second's columns)."""
    (sums, spreads), (other_sums, other_spreads) = _moments(first), _moments(second)
    products = (first.T @ second).toarray() - np.outer(sums, other_sums / first.shape[0])
    products /= spreads[:, None]
    products /= other_spreads
    return np.asarray(products.clip(-1, 1, out=products))


def _moments(maps: csr_array) -> tuple[Floats, Floats]:
    sums, squares = maps.sum(axis=0), maps.power(2).sum(axis=0)
    spread = squares - sums**2 / maps.shape[0]
    return sums, np.sqrt(np.where(spread > 1e-12 * squares, spread, np.nan))
