"""How each test refits a chunk of voxels, and what it tallies. This module loads numba."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from cytoatlas.arrays import Bools, Floats, Ints, take_columns
from cytoatlas.density.design import Design
from cytoatlas.engine.chunk import Chunk
from cytoatlas.engine.jit import as_input
from cytoatlas.engine.lanes import padded
from cytoatlas.engine.moments import residual_sums, weighted_squares
from cytoatlas.engine.runner import Runner
from cytoatlas.engine.solver import Solver
from cytoatlas.engine.sparse import as_sparse
from cytoatlas.engine.sparse_product import VoxelTiles
from cytoatlas.stability.batches import Refits
from cytoatlas.stability.chance import Chance
from cytoatlas.stability.halves import Counts, SplitHalves
from cytoatlas.stability.noise import MixingNoise
from cytoatlas.stability.overlaps import Overlaps
from cytoatlas.stability.packing import Tallies
from cytoatlas.stability.subsampling import Subsampling
from cytoatlas.stability.tallies import add_halves, add_overlaps, relative_residuals


def _values(chunk: Chunk) -> Floats:
    return as_input(take_columns(chunk.filled, chunk.filled_columns))


def _tally_overlaps(
    test: Refits[Any, Any], rows: Ints, refits: Iterator[tuple[Floats, Bools]]
) -> tuple[Tallies, Tallies]:
    plan: Overlaps = test.plan
    support, in_fit = (test.density[rows] > 0).toarray(), plan.fit.fitted[rows]
    parts = plan.part_of_voxel[rows]
    density_sum, n_fitted, sums = np.zeros(support.shape), np.zeros(len(rows), np.uint16), []
    for density, fitted in refits:
        fitted &= in_fit
        n_fitted += fitted
        sums.append(np.zeros((len(plan.parts) + 3, support.shape[1])))
        add_overlaps(test.with_groups(density), fitted, support, parts, density_sum, sums[-1])
    by_trial = np.array(sums)
    by_type = {"total": by_trial[:, 0], "supported": by_trial[:, 1], "squares": by_trial[:, 3:]}
    return by_type | {"density_sum": density_sum}, {"n_fitted": n_fitted}


_OnGenes = tuple[Ints, Solver]


class _SubsamplingTest(Refits[Subsampling, _OnGenes]):
    """Refits on some of the genes."""

    def draw(self, trial: int) -> _OnGenes:
        genes = self.plan.gene_set(trial)
        return genes, self.design.on(genes).solver()

    def tally(
        self, rows: Ints, chunk: Chunk, trials: Iterator[_OnGenes]
    ) -> tuple[Tallies, Tallies]:
        refits = (solver.solve_chunk(chunk.subset(genes)) for genes, solver in trials)
        return _tally_overlaps(self, rows, refits)


class _Mixture(NamedTuple):
    """Noisy profiles as ``mixing @ profiles + rest - offsets``, with few entries in `rest`."""

    solver: Solver
    parts: tuple[Floats, csr_array, Floats] | None


class _NoiseTest(Refits[MixingNoise, _Mixture]):
    """Refits with mixed profiles. For few types, their product follows from the fit's own."""

    def draw(self, trial: int) -> _Mixture:
        mixing, weights = self.plan.mixing(trial), self.design.weights
        mixed = mixing @ self.design.levels
        solver = Design(noisy := mixed.clip(min=0), weights).solver()
        if solver.is_wide:
            return _Mixture(solver, None)
        mostly_clipped = (mixed < 0).mean(axis=1, keepdims=True) > 0.5
        rest = np.where(mostly_clipped, noisy, (-mixed).clip(min=0))
        padding = padded(len(mixing)) - len(mixing)
        mixing = np.pad(np.where(mostly_clipped, 0, mixing), (0, padding))
        offsets = np.pad(self.design.offset_of(rest), (0, padding))
        sparse = csr_array(rest if weights is None else rest * weights)
        return _Mixture(solver, (mixing, sparse, offsets))

    def tally(
        self, rows: Ints, chunk: Chunk, trials: Iterator[_Mixture]
    ) -> tuple[Tallies, Tallies]:
        tiles, weights = VoxelTiles(chunk), self.design.weights
        sums = None if weights is None else _values(chunk) @ weights

        def refit(trial: _Mixture) -> tuple[Floats, Bools]:
            if trial.parts is None:
                return trial.solver.solve_chunk(chunk)
            mixing, rest, offsets = trial.parts
            product = self.whole_product(rows, chunk) @ mixing.T
            tiles.add_product(rest, product)
            if sums is not None:
                product -= np.outer(sums, offsets)
            return trial.solver.solve_chunk(chunk, product)

        return _tally_overlaps(self, rows, map(refit, trials))


