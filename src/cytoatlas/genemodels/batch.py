"""The likelihood of a few genes at once, as a function of their coefficients."""

from typing import Any

import numpy as np
from scipy import special

from cytoatlas.arrays import Floats, Ints
from cytoatlas.genemodels import kernels
from cytoatlas.genemodels.model import Model

_CODES = {
    "gaussian": kernels.GAUSSIAN,
    "binomial": kernels.BINOMIAL,
    "poisson": kernels.POISSON,
    "nb": kernels.NEGATIVE_BINOMIAL,
}
# Where the kernel leaves each derivative.
_FIRST = {"mean": 0, "sigma": 2, "zero": 5}
_SECOND = {
    ("mean", "mean"): 1,
    ("mean", "sigma"): 3,
    ("sigma", "sigma"): 4,
    ("mean", "zero"): 6,
    ("sigma", "zero"): 7,
    ("zero", "zero"): 8,
}
_NUDGE = 1e-5


class Batch:
    """Methods take the positions of some of its genes, and a row of coefficients for each.

    Parameters
    ----------
    values
        (genes, cells).
    """

    def __init__(self, model: Model, values: Floats) -> None:
        self.model, self.values = model, values.take(model.order, axis=1)
        self.offset = model.offset[model.order]
        self.exposure = np.exp(self.offset) if model.family.counts else np.ones(len(self.offset))
        self._memo = np.zeros((kernels.MEMO_SIZE, 4))
        self._out = np.empty((len(_FIRST) + len(_SECOND), len(values), len(model.starts) - 1))

    def loss(self, genes: Ints, coefficients: Floats, *, expected: bool = False) -> Floats:
        """Return minus the log-likelihood, up to `constant`, and note its derivatives by row."""
        model, loss = self.model, np.empty(len(genes))
        etas = {name: np.zeros((len(genes), 1)) for name in _FIRST}
        for name, design in model.designs.items():
            constant = name != "mean" and model.predictors[name].formula.is_constant
            etas[name] = coefficients[:, model.spans[name]] @ (design[:1] if constant else design).T
        family = _CODES[model.family.base], model.family.inflated, expected
        cells = self.values, genes, model.starts, self.offset, self.exposure
        arrays: tuple[Any, ...] = (*cells, *etas.values(), self._memo, loss, self._out)
        kernels.derivatives(*family, *arrays)
        return loss

    def slopes(self, among: Ints) -> tuple[Floats, Floats]:
        """Return the gradients and Hessians for some of the genes of the last `loss`."""
        model, spans = self.model, self.model.spans
        chosen = slice(len(among)) if among[-1] == len(among) - 1 else among
        gradient = np.hstack([self._out[_FIRST[a], chosen] @ x for a, x in model.designs.items()])
        hessian = np.empty((len(among), model.size, model.size))
        for (a, b), product in model.products.items():
            hessian[:, spans[a], spans[b]] = block = product.gram(self._out[_SECOND[a, b], chosen])
            if a != b:
                hessian[:, spans[b], spans[a]] = block.mT
        return gradient, hessian

    def drift(self, genes: Ints, coefficients: Floats, matrices: Floats, ways: Floats) -> Floats:
        """Return how tr(M H) changes along (genes, ways, coefficients), for the mean's Hessian."""
        leverages = self.model.products["mean", "mean"].leverages(matrices)
        weights = self._out[_SECOND["mean", "mean"], : len(genes)]

        def trace(at: Floats) -> Floats:
            self.loss(genes, at)
            return np.asarray((leverages * weights).sum(axis=1))

        here = trace(coefficients)
        changes = [trace(coefficients + _NUDGE * way) - here for way in ways.swapaxes(0, 1)]
        return np.column_stack(changes) / _NUDGE

    def by_row(self, values: Floats) -> Floats:
        """Add up (..., cells) over the cells of each row."""
        starts = self.model.starts[:-1]
        return values if len(starts) == values.shape[-1] else np.add.reduceat(values, starts, -1)

    def constant(self) -> Floats:
        """Return the part of minus the log-likelihood that holds no parameter."""
        family, (genes, cells) = self.model.family, self.values.shape
        if not family.counts:
            return np.full(genes, cells * np.log(2 * np.pi) / 2 * (family.base == "gaussian"))
        if (largest := self.values.max()) > self.values.size:
            return np.asarray(special.gammaln(self.values + 1).sum(axis=1))
        table = special.gammaln(np.arange(largest + 1) + 1)
        return np.asarray(table[self.values.astype(np.intp)].sum(axis=1))

    def saturated(self, genes: Ints, coefficients: Floats) -> Floats:
        """Return the loss that a perfect fit of the mean would leave."""
        if self.model.family.base == "gaussian":
            return np.asarray(self.values.shape[1] * coefficients[:, -1])
        y = self.values[genes]
        return np.asarray((y - special.xlogy(y, y)).sum(axis=1) * self.model.family.counts)


class LeastSquaresBatch(Batch):
    """A Gaussian with constant sigma. After one pass over the cells, it needs only their sums."""

    def __init__(self, model: Model, values: Floats) -> None:
        super().__init__(model, values)
        self._gram = model.products["mean", "mean"].gram(np.diff(model.starts)[None] * 1.0)[0]
        self._origin: Floats | None = None

    def loss(self, genes: Ints, coefficients: Floats, *, expected: bool = False) -> Floats:
        """Return minus the log-likelihood. The first call has to be for all genes."""
        model, log_sigma = self.model, coefficients[:, -1]
        if self._origin is None:  # sums about a rough fit lose no digits
            design, self._origin = model.designs["mean"], coefficients[:, :-1].copy()
            fitted = np.repeat(self._origin @ design.T, np.diff(model.starts), axis=1)
            rest = self.values - fitted - self.offset
            self._first_squares, self._first_sums = (
                np.vecdot(rest, rest),
                self.by_row(rest) @ design,
            )
        move, first_sums = coefficients[:, :-1] - self._origin[genes], self._first_sums[genes]
        self._weight, sums = np.exp(-2 * log_sigma), first_sums - move @ self._gram
        self._sums = sums * self._weight[:, None]
        squares = self._first_squares[genes] - np.vecdot(move, first_sums + sums)
        self._squares = np.maximum(squares, 0) * self._weight
        return np.asarray(len(model.rows) * log_sigma + self._squares / 2)

    def slopes(self, among: Ints) -> tuple[Floats, Floats]:
        """Return the gradients and Hessians for some of the genes of the last `loss`."""
        sums, squares = self._sums[among], self._squares[among]
        hessian = np.empty((len(among), self.model.size, self.model.size))
        hessian[:, :-1, :-1] = np.multiply.outer(self._weight[among], self._gram)
        hessian[:, -1, :-1] = hessian[:, :-1, -1] = 2 * sums
        hessian[:, -1, -1] = 2 * squares
        return np.column_stack([-sums, len(self.model.rows) - squares]), hessian

    def drift(self, genes: Ints, coefficients: Floats, matrices: Floats, ways: Floats) -> Floats:
        """Return how tr(M H) changes. Only sigma changes it."""
        traces = np.tensordot(matrices, self._gram) * np.exp(-2 * coefficients[:, -1])
        return np.asarray(-2 * ways[:, :, -1] * traces[:, None])


def batch_of(model: Model, values: Floats) -> Batch:
    """Return the quickest kind of batch for a model."""
    return (LeastSquaresBatch if model.is_least_squares else Batch)(model, values)
