"""Fit a panel to an atlas."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import csr_array

from cytoatlas.arrays import Bools, Floats, Ints
from cytoatlas.data.annotation import RegionKeys
from cytoatlas.data.atlas import Atlas
from cytoatlas.data.grid import Hemisphere
from cytoatlas.data.panel import Panel
from cytoatlas.density.problem import MIN_GENES, Method, Options, Problem, pose
from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Runner, one_blas_thread
from cytoatlas.errors import InputError


def fit(
    atlas: Atlas,
    panel: Panel,
    *,
    method: Method | None = None,
    offset: bool = True,
    region: RegionKeys | None = None,
    hemisphere: Hemisphere | None = None,
    genes: Iterable[str] | None = None,
    min_genes: int = MIN_GENES,
    runner: Runner | None = None,
) -> Fit:
    """Estimate each type's density in each voxel.

    In each voxel, rho minimises ``|E - rho C|`` over rho >= 0 and the genes measured there
    (Grange et al., arXiv:1303.0013, Eq. 11). Densities are in arbitrary units.

    Parameters
    ----------
    method
        "paper" is the papers' model. Without it the best measured method is used, which may
        change between releases.
    offset
        Subtract the profiles' smallest entry first (Eq. 68).
    region, hemisphere
        Fit only these voxels. Regions are acronyms, names or ids, and include their subregions.
    genes
        Use only these of the shared genes.
    min_genes
        Refuse fewer shared genes than this.
    runner
        For threads, progress and cancelling.

    Examples
    --------
    >>> import cytoatlas as ca
    >>> sample = ca.read_sample()
    >>> ca.fit(sample.atlas, sample.panel, region="CB").volume("Purkinje cells").shape
    (66, 40, 56)
    """
    options = Options(method, offset, region, hemisphere, genes, min_genes)
    return solve(pose(atlas, panel, options), runner or Runner())


def solve(problem: Problem, runner: Runner) -> Fit:
    """Solve every chosen voxel of a problem."""
    runner.report("Preparing the solver")
    # Imported here so that viewing a saved study never loads numba.
    from cytoatlas.engine.solver import Solver
    from cytoatlas.engine.sparse import compress_rows

    atlas = problem.atlas
    with one_blas_thread():
        solver = Solver(problem.profiles)

    def solve_chunk(rows: Ints) -> tuple[Bools, Ints, Ints, Floats]:
        block = problem.block(rows)
        try:
            density, fitted = solver.solve(block, problem.columns)
        except FloatingPointError:
            largest = int(np.nanargmax(np.abs(problem.expression(rows))))
            gene = problem.genes[largest % len(problem.genes)]
            raise InputError(f"{atlas.source.label} holds an infinite value for {gene}.") from None
        counts, types, values = compress_rows(density)
        return fitted, counts, types, values.astype(block.dtype, copy=False)

    chunks = runner.map("Fitting", solve_chunk, problem.chunks(runner))
    solved, counts, types, values = map(np.concatenate, zip(*chunks, strict=True))
    if not solved.any():
        raise InputError(
            f"No voxel of {atlas.source.label} has half of the {len(problem.genes)} genes measured."
        )
    fitted, starts = np.zeros(atlas.n_voxels, np.bool_), np.zeros(atlas.n_voxels + 1, np.int64)
    fitted[problem.rows], starts[problem.rows + 1] = solved, counts
    density = csr_array((values, types, starts.cumsum()), shape=(atlas.n_voxels, solver.n_types))
    return Fit(problem, density, fitted)
