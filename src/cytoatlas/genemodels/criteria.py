"""The criteria that choose smoothness, with their slopes by the log penalties.

They follow Wood (2011), J. R. Stat. Soc. B 73, 3-36. Gradients are exact. Hessians take the
weights as fixed, which changes the path to the optimum but not the optimum. Where sigma or zero
vary too, and for "freml", so do the gradients, as in Wood and Fasiolo (2017), Biometrics 73, 1071.
"""

from typing import NamedTuple

import numpy as np

from cytoatlas.arrays import Floats, Ints
from cytoatlas.genemodels.batch import Batch
from cytoatlas.genemodels.newton import Optimum, inverse


class Score(NamedTuple):
    """A criterion on the scale of a log-likelihood, and its derivatives by the settings.

    The settings are the log penalties, and for REML a log sigma that is held apart.

    Attributes
    ----------
    ways
        (genes, settings, coefficients): how the best coefficients follow each setting.
    """

    value: Floats
    gradient: Floats
    hessian: Floats
    ways: Floats


def score(batch: Batch, genes: Ints, at: Optimum, strengths: Floats, ridge: Floats) -> Score:
    """Judge the fits `at` penalties of (genes, penalties) `strengths`."""
    model, free = batch.model, at.factor.shape[1]
    penalties = strengths[:, :, None] * model.penalised[:, :free]
    covariance, pulls = inverse(at.factor), penalties * at.coefficients[:, None, :free]
    chooses_sigma = model.holds_sigma_apart and model.criterion == "reml"
    if chooses_sigma:
        pulls = np.concatenate([pulls, at.hessian[:, free:, :free]], axis=1)
    ways = np.zeros((*pulls.shape[:2], model.size))
    ways[:, :, :free] = -pulls @ covariance
    if chooses_sigma:
        ways[:, -1, -1] = 1

    def drift(matrices: Floats) -> Floats:
        if not model.is_exact:
            return np.zeros(ways.shape[:2])
        mean = model.spans["mean"]
        return batch.drift(genes, at.coefficients, matrices[:, mean, mean], ways)

    total = penalties.sum(axis=1) + ridge[:, :free]
    if model.criterion in ("reml", "freml"):
        value, gradient, hessian = _reml(at, penalties, total, covariance, pulls, ways)
        value -= np.log(strengths) @ (ranks := model.penalised.sum(axis=1)) / 2
        gradient[:, : len(ranks)] -= ranks / 2
        return Score(value, gradient + drift(covariance) / 2, hessian, ways)

    shrunk = (covariance * total[:, None, :]) @ covariance
    edf, edf_slope, edf_bend = _edf(penalties, total, covariance, shrunk)
    edf_slope += drift(shrunk)
    slope, bend = _loss(at, penalties, total, covariance, ways[:, :, :free])
    if model.criterion == "ubre":
        return Score(at.loss + edf, slope + edf_slope, bend + edf_bend, ways)
    cells = len(model.rows)
    misfit = np.maximum(at.loss - batch.saturated(genes, at.coefficients), 1e-13 * cells)
    value, gradient, hessian = np.zeros(len(genes)), np.zeros_like(slope), np.zeros_like(bend)
    for power, size, first, second in (
        (cells / 2, misfit, slope, bend),
        (-cells, np.maximum(cells - edf, 1e-9), -edf_slope, -edf_bend),
    ):
        first = first / size[:, None]
        value += power * np.log(size)
        gradient += power * first
        hessian += power * (second / size[:, None, None] - first[:, :, None] * first[:, None, :])
    return Score(value, gradient, hessian, ways)


def _reml(
    at: Optimum, penalties: Floats, total: Floats, covariance: Floats, pulls: Floats, ways: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return loss + b'Sb / 2 + log|H + S| / 2, with its derivatives at fixed weights."""
    count, free = penalties.shape[1:]
    squares = at.coefficients[:, :free] ** 2
    value = at.loss + np.vecdot(total, squares) / 2 + np.log(_diagonals(at.factor)).sum(axis=1)
    gradient = np.matvec(penalties, squares + _diagonals(covariance)) / 2
    hessian = pulls @ ways[:, :, :free].mT
    hessian[:, :count, :count] += _spread(gradient) - penalties @ covariance**2 @ penalties.mT / 2
    if pulls.shape[1] > count:
        gradient = np.hstack([gradient, at.gradient[:, free:]])
        hessian[:, -1, -1] += at.hessian[:, -1, -1]
    return value, gradient, hessian


def _edf(
    penalties: Floats, total: Floats, covariance: Floats, shrunk: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the effective degrees of freedom, with their derivatives at fixed weights."""
    sampling = covariance - shrunk
    slope = -np.matvec(penalties, _diagonals(sampling))
    bend = 2 * penalties @ (covariance * sampling) @ penalties.mT + _spread(slope)
    return total.shape[1] - np.vecdot(total, _diagonals(covariance)), slope, bend


def _loss(
    at: Optimum, penalties: Floats, total: Floats, covariance: Floats, ways: Floats
) -> tuple[Floats, Floats]:
    """Return the two derivatives of the unpenalised loss."""
    free = total.shape[1]
    pull = total * at.coefficients[:, :free]
    slope = -np.matvec(ways, pull)
    cross = (penalties * np.matvec(covariance, pull)[:, None, :]) @ ways.mT
    return slope, ways @ at.hessian[:, :free, :free] @ ways.mT + cross + cross.mT + _spread(slope)


def _diagonals(matrices: Floats) -> Floats:
    return matrices.diagonal(axis1=1, axis2=2)


def _spread(vectors: Floats) -> Floats:
    return vectors[:, :, None] * np.eye(vectors.shape[1])
