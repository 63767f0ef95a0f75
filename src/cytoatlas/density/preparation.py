"""The default method's expression: gaps filled, cube roots, smoothed, less a floor per gene.

It depends on the atlas alone, so it is made once for each. docs/methods.md gives the reasons.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import eigh

from cytoatlas.arrays import Bools, Floats, Ints, read_only, spread_over
from cytoatlas.data.atlas import Atlas, Rows
from cytoatlas.density.neighbours import lines_along, smoothing_weights
from cytoatlas.engine.runner import Runner, one_blas_thread, spans

FLOOR_PERCENTILE = 5
GUIDE_FEATURES = 16
SMOOTHING_ROUNDS = 4
_GUIDE_GENES = 512  # bounds the time spent on finding edges
_SAMPLE_VOXELS = 4096

_known: "WeakKeyDictionary[Atlas, Prepared]" = WeakKeyDictionary()
_lock = threading.Lock()


@runtime_checkable
class OnDisk(Protocol):
    """Expression that is too large for memory, as what is made from it will be."""

    def scratch(self, blocks: list[slice], mask: Bools) -> Any:
        """Return float32 `Rows` of the same shape, as `io.scratch.Scratch` describes them."""


@dataclass(frozen=True, eq=False)
class Prepared:
    """Prepared expression, with one bit for each value that was measured."""

    expression: Rows
    measured_bits: Ints
    infinite: set[int]  # the columns that cannot be used

    def measured_counts(self, columns: Ints) -> Ints:
        """Return (voxels,): how many of these genes were measured."""
        wanted = np.zeros(32 * len(self.measured_bits), np.bool_)
        wanted[columns] = True
        words = np.packbits(wanted, bitorder="little").view("<u4")
        counts: Ints = np.bitwise_count(self.measured_bits & words[:, None]).sum(0, np.int32)
        return counts


def is_prepared(atlas: Atlas) -> bool:
    """Tell whether `prepare` would return at once."""
    return atlas in _known


def prepare(atlas: Atlas, measured: Rows, runner: Runner) -> Prepared:
    """Prepare an atlas's opened expression, or recall it."""
    if atlas not in _known:
        while not _lock.acquire(timeout=0.1):
            runner.report("Preparing the expression")
        try:
            if atlas not in _known:
                with one_blas_thread():
                    _known[atlas] = _Preparation(atlas, measured, runner).run()
        finally:
            _lock.release()
    return _known[atlas]


class _Preparation:
    """Works through the genes in blocks, each over the whole brain."""

    def __init__(self, atlas: Atlas, measured: Rows, runner: Runner) -> None:
        runner.report("Preparing the expression")
        # Imported here so that viewing a saved study never loads numba.
        from cytoatlas.engine import smoothing

        self._atlas, self._measured, self._runner, self._kernels = (
            atlas,
            measured,
            runner,
            smoothing,
        )
        self._lines = [lines_along(atlas.mask, axis) for axis in range(3)]
        self._blocks = spans(len(atlas.genes), smoothing.GENES)
        self._bits = np.empty((len(self._blocks), atlas.n_voxels), np.uint32)
        self._sample = slice(None, None, max(1, atlas.n_voxels // _SAMPLE_VOXELS))
        self._local, self._infinite = threading.local(), set[int]()

    def run(self) -> Prepared:
        atlas = self._atlas
        if not isinstance(self._measured, OnDisk):
            self._fill(matrix := np.empty((atlas.n_voxels, len(atlas.genes)), np.float32))
            return Prepared(read_only(matrix), self._bits, self._infinite)
        scratch = self._measured.scratch(self._blocks, atlas.mask)
        if (beside := scratch.recall()) is None:
            self._fill(scratch)
            beside = {"bits": self._bits, "infinite": np.array([*self._infinite], int)}
            scratch.keep(beside)
        return Prepared(scratch, beside["bits"], set(beside["infinite"].tolist()))

    def _fill(self, target: Any) -> None:
        guide, on_disk = self._guide(), not isinstance(target, np.ndarray)
        weights = [smoothing_weights(guide, *line) for line in self._lines]

        def finish(genes: slice) -> None:
            block, spare = self._roots(genes)
            for (pairs, _), shares in (
                list(zip(self._lines, weights, strict=True)) * SMOOTHING_ROUNDS
            ):
                self._kernels.average_neighbours(block, pairs, shares, spare)
                block, spare = spare, block
            floors = _floors(block[self._sample])
            into, first = (spare, 0) if on_disk else (target, genes.start)
            self._kernels.store_above(block, floors, into, first)
            if on_disk:
                target.write(genes, spare[:, : genes.stop - genes.start])

        self._each("Preparing the expression", finish, self._blocks)

    def _guide(self) -> Floats:
        """Return (voxels, features): the genes' main patterns, in which edges stand out."""
        most = _GUIDE_GENES // self._kernels.GENES
        chosen = [self._blocks[i] for i in spread_over(len(self._blocks), most)]
        parts = self._each(
            "Finding edges", lambda g: self._roots(g)[0][self._sample].copy(), chosen
        )
        sample = np.hstack(parts)
        sample -= sample.mean(axis=0)
        spread = sample.std(axis=0)
        scales = np.divide(1, spread, out=spread * 0, where=spread > 1e-5 * spread.max())
        sample *= scales
        strongest = [len(scales) - GUIDE_FEATURES, len(scales) - 1]
        axes = eigh(sample.T @ sample, subset_by_index=strongest)[1] * scales[:, None]
        work = list(zip(chosen, np.split(axes, len(chosen)), strict=True))
        guide = np.zeros((self._atlas.n_voxels, GUIDE_FEATURES), np.float32)
        for part in self._runner.map("Finding edges", lambda w: self._roots(w[0])[0] @ w[1], work):
            guide += part
        return guide

    def _roots(self, genes: slice) -> tuple[Floats, Floats]:
        """Return a block's roots with the gaps filled, and a spare block. Both are reused."""
        from cytoatlas.engine.jit import as_input

        atlas, kernels, width = self._atlas, self._kernels, self._kernels.GENES
        if not hasattr(self._local, "blocks"):
            self._local.blocks = np.empty((2, atlas.n_voxels, width), np.float32)
        (block, spare), source, first = self._local.blocks, self._measured, genes.start
        if not (isinstance(source, np.ndarray) and source.flags.c_contiguous):
            source, first = source[:, genes], 0
        bits, extremes = self._bits[genes.start // width], np.empty((2, width), np.float32)
        kernels.load_block(as_input(source), first, block, bits, extremes)
        if (infinite := (extremes[0] == -np.inf) | (extremes[1] == np.inf)).any():
            self._infinite.update(genes.start + np.flatnonzero(infinite))
            block[:, infinite] = np.where(np.isnan(block[:, infinite]), np.nan, 0)
        means, shifts = np.zeros((2, width), np.float32)
        if (extremes[0] < 0).any():  # from the floor and not the minimum, which is one voxel's
            shifts = np.fmax(-_floors(block[self._sample]), 0)
        kernels.take_roots(block, shifts, means)
        kernels.fill_gaps(block, bits, *self._lines[0], means)
        return block, spare

    def _each(self, stage: str, work: Callable[[slice], Any], blocks: list[slice]) -> list[Any]:
        return list(self._runner.map(stage, work, blocks))


def _floors(sample: Floats) -> Floats:
    """Return each column's low percentile among its measured values."""
    ordered = np.sort(sample.T)  # NaN goes last
    places = np.count_nonzero(ordered == ordered, axis=1) * FLOOR_PERCENTILE // 100
    return np.asarray(ordered[np.arange(len(ordered)), places])
