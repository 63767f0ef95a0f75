"""What all tests do with a batch of trials on a chunk of voxels. This module loads numba."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Generic

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import hstack

from cytoatlas.arrays import Floats, Ints
from cytoatlas.data.taxonomy import groups_at
from cytoatlas.density.problem import read_rows
from cytoatlas.density.result import Fit
from cytoatlas.engine.chunk import Chunk
from cytoatlas.engine.runner import Runner, check_cancelled
from cytoatlas.engine.solver import Solver
from cytoatlas.engine.sparse import as_sparse
from cytoatlas.stability.packing import Tallies, pack
from cytoatlas.stability.trials import BY_VOXEL, Result, Trial


class Refits(Generic[Result, Trial]):
    """Runs a batch of trials on a chunk, here or on another machine.

    Tallies by type go on with the groups of each level of the taxonomy, as further columns.
    """

    def __init__(self, plan: Result) -> None:
        fit, problem = plan.fit, plan.fit.problem
        self._expression, self._columns = problem.open(Runner()), problem.columns
        self.design, self.plan = problem.design, replace(plan, fit=_without_inputs(fit))
        self._levels = [groups_at(fit.panel, level)[1] for level in fit.panel.taxonomy]
        self.density = hstack([fit.density, *(fit.density @ m for m in self._levels)], "csr")
        self._products: dict[int, Floats] = {}
        self._drawn: dict[range, dict[int, Trial]] = {}

    def draw(self, trial: int) -> Trial:
        """Prepare a trial."""
        raise NotImplementedError

    def tally(self, rows: Ints, chunk: Chunk, trials: Iterator[Trial]) -> tuple[Tallies, Tallies]:
        """Run trials. Return what is tallied by type, as its last axis, and the rest."""
        raise NotImplementedError

    def trial(self, batch: range, number: int) -> Trial:
        """Draw a trial, once for all chunks. Only the latest batch is kept."""
        check_cancelled()
        self._drawn = {batch: (drawn := self._drawn.get(batch, {}))}
        if number not in drawn:
            drawn[number] = self.draw(number)
        return drawn[number]

    def __call__(self, work: tuple[range, Ints]) -> dict[str, NDArray[Any]]:
        """Return the packed tallies of a batch on some rows."""
        batch, rows = work
        chunk = Chunk.scan(read_rows(self._expression, rows), self._columns, self.whole.n_types)
        by_type, tallies = self.tally(rows, chunk, (self.trial(batch, n) for n in batch))
        ends = np.cumsum([self.whole.n_types, *(members.shape[1] for members in self._levels)])
        marks = ["", *(f"{level}:" for level in range(len(self._levels)))]
        for name, sums in by_type.items():
            for mark, part in zip(marks, np.split(sums, ends[:-1], axis=-1), strict=True):
                is_sparse = name in BY_VOXEL
                tallies[mark + name] = (
                    as_sparse(part).astype(sums.dtype).tocsc() if is_sparse else part
                )
        return pack(tallies)

    @cached_property
    def whole(self) -> Solver:
        """The fit's own solver."""
        return self.design.solver()

    def whole_product(self, rows: Ints, chunk: Chunk) -> Floats:
        """Return a chunk's product with the fit's own profiles, which is kept."""
        if rows[0] not in self._products:
            self._products[rows[0]] = self.whole.product(chunk)
        return self._products[rows[0]]

    def with_groups(self, density: Floats) -> Floats:
        """Add the groups' columns to (voxels, types)."""
        if not self._levels:
            return density
        sparse = as_sparse(density)
        return np.hstack([density, *((sparse @ members).toarray() for members in self._levels)])


def _without_inputs(fit: Fit) -> Fit:
    """Keep what trials ask of a fit, so that no more is sent to other machines."""
    nothing = np.empty((0, 0))
    atlas = replace(fit.atlas, expression=nothing, aliases=None)
    problem = replace(fit.problem, atlas=atlas, panel=replace(fit.panel, profiles=nothing))
    return Fit(problem, fit.density, fit.fitted)
