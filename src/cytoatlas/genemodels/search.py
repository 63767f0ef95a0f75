"""Fit a batch of genes: Newton's method on the criterion, around Newton's on the coefficients."""

from typing import NamedTuple

import numpy as np

from cytoatlas.arrays import Bools, Floats, Ints
from cytoatlas.genemodels.batch import Batch
from cytoatlas.genemodels.criteria import Score, score
from cytoatlas.genemodels.newton import Optimum, cholesky, inverse, minimise
from cytoatlas.genemodels.starts import start_of

MAX_ROUNDS = 100
_LONGEST_STEP = 3.0
_SHORTEST_STEP = 1e-3
_NEGLIGIBLE = 0.5  # a gain that may be left where the steps have shrunk to nothing
_RUNAWAY = 1000  # times the largest count
_RANGE = 25.0  # of each setting, either side of its start


class Fits(NamedTuple):
    """A row for each gene. `penalty` is what was added to the Hessian's diagonal."""

    coefficients: Floats
    penalty: Floats
    edf: Floats
    loglik: Floats
    converged: Bools


def fit_batch(batch: Batch) -> Fits:
    """Choose each gene's smoothness and coefficients."""
    model, genes = batch.model, np.arange(len(batch.values))
    coefficients, penalty, converged = _search(batch)
    if model.family.counts and not model.is_plain:
        etas = coefficients[:, model.spans["mean"]] @ model.designs["mean"].T
        largest = etas.max(axis=1) + batch.offset.min()
        converged &= largest < np.log(_RUNAWAY * batch.values.max(axis=1))
    loss, covariance = loss_and_covariance(batch, coefficients, penalty)
    edf = 1 - penalty * covariance.diagonal(axis1=1, axis2=2)
    edf = np.where(model.penalised.any(axis=0), edf, 1)
    edf = np.column_stack([edf[:, span].sum(axis=1) for span in model.spans.values()])
    if model.is_least_squares:
        # As in R: sigma allows for the degrees of freedom, and the likelihood is the greatest.
        cells, log_sigma = len(model.rows), coefficients[:, -1].copy()
        squares = 2 * (loss - batch.saturated(genes, coefficients)) * np.exp(2 * log_sigma)
        squares = np.maximum(squares, 1e-15 * cells * np.exp(2 * log_sigma))
        loss = cells * (np.log(squares / cells) + 1) / 2
        coefficients[:, -1] = np.log(squares / (cells - edf[:, 0])) / 2
        penalty[:, :-1] *= np.exp(2 * (log_sigma - coefficients[:, -1]))[:, None]
    return Fits(coefficients, penalty, edf, -loss - batch.constant(), converged)


def loss_and_covariance(
    batch: Batch, coefficients: Floats, penalty: Floats
) -> tuple[Floats, Floats]:
    """Return the loss, and the coefficients' Bayesian covariance."""
    genes, plain = np.arange(len(coefficients)), batch.model.is_plain
    loss = batch.loss(genes, coefficients, expected=plain)
    hessian = batch.slopes(genes)[1]
    if plain and "sigma" in batch.model.predictors:  # on average, sigma and the mean are apart
        hessian[:, -1, :-1] = hessian[:, :-1, -1] = 0
    return loss, inverse(cholesky(hessian, penalty))


def _search(batch: Batch) -> tuple[Floats, Floats, Bools]:
    model, start = batch.model, start_of(batch)
    count, n_penalties = start.log_strengths.shape
    settings = start.log_strengths
    if model.holds_sigma_apart and model.criterion == "reml":
        settings = np.hstack([settings, start.coefficients[:, -1:]])
    lowest, highest = settings - _RANGE, settings + _RANGE
    # A wide basis has more to gain, and costs more for each digit.
    width = max(model.penalised.sum(), 1)
    precision, enough = min(1e-7 * width**2, 0.02), 2e-6 * width

    def penalty_at(genes: Ints, settings: Floats) -> Floats:
        return np.exp(settings[:, :n_penalties]) @ model.penalised + start.ridge[genes]

    def judge(genes: Ints, settings: Floats, at: Optimum) -> Score:
        return score(batch, genes, at, np.exp(settings[:, :n_penalties]), start.ridge[genes])

    active = np.arange(count)
    best = minimise(batch, active, start.coefficients, penalty_at(active, settings), precision)
    if not settings.shape[1]:
        return best.coefficients, start.ridge, np.isfinite(best.decrement)
    scores = judge(active, settings, best)
    radius, previous = np.full(count, _LONGEST_STEP), np.zeros_like(settings)
    converged, active = np.zeros(count, bool), np.flatnonzero(np.isfinite(best.decrement))
    for _ in range(MAX_ROUNDS):
        gradient = scores.gradient[active]
        usable = np.isfinite(scores.hessian[active].sum(axis=(1, 2)) + gradient.sum(axis=1))
        active, gradient = active[usable], gradient[usable]
        at_bound = np.where(gradient > 0, lowest[active], highest[active]) == settings[active]
        step = _newton_step(gradient * ~at_bound, scores.hessian[active], ~at_bound)
        # A step that turns back has overshot, so the optimum lies within the last one.
        turned = np.vecdot(step, previous[active]) < 0
        last = np.abs(previous[active]).max(axis=1)
        radius[active] = np.where(turned, np.minimum(radius[active], 0.7 * last), radius[active])
        gain = -np.vecdot(gradient, step) / 2
        done = (gain < enough) | (radius[active] < _SHORTEST_STEP)
        converged[active[done & (gain < _NEGLIGIBLE)]] = True
        active, step = active[~done], step[~done]
        if not len(active):
            break
        step *= np.minimum(1, radius[active] / np.abs(step).max(axis=1))[:, None]
        trial = (settings[active] + step).clip(lowest[active], highest[active])
        guess = best.coefficients[active] + np.vecmat(trial - settings[active], scores.ways[active])
        new = minimise(batch, active, guess, penalty_at(active, trial), precision)
        new_scores = judge(active, trial, new)

        # The criterion is only as exact as the coefficients that it was worked out at.
        slack = 1e-6 + 3 * np.sqrt(new.decrement + best.decrement[active])
        accepted = np.isfinite(new.decrement + new_scores.value)
        if model.is_exact:
            accepted &= new_scores.value < scores.value[active] + slack
        moved, among = active[accepted], np.flatnonzero(accepted)
        best.put(moved, new.take(among))
        for part, fresh in zip(scores, new_scores, strict=True):
            part[moved] = fresh[among]
        settings[moved], previous[active] = trial[among], step * accepted[:, None]
        grown = np.minimum(1.2 * radius[active], _LONGEST_STEP)
        radius[active] = np.where(accepted, grown, np.abs(step).max(axis=1) / 3)
    penalty = penalty_at(np.arange(count), settings)
    return best.coefficients, penalty, converged & np.isfinite(best.decrement)


def _newton_step(gradient: Floats, hessian: Floats, movable: Bools) -> Floats:
    """Go downhill along each axis of the curvature, whatever its sign, but not too far."""
    values, vectors = np.linalg.eigh(hessian * (movable[:, :, None] & movable[:, None, :]))
    along = np.vecmat(gradient, vectors) / np.abs(values).clip(min=1e-6)
    return np.asarray(-np.matvec(vectors, along.clip(-_LONGEST_STEP, _LONGEST_STEP)))
