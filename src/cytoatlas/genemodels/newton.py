"""Newton's method for the coefficients, at given penalties, for a batch of genes."""

from typing import NamedTuple

import numpy as np

from cytoatlas.arrays import Floats, Ints
from cytoatlas.genemodels import kernels
from cytoatlas.genemodels.batch import Batch

MAX_STEPS = 150
_SHORTEST_STEP = 1e-8
_LONGEST_MOVE = 4.0  # of log sigma or logit p


class Optimum(NamedTuple):
    """Each gene's best coefficients, with the loss and its derivatives there.

    Attributes
    ----------
    factor
        The Cholesky factor of the penalised Hessian, without a sigma that is held apart.
    decrement
        Twice the gain of the last step. It is infinite if the search did not settle.
    """

    coefficients: Floats
    loss: Floats
    gradient: Floats
    hessian: Floats
    factor: Floats
    decrement: Floats

    def take(self, genes: Ints) -> "Optimum":
        """Return some of the genes."""
        return Optimum(*(part[genes] for part in self))

    def put(self, genes: Ints, other: "Optimum") -> None:
        """Overwrite some of the genes."""
        for part, new in zip(self, other, strict=True):
            part[genes] = new


def minimise(
    batch: Batch, genes: Ints, start: Floats, penalty: Floats, tolerance: float
) -> Optimum:
    """Minimise loss + sum(penalty * coefficients^2) / 2, halving the steps that overshoot."""
    model, count = batch.model, len(genes)
    free = model.size - model.holds_sigma_apart
    best = Optimum(
        start.copy(),
        np.full(count, np.inf),
        np.zeros_like(start),
        np.zeros((count, model.size, model.size)),
        np.full((count, free, free), np.nan),
        np.full(count, np.inf),
    )
    objective, steps, length = np.full(count, np.inf), np.zeros_like(start), np.ones(count)
    active = np.arange(count)
    for _ in range(MAX_STEPS):
        trial = best.coefficients[active] + length[active, None] * steps[active]
        loss = batch.loss(genes[active], trial)
        value = loss + np.vecdot(penalty[active], trial**2) / 2
        improved = np.isfinite(value) & (value <= objective[active] + 1e-12 * np.abs(value))
        length[active] = np.where(np.isfinite(objective[active]), length[active] / 2, 0)
        if len(among := np.flatnonzero(improved)):
            moved, trial, loss = active[among], trial[among], loss[among]
            gradient, hessian = batch.slopes(among)
            factor = cholesky(hessian[:, :free, :free], penalty[moved, :free])
            downhill = -(gradient + penalty[moved] * trial)
            step = np.zeros_like(trial)
            step[:, :free] = solved(factor, downhill[:, :free])
            decrement = np.vecdot(downhill, step)
            # A last small step is taken on trust, along the quadratic that it came from.
            settled = decrement < tolerance + 1e-13 * np.abs(loss)
            reach = _reach(batch, step)
            last = step * (settled * reach)[:, None]
            change = np.matvec(hessian, last)
            loss = loss + np.vecdot(gradient + change / 2, last)
            left = np.where(settled, np.abs(decrement), np.inf)
            best.put(moved, Optimum(trial + last, loss, gradient + change, hessian, factor, left))
            objective[moved], steps[moved] = value[among], step
            length[moved] = np.where(settled | ~np.isfinite(decrement), 0, np.maximum(reach, 1e-6))
        if not len(active := active[length[active] > _SHORTEST_STEP]):
            break
    return best


def cholesky(hessians: Floats, penalty: Floats) -> Floats:
    """Factorise with a penalty on the diagonal. Curvature that is negative is turned over."""
    diagonal = np.arange(hessians.shape[1])
    factors = hessians.copy()
    factors[:, diagonal, diagonal] += penalty
    kernels.factorise(factors)
    for gene in np.flatnonzero(np.isnan(factors[:, -1, -1])):
        matrix = hessians[gene] + np.diag(penalty[gene])
        sizes = np.sqrt(np.abs(hessians[gene].diagonal()) + penalty[gene])
        if np.isfinite(scaled := matrix / np.outer(sizes, sizes)).all():
            values, vectors = np.linalg.eigh(scaled)
            vectors *= sizes[:, None] * np.sqrt(np.abs(values).clip(min=1e-10))
            factors[gene] = vectors @ vectors.T
            kernels.factorise(factors[gene : gene + 1])
    return factors


def solved(factors: Floats, vectors: Floats) -> Floats:
    """Solve each gene's equations, given their Cholesky factor."""
    kernels.solve(factors, solution := vectors.copy())
    return solution


def inverse(factors: Floats) -> Floats:
    """Invert each gene's matrix, given its Cholesky factor."""
    kernels.invert(factors, roots := np.zeros_like(factors))
    return roots.mT @ roots


def _reach(batch: Batch, steps: Floats) -> Floats:
    """Return how much of each step to try. Far out, sigma and zero have no slope to return by."""
    model, largest = batch.model, np.full(len(steps), _LONGEST_MOVE)
    if not model.holds_sigma_apart:
        for name in list(model.designs)[1:]:
            move = steps[:, model.spans[name]] @ model.designs[name].T
            largest = np.maximum(largest, np.abs(move).max(axis=1))
    return np.asarray(_LONGEST_MOVE / largest)
