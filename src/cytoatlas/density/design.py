"""The profiles that a method hands to the solver, and the genes' weights."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cytoatlas.arrays import Floats, Ints
from cytoatlas.engine.runner import Runner, one_blas_thread, spans

if TYPE_CHECKING:
    from cytoatlas.engine.solver import Solver

LEAST_SPREAD = 0.1  # of the median; no gene counts for more than ten usual ones


@dataclass(frozen=True, eq=False)
class Design:
    """A voxel's model: ``sum(weights * (expression - density @ levels - offset) ** 2)``.

    Attributes
    ----------
    levels
        (types, genes), on the method's scale.
    weights
        (genes,). None is the papers' model: equal weights, and no offset.
    """

    levels: Floats
    weights: Floats | None = None

    @cached_property
    def profiles(self) -> Floats:
        """(types, genes), as the solver takes them. Centring them frees the offset."""
        return self.as_fitted(self.levels)

    def as_fitted(self, values: Floats) -> Floats:
        """Centre and weigh (..., genes) like the profiles."""
        if self.weights is None:
            return values
        return np.asarray((values - self.offset_of(values)[..., None]) * np.sqrt(self.weights))

    def offset_of(self, values: Floats) -> Floats:
        """Return the constant that best fits each row of (..., genes)."""
        if self.weights is None:
            return np.zeros(values.shape[:-1])
        return np.asarray(values @ (self.weights / (self.weights.sum() or 1)))

    def on(self, genes: Ints) -> "Design":
        """Keep the genes at these positions, with their weights."""
        return Design(self.levels[:, genes], None if self.weights is None else self.weights[genes])

    def solver(self) -> "Solver":
        """Return a solver that takes expression as it is, neither centred nor weighted."""
        from cytoatlas.engine.solver import Solver  # so that viewing never loads numba

        return Solver(self.profiles, None if self.weights is None else np.sqrt(self.weights))

    def weighted_by(self, pilot: Floats, runner: Runner) -> "Design":
        """Weigh each gene by one over its residual in an unweighted fit to (voxels, genes).

        A gene that is the same in every voxel says nothing, and gets no weight. If the design
        has weights already, they tell which genes those are.
        """
        from cytoatlas.engine.moments import residual_sums
        from cytoatlas.engine.sparse import as_sparse

        informative = np.ptp(pilot, axis=0) > 0 if self.weights is None else self.weights > 0
        even = replace(self, weights=informative * 1.0)
        with one_blas_thread():
            solver, genes = even.solver(), np.arange(pilot.shape[1])

        def squares(rows: slice) -> Floats:
            density = as_sparse(solver.solve(pilot[rows], genes)[0])
            return residual_sums(pilot[rows], density, even.levels, even.weights).squares

        spread = np.sqrt(sum(runner.map("Weighing genes", squares, spans(len(pilot), 512))))
        if not (usual := np.median(spread[informative]) if informative.any() else 0):
            return even
        return replace(self, weights=informative / np.maximum(spread / usual, LEAST_SPREAD))
