"""Each type's mean expression, free of batch, condition and library size."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cytoatlas.arrays import Floats, Ints
from cytoatlas.data.panel import Panel
from cytoatlas.data.scale import Scale
from cytoatlas.engine.runner import Runner, spans
from cytoatlas.errors import InputError, some
from cytoatlas.genemodels.model import distinct_rows
from cytoatlas.genemodels.variables import Variable

if TYPE_CHECKING:
    from cytoatlas.genemodels.result import GeneModels

LARGEST_CORRECTION = 20
_MOST_SETTINGS = 200
_BLOCK_VALUES = 1 << 21


def corrected_panel(models: "GeneModels", groupby: str, runner: Runner) -> Panel:
    """Average each type's expected value over the other covariates of all cells."""
    model, table = models.model, models.model.covariates
    factor = _type_factor(models, groupby)
    types = model.predictors["mean"].levels[factor.label]
    codes = factor.codes(table, types)
    settings, shares = _settings(table[[name for name in model.columns if name != groupby]])
    everywhere = table.iloc[np.tile(settings, len(types))].copy()
    everywhere[groupby] = (
        table[groupby].array[np.unique(codes, return_index=True)[1]].repeat(len(settings))
    )
    model.require_estimable(everywhere)
    for predictor in (model.predictors[name] for name in model.predictors if name != "sigma"):
        if not predictor.determines(table.iloc[model.order[model.starts[:-1]]], everywhere, runner):
            raise InputError(
                f"{groupby} is confounded with other terms of {predictor.formula.text}, so their "
                "effects cannot be told apart. Remove those terms, or add cells that link them."
            )
    parameters, usual = list(model.predictors), np.median(model.offset)
    equal = model.rows_of(everywhere, parameters, runner)
    equal = equal._replace(offset=np.full(len(everywhere), usual))
    n_rows = len(model.starts) - 1
    own = equal._replace(
        designs=model.designs, of_cells=np.arange(n_rows), offset=np.full(n_rows, usual)
    )
    own_shares = np.zeros((len(types), n_rows))
    np.add.at(own_shares, (codes, model.rows), 1 / np.bincount(codes)[codes])

    def average(span: slice) -> tuple[Floats, Floats]:
        genes = np.arange(span.start, span.stop)
        by_setting = models.expected(equal, genes).reshape(len(types), len(settings), -1)
        return shares @ by_setting, own_shares @ models.expected(own, genes)

    chunks = spans(len(models.genes), max(_BLOCK_VALUES // (len(everywhere) + n_rows), 1))
    means, plain = map(np.hstack, zip(*runner.map("Correcting", average, chunks), strict=True))
    if model.family.counts:
        # A batch with no counts of a gene has an effect without bound, which proves nothing.
        means = means.clip(plain / LARGEST_CORRECTION, plain * LARGEST_CORRECTION)
    for gene in np.flatnonzero(models.status.isin(["too few values", "constant"])):
        values = models.responses.values(np.array([gene]))[0]
        means[:, gene] = np.bincount(codes, values) / np.bincount(codes)

    note = f"Means by {groupby} from the model {models.formulas['mean']}, with all else equal."
    source = replace(models.source, label=f"{models.source.label}, corrected", notes=(note,))
    source = replace(source, files={}, stamps={}, options={})
    if models.responses.log1p:
        means = np.expm1(means.clip(min=0))
    scale: Scale = "counts" if model.family.counts or models.responses.log1p else "auto"
    panel = Panel.from_means(means, types, models.genes, scale, source)
    return replace(panel, cell_counts=tuple(np.bincount(codes).tolist()))


def panel_table(panel: Panel) -> pd.DataFrame:
    """Return (genes, types) that `read_panel` turns into this panel. Counts are written as CPM."""
    values = np.exp2(panel.profiles) - 1 if panel.scale == "counts" else panel.profiles
    return pd.DataFrame(values.T, pd.Index(panel.genes, name="gene"), panel.types)


def _type_factor(models: "GeneModels", groupby: str) -> Variable:
    if models.family == "binomial":
        raise InputError("A panel needs amounts of expression, which the binomial family lacks.")
    predictor = models.model.predictors["mean"]
    for variable in predictor.formula.variables:
        if variable.label == groupby and groupby in predictor.levels:
            return variable
    hint = f"Try {some(predictor.levels)}" if predictor.levels else "It has none."
    raise InputError(
        f"{groupby!r} is not a factor in {predictor.formula.text}. {hint} Types that are numbers "
        "go in factor()."
    )


def _settings(others: pd.DataFrame) -> tuple[Ints, Floats]:
    """Return cells that stand for all the covariates' values, and the share that each has."""
    rows, first = distinct_rows(others)
    if len(first) <= _MOST_SETTINGS:
        return first, np.bincount(rows) / len(rows)
    ranks = ((np.arange(_MOST_SETTINGS) + 0.5) * len(rows) / _MOST_SETTINGS).astype(int)
    order = np.lexsort([pd.factorize(column, sort=True)[0] for _, column in others.items()])
    return order[ranks], np.full(_MOST_SETTINGS, 1 / _MOST_SETTINGS)
