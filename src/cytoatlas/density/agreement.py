"""How well each voxel agrees with each type (correlation) and with the fit (residuals)."""

import numpy as np
from scipy.sparse import csr_array

from cytoatlas.arrays import Bools, Floats, Ints
from cytoatlas.density.problem import Problem, open_expression, row_chunks
from cytoatlas.engine.runner import Runner


def correlate(
    problem: Problem, fitted: Bools, dtype: np.dtype, runner: Runner, types: Ints | None = None
) -> Floats:
    """Return (voxels, types) cosines over measured genes, each gene centred (Eq. 4-6)."""
    # Imported here so that viewing a saved study never loads numba.
    from cytoatlas.engine.moments import centre, column_sums

    open_expression(problem.atlas, runner)
    whole_brain = row_chunks(np.arange(problem.atlas.n_voxels), len(problem.atlas.genes))
    sums = runner.map(
        "Averaging genes", lambda rows: column_sums(problem.measured(rows)), whole_brain
    )
    totals, counts = np.sum(list(sums), axis=0)
    gene_means = totals / np.maximum(counts, 1)
    profiles = problem.panel.profiles.take(problem.panel_columns, axis=1)
    centred = (profiles[slice(None) if types is None else types] - profiles.mean(axis=0)).T
    centred[np.abs(centred) < 1e-12 * np.abs(profiles).max()] = 0  # rounding of the mean
    centred = np.ascontiguousarray(centred, dtype)
    squares = centred**2
    correlation = np.full((len(fitted), centred.shape[1]), np.nan, dtype)

    def correlate_chunk(rows: Ints) -> None:
        deviations, measured, lengths = centre(problem.measured(rows), gene_means)
        type_lengths = np.sqrt(squares.sum(axis=0) if measured.all() else measured @ squares)
        with np.errstate(invalid="ignore", divide="ignore"):
            cosines = deviations @ centred / (lengths[:, None] * type_lengths)
        correlation[rows] = np.clip(cosines, -1, 1)

    chunks = row_chunks(problem.rows, max(len(problem.atlas.genes), centred.shape[1]))
    list(runner.map("Correlating", correlate_chunk, chunks))
    correlation[~fitted] = np.nan
    return correlation


def residuals(
    problem: Problem, density: csr_array, rows: Ints, runner: Runner
) -> tuple[Floats, Floats]:
    """Return the `Residuals` of some fitted rows: (2, voxels) with NaN elsewhere, and by gene."""
    from cytoatlas.engine.moments import residual_sums

    chunks, design = problem.chunks(runner, rows), problem.design
    by_voxel = np.full((2, density.shape[0]), np.nan, density.dtype)

    def compare_chunk(rows: Ints) -> Floats:
        sums = residual_sums(problem.expression(rows), density[rows], design.levels, design.weights)
        by_voxel[:, rows] = sums.by_voxel
        return sums.by_gene

    by_gene = runner.map("Measuring residuals", compare_chunk, chunks)
    return by_voxel, sum(by_gene, np.zeros((6, len(problem.genes))))
