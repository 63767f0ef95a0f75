"""How each test refits a chunk of voxels, and what it tallies. This module loads numba."""

from collections.abc import Callable, Iterator
from typing import Any, Generic, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from cytoatlas.arrays import Bools, Floats, Ints, take_columns
from cytoatlas.engine.chunk import Chunk
from cytoatlas.engine.lanes import padded
from cytoatlas.engine.runner import one_blas_thread
from cytoatlas.engine.solver import Solver
from cytoatlas.engine.sparse_product import VoxelTiles
from cytoatlas.stability.chance import Chance
from cytoatlas.stability.halves import SplitHalves
from cytoatlas.stability.noise import MixingNoise
from cytoatlas.stability.overlaps import Overlaps
from cytoatlas.stability.subsampling import Subsampling
from cytoatlas.stability.tallies import add_halves, add_overlaps, relative_residuals
from cytoatlas.stability.trials import Arrays, Result, Test


class _Refits(Generic[Result]):
    """Reads chunks, and keeps each one's product with the fit's own profiles once it is known."""

    def __init__(self, result: Result) -> None:
        self._result = result
        self.fit, self.profiles = result.fit, result.fit.problem.profiles
        with one_blas_thread():
            self.whole = Solver(self.profiles)
        self._products: dict[int, Floats] = {}

    def chunk(self, rows: Ints) -> Chunk:
        problem = self.fit.problem
        return Chunk.scan(problem.block(rows), problem.columns, self.whole.n_types)

    def whole_product(self, rows: Ints, chunk: Chunk) -> Floats:
        if rows[0] not in self._products:
            self._products[rows[0]] = self.whole.product(chunk)
        return self._products[rows[0]]


def _tally_overlaps(
    result: Overlaps, rows: Ints, refits: Iterator[tuple[Floats, Bools]]
) -> tuple[Arrays, Arrays]:
    support, in_fit = result.fit.density[rows].toarray() > 0, result.fit.fitted[rows]
    parts = result.part_of_voxel[rows]
    density_sum, n_fitted, sums = np.zeros(support.shape), np.zeros(len(rows), np.uint16), []
    for density, fitted in refits:
        fitted &= in_fit
        n_fitted += fitted
        sums.append(np.zeros((len(result.parts) + 3, support.shape[1])))
        add_overlaps(density, fitted, support, parts, density_sum, sums[-1])
    by_trial = np.array(sums)
    return {"density_sum": density_sum, "n_fitted": n_fitted}, {
        "total": by_trial[:, 0],
        "supported": by_trial[:, 1],
        "squares": by_trial[:, 3:],
    }


class _SubsamplingTest(_Refits[Subsampling]):
    """Refits on some of the genes."""

    def draw(self, trial: int) -> tuple[Ints, Solver]:
        genes = self._result.gene_set(trial)
        return genes, Solver(self.profiles[:, genes])

    def tally(self, rows: Ints, trials: Iterator[tuple[Ints, Solver]]) -> tuple[Arrays, Arrays]:
        chunk = self.chunk(rows)
        refits = (solver.solve_chunk(chunk.subset(genes)) for genes, solver in trials)
        return _tally_overlaps(self._result, rows, refits)


class _Mixture(NamedTuple):
    """Noisy profiles as ``mixing @ profiles + rest``, with few entries in `rest`."""

    solver: Solver
    mixing: Floats
    rest: csr_array


