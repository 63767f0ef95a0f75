"""Fitted gene models, and what they predict for cells, types and places."""

from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from cytoatlas.arrays import Floats, Ints
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, check_choice
from cytoatlas.genemodels.estimates import STATUSES, GeneStatistics
from cytoatlas.genemodels.families import PARAMETERS, Parameters
from cytoatlas.genemodels.formula import columns_read
from cytoatlas.genemodels.inputs import as_table, require_columns
from cytoatlas.genemodels.model import Rows
from cytoatlas.genemodels.responses import Genes

if TYPE_CHECKING:
    from cytoatlas.data.atlas import Atlas
    from cytoatlas.data.panel import Panel
    from cytoatlas.genemodels.surfaces import Surface


class Prediction(NamedTuple):
    """(rows, genes) each: a parameter, its standard error, and the ends of its interval."""

    mean: pd.DataFrame
    se: pd.DataFrame
    lower: pd.DataFrame
    upper: pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class GeneModels(GeneStatistics):
    """One fitted model for each gene. Whatever is (cells, genes) is computed on access."""

    def __repr__(self) -> str:
        return (
            f"<GeneModels {self.family} ~ {self.formulas['mean']}: {len(self.covariates):,} cells "
            f"x {len(self.genes):,} genes, {self.converged.sum():,} converged>"
        )

    @property
    def mean(self) -> pd.DataFrame:
        """(cells, genes). For zip and zinb it is the mean of the count part."""
        return self.fitted("mean")

    @property
    def sigma(self) -> pd.DataFrame:
        """(cells, genes): the standard deviation, or the s of a variance of mu + s mu^2."""
        return self.fitted("sigma")

    @property
    def zero(self) -> pd.DataFrame:
        """(cells, genes): the probability of an extra zero."""
        return self.fitted("zero")

    def observed(self, genes: Genes = None) -> pd.DataFrame:
        """Return the (cells, genes) values that were modelled."""
        chosen = self.responses.positions(genes)
        return self._frame(self.responses.values(chosen).T, self.model.covariates, chosen)

    def fitted(self, parameter: str = "mean", genes: Genes = None) -> pd.DataFrame:
        """Return (cells, genes) of "mean", "sigma" or "zero", for all genes or a few."""
        check_choice("parameter", parameter, self.model.predictors)
        chosen = self.responses.positions(genes)
        values = self.evaluate(parameter, self.model.rows_of(None, [parameter]), chosen)
        return self._frame(values, self.model.covariates, chosen)

    def predict(
        self, covariates: Any, genes: Genes = None, *, parameter: str = "mean", level: float = 0.95
    ) -> Prediction:
        """Return a parameter at new covariates. The interval is symmetric on the link's scale."""
        check_choice("parameter", parameter, self.model.predictors)
        if not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1, not {level}.")
        model, chosen = self.model, self.responses.positions(genes)
        table = self._checked(covariates, [parameter])
        rows, span = model.rows_of(table, [parameter]), model.spans[parameter]
        eta = rows.eta(parameter, self.estimates.coefficients[chosen, span])
        errors = [self._errors(gene, rows.designs[parameter], span) for gene in chosen]
        error, width = np.column_stack(errors)[rows.of_cells], special.ndtri(0.5 + level / 2)
        value, lower, upper = (
            model.family.unlink(parameter, eta + side * width * error) for side in (0, -1, 1)
        )
        parts = value, error * model.family.slope(parameter, value), lower, upper
        return Prediction(*(self._frame(part, table, chosen) for part in parts))

    def residuals(self, genes: Genes = None, *, seed: int = 0) -> pd.DataFrame:
        """Return randomised quantile residuals, which are standard normal if the model holds."""

        def rank(gene: int, at: Parameters, random: np.random.Generator) -> Floats:
            y = self.responses.values(slice(gene, gene + 1))[0]
            return self.model.family.quantile_residuals(y, at, random)

        return self._each_gene(rank, None, genes, seed)

    def simulate(
        self, covariates: Any = None, genes: Genes = None, *, seed: int = 0
    ) -> pd.DataFrame:
        """Draw (cells, genes) values, for new covariates or the fitted ones, gene by gene.

        A gene that was not fitted gets NaN, or 0 if it had too few values.
        """
        table = None if covariates is None else self._checked(covariates, list(self.formulas))
        drawn = self._each_gene(
            lambda _, *given: self.model.family.draw(*given), table, genes, seed
        )
        empty = self.status.to_numpy()[self.responses.positions(genes)] == "too few values"
        drawn.iloc[:, np.flatnonzero(empty)] = 0
        return drawn

    def panel(self, groupby: str, *, runner: Runner | None = None) -> "Panel":
        """Return each type's mean with all other covariates made equal, ready for `ca.fit`."""
        from cytoatlas.genemodels.correction import corrected_panel

        return corrected_panel(self, groupby, runner or Runner())

    def surface(self, gene: str | int, *, size: int | None = None) -> "Surface":
        """Return a gene's expected value on a grid over the cells, `size` steps at its longest."""
        from cytoatlas.genemodels.surfaces import Canvas

        return Canvas.over_cells(self, size, Runner()).surface(gene)

    def volume(self, gene: str | int, atlas: "Atlas", *, unit: str = "mm") -> Floats:
        """Return a gene's expected value as (ap, dv, lr), NaN outside the atlas's brain.

        The smooth's three columns are ap, dv and lr from the first voxel's centre, in "mm",
        "um" or "voxels".
        """
        from cytoatlas.genemodels.surfaces import Canvas

        return Canvas.over_atlas(self, atlas, unit, Runner()).surface(gene).values

    def fitted_gene(self, gene: str | int) -> Ints:
        """Return the position of one gene, as an array, or say why it has no fit."""
        chosen = self.responses.positions(gene)[:1]
        if not np.isfinite(self.estimates.loglik[chosen[0]]):
            reason = STATUSES[self.estimates.status[chosen[0]]]
            raise InputError(f"{self.genes[chosen[0]]} has no fit: {reason}.")
        return chosen

    def expected(self, rows: Rows, genes: Ints) -> Floats:
        """Return (cells, genes) of the mean, with any extra zeros counted in."""
        mean = self.evaluate("mean", rows, genes)
        return (
            mean * (1 - self.evaluate("zero", rows, genes)) if self.model.family.inflated else mean
        )

    def evaluate(self, parameter: str, rows: Rows, genes: Ints) -> Floats:
        """Return (cells, genes) of a parameter, or zeros if the family has none such."""
        if parameter not in self.model.predictors:
            return np.zeros((len(rows.of_cells), len(genes)))
        coefficients = self.estimates.coefficients[genes, self.model.spans[parameter]]
        return self.model.family.unlink(parameter, rows.eta(parameter, coefficients))

    def _each_gene(
        self, work: Any, table: pd.DataFrame | None, genes: Genes, seed: int
    ) -> pd.DataFrame:
        """Give each gene its own random numbers, so that it is the same in any selection."""
        if not isinstance(seed, Integral) or seed < 0:
            raise InputError(f"seed must be a whole number of 0 or more, not {seed!r}.")
        chosen, rows = (
            self.responses.positions(genes),
            self.model.rows_of(table, list(self.formulas)),
        )
        values = np.full((len(chosen), len(rows.of_cells)), np.nan)
        for row, gene in zip(values, chosen, strict=True):
            if np.isfinite(self.estimates.loglik[gene]):
                at = Parameters(*(self.evaluate(p, rows, gene[None])[:, 0] for p in PARAMETERS))
                row[:] = work(gene, at, np.random.default_rng([seed, gene]))
        return self._frame(values.T, self.model.covariates if table is None else table, chosen)

    def _checked(self, covariates: Any, parameters: list[str]) -> pd.DataFrame:
        formulas = [self.model.predictors[name].formula for name in parameters]
        if not len(table := as_table(covariates)):
            raise InputError("The covariates have no rows.")
        table = require_columns(table, columns_read(formulas))
        self.model.require_estimable(table, parameters)
        return table

    def _frame(self, values: Floats, table: pd.DataFrame, genes: Ints) -> pd.DataFrame:
        return pd.DataFrame(values, table.index, [self.genes[gene] for gene in genes], copy=False)
