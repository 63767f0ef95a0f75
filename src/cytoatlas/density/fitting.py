"""Fit a panel to an atlas."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cytoatlas.arrays import Bools, Floats, Ints
from cytoatlas.data.annotation import RegionKeys
from cytoatlas.data.atlas import Atlas, Rows
from cytoatlas.data.grid import Hemisphere
from cytoatlas.data.panel import Panel
from cytoatlas.data.source import fingerprint
from cytoatlas.density.design import Design
from cytoatlas.density.posing import Options, Selection, narrowed, pose
from cytoatlas.density.problem import MIN_GENES, Method, Problem, read_rows
from cytoatlas.density.result import Fit
from cytoatlas.density.selection import GeneRanking, errors_by_count, select_mrx3
from cytoatlas.engine.runner import Runner

if TYPE_CHECKING:
    from cytoatlas.engine.solver import Solver

_building = threading.Lock()


def fit(
    atlas: Atlas,
    panel: Panel,
    *,
    method: Method | None = None,
    offset: bool = True,
    region: RegionKeys | None = None,
    hemisphere: Hemisphere | None = None,
    genes: Iterable[str] | None = None,
    select: Selection = "auto",
    n_genes: int | None = None,
    min_genes: int = MIN_GENES,
    runner: Runner | None = None,
) -> Fit:
    """Estimate each type's density in each voxel, in arbitrary units.

    In each voxel, rho minimises ``|E - rho C|`` over rho >= 0 (Grange et al., arXiv:1303.0013,
    Eq. 11). Methods differ in how they prepare E and C; see docs/methods.md.

    Parameters
    ----------
    method
        "paper" is the papers' model. Without it the best measured method is used, which may
        change between releases; now it is "weighted".
    offset
        Subtract the profiles' background first (Eq. 68).
    region, hemisphere
        Fit only these voxels, within the panel's tissue. Regions are acronyms, names or ids,
        and include their subregions.
    genes
        Use only these of the shared genes.
    select
        "repeats" drops the genes whose repeated experiments agree least, and "mrx3" then picks
        `n_genes`, by default as many as best predict held-out genes. "auto" is "repeats",
        but "all" for the papers' model and for listed genes.
    min_genes
        Refuse fewer shared genes than this.
    runner
        For threads or a cluster, progress, cancelling and checkpoints.

    Examples
    --------
    >>> import cytoatlas as ca
    >>> sample = ca.read_sample()
    >>> ca.fit(sample.atlas, sample.panel, region="CB").volume("Purkinje cells").shape
    (66, 40, 56)
    """
    options = Options(method, offset, region, hemisphere, genes, min_genes, select, n_genes)
    return fit_with(atlas, panel, options, runner or Runner())


def fit_with(atlas: Atlas, panel: Panel, options: Options, runner: Runner) -> Fit:
    """Fit with options that were gathered elsewhere."""
    problem = pose(atlas, panel, options)
    if options.select == "mrx3":
        chosen = select_mrx3(problem, options.n_genes, options.min_genes, runner)
        if len(chosen) < len(problem.genes):
            problem = narrowed(problem, chosen, f"as MRx3's first {len(chosen):,}")
    return solve(problem, runner)


def held_out_errors(
    fit: Fit, *, by_count: bool = False, runner: Runner | None = None
) -> "pd.Series[float]":
    """Predict each fifth of a fit's genes from the rest, and return 1 less the mean partial r.

    The index is the number of genes: the fit's, and with `by_count` also fewer, picked by MRx3.
    """
    runner = runner or Runner()
    ranking = GeneRanking.of(fit.problem, runner) if by_count else None
    return errors_by_count(fit.problem, ranking, MIN_GENES, runner)


def solve(problem: Problem, runner: Runner) -> Fit:
    """Solve every chosen voxel of a problem."""
    problem.open(runner)
    density, fitted = solve_rows(problem, problem.solvable, runner)
    if not fitted.any():
        raise problem.unmeasured()
    return Fit(problem, density, fitted)


def solve_rows(problem: Problem, rows: Ints, runner: Runner) -> tuple[csr_array, Bools]:
    """Return (voxels, types) and where there is a result, for some of the solvable rows."""
    problem.require_own_types()
    atlas, chunks = problem.atlas, problem.chunks(runner, rows)
    shape, fitted = (atlas.n_voxels, len(problem.panel.types)), np.zeros(atlas.n_voxels, np.bool_)
    if not chunks:
        return cast("csr_array", csr_array(shape, dtype=np.float32)), fitted
    runner.report("Preparing the solver")
    work = _ChunkFit(problem.open(runner), problem.columns, problem.calibrate(runner)[1])
    try:
        parts = list(
            runner.spread("Fitting", work, chunks, lambda: fingerprint(problem.hash, [rows]))
        )
    except FloatingPointError as error:
        raise problem.infinite(problem.genes[error.args[0]]) from None
    solved, counts, types, values = map(np.concatenate, zip(*parts, strict=True))
    starts = np.zeros(atlas.n_voxels + 1, np.int64)
    fitted[rows], starts[rows + 1] = solved, counts
    return csr_array((values, types, starts.cumsum()), shape=shape), fitted


@dataclass(frozen=True, eq=False)
class _ChunkFit:
    """Fits chunks of rows, here or on another machine."""

    expression: Rows
    columns: Ints
    design: Design

    @cached_property
    def _solver(self) -> "Solver":
        return self.design.solver()

    def __call__(self, rows: Ints) -> tuple[Bools, Ints, Ints, Floats]:
        from cytoatlas.engine.sparse import compress_rows  # so that viewing never loads numba

        block = read_rows(self.expression, rows)
        try:
            with _building:  # each of a large panel's solvers would fill a Gram matrix
                solver = self._solver
            density, fitted = solver.solve(block, self.columns)
        except FloatingPointError:
            largest = int(np.nanargmax(np.abs(block[:, self.columns])))
            raise FloatingPointError(largest % len(self.columns)) from None
        counts, types, values = compress_rows(density)
        return fitted, counts, types, values.astype(block.dtype, copy=False)
