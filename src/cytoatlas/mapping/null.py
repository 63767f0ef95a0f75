"""The null: cells whose evidence, with its on and off calls, is shuffled across the genes."""

from dataclasses import dataclass

import numpy as np

from cytoatlas.arrays import Bools, Ints
from cytoatlas.data.matrices import Block
from cytoatlas.data.source import fingerprint
from cytoatlas.engine.runner import Runner, spans
from cytoatlas.mapping.counts import CHUNK_CELLS, as_dense
from cytoatlas.mapping.search import Search

SHUFFLES, MOST_NULL_CELLS = 100, 10_000


def sample_cells(n_cells: int, seed: int) -> Bools:
    """Choose the cells to shuffle: all of them, unless they outnumber the null."""
    sampled = np.zeros(n_cells, np.bool_)
    chosen = min(n_cells, MOST_NULL_CELLS)
    sampled[np.random.default_rng(seed).choice(n_cells, chosen, replace=False)] = True
    return sampled


@dataclass(frozen=True, eq=False)
class Null:
    """Shuffles of the cells in `counts`, judged by their n-th highest scores for n in `ranks`."""

    search: Search
    counts: Block
    ranks: Ints
    seed: int

    def highest(self, runner: Runner) -> Ints:
        """Return (null cells, ranks) in ticks."""
        chunks = spans(min(SHUFFLES * self.counts.shape[0], MOST_NULL_CELLS), CHUNK_CELLS)
        parts = runner.spread("Scoring shuffled cells", self._score, chunks, self._identity)
        return np.concatenate([found for (found,) in parts])

    def _score(self, span: slice) -> tuple[Ints]:
        n_cells = self.counts.shape[0]
        turns = np.random.default_rng([self.seed, 1]).permutation(n_cells)
        sources = turns[np.arange(span.start, span.stop) % n_cells]
        evidence = self.search.scoring.evidence(as_dense(self.counts[sources]))
        shuffled = np.random.default_rng([self.seed, 2, span.start]).permuted(evidence, axis=1)
        return (self.search.highest(shuffled, self.ranks),)

    def _identity(self) -> str:
        counts = self.counts.data, self.counts.indices, self.counts.indptr
        return fingerprint([self.search.hash, self.seed], [self.ranks, *counts])
