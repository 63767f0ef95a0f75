"""What all genes share: the family, the predictors, and their designs on the distinct rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from cytoatlas.arrays import Floats, Ints
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.genemodels.families import Family
from cytoatlas.genemodels.formula import Formula, columns_read
from cytoatlas.genemodels.knots import KnotChoice, Knots
from cytoatlas.genemodels.predictor import UNPENALISED, Predictor
from cytoatlas.genemodels.products import EvenProduct, Product, product_of
from cytoatlas.genemodels.variables import level_name


class Rows(NamedTuple):
    """The designs for some cells, each of which has one of the rows and its own offset."""

    designs: Mapping[str, Floats]
    of_cells: Ints
    offset: Floats

    def eta(self, parameter: str, coefficients: Floats) -> Floats:
        """Return a linear predictor as (cells, genes), from (genes, coefficients)."""
        eta = (self.designs[parameter] @ coefficients.T)[self.of_cells]
        if parameter == "mean":
            eta += self.offset[:, None]
        return eta


@dataclass(frozen=True, eq=False)
class Model:
    """A model without its coefficients.

    Attributes
    ----------
    predictors
        By parameter: "mean", and "sigma" and "zero" if the family has them.
    criterion
        "reml", "freml", "ubre" or "gcv".
    covariates
        The columns that the formulas use, with a row for each cell.
    """

    family: Family
    predictors: Mapping[str, Predictor]
    criterion: str
    covariates: pd.DataFrame

    @classmethod
    def build(
        cls,
        family: Family,
        formulas: Mapping[str, Formula],
        criterion: str,
        covariates: pd.DataFrame,
        knots: Knots,
        runner: Runner,
    ) -> "Model":
        """Build each basis, once for all genes."""
        rows, first = distinct_rows(covariates[columns_read(formulas.values(), offsets=False)])
        table, repeats = covariates.iloc[first], np.bincount(rows).astype(float)
        choice = KnotChoice(knots, covariates)
        built = {
            name: Predictor.build(formula, table, repeats, choice.of, runner)
            for name, formula in formulas.items()
        }
        choice.check_used()
        model = cls(
            family, {name: each for name, (each, _) in built.items()}, criterion, covariates
        )
        vars(model).update(rows=rows, designs={name: each for name, (_, each) in built.items()})
        return model

    def prepare(self) -> None:
        """Work out now what the threads would each work out, and so check the offsets."""
        for name in ("offset", "order", "starts", "penalised", "products"):
            getattr(self, name)

    def rows_of(
        self, table: pd.DataFrame | None, parameters: Sequence[str], runner: Runner | None = None
    ) -> Rows:
        """Return some parameters' designs for other cells, or with None for the fitted ones."""
        if table is None:
            return Rows(self.designs, self.rows, self.offset)
        predictors = {name: self.predictors[name] for name in parameters}
        formulas = [each.formula for each in predictors.values()]
        rows, first = distinct_rows(table[columns_read(formulas, offsets=False)])
        distinct, runner = table.iloc[first], runner or Runner()
        designs = {name: each.design(distinct, runner) for name, each in predictors.items()}
        return Rows(designs, rows, self.predictors[parameters[0]].offset(table))

    def require_estimable(self, table: pd.DataFrame, parameters: Sequence[str] = ("mean",)) -> None:
        """Refuse levels that an interaction joins, if no fitted cell had them together."""
        for predictor in (self.predictors[name] for name in parameters):
            for term in predictor.formula.terms:
                if len(factors := [v.label for v in term if v.label in predictor.levels]) > 1:
                    seen, asked = (
                        pd.MultiIndex.from_frame(each[factors].drop_duplicates().map(level_name))
                        for each in (self.covariates, table)
                    )
                    if unseen := [levels for levels in asked if levels not in seen]:
                        raise InputError(
                            f"No cell has {' with '.join(map(str, unseen[0]))}, so "
                            f"{':'.join(factors)} cannot tell what it would express. Fit these "
                            "with + instead."
                        )

    def to_user_units(self) -> Floats:
        """Return the matrix that takes the solver's coefficients to those of the formulas."""
        return block_diag(*(each.to_user_units() for each in self.predictors.values()))

    @property
    def names(self) -> list[str]:
        """Of all coefficients."""
        return [
            name if parameter == "mean" else f"{parameter}: {name}"
            for parameter, predictor in self.predictors.items()
            for name in predictor.names
        ]

    @cached_property
    def columns(self) -> list[str]:
        """The covariates that have an effect to fit, which those of the offsets have not."""
        return columns_read([each.formula for each in self.predictors.values()], offsets=False)

    @cached_property
    def rows(self) -> Ints:
        """Each cell's row of the designs. Cells with the same covariates share one."""
        return distinct_rows(self.covariates[self.columns])[0]

    @cached_property
    def designs(self) -> dict[str, Floats]:
        """(rows, columns) by parameter."""
        table = self.covariates.iloc[self.order[self.starts[:-1]]]
        return {name: each.design(table, Runner()) for name, each in self.predictors.items()}

    @cached_property
    def order(self) -> Ints:
        """The cells, sorted by row."""
        return np.argsort(self.rows, kind="stable")

    @cached_property
    def starts(self) -> Ints:
        """Where each row's cells begin in `order`, and where the last one's end."""
        return np.append(0, np.bincount(self.rows).cumsum())

    @cached_property
    def offset(self) -> Floats:
        """The mean's offset, for each cell."""
        return self.predictors["mean"].offset(self.covariates)

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Where each parameter's coefficients lie among all."""
        ends = np.cumsum([0, *(len(each.names) for each in self.predictors.values())]).tolist()
        return dict(zip(self.predictors, map(slice, ends, ends[1:]), strict=False))

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return sum(len(each.names) for each in self.predictors.values())

    @cached_property
    def penalised(self) -> Floats:
        """(penalties, coefficients): 1 where a penalty applies."""
        masks = []
        for name, predictor in self.predictors.items():
            for number in range(predictor.penalties.max(initial=UNPENALISED) + 1):
                masks.append(np.zeros(self.size))
                masks[-1][self.spans[name]] = predictor.penalties == number
        return np.reshape(masks, (len(masks), self.size))

    @property
    def is_plain(self) -> bool:
        """Whether only the mean varies, as in a generalised additive model."""
        sigma = self.predictors.get("sigma")
        return not self.family.inflated and (sigma is None or sigma.formula.is_constant)

    @property
    def is_least_squares(self) -> bool:
        """Whether it is a Gaussian with constant sigma."""
        return self.is_plain and self.family.base == "gaussian"

    @property
    def holds_sigma_apart(self) -> bool:
        """Whether the criterion chooses sigma, the last coefficient, and not the likelihood."""
        return self.is_plain and "sigma" in self.predictors and self.criterion in ("reml", "gcv")

    @property
    def is_exact(self) -> bool:
        """Whether the criterion's gradient allows for the weights' change with the fit."""
        return self.is_plain and self.criterion != "freml"

    @cached_property
    def products(self) -> dict[tuple[str, str], Product]:
        """For each pair of parameters."""
        return {
            (a, b): EvenProduct(self.designs[a], np.diff(self.starts).astype(float))
            if self.is_least_squares and a == b
            else product_of(self.designs[a], self.designs[b])
            for a, b in combinations_with_replacement(self.predictors, 2)
        }


def distinct_rows(table: pd.DataFrame) -> tuple[Ints, Ints]:
    """Number a table's distinct rows. Return each row's number, and where each first occurs."""
    numbers: Ints = np.zeros(len(table), np.intp)
    for _, column in table.items():
        codes, values = pd.factorize(column)
        numbers = pd.factorize(numbers * len(values) + codes)[0]
    return numbers, np.unique(numbers, return_index=True)[1]
