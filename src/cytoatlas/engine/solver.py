"""Fit chunks of voxels to one set of profiles."""

from functools import cached_property

import numpy as np

from cytoatlas.arrays import Bools, Floats, Ints, take_columns
from cytoatlas.engine.chunk import Chunk
from cytoatlas.engine.lanes import aligned_zeros, padded
from cytoatlas.engine.nnls import solve_voxels
from cytoatlas.engine.product import Float32Product
from cytoatlas.engine.twins import IDENTICAL, first_alike, inverse_lengths

# A float32 product errs by about 3e-8 times a voxel's sensitivity, and the Gram matrix by
# about 5e-16 times its square. Voxels past these limits get more careful arithmetic.
FLOAT32_LIMIT = 60.0
GRAM_LIMIT = 300.0
REFINEMENTS = 2
ROUNDING = 1e-13  # a smaller share of a refined voxel is noise


class Solver:
    """Minimises ``|expression - density @ profiles|`` over density >= 0, voxel by voxel.

    Profiles that are identical, or differ by a factor, share their signal equally. Any split
    fits as well, and this one shows none of them as absent.

    Parameters
    ----------
    profiles
        (types, genes), finite.

    Attributes
    ----------
    lengths
        Each profile's length. Like products, it is padded with zeros to whole lanes.
    """

    def __init__(self, profiles: Floats) -> None:
        self.n_types, self.n_genes = profiles.shape
        width = padded(self.n_types)
        self._gene_rows = aligned_zeros((self.n_genes, width))
        self._gene_rows[:, : self.n_types] = profiles.T
        self.lengths = np.sqrt(np.einsum("gt,gt->t", self._gene_rows, self._gene_rows))
        to_unit = inverse_lengths(self.lengths)
        self._gene_rows *= to_unit
        self._gram = np.matmul(self._gene_rows.T, self._gene_rows, aligned_zeros((width, width)))

        first = first_alike(self._gram, IDENTICAL)
        self._to_unit = np.where(first == np.arange(width), to_unit, 0)  # 0 bars a type
        self._first_twin = first if (first != np.arange(width)).any() else None
        self._twin_share = to_unit * self.lengths[first] / np.bincount(first)[first]

    def solve(self, expression: Floats, columns: Ints) -> tuple[Floats, Bools]:
        """Fit the given columns of (voxels, genes) once, where NaN is not measured.

        Raises
        ------
        FloatingPointError
            If the expression holds an infinity.
        """
        # Gaps show in the product, so data that seems to have none is not scanned for them.
        if not np.isnan(expression[:: max(1, len(expression) // 2)].take(columns, axis=1)).any():
            chunk = Chunk.complete(expression, columns)
            product = self.product(chunk)
            if np.isfinite(product[:, 0]).all():
                return self.solve_chunk(chunk, product)
        chunk = Chunk.scan(expression, columns, self.n_types)
        product = self.product(chunk)
        if not np.isfinite(product[:, 0]).all():
            raise FloatingPointError("the expression holds an infinite value")
        return self.solve_chunk(chunk, product)

    def product(self, chunk: Chunk) -> Floats:
        """Return the measured expression times the profiles, as (voxels, padded types)."""
        if chunk.filled.dtype == np.float32 and self.n_types < self.n_genes:
            return self._float32_product(chunk.filled, chunk.filled_columns)
        with np.errstate(invalid="ignore", over="ignore"):
            values = take_columns(chunk.filled, chunk.filled_columns)
            product: Floats = values @ self._gene_rows * self.lengths
        return product

    def solve_chunk(self, chunk: Chunk, product: Floats | None = None) -> tuple[Floats, Bools]:
        """Fit a chunk, given its `product` if the caller has a quicker way to it.

        Returns
        -------
        density
            (voxels, types), with exact zeros.
        fitted
            (voxels,): False, with zero density, where under half of the genes were measured.
        """
        fitted = 2 * chunk.gaps.missing_counts <= self.n_genes
        density = self._solve(chunk, self.product(chunk) if product is None else product, fitted)
        if self._first_twin is not None:
            density = density[:, self._first_twin] * self._twin_share
        return np.ascontiguousarray(density[:, : self.n_types]), fitted

    @cached_property
    def _float32_product(self) -> Float32Product:
        return Float32Product(self._gene_rows, self._gram, self.lengths)

    def _solve(self, chunk: Chunk, product: Floats, wanted: Bools) -> Floats:
        density = np.zeros(product.shape)
        sensitivity = self._run_kernel(chunk, product, wanted, density, resume=False)
        rough = chunk.filled.dtype == np.float32
        doubtful = np.flatnonzero(sensitivity > (FLOAT32_LIMIT if rough else GRAM_LIMIT))
        if doubtful.size:
            precise = chunk.expression[np.ix_(doubtful, chunk.columns)].astype(np.float64)
            if rough:
                again = self._scan(precise)
                density[doubtful] = self._solve(again, self.product(again), wanted[doubtful])
            else:
                density[doubtful] = self._refine(precise, density[doubtful])
        return density

    def _refine(self, expression: Floats, density: Floats) -> Floats:
        """Go on from the true residual, which the Gram matrix only approximates."""
        everywhere = np.ones(len(expression), np.bool_)
        for _ in range(REFINEMENTS):
            residual = self._scan(expression - density * self.lengths @ self._gene_rows.T)
            self._run_kernel(residual, self.product(residual), everywhere, density, resume=True)
        signal = density * self.lengths
        density[signal < ROUNDING * signal.sum(axis=1, keepdims=True)] = 0
        return density

    def _scan(self, expression: Floats) -> Chunk:
        return Chunk.scan(expression, np.arange(self.n_genes), self.n_types)

    def _run_kernel(
        self, chunk: Chunk, product: Floats, wanted: Bools, density: Floats, *, resume: bool
    ) -> Floats:
        gaps, sensitivity = chunk.gaps, np.zeros(len(product))
        gram = self._gram.copy() if gaps.kinds.size and gaps.kinds.any() else self._gram
        profiles = gram, self._gene_rows, self._to_unit
        events = gaps.starts, gaps.genes, gaps.kinds
        solve_voxels(product, profiles, events, wanted, resume, density, sensitivity)
        return sensitivity