class _NoiseTest(_Refits[MixingNoise]):
    """Refits with mixed profiles, whose product follows from the fit's own."""

    def draw(self, trial: int) -> _Mixture:
        mixing = self._result.mixing(trial)
        mixed = mixing @ self.profiles
        noisy, clipped = mixed.clip(min=0), (-mixed).clip(min=0)
        mostly_clipped = (mixed < 0).mean(axis=1, keepdims=True) > 0.5
        padding = padded(len(mixing)) - len(mixing)
        mixing = np.pad(np.where(mostly_clipped, 0, mixing), (0, padding))
        return _Mixture(Solver(noisy), mixing, csr_array(np.where(mostly_clipped, noisy, clipped)))

    def tally(self, rows: Ints, trials: Iterator[_Mixture]) -> tuple[Arrays, Arrays]:
        chunk = self.chunk(rows)
        whole, tiles = self.whole_product(rows, chunk), VoxelTiles(chunk)

        def refit(trial: _Mixture) -> tuple[Floats, Bools]:
            product = whole @ trial.mixing.T
            tiles.add_product(trial.rest, product)
            return trial.solver.solve_chunk(chunk, product)

        return _tally_overlaps(self._result, rows, map(refit, trials))


class _SplitHalfTest(_Refits[SplitHalves]):
    """Refits on two halves of the genes. One half's product is the whole less the other's."""

    def draw(self, trial: int) -> list[tuple[Ints, Solver]]:
        return [(genes, Solver(self.profiles[:, genes])) for genes in self._result.halves(trial)]

    def tally(
        self, rows: Ints, trials: Iterator[list[tuple[Ints, Solver]]]
    ) -> tuple[Arrays, Arrays]:
        chunk, in_fit = self.chunk(rows), self.fit.fitted[rows]
        counts, moments = np.zeros((len(rows), 3, self.whole.n_types), np.uint16), []
        for (genes, solver), (other_genes, other) in trials:
            half = chunk.subset(genes)
            product = solver.product(half)
            first, first_fitted = solver.solve_chunk(half, product)
            # The difference would be mostly rounding for a type that lies in the first half.
            balanced = (other.lengths >= 0.3 * self.whole.lengths).all()
            rest = self.whole_product(rows, chunk) - product if balanced else None
            second, second_fitted = other.solve_chunk(chunk.subset(other_genes), rest)
            moments.append(np.zeros((6, self.whole.n_types)))
            add_halves(first, second, in_fit & first_fitted & second_fitted, counts, moments[-1])
        return {"counts": counts}, {"moments": np.array(moments)}


class _ShuffleTest(_Refits[Chance]):
    """Refits with the panel's gene names shuffled."""

    def __init__(self, result: Chance) -> None:
        super().__init__(result)
        self._residual = result.fit.residual

    def draw(self, trial: int) -> Solver:
        return Solver(self.profiles[:, self._result.shuffle(trial)])

    def tally(self, rows: Ints, trials: Iterator[Solver]) -> tuple[Arrays, Arrays]:
        chunk, real = self.chunk(rows), self._residual[rows].astype(np.float64)
        values = take_columns(chunk.filled, chunk.filled_columns)
        squares = np.einsum("vg,vg->v", values, values, dtype=np.float64)
        by_type = self.fit.density[rows].astype(np.float64).T
        counted = self.fit.fitted[rows] & (squares > 0)
        n_as_good, residual_sum = np.zeros(len(rows), np.uint16), np.zeros(len(rows))
        histograms, weighted = [], []
        for solver in trials:
            product, residual = solver.product(chunk), np.empty(len(rows))
            relative_residuals(solver.solve_chunk(chunk, product)[0], product, squares, residual)
            n_as_good += residual <= real + 1e-6
            residual_sum += residual
            histograms.append(self._result.histogram(residual[counted]))
            weighted.append(by_type @ residual)
        by_voxel: Arrays = {"n_as_good": n_as_good, "residual_sum": residual_sum}
        by_voxel["n_counted"] = (counted * len(weighted)).astype(np.uint16)
        return by_voxel, {"histogram": np.array(histograms), "weighted": np.array(weighted)}


TESTS: dict[str, Callable[[Any], Test[Any]]] = {
    Subsampling.name: _SubsamplingTest,
    MixingNoise.name: _NoiseTest,
    SplitHalves.name: _SplitHalfTest,
    Chance.name: _ShuffleTest,
}
