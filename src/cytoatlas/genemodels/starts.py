"""Where each gene's search begins."""

from typing import NamedTuple

import numpy as np
from scipy import special

from cytoatlas.arrays import Floats
from cytoatlas.genemodels.batch import Batch
from cytoatlas.genemodels.newton import cholesky, solved

_MEAN_RIDGE = 1e-10  # of the information in all cells
_OTHER_RIDGE = 1e-6
_JOINT_RIDGE = 1e-3  # where sigma or zero vary too, either can stand in for a low mean


class Start(NamedTuple):
    """First coefficients and log penalties.

    Attributes
    ----------
    ridge
        A faint fixed penalty. It keeps a coefficient finite where a group has only zeros.
    """

    coefficients: Floats
    log_strengths: Floats
    ridge: Floats


def start_of(batch: Batch) -> Start:
    """Take one weighted least-squares step from the data, as for a generalised linear model."""
    model, count = batch.model, len(batch.values)
    coefficients, ridge = np.zeros((count, model.size)), np.zeros((count, model.size))
    log_strengths, repeats = np.zeros((count, len(model.penalised))), np.diff(model.starts)
    for name, (target, weights) in _working_data(batch).items():
        span, design = model.spans[name], model.designs[name]
        weights = np.broadcast_to(weights, (count, len(repeats)))
        gram = model.products[name, name].gram(weights)
        masks = model.penalised[:, span]
        faint = _MEAN_RIDGE * weights.sum(axis=1, keepdims=True) if name == "mean" else _OTHER_RIDGE
        faint = faint if model.is_plain else np.maximum(faint, _JOINT_RIDGE)
        if (name, model.family.base) != ("mean", "gaussian"):
            ridge[:, span] = faint * (1 - masks.sum(axis=0))
        # A penalty the size of a typical column's information leaves about half the freedom.
        sizes = np.log(gram.diagonal(axis1=1, axis2=2).clip(min=1e-30))
        log_strengths += sizes @ masks.T / masks.sum(axis=1).clip(min=1)
        factor = cholesky(gram, np.exp(log_strengths) @ masks + ridge[:, span])
        coefficients[:, span] = solved(factor, (weights * target) @ design)
    return Start(coefficients, log_strengths, ridge)


def _working_data(batch: Batch) -> dict[str, tuple[Floats, Floats]]:
    """Return each parameter's rough value on its link's scale, with weights, for each row."""
    model, y, by_row = batch.model, batch.values, batch.by_row
    family, repeats = model.family, np.diff(model.starts).astype(float)

    if family.base == "gaussian":
        y = y - batch.offset
        sigma = y.std(axis=1, keepdims=True)
        mean = by_row(y) / repeats, repeats / sigma**2
        return {"mean": mean, "sigma": (np.log(sigma), 2 * repeats)}

    sums, exposure = by_row(y), by_row(batch.exposure)
    overall = sums.sum(axis=1, keepdims=True) / exposure.sum()
    if family.base == "binomial":
        chance = (sums + 0.5) / (repeats + 1)
        target = special.logit(chance) - by_row(batch.offset) / repeats
        return {"mean": (target, repeats * chance * (1 - chance))}

    sigma, prior = 0.5 * (family.base == "nb"), 0.1 * batch.exposure.mean()
    rate = (sums + prior * overall) / (exposure + prior)
    fitted = rate * exposure
    data = {"mean": (np.log(rate) + sums / fitted - 1, fitted / (1 + sigma * fitted / repeats))}
    if sigma:
        data["sigma"] = np.log([[sigma]]), repeats / 4
    if family.inflated:
        extra = ((y == 0).mean(axis=1, keepdims=True) / 3).clip(min=0.01)
        data["zero"] = special.logit(extra), repeats * extra * (1 - extra)
    return data
