"""One voxel in detail: its types, its genes, and the evidence for a type."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cytoatlas.arrays import Floats
from cytoatlas.density.design import Design
from cytoatlas.density.result import Fit
from cytoatlas.errors import InputError


@dataclass(frozen=True, eq=False)
class Voxel:
    """The result of `inspect_voxel`. What concerns genes needs the expression."""

    fit: Fit
    index: tuple[int, ...]
    row: int

    @cached_property
    def density(self) -> Floats:
        """(types,)."""
        return np.asarray(self.fit.density[[self.row]].toarray()[0], np.float64)

    def types(self) -> pd.DataFrame:
        """List the types that are here, the densest first."""
        columns = {"density": self.density, "proportion": self.density / (self.density.sum() or 1)}
        if self.fit.holds_correlation:
            columns["correlation"] = self.fit.correlation[self.row]
        table = pd.DataFrame(columns, pd.Index(self.fit.types, name="type"))
        return table[table["density"] > 0].sort_values("density", ascending=False)

    def genes(self, cell_type: str | int) -> pd.DataFrame:
        """List the measured genes, from those that most support a type to those that contradict it.

        ``evidence`` is how far the type lowers the gene's squared residual, beside the voxel's
        other types, scaled to add up to the type's density. For a type that is absent it is
        what a trace of it would do, and adds up to at most 0. Values are on the method's scale.
        """
        problem, column = self.fit.problem, self.fit.type_index(cell_type)
        measured = problem.expression(np.array([self.row]))[0].astype(np.float64)
        known, present = ~np.isnan(measured), np.flatnonzero(self.density)
        design = self._design
        others = design.profiles[present[present != column]][:, known].T
        both = np.column_stack([design.as_fitted(measured)[known], design.profiles[column, known]])
        fitted = self.density[present] @ design.levels[present]
        unexplained, distinct = (both - others @ np.linalg.lstsq(others, both)[0]).T
        is_distinct = distinct @ distinct > 1e-12 * (both[:, 1] @ both[:, 1])
        gain = distinct * (2 * unexplained - self.density[column] * distinct)
        table = pd.DataFrame(
            {
                "measured": measured[known],
                "fitted": (fitted + design.offset_of(measured - fitted))[known],
                "evidence": gain / (distinct @ distinct) if is_distinct else 0.0,
            },
            pd.Index(np.array(problem.genes)[known], name="gene"),
        )
        return table.sort_values("evidence", ascending=False)

    @cached_property
    def _design(self) -> Design:
        """A group that is here has the levels of the mixture of its types that is here."""
        design, finer = self.fit.problem.design, self.fit.finer
        if finer is None:
            return design
        amounts, here = finer.density[[self.row]].T, self.density[:, None]
        mixed = self.fit.members.multiply(amounts).T @ finer.problem.design.levels
        return Design(np.divide(mixed, here, design.levels.copy(), where=here > 0), design.weights)


def inspect_voxel(fit: Fit, index: Sequence[int]) -> Voxel:
    """Open the voxel at an (ap, dv, lr) index.

    Examples
    --------
    >>> import cytoatlas as ca
    >>> sample = ca.read_sample()
    >>> ca.inspect_voxel(ca.fit(sample.atlas, sample.panel), (24, 20, 18)).types().index[0]
    'Medium spiny neurons'
    """
    index, row = tuple(map(int, index)), fit.atlas.row_at(index)
    if row is None or not fit.fitted[row]:
        raise InputError(f"The fit has no result at voxel {index}.")
    return Voxel(fit, index, row)
