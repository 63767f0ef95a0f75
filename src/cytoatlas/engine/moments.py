"""Sums over a chunk's measured values, each in one pass."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from cytoatlas.arrays import Bools, Floats, Ints
from cytoatlas.engine.jit import as_input, kernel


def column_sums(expression: Floats) -> Floats:
    """Return (2, genes): each gene's sum, and its number of measured voxels."""
    sums = np.zeros((2, expression.shape[1]))
    _add_columns(as_input(expression), sums)
    return sums


def centre(expression: Floats, means: Floats) -> tuple[Floats, Bools, Floats]:
    """Return the deviations from the means (0 in gaps), what was measured, and rows' lengths."""
    deviations = np.empty(expression.shape, expression.dtype)
    measured, lengths = np.empty(expression.shape, np.bool_), np.empty(len(expression))
    _centre(as_input(expression), means, deviations, measured, lengths)
    return deviations, measured, lengths


class Residuals(NamedTuple):
    """What a fit leaves of a chunk.

    Attributes
    ----------
    by_voxel
        (2, voxels): the residual's length and its sum, relative to the expression's.
    by_gene
        (6, genes): sums of 1, the residual, its square, the value, its square, and their product.
    """

    by_voxel: Floats
    by_gene: Floats

    @property
    def squares(self) -> Floats:
        """(genes,): the sum of the squared residuals."""
        return np.asarray(self.by_gene[2])


def residual_sums(
    expression: Floats, density: csr_array, levels: Floats, weights: Floats | None
) -> Residuals:
    """Compare (voxels, genes) with its fit. With `weights`, each voxel has a free offset."""
    sums = Residuals(np.empty((2, len(expression))), np.zeros((6, expression.shape[1])))
    sparse = density.indptr.astype(int), density.indices.astype(int), density.data.astype(float)
    model = as_input(levels), as_input(np.ones(levels.shape[1]) if weights is None else weights)
    _residual_sums(as_input(expression), *sparse, *model, weights is not None, *sums)
    return sums


@kernel
def _add_columns(expression: Floats, sums: Floats) -> None:
    for voxel in range(expression.shape[0]):
        for gene in range(expression.shape[1]):
            value = expression[voxel, gene]
            sums[0, gene] += 0.0 if np.isnan(value) else value
            sums[1, gene] += 0.0 if np.isnan(value) else 1.0


@kernel
def _centre(
    expression: Floats, means: Floats, deviations: Floats, measured: Bools, lengths: Floats
) -> None:
    for voxel in range(expression.shape[0]):
        squares = 0.0
        for gene in range(expression.shape[1]):
            deviation = expression[voxel, gene] - means[gene]
            measured[voxel, gene] = not np.isnan(deviation)
            deviation = 0.0 if np.isnan(deviation) else deviation
            deviations[voxel, gene] = deviation
            squares += deviation * deviation
        lengths[voxel] = np.sqrt(squares)


@kernel
def _residual_sums(
    expression: Floats,
    starts: Ints,
    types: Ints,
    amounts: Floats,
    levels: Floats,
    weights: Floats,
    has_offset: bool,
    by_voxel: Floats,
    by_gene: Floats,
) -> None:
    n_genes = expression.shape[1]
    values, left, known = np.empty(n_genes), np.empty(n_genes), np.empty(n_genes)
    for voxel in range(expression.shape[0]):
        for gene in range(n_genes):
            value = float(expression[voxel, gene])
            known[gene] = 0.0 if np.isnan(value) else 1.0
            values[gene] = left[gene] = 0.0 if np.isnan(value) else value
        for entry in range(starts[voxel], starts[voxel + 1]):
            row, amount = types[entry], amounts[entry]
            for gene in range(n_genes):
                left[gene] -= amount * levels[row, gene]
        weight = total = left_total = mean = offset = 0.0
        for gene in range(n_genes):
            weight += weights[gene]
            total += values[gene]
            left_total += left[gene] * known[gene]
            mean += weights[gene] * values[gene]
            offset += weights[gene] * left[gene]
        mean, offset = (mean / weight, offset / weight) if has_offset and weight else (0.0, 0.0)
        squares = left_squares = 0.0
        for gene in range(n_genes):
            left[gene] = (left[gene] - offset) * known[gene]
            squares += weights[gene] * (values[gene] - mean) ** 2
            left_squares += weights[gene] * left[gene] ** 2
        by_voxel[0, voxel] = np.sqrt(left_squares / squares) if squares else 0.0
        by_voxel[1, voxel] = abs(left_total / total) if left_total else 0.0
        for gene in range(n_genes):
            by_gene[0, gene] += known[gene]
            by_gene[1, gene] += left[gene]
            by_gene[2, gene] += left[gene] * left[gene]
        for gene in range(n_genes):
            by_gene[3, gene] += values[gene]
            by_gene[4, gene] += values[gene] * values[gene]
            by_gene[5, gene] += values[gene] * left[gene]


@kernel
def weighted_squares(expression: Floats, weights: Floats, squares: Floats) -> None:
    """Find each voxel's weighted sum of squares about its weighted mean."""
    total = weights.sum()
    for voxel in range(expression.shape[0]):
        first = second = 0.0
        for gene in range(weights.size):
            value = float(expression[voxel, gene])
            first += weights[gene] * value
            second += weights[gene] * value * value
        squares[voxel] = second - first * first / total if total else 0.0
