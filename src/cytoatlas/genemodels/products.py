"""Weighted products of two designs, for many genes at once, each in the quickest way."""

from typing import Protocol

import numpy as np
from scipy import sparse

from cytoatlas.arrays import Floats
from cytoatlas.engine.runner import spans

_NARROW = 256  # products per row
_MOST_STORED = 6_000_000
_ROWS_AT_ONCE = 4096
_COLUMNS_AT_ONCE = 80


class Product(Protocol):
    """Of designs A and B with the same rows."""

    def gram(self, weights: Floats) -> Floats:
        """Return A' diag(w) B for each gene's weights."""

    def leverages(self, matrices: Floats) -> Floats:
        """Return the diagonal of A M A' for each gene's symmetric matrix, where B is A."""


def product_of(left: Floats, right: Floats) -> Product:
    """Store each row's products if they are few, and else multiply as needed."""
    rows, width = len(left), left.shape[1] * right.shape[1]
    if right.shape[1] == 1 or (width <= _NARROW and rows * width <= _MOST_STORED):
        return _Stored(left, right, dense=True)
    filled = np.count_nonzero(left, axis=1) @ np.count_nonzero(right, axis=1)
    if filled <= min(_MOST_STORED, rows * width / 30):
        return _Stored(left, right, dense=False)
    return _Direct(left, right)


class _Stored:
    """All genes in one matrix product. Factors make it sparse."""

    def __init__(self, left: Floats, right: Floats, *, dense: bool) -> None:
        self._shape = left.shape[1], right.shape[1]
        self._pairs: Floats | sparse.csr_array
        if right.shape[1] == 1 and (right == 1).all():
            self._pairs = left
        elif dense:
            self._pairs = (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)
        else:
            rows, columns = np.nonzero(left)
            pairs = sparse.csr_array(right)[rows].tocoo()
            rows, columns = rows[pairs.row], columns[pairs.row]
            places = rows, columns * right.shape[1] + pairs.col
            shape = len(left), left.shape[1] * right.shape[1]
            self._pairs = sparse.csr_array((left[rows, columns] * pairs.data, places), shape)

    def gram(self, weights: Floats) -> Floats:
        return np.reshape(weights @ self._pairs, (len(weights), *self._shape))

    def leverages(self, matrices: Floats) -> Floats:
        return np.asarray(matrices.reshape(len(matrices), -1) @ self._pairs.T)


class _Direct:
    """One gene after another, for wide bases."""

    def __init__(self, left: Floats, right: Floats) -> None:
        self._left, self._right = left, right

    def gram(self, weights: Floats) -> Floats:
        grams = np.zeros((len(weights), self._left.shape[1], self._right.shape[1]))
        for gram, weight in zip(grams, weights, strict=True):
            symmetric = self._left is self._right and weight.min() >= 0
            for rows in spans(len(weight), _ROWS_AT_ONCE):
                if symmetric:  # takes half the work
                    scaled = self._left[rows] * np.sqrt(weight[rows, None])
                    gram += scaled.T @ scaled
                else:
                    gram += (self._left[rows] * weight[rows, None]).T @ self._right[rows]
        return grams

    def leverages(self, matrices: Floats) -> Floats:
        # By symmetry, the blocks above the diagonal also stand for those below it.
        design, leverages = self._left, np.zeros((len(matrices), len(self._left)))
        for leverage, matrix in zip(leverages, matrices, strict=True):
            for block in spans(len(matrix), _COLUMNS_AT_ONCE):
                part = matrix[: block.stop, block].copy()
                part[: block.start] *= 2
                leverage += np.vecdot(design[:, : block.stop] @ part, design[:, block])
        return leverages


class EvenProduct:
    """For weights that are the same in every cell, as a Gaussian's with constant sigma."""

    def __init__(self, design: Floats, repeats: Floats) -> None:
        self._mean_gram = _Direct(design, design).gram(repeats[None] / repeats.sum())[0]

    def gram(self, weights: Floats) -> Floats:
        """Return each gene's multiple of the one Gram matrix."""
        return np.asarray(np.multiply.outer(weights.sum(axis=1), self._mean_gram))

    def leverages(self, matrices: Floats) -> Floats:
        """Return each gene's mean leverage, as one column."""
        return np.tensordot(matrices, self._mean_gram)[:, None]
