"""What a fit leaves for each gene, and the statistics that follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cytoatlas.arrays import Floats, Ints
from cytoatlas.data.source import Source, fingerprint
from cytoatlas.engine.runner import one_blas_thread
from cytoatlas.genemodels.model import Model
from cytoatlas.genemodels.responses import Genes, Responses

STATUSES = ("ok", "not converged", "separated", "failed", "too few values", "constant")
MAX_TABLE_VALUES = 5_000_000


class Estimates(NamedTuple):
    """A row for each gene, in the solver's units. One that was not fitted has NaN.

    Attributes
    ----------
    penalty
        What the smoothness adds to the diagonal of the Hessian.
    edf
        For each of the family's parameters.
    status
        Positions in `STATUSES`.
    """

    coefficients: Floats
    penalty: Floats
    edf: Floats
    loglik: Floats
    status: Ints

    @classmethod
    def blank(cls, model: Model, genes: int) -> "Estimates":
        """Return rows for genes that count as failed until they are filled in."""
        shapes = [(model.size,), (model.size,), (len(model.predictors),), ()]
        coefficients, penalty, edf, loglik = (np.full((genes, *each), np.nan) for each in shapes)
        return cls(coefficients, penalty, edf, loglik, np.full(genes, STATUSES.index("failed")))


@dataclass(frozen=True, eq=False, repr=False)
class GeneStatistics:
    """The part of `GeneModels` that has a row for each gene."""

    model: Model
    responses: Responses
    estimates: Estimates
    source: Source

    kind = "gene_models"

    @property
    def genes(self) -> tuple[str, ...]:
        """Their names, in the order fitted."""
        return self.responses.genes

    @property
    def covariates(self) -> pd.DataFrame:
        """The columns that the formulas use."""
        return self.model.covariates.copy()

    @property
    def family(self) -> str:
        """The family's name."""
        return self.model.family.name

    @property
    def formulas(self) -> dict[str, str]:
        """The formula of each of the family's parameters."""
        return {name: each.formula.text for name, each in self.model.predictors.items()}

    @cached_property
    def hash(self) -> str:
        """A fingerprint of the data and the settings."""
        return identity_of(self.model, self.responses)

    @property
    def status(self) -> "pd.Series[str]":
        """For each gene, one of `STATUSES`."""
        return self._by_gene(np.array(STATUSES)[self.estimates.status])

    @property
    def converged(self) -> "pd.Series[bool]":
        """For each gene, whether its status is "ok"."""
        return self.status == "ok"

    @property
    def edf(self) -> "pd.Series[float]":
        """The effective degrees of freedom of each gene's mean."""
        return self._by_gene(self.estimates.edf[:, 0])

    @property
    def df(self) -> "pd.Series[float]":
        """The same with those of sigma and zero added, as AIC and BIC count them."""
        return self._by_gene(self.estimates.edf.sum(axis=1))

    @property
    def loglik(self) -> "pd.Series[float]":
        """Each gene's log-likelihood."""
        return self._by_gene(self.estimates.loglik)

    @property
    def aic(self) -> "pd.Series[float]":
        """-2 loglik + 2 df."""
        return 2 * self.df - 2 * self.loglik

    @property
    def bic(self) -> "pd.Series[float]":
        """-2 loglik + log(cells) df."""
        return float(np.log(len(self.model.covariates))) * self.df - 2 * self.loglik

    @property
    def coefficients(self) -> pd.DataFrame:
        """(genes, coefficients), on each link's scale. Those of sigma start with "sigma: "."""
        values = self.estimates.coefficients @ self.model.to_user_units().T
        return pd.DataFrame(values, self.status.index, self.model.names)

    def standard_errors(self, genes: Genes = None) -> pd.DataFrame:
        """Return the standard errors of the `coefficients`."""
        chosen, units = self.responses.positions(genes), self.model.to_user_units()
        errors = np.array([self._errors(gene, units, slice(None)) for gene in chosen])
        return pd.DataFrame(errors, self.status.index[chosen], self.model.names)

    def table(self) -> pd.DataFrame:
        """Return a row for each gene, with sigma and zero where they are constant."""
        names = ("status", "edf", "df", "loglik", "aic", "bic")
        columns = {name: getattr(self, name).array for name in names}
        for name, predictor in list(self.model.predictors.items())[1:]:
            if predictor.formula.is_constant:
                eta = self.estimates.coefficients[:, self.model.spans[name].start]
                columns[name] = self.model.family.unlink(name, eta)
        return pd.DataFrame(columns, self.status.index)

    def tables(self) -> Mapping[str, pd.DataFrame]:
        """Return what a study holds as CSV."""
        tables = {f"{self.kind}.csv": self.table()}
        if self.estimates.coefficients.size <= MAX_TABLE_VALUES:
            tables[f"{self.kind}_coefficients.csv"] = self.coefficients
        return tables

    def _errors(self, gene: int, design: Floats, span: slice) -> Floats:
        """Return the standard errors of sums of coefficients. The covariance is not stored."""
        from cytoatlas.genemodels.batch import batch_of
        from cytoatlas.genemodels.search import loss_and_covariance

        one, found = slice(gene, gene + 1), self.estimates
        if not np.isfinite(found.loglik[gene]):
            return np.full(len(design), np.nan)
        with one_blas_thread():
            batch = batch_of(self.model, self.responses.values(one))
            covariance = loss_and_covariance(batch, found.coefficients[one], found.penalty[one])[1]
            return np.asarray(
                np.sqrt(np.vecdot(design @ covariance[0, span, span], design).clip(0))
            )

    def _by_gene(self, values: Any) -> "pd.Series[Any]":
        return pd.Series(values, pd.Index(self.genes, name="gene"), copy=True)


def identity_of(model: Model, responses: Responses) -> str:
    """Return a fingerprint of all that a fit depends on."""
    predictors = model.predictors.values()
    settings = [model.family.name, model.criterion, responses.genes, responses.log1p]
    settings += [(each.formula.text, each.names) for each in predictors]
    knots = [basis.knots for each in predictors for basis in each.bases]
    cells = pd.util.hash_pandas_object(model.covariates.assign(_=0), index=False).to_numpy()
    return fingerprint(settings, [cells, *knots, *responses.arrays()])
