"""Fit chunks of voxels to one set of profiles."""

from functools import cached_property

import numpy as np

from cytoatlas.arrays import Bools, Floats, Ints, reciprocal, take_columns
from cytoatlas.engine.chunk import Chunk
from cytoatlas.engine.gaps import long_run
from cytoatlas.engine.lanes import aligned_zeros, padded
from cytoatlas.engine.nnls import solve_voxels
from cytoatlas.engine.product import Float32Product
from cytoatlas.engine.runner import spans
from cytoatlas.engine.twins import IDENTICAL, first_alike, first_twins
from cytoatlas.engine.wide import WidePanel

# A float32 product errs by about 3e-8 times a voxel's sensitivity, and the Gram matrix by
# about 5e-16 times its square. Voxels past these limits get more careful arithmetic.
FLOAT32_LIMIT = 60.0
GRAM_LIMIT = 300.0
REFINEMENTS = 2
ROUNDING = 1e-13  # a smaller share of a refined voxel is noise
WIDE_TYPES = 600  # working sets win from about 400 types at 200 genes, and 800 at 4,000


class Solver:
    """Minimises ``|expression - density @ profiles|`` over density >= 0, voxel by voxel.

    Profiles that are identical, or differ by a factor, share their signal equally. Any split
    fits as well, and this one shows none of them as absent.

    Parameters
    ----------
    profiles
        (types, genes), finite.
    scales
        (genes,): what the expression is multiplied by first. That takes no copy of it.

    Attributes
    ----------
    lengths
        Each profile's length. Like products, it is padded with zeros to whole lanes.
    is_wide
        Whether the panel is solved by working sets. They take no `product`.
    """

    def __init__(self, profiles: Floats, scales: Floats | None = None) -> None:
        self.n_types, self.n_genes = profiles.shape
        self.is_wide = self.n_types >= WIDE_TYPES
        self._scales = np.ones(self.n_genes) if scales is None else np.array(scales, np.float64)
        width = padded(self.n_types)
        # Working sets read whole types, and the other route whole genes.
        shape = self.n_genes, width
        self._unit = np.zeros(shape[::-1]) if self.is_wide else aligned_zeros(shape).T
        self._unit[: self.n_types] = profiles
        self.lengths = np.sqrt(np.einsum("tg,tg->t", self._unit, self._unit))
        to_unit = reciprocal(self.lengths)
        self._unit *= to_unit[:, None]

        if self.is_wide:
            first = first_twins(self._unit, IDENTICAL)
        else:
            self._gram = np.matmul(self._unit, self._unit.T, aligned_zeros((width, width)))
            first = first_alike(self._gram, IDENTICAL)
        self._to_unit = np.where(first == np.arange(width), to_unit, 0)  # 0 bars a type
        self._wide = WidePanel(self._unit, self._to_unit) if self.is_wide else None
        group_sizes = np.bincount(first)[first]
        self._twins = np.flatnonzero(group_sizes > 1)
        self._first_twins = first[self._twins]
        self._twin_shares = (to_unit * self.lengths[first] / group_sizes)[self._twins]

    def solve(self, expression: Floats, columns: Ints) -> tuple[Floats, Bools]:
        """Fit the given columns of (voxels, genes) once, where NaN is not measured.

        Raises
        ------
        FloatingPointError
            If the expression holds an infinity.
        """
        if self._wide is not None:
            return self._solve_wide(self._wide, expression, columns)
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
        if chunk.filled.dtype == np.float32 and self.n_types < self.n_genes and not self.is_wide:
            return self._float32_product(chunk.filled, chunk.filled_columns)
        return self._product(chunk, self._scaled_rows)

    def solve_chunk(self, chunk: Chunk, product: Floats | None = None) -> tuple[Floats, Bools]:
        """Fit a chunk, given its `product` if the caller has a quicker way to it.

        Returns
        -------
        density
            (voxels, types), with exact zeros.
        fitted
            (voxels,): False, with zero density, where under half of the genes were measured.
        """
        if self._wide is not None:
            return self._solve_wide(self._wide, chunk.expression, chunk.columns)
        fitted = 2 * chunk.gaps.missing_counts <= self.n_genes
        density = self._solve(chunk, self.product(chunk) if product is None else product, fitted)
        return self._shared(density), fitted

    def _solve_wide(
        self, panel: WidePanel, expression: Floats, columns: Ints
    ) -> tuple[Floats, Bools]:
        density = np.zeros((len(expression), self.n_types))
        sensitivity, fitted = panel.solve(expression, columns, self._scales, density)
        doubtful = np.flatnonzero(sensitivity > GRAM_LIMIT)
        padding = (0, 0), (0, len(self.lengths) - self.n_types)
        # So few at a time that no gap is long enough to leave, which would copy the Gram matrix.
        for span in spans(len(doubtful), long_run(self.n_types) - 1):
            rows = doubtful[span]
            precise = expression[np.ix_(rows, columns)] * self._scales
            density[rows] = self._refine(precise, np.pad(density[rows], padding))[:, : self.n_types]
        return self._shared(density), fitted

    def _shared(self, density: Floats) -> Floats:
        """Share each group of twins' signal, and drop the padding."""
        density[:, self._twins] = density[:, self._first_twins] * self._twin_shares
        return np.ascontiguousarray(density[:, : self.n_types])

    @property
    def _gene_rows(self) -> Floats:
        return self._unit.T if self._wide is None else self._wide.gene_rows

    @cached_property
    def _float32_product(self) -> Float32Product:
        return Float32Product(self._scaled_rows, self._gram, self.lengths)

    @cached_property
    def _scaled_rows(self) -> Floats:
        plain = (self._scales == 1).all()
        return self._gene_rows if plain else self._gene_rows * self._scales[:, None]

    def _product(self, chunk: Chunk, gene_rows: Floats) -> Floats:
        with np.errstate(invalid="ignore", over="ignore"):
            values = take_columns(chunk.filled, chunk.filled_columns)
            product: Floats = values @ gene_rows * self.lengths
        return product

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
                density[doubtful] = self._refine(precise * self._scales, density[doubtful])
        return density

    def _refine(self, expression: Floats, density: Floats) -> Floats:
        """Go on from the true residual, which the Gram matrix only approximates."""
        everywhere = np.ones(len(expression), np.bool_)
        for _ in range(REFINEMENTS):
            residual = self._scan(expression - density * self.lengths @ self._gene_rows.T)
            gradients = self._product(residual, self._gene_rows)
            self._run_kernel(residual, gradients, everywhere, density, resume=True)
        signal = density * self.lengths
        density[signal < ROUNDING * signal.sum(axis=1, keepdims=True)] = 0
        return density

    def _scan(self, expression: Floats) -> Chunk:
        return Chunk.scan(expression, np.arange(self.n_genes), self.n_types)

    def _run_kernel(
        self, chunk: Chunk, product: Floats, wanted: Bools, density: Floats, *, resume: bool
    ) -> Floats:
        gaps, sensitivity = chunk.gaps, np.zeros(len(product))
        gram = self._gram if self._wide is None else self._wide.profiles.gram
        profiles = gram.copy() if gaps.kinds.any() else gram, self._gene_rows, self._to_unit
        events = gaps.starts, gaps.genes, gaps.kinds
        solve_voxels(product, profiles, events, wanted, resume, density, sensitivity)
        return sensitivity
