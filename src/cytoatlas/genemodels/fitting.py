"""Fit one model to each gene."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cytoatlas.engine.runner import Runner, one_blas_thread, spans
from cytoatlas.errors import InputError, check_choice
from cytoatlas.genemodels.estimates import STATUSES, Estimates, identity_of
from cytoatlas.genemodels.families import Family, FamilyName, family_named
from cytoatlas.genemodels.formula import Formula, columns_read, parse_formula
from cytoatlas.genemodels.inputs import TOTAL, Counts, is_logged, require_columns
from cytoatlas.genemodels.knots import Knots
from cytoatlas.genemodels.model import Model
from cytoatlas.genemodels.responses import Genes, Responses
from cytoatlas.genemodels.result import GeneModels

CRITERIA = ("auto", "reml", "freml", "ubre", "gcv")
_MOST_GENES = 25
_BATCH_VALUES = 1 << 18


def fit_gene_models(
    counts: Any,
    covariates: Any = None,
    mean: str = "1",
    family: FamilyName | str = "nb",
    *,
    sigma: str | None = None,
    zero: str | None = None,
    criterion: str | None = None,
    knots: Knots = None,
    genes: Genes = None,
    layer: str | None = None,
    log1p: bool = False,
    runner: Runner | None = None,
) -> GeneModels:
    """Model each gene's values by the cells' covariates (Song et al., Nat. Biotechnol. 2024).

    Parameters
    ----------
    counts
        (cells, genes): a DataFrame, an array, an AnnData or `Cells`.
    covariates
        A DataFrame with a row for each cell. An AnnData or `Cells` brings its own as well.
        Unless there is such a column, ``total_counts`` is each cell's total over all genes.
    mean, sigma, zero
        Formulas in R's syntax for the mean, for log sigma and for the logit of extra zeros.
        By default sigma is constant, and zero has the mean's terms.
    family
        "gaussian", "poisson", "binomial", "nb", "zip" or "zinb".
    criterion
        What chooses the smoothness. By default "gcv" for gaussian, "ubre" for poisson and
        binomial, and "reml" for all else.
    knots
        A DataFrame or dict with a smooth's columns, or an array of (knots, dimensions).
    genes
        Fit only these: names, positions, or a mask.
    layer
        Of an AnnData. By default X, or with a family of counts or `log1p` the layer "counts".
    log1p
        Model log(1 + value), with the gaussian family.

    Examples
    --------
    >>> import pandas as pd
    >>> cells = pd.DataFrame({"cell_type": ["a", "a", "b", "b"]})
    >>> models = fit_gene_models(pd.DataFrame({"Gad1": [1, 3, 8, 12]}), cells, "cell_type")
    >>> models.mean["Gad1"].round(2).tolist()
    [2.0, 2.0, 10.0, 10.0]
    """
    runner, chosen = runner or Runner(), family_named(family)
    if log1p and chosen.base != "gaussian":
        raise InputError('log1p goes with the family "gaussian".')
    formulas = _formulas(chosen, mean, sigma, zero)
    criterion = _criterion(criterion, chosen, formulas)
    given = Counts.of(counts, layer, counts_wanted=chosen.counts or log1p)
    if log1p and layer is None and is_logged(counts):
        raise InputError(
            "The AnnData's X holds logarithms already, by uns['log1p']. Leave log1p out, or name "
            "the counts with layer."
        )
    table, source = given.covariates(covariates)
    needed = columns_read(formulas.values())
    require_columns(table, [name for name in needed if name != TOTAL])
    responses, totals = given.read(genes, chosen, log1p, runner)
    table = require_columns(table if TOTAL in table else table.assign(**{TOTAL: totals}), needed)
    with one_blas_thread():  # on a busy machine, threads make the eigenvectors far slower
        model = Model.build(chosen, formulas, criterion, table, knots, runner)
        model.prepare()

    # Least squares cost so little for each gene that only large batches outweigh Python.
    most = _MOST_GENES * (5 if model.is_least_squares else 1)
    size = np.clip(_BATCH_VALUES // max(len(table), model.size**2), 1, most)
    pieces = runner.spread(
        "Fitting genes",
        _Work(model, responses),
        spans(len(responses.genes), int(size)),
        lambda: identity_of(model, responses),
    )
    estimates = Estimates(*map(np.concatenate, zip(*pieces, strict=True)))
    return GeneModels(model, responses, estimates, source)


@dataclass(frozen=True, eq=False)
class _Work:
    model: Model
    responses: Responses

    def __call__(self, genes: slice) -> tuple[Any, ...]:
        from cytoatlas.genemodels.batch import batch_of
        from cytoatlas.genemodels.search import fit_batch

        model, values = self.model, self.responses.values(genes)
        found = Estimates.blank(model, len(values))
        if not model.family.counts:
            found.status[np.ptp(values, axis=1) == 0] = STATUSES.index("constant")
        found.status[np.count_nonzero(values, axis=1) < 2] = STATUSES.index("too few values")
        if len(wanted := np.flatnonzero(found.status == STATUSES.index("failed"))):
            with np.errstate(all="ignore"):  # a gene that overflows is reported as failed
                *numbers, converged = fit_batch(batch_of(model, values[wanted]))
            finite = np.isfinite(np.column_stack(numbers)).all(axis=1)
            status = np.where(converged, STATUSES.index("ok"), STATUSES.index("not converged"))
            if model.family.base == "binomial":  # every cell is on its own side of one half
                status[numbers[-1] > np.log(0.5)] = STATUSES.index("separated")
            for part, new in zip(found, (*numbers, status), strict=True):
                part[wanted[finite]] = new[finite]
        return tuple(found)


def _formulas(family: Family, mean: object, sigma: object, zero: object) -> dict[str, Formula]:
    formulas = {"mean": parse_formula(str(mean))}
    defaults = {"sigma": parse_formula("1"), "zero": formulas["mean"].without_offsets()}
    for name, text in (("sigma", sigma), ("zero", zero)):
        formula = None if text is None else parse_formula(str(text))
        if formula is not None and formula.offsets:
            raise InputError(f"offset() belongs in the formula for the mean, not for {name}.")
        if name in family.parameters:
            formulas[name] = formula or defaults[name]
        elif formula is not None and not formula.is_constant:
            raise InputError(f"The {family.name} family has no {name} to follow {formula.text!r}.")
    return formulas


def _criterion(asked: str | None, family: Family, formulas: dict[str, Formula]) -> str:
    name = str(asked or "auto").lower()
    plain = not family.inflated and formulas.get("sigma", parse_formula("1")).is_constant
    allows_gcv = plain and family.base != "nb"
    by_prediction = "gcv" if allows_gcv and family.base == "gaussian" else "ubre"
    name = {"aic": "ubre", "rs": "auto", "gcv.cp": by_prediction}.get(name, name)
    check_choice("criterion", name, CRITERIA)
    if name == "gcv" and not allows_gcv:
        raise InputError(
            'The criterion "gcv" is for poisson, binomial, and gaussian with a constant sigma. '
            'Use "reml" or "ubre".'
        )
    if name == "auto":
        return by_prediction if allows_gcv else "reml"
    return name
