"""How well each voxel agrees with each type (correlation) and with the fit (residuals)."""

import numpy as np
from scipy.sparse import csr_array

from cytoatlas.arrays import Bools, Floats, Ints
from cytoatlas.density.problem import Problem
from cytoatlas.engine.runner import Runner


def correlate(problem: Problem, fitted: Bools, dtype: np.dtype, runner: Runner) -> Floats:
    """Return (voxels, types) cosines over measured genes, each gene centred (Eq. 4-6)."""
    # Imported here so that viewing a saved study never loads numba.
    from cytoatlas.engine.moments import centre, column_sums

    whole_brain = problem.chunks(runner, np.arange(problem.atlas.n_voxels))
    sums = runner.map(
        "Averaging genes", lambda rows: column_sums(problem.expression(rows)), whole_brain
    )
    totals, counts = np.sum(list(sums), axis=0)
    gene_means = totals / np.maximum(counts, 1)
    centred = (problem.profiles - problem.profiles.mean(axis=0)).T
    centred[np.abs(centred) < 1e-12 * np.abs(problem.profiles).max()] = 0  # rounding of the mean
    centred = np.ascontiguousarray(centred, dtype)
    squares = centred**2
    correlation = np.full((len(fitted), centred.shape[1]), np.nan, dtype)

    def correlate_chunk(rows: Ints) -> None:
        deviations, measured, lengths = centre(problem.expression(rows), gene_means)
        type_lengths = np.sqrt(squares.sum(axis=0) if measured.all() else measured @ squares)
        with np.errstate(invalid="ignore", divide="ignore"):
            cosines = deviations @ centred / (lengths[:, None] * type_lengths)
        correlation[rows] = np.clip(cosines, -1, 1)

    list(runner.map("Correlating", correlate_chunk, problem.chunks(runner)))
    correlation[~fitted] = np.nan
    return correlation


def residuals(problem: Problem, density: csr_array, fitted: Bools, runner: Runner) -> Floats:
    """Return both residuals as (2, voxels), over measured genes. A voxel of zeros has 0."""
    from cytoatlas.engine.moments import residual_norms

    result = np.full((2, len(fitted)), np.nan, density.dtype)

    def compare_chunk(rows: Ints) -> None:
        result[:, rows] = residual_norms(problem.expression(rows), density[rows], problem.profiles)

    list(runner.map("Measuring residuals", compare_chunk, problem.chunks(runner)))
    result[:, ~fitted] = np.nan
    return result