class _SplitHalfTest(Refits[SplitHalves, list[_OnGenes]]):
    """Refits on two halves of the genes."""

    def draw(self, trial: int) -> list[_OnGenes]:
        return [(genes, self.design.on(genes).solver()) for genes in self.plan.halves(trial)]

    def tally(
        self, rows: Ints, chunk: Chunk, trials: Iterator[list[_OnGenes]]
    ) -> tuple[Tallies, Tallies]:
        in_fit, width = self.plan.fit.fitted[rows], self.density.shape[1]
        counts, moments = np.zeros((3, len(rows), width), np.uint16), []
        for (genes, solver), (other_genes, other) in trials:
            half, product, rest = chunk.subset(genes), None, None
            if self._adds_up(solver, other):
                product = solver.product(half)
                rest = self.whole_product(rows, chunk) - product
            first, first_fitted = solver.solve_chunk(half, product)
            second, second_fitted = other.solve_chunk(chunk.subset(other_genes), rest)
            moments.append(np.zeros((6, width)))
            both = self.with_groups(first), self.with_groups(second)
            add_halves(*both, in_fit & first_fitted & second_fitted, counts, moments[-1])
        return dict(zip(Counts._fields, counts, strict=True)) | {"moments": np.array(moments)}, {}

    def _adds_up(self, first: Solver, second: Solver) -> bool:
        """Tell whether the second half's product can be had as the whole less the first's."""
        if self.design.weights is not None:  # each half has its own offset
            return False
        is_wide = any(solver.is_wide for solver in (self.whole, first, second))
        # The difference would be mostly rounding for a type that lies in the first half.
        return not is_wide and bool((second.lengths >= 0.3 * self.whole.lengths).all())


_Shuffle = tuple[Design, Solver]


class _ShuffleTest(Refits[Chance, _Shuffle]):
    """Refits with the panel's gene names shuffled. Each shuffle gets weights that suit it."""

    def __init__(self, plan: Chance) -> None:
        super().__init__(plan)
        self._residual = plan.fit.residual
        self._pilot = None if self.design.weights is None else plan.fit.problem.pilot()

    def draw(self, trial: int) -> _Shuffle:
        design = Design(
            self.design.levels.take(self.plan.shuffle(trial), axis=1), self.design.weights
        )
        design = (
            design if self._pilot is None else design.weighted_by(self._pilot, Runner(threads=1))
        )
        return design, design.solver()

    def tally(
        self, rows: Ints, chunk: Chunk, trials: Iterator[_Shuffle]
    ) -> tuple[Tallies, Tallies]:
        values, real = _values(chunk), self._residual[rows].astype(np.float64)
        squares = np.einsum("vg,vg->v", values, values, dtype=np.float64)
        by_type = self.density[rows].astype(np.float64).T
        # With a floor taken off, a faint voxel is only noise, so there each counts by its signal.
        votes = self.plan.fit.fitted[rows] * (np.sign if self._pilot is None else np.sqrt)(squares)
        n_as_good, residual_sum = np.zeros(len(rows), np.uint16), np.zeros(len(rows))
        histograms, weighted = [], []
        for trial in trials:
            residual = self._residuals(chunk, values, squares, *trial)
            n_as_good += residual <= real + 1e-6
            residual_sum += residual
            histograms.append(self.plan.histogram(residual, votes))
            weighted.append(by_type @ residual)
        rest: Tallies = {"n_as_good": n_as_good, "residual_sum": residual_sum}
        rest["votes"] = votes * len(weighted)
        return {"weighted": np.array(weighted)}, rest | {"histogram": np.array(histograms)}

    @staticmethod
    def _residuals(
        chunk: Chunk, values: Floats, squares: Floats, design: Design, solver: Solver
    ) -> Floats:
        if solver.is_wide:
            density = as_sparse(solver.solve_chunk(chunk)[0])
            measured = take_columns(chunk.expression, chunk.columns)
            sums = residual_sums(measured, density, design.levels, design.weights)
            return np.asarray(sums.by_voxel[0])
        if design.weights is not None:
            weighted_squares(values, design.weights, squares)
        product, residual = solver.product(chunk), np.empty(len(values))
        relative_residuals(solver.solve_chunk(chunk, product)[0], product, squares, residual)
        return residual


TESTS: dict[str, Callable[[Any], Refits[Any, Any]]] = {
    Subsampling.name: _SubsamplingTest,
    MixingNoise.name: _NoiseTest,
    SplitHalves.name: _SplitHalfTest,
    Chance.name: _ShuffleTest,
}
