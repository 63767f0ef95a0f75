"""Fit blocks of voxels to one set of profiles."""

from functools import cached_property

import numpy as np

from cytoatlas.arrays import Bools, Floats, Ints, take_columns
from cytoatlas.engine.gaps import Gaps, split_gaps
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
    """

    def __init__(self, profiles: Floats) -> None:
        profiles = np.asarray(profiles, np.float64)
        self.n_types, self.n_genes = profiles.shape
        to_unit = inverse_lengths(profiles)
        self._own_columns, width = np.arange(self.n_genes), padded(self.n_types)
        self._gene_rows = aligned_zeros((self.n_genes, width))
        self._gene_rows[:, : self.n_types] = profiles.T * to_unit
        self._gram = np.matmul(self._gene_rows.T, self._gene_rows, aligned_zeros((width, width)))

        self._first_twin = first_alike(self._gram[: self.n_types, : self.n_types], IDENTICAL)
        later_twins = np.flatnonzero(self._first_twin != np.arange(self.n_types))
        self._has_twins = later_twins.size > 0
        self._gene_rows[:, later_twins] = self._gram[later_twins] = self._gram[:, later_twins] = 0
        self._to_density = to_unit / np.bincount(self._first_twin)[self._first_twin]

    @cached_property
    def _float32_product(self) -> Float32Product:
        return Float32Product(self._gene_rows, self._gram)

    def solve(self, expression: Floats, columns: Ints | None = None) -> tuple[Floats, Bools]:
        """Fit (voxels, genes), where NaN is not measured.

        Parameters
        ----------
        columns
            Where the profiles' genes lie in a wider expression, in rising order.

        Returns
        -------
        density
            (voxels, types), with exact zeros.
        fitted
            (voxels,): False, with zero density, where under half of the genes were measured.

        Raises
        ------
        FloatingPointError
            If the expression holds an infinity.
        """
        columns = self._own_columns if columns is None else columns
        density, fitted = self._solve_for_unit_profiles(expression, columns)
        density = density[:, self._first_twin] if self._has_twins else density[:, : self.n_types]
        density *= self._to_density
        return density, fitted

    def _solve_for_unit_profiles(self, expression: Floats, columns: Ints) -> tuple[Floats, Bools]:
        quick = expression.dtype == np.float32 and self.n_types < self.n_genes
        gradients, gaps = self._gradients(expression, columns, quick)
        fitted = 2 * gaps.missing_counts <= self.n_genes
        density = np.zeros(gradients.shape)
        sensitivity = self._run_kernel(gradients, gaps, fitted, density, resume=False)

        doubtful = np.flatnonzero(sensitivity > (FLOAT32_LIMIT if quick else GRAM_LIMIT))
        if doubtful.size:
            precise = expression[np.ix_(doubtful, columns)].astype(np.float64, copy=False)
            if quick:
                density[doubtful] = self._solve_for_unit_profiles(precise, self._own_columns)[0]
            else:
                density[doubtful] = self._refine(precise, density[doubtful])
        return density, fitted

    def _gradients(self, expression: Floats, columns: Ints, quick: bool) -> tuple[Floats, Gaps]:
        """Multiply by the unit profiles. Gaps show in the product, so clean data is not scanned."""
        if not np.isnan(expression[:: max(1, len(expression) // 2)].take(columns, axis=1)).any():
            gradients = self._product(expression, columns, quick)
            if np.isfinite(gradients[:, 0]).all():
                return gradients, Gaps.none(len(expression))
        filled, gaps = split_gaps(expression, columns, self.n_types)
        gradients = self._product(filled, self._own_columns, quick)
        if not np.isfinite(gradients[:, 0]).all():
            raise FloatingPointError("the expression holds an infinite value")
        return gradients, gaps

    def _product(self, expression: Floats, columns: Ints, quick: bool) -> Floats:
        if quick:
            return self._float32_product(expression, columns)
        with np.errstate(invalid="ignore", over="ignore"):
            return take_columns(expression, columns) @ self._gene_rows

    def _refine(self, expression: Floats, density: Floats) -> Floats:
        """Go on from the true residual, which the Gram matrix only approximates."""
        everywhere = np.ones(len(expression), np.bool_)
        for _ in range(REFINEMENTS):
            residual = expression - density @ self._gene_rows.T
            gradients, gaps = self._gradients(residual, self._own_columns, quick=False)
            self._run_kernel(gradients, gaps, everywhere, density, resume=True)
        density[density < ROUNDING * density.sum(axis=1, keepdims=True)] = 0
        return density

    def _run_kernel(
        self, gradients: Floats, gaps: Gaps, wanted: Bools, density: Floats, *, resume: bool
    ) -> Floats:
        gram = self._gram.copy() if gaps.kinds.any() else self._gram
        sensitivity = np.zeros(len(gradients))
        events = gaps.starts, gaps.genes, gaps.kinds
        solve_voxels(gradients, gram, self._gene_rows, events, wanted, resume, density, sensitivity)
        return sensitivity
