"""Sums over a chunk's measured values, each in one pass."""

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


def residual_norms(expression: Floats, density: csr_array, profiles: Floats) -> Floats:
    """Return (2, voxels): the residual's length and its sum, relative to the expression's."""
    norms = np.empty((2, len(expression)))
    sparse = density.indptr.astype(int), density.indices.astype(int), density.data.astype(float)
    scratch = np.empty(expression.shape[1])
    _residual_norms(as_input(expression), *sparse, as_input(profiles), scratch, norms)
    return norms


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
def _residual_norms(
    expression: Floats,
    starts: Ints,
    types: Ints,
    amounts: Floats,
    profiles: Floats,
    fitted: Floats,
    norms: Floats,
) -> None:
    for voxel in range(expression.shape[0]):
        for gene in range(fitted.size):
            fitted[gene] = 0
        for entry in range(starts[voxel], starts[voxel + 1]):
            row, amount = types[entry], amounts[entry]
            for gene in range(fitted.size):
                fitted[gene] += amount * profiles[row, gene]
        total = squares = left_total = left_squares = 0.0
        for gene in range(fitted.size):
            value = float(expression[voxel, gene])
            left = value - fitted[gene]
            value, left = (0.0, 0.0) if np.isnan(value) else (value, left)
            total += value
            squares += value * value
            left_total += left
            left_squares += left * left
        norms[0, voxel] = np.sqrt(left_squares / squares) if left_squares else 0.0
        norms[1, voxel] = abs(left_total / total) if left_total else 0.0
