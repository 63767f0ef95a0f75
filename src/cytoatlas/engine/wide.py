"""Prepare a panel of thousands of types, and chunks of voxels, for `working_set.py`."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from cytoatlas.arrays import Bools, Floats, Ints
from cytoatlas.engine.jit import as_input, kernel
from cytoatlas.engine.runner import spans
from cytoatlas.engine.working_set import PUT_OFF, Profiles, solve_by_working_sets

BLOCK_VOXELS = 2048  # bounds the scratch space, whatever the caller passes
_STRIP = 256  # types


class WidePanel:
    """Solves for unit profiles, given as (padded types, genes), and what made them unit.

    The Gram matrix is filled on first use, by all threads that arrive, and only read after that.
    """

    def __init__(self, unit: Floats, to_unit: Floats) -> None:
        width, n_genes = unit.shape
        gram, deviations = np.empty((width, width)), np.empty((n_genes, width), np.float32)
        mean = (to_unit > 0) @ unit / (np.count_nonzero(to_unit) or 1)
        gene_rows, spreads = np.empty((n_genes, width)), np.empty(width)
        self._profiles = Profiles(unit, gene_rows, gram, mean, deviations, spreads, to_unit)
        self._transposition = _Once(partial(np.copyto, gene_rows, unit.T))
        self._strips = [_Once(partial(_fill, self._profiles, s)) for s in spans(width, _STRIP)]

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave out all that can be computed again."""
        return WidePanel, (self._profiles.unit, self._profiles.to_unit)

    @property
    def profiles(self) -> Profiles:
        """The profiles, with all but `gene_rows` filled in."""
        for wait in (False, True):
            for strip in self._strips:
                strip.run(wait=wait)
        return self._profiles

    @property
    def gene_rows(self) -> Floats:
        """The unit profiles as (genes, types). Few fits need them, so they are copied late."""
        self._transposition.run(wait=True)
        return self._profiles.gene_rows

    def solve(
        self, expression: Floats, columns: Ints, scales: Floats, density: Floats
    ) -> tuple[Floats, Bools]:
        """Fill (voxels, types) of zeros. Return each voxel's sensitivity, and if it was fitted."""
        genes = columns.astype(np.uint64)
        sensitivity, fitted = np.zeros(len(expression)), np.empty(len(expression), np.bool_)
        for rows in spans(len(expression), BLOCK_VOXELS):
            shape = rows.stop - rows.start, len(columns)
            values, rough, norms = np.empty(shape), np.empty(shape, np.float32), np.empty(shape[0])
            _measure(as_input(expression[rows]), genes, scales, values, rough, norms, fitted[rows])
            if not np.isfinite(norms).all():
                raise FloatingPointError("the expression holds an infinite value")
            norms *= fitted[rows]
            sensitivity[rows] = self._solve(values, rough, norms, density[rows])
        return sensitivity, fitted

    def _solve(self, values: Floats, rough: Floats, norms: Floats, density: Floats) -> Floats:
        """Solve from a float32 screen, and then from float64 products those that were put off."""
        profiles, sensitivity = self.profiles, np.zeros(len(values))
        screen, products, arrays = rough @ profiles.deviations, np.empty((0, 0)), tuple(profiles)
        solve_by_working_sets(values, screen, products, norms, arrays, density, sensitivity)
        if (put_off := sensitivity == PUT_OFF).any():
            products, norms = np.empty((len(values), len(profiles.unit))), norms * put_off
            filled = np.nan_to_num(values[put_off] / norms[put_off, None])
            products[put_off] = filled @ self.gene_rows
            solve_by_working_sets(values, screen, products, norms, arrays, density, sensitivity)
        return sensitivity


class _Once:
    """Work that the first thread to ask for it does."""

    def __init__(self, work: Callable[[], None]) -> None:
        self._work, self._lock, self._done = work, threading.Lock(), False

    def run(self, *, wait: bool) -> None:
        if self._lock.acquire(blocking=wait):
            try:
                if not self._done:
                    self._work()
                    self._done = True
            finally:
                self._lock.release()


def _fill(profiles: Profiles, types: slice) -> None:
    unit, gram = profiles.unit, profiles.gram
    np.matmul(unit[types], unit[types.start :].T, out=gram[types, types.start :])
    gram[types.stop :, types] = gram[types, types.stop :].T
    # Profiles have much in common. Without that part, float32's margin is several times smaller.
    deviations = unit[types] - profiles.mean
    profiles.deviations[:, types] = deviations.T
    profiles.spreads[types] = np.sqrt(np.einsum("tg,tg->t", deviations, deviations))


@kernel
def _measure(
    expression: Floats,
    columns: Ints,
    scales: Floats,
    values: Floats,
    rough: Floats,
    norms: Floats,
    fitted: Bools,
) -> None:
    """Scale the wanted genes. `rough` receives them at unit length, with 0 for gaps."""
    for voxel in range(len(values)):
        for gene in range(columns.size):
            values[voxel, gene] = expression[voxel, columns[gene]] * scales[gene]
        squares, n_missing = 0.0, 0
        for gene in range(columns.size):
            value = values[voxel, gene]
            squares += 0.0 if np.isnan(value) else value * value
            n_missing += np.isnan(value)
        norms[voxel], fitted[voxel] = np.sqrt(squares), 2 * n_missing <= columns.size
        inverse = 1 / norms[voxel] if squares > 0 else 0.0
        for gene in range(columns.size):
            value = values[voxel, gene]
            rough[voxel, gene] = 0.0 if np.isnan(value) else value * inverse
