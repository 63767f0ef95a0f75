"""A fitted panel: its maps, and where they came from."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, get_args

import numpy as np
from scipy.sparse import csc_array, csr_array, eye_array

from cytoatlas.arrays import Bools, Floats, Ints, read_only
from cytoatlas.data.atlas import Atlas
from cytoatlas.data.genes import GeneMatch
from cytoatlas.data.panel import Panel, type_position
from cytoatlas.data.taxonomy import groups_at, panel_at
from cytoatlas.density.agreement import correlate, residuals
from cytoatlas.density.problem import Problem, Settings
from cytoatlas.engine.runner import Runner
from cytoatlas.engine.twins import INDISTINGUISHABLE, first_twins
from cytoatlas.errors import check_choice, some

Quantity = Literal["density", "proportion", "correlation", "residual", "sum_residual"]

UNITS: dict[Quantity, str] = {
    "density": "density (arbitrary units)",
    "proportion": "proportion of the voxel's density",
    "correlation": "correlation (-1 to 1)",
    "residual": "residual, |E - fit| / |E|",
    "sum_residual": "residual of sums, |1 - sum(fit) / sum(E)|",
}
MOST_CORRELATED = 500  # types; all correlations of more would outweigh the rest of a study
OF_WHOLE_FIT: tuple[Quantity, ...] = ("residual", "sum_residual")


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The density of each type in each voxel, in arbitrary units (not cells per volume).

    Arrays by voxel have their rows in C order of ``atlas.mask``. NaN means no result, which
    is not zero: the voxel was not asked for, or under half of its genes were measured.

    Attributes
    ----------
    density
        Sparse (voxels, types); empty where there is no result.
    fitted
        (voxels,): where there is a result.
    derived
        The correlation and residuals, once they have been computed or loaded.
    finer
        For a fit that has been rolled up: the fit of all types.
    """

    problem: Problem
    density: csr_array
    fitted: Bools
    derived: dict[str, Floats] = field(default_factory=dict)
    finer: "Fit | None" = None

    def __repr__(self) -> str:
        return f"<Fit: {self.summary()}>"

    @property
    def atlas(self) -> Atlas:
        """The atlas that was fitted."""
        return self.problem.atlas

    @property
    def panel(self) -> Panel:
        """The panel that was fitted."""
        return self.problem.panel

    @property
    def settings(self) -> Settings:
        """The method and the options."""
        return self.problem.settings

    @property
    def match(self) -> GeneMatch:
        """How the atlas's genes matched the panel's."""
        return self.problem.match

    @property
    def types(self) -> list[str]:
        """The types' names, in the order of the columns."""
        return list(self.panel.types)

    @property
    def genes(self) -> list[str]:
        """The genes used, by the atlas's symbols and in its order."""
        return list(self.problem.genes)

    @property
    def whole(self) -> "Fit":
        """The fit of all types: this one, unless it has been rolled up."""
        return self.finer or self

    @property
    def simulated(self) -> bool:
        """Whether an input is made-up data."""
        return self.atlas.source.simulated or self.panel.source.simulated

    @property
    def tissue_note(self) -> str:
        """The tissue that the fit keeps to, or that none was given; empty for a whole brain."""
        if self.settings.tissue and (annotation := self.atlas.annotation) is not None:
            return f"tissue: {some(r.acronym for r in annotation.find_all(self.settings.tissue))}"
        return "" if self.panel.tissue else "whole-brain panel assumed"

    @property
    def correlation(self) -> Floats:
        """(voxels, types): the cosine of the two rows, after centring each gene (Eq. 4-6)."""
        return self._correlation(Runner())

    @property
    def residual(self) -> Floats:
        """(voxels,): ``|E - rho C| / |E|``, with E and C as the method prepares them."""
        return self._residuals(Runner())[0, :]

    @property
    def sum_residual(self) -> Floats:
        """(voxels,): ``|1 - sum(rho C) / sum(E)|``, which is Eq. 75 on sums over genes."""
        return self._residuals(Runner())[1, :]

    @property
    def leading_type(self) -> str:
        """The type with the most density, which views show first."""
        return self.panel.types[int(self.density.sum(axis=0).argmax())]

    @cached_property
    def voxel_counts(self) -> Ints:
        """(types,): in how many voxels each has density."""
        return np.bincount(self.density.indices, minlength=len(self.panel.types))

    @property
    def hash(self) -> str:
        """A fingerprint of the inputs and the settings."""
        return self.problem.hash

    @cached_property
    def indistinguishable(self) -> list[list[str]]:
        """Groups of types with the same profile on these genes. Only their sum is known."""
        first = first_twins(self.problem.profiles, INDISTINGUISHABLE)
        groups = (np.flatnonzero(first == t) for t in np.flatnonzero(np.bincount(first) > 1))
        return [[self.panel.types[t] for t in group] for group in groups]

    @property
    def holds_correlation(self) -> bool:
        """Whether all correlations are kept. For a large panel each is computed on request."""
        fit = self.whole
        return len(fit.panel.types) <= MOST_CORRELATED or "correlation" in fit.derived

    def rolled_up(self, level: str) -> "Fit":
        """Sum the types into the groups of a level of the panel's taxonomy.

        A group's correlation is the mean of its types'.
        """
        if level not in self.whole._levels:
            self.whole._levels[level] = self.whole._summed(level)
        return self.whole._levels[level]

    def _summed(self, level: str) -> "Fit":
        density = csr_array(self.density @ groups_at(self.panel, level)[1])
        density.sort_indices()
        problem = replace(
            self.problem,
            panel=panel_at(self.panel, level),
            settings=replace(self.settings, level=level),
            kept=self.problem.calibration,
        )
        return Fit(problem, density, self.fitted, finer=self)

    @cached_property
    def members(self) -> csr_array:
        """(fitted types, `types`): which types each column sums."""
        if self.finer is None:
            return csr_array(eye_array(len(self.panel.types), dtype=np.float32))
        return groups_at(self.finer.panel, self.settings.level)[1]

    def complete(self, runner: Runner | None = None) -> "Fit":
        """Compute the correlation and residuals now, with progress, and not on first use."""
        if self.holds_correlation:
            self._correlation(runner or Runner())
        self._residuals(runner or Runner())
        return self

    def gene_sums(self, runner: Runner) -> Floats:
        """Return what `gene_table` is made from. It is NaN for a fit that has no expression."""
        self._residuals(runner)
        return self.derived.get("gene_sums", np.full((6, len(self.problem.genes)), np.nan))

    def to_numpy(self) -> Floats:
        """Return the densities as a new dense (voxels, types) array."""
        dense: Floats = self.density.toarray()
        dense[~self.fitted] = np.nan
        return dense

    def volume(self, cell_type: str | int | None = None, quantity: Quantity = "density") -> Floats:
        """Return an (ap, dv, lr) map, with NaN outside the brain and where there is no result.

        Parameters
        ----------
        cell_type
            A name or a position in `types`. The residuals belong to no type and need none.
        """
        check_choice("quantity", quantity, get_args(Quantity))
        if quantity in OF_WHOLE_FIT:
            return self.atlas.to_volume(getattr(self, quantity))
        column = self.type_index(cell_type)
        if quantity == "correlation":
            return self.atlas.to_volume(self._correlation_of(column))
        values = self.column(column)
        if quantity == "proportion":
            np.divide(values, self.density.sum(axis=1), out=values, where=values > 0)
        values[~self.fitted] = np.nan
        return self.atlas.to_volume(values)

    def dominant(self) -> Ints:
        """Return, as (ap, dv, lr), each voxel's densest type's column, and -1 where none is."""
        volume, present = (
            np.full(self.atlas.grid.shape, -1, np.int32),
            np.diff(self.density.indptr) > 0,
        )
        by_density = np.lexsort((self.density.data, self.density.tocoo().coords[0]))
        columns = np.full(self.atlas.n_voxels, -1, np.int32)
        columns[present] = self.density.indices[by_density[self.density.indptr[1:][present] - 1]]
        volume[self.atlas.mask] = columns
        return volume

    def column(self, column: int) -> Floats:
        """Return one type's (voxels,) densities, with 0 where there is no result."""
        return dense_column(self._by_type, column)

    def type_index(self, cell_type: str | int | None) -> int:
        """Return a type's column."""
        return type_position(cell_type, self.panel.types)

    def summary(self) -> str:
        """Describe the fit in one line."""
        kind = f"groups by {self.settings.level}" if self.settings.level else "types"
        text = (
            f"{len(self.panel.types):,} {kind} on {len(self.problem.genes):,} genes "
            f"in {int(self.fitted.sum()):,} voxels"
        )
        if unmeasured := len(self.problem.rows) - int(self.fitted.sum()):
            text += f"; {unmeasured:,} more have too few genes measured"
        return text + (" (simulated data)" if self.simulated else "")

    @cached_property
    def _levels(self) -> dict[str, "Fit"]:
        return {}

    @cached_property
    def _by_type(self) -> csc_array:
        return self.density.tocsc()

    def _correlation(self, runner: Runner) -> Floats:
        if "correlation" not in self.derived:
            if self.finer is None:
                values = correlate(self.problem, self.fitted, self.density.dtype, runner)
            else:
                values = self.finer._correlation(runner) @ self.members / self.members.sum(axis=0)
            self.derived["correlation"] = read_only(values)
        return self.derived["correlation"]

    def _correlation_of(self, column: int) -> Floats:
        if self.holds_correlation:
            return self.correlation[:, column]
        fit, types = self.whole, self.members[:, [column]].nonzero()[0]
        values = correlate(fit.problem, fit.fitted, fit.density.dtype, Runner(), types)
        return np.asarray(values.mean(axis=1))

    def _residuals(self, runner: Runner) -> Floats:
        if self.finer is not None:
            self.finer._residuals(runner)
            self.derived.update({n: v for n, v in self.finer.derived.items() if n != "correlation"})
        if "residuals" not in self.derived:
            sums = residuals(self.problem, self.density, np.flatnonzero(self.fitted), runner)
            self.derived["residuals"], self.derived["gene_sums"] = map(read_only, sums)
        return self.derived["residuals"]


def dense_column(by_type: csc_array, column: int) -> Floats:
    """Return one column, far sooner than SciPy's indexing does."""
    values = np.zeros(by_type.shape[0], by_type.dtype)
    entries = slice(by_type.indptr[column], by_type.indptr[column + 1])
    values[by_type.indices[entries]] = by_type.data[entries]
    return values
