"""The cells' counts of the genes that they share with the atlas, read a chunk at a time."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from cytoatlas.arrays import Bools, Floats, Ints
from cytoatlas.data.cells import Cells
from cytoatlas.data.matrices import Block, InMemory
from cytoatlas.engine.runner import Runner, spans

CHUNK_CELLS = 512


class Survey(NamedTuple):
    """Each gene's mean count, which cells have a gene on, and the counts of a sample of those."""

    means: Floats
    have_gene_on: Bools
    sample: Block


@dataclass(frozen=True, eq=False)
class SharedCounts:
    """Some columns of `cells`, in the atlas's order."""

    cells: Cells
    columns: Ints

    @classmethod
    def of(cls, cells: Cells, genes: list[str], runner: Runner) -> "SharedCounts":
        """Choose genes. A file that is stored gene after gene cannot be streamed, so is held."""
        position = {gene: column for column, gene in enumerate(cells.genes)}
        columns = np.array([position[gene] for gene in genes])
        if not cells.matrix.by_gene:
            return cls(cells, columns)
        held = InMemory(cells.select(columns, runner))
        cells = replace(cells, matrix=held, stored_genes=tuple(genes), log_base=None)
        return cls(cells, np.arange(len(genes)))

    @property
    def chunks(self) -> list[slice]:
        """Slices of the cells that are read and scored together."""
        return spans(len(self.cells), CHUNK_CELLS)

    def sparse_rows(self, span: slice) -> Block:
        """Return (cells, genes)."""
        return self.cells.rows(span)[:, self.columns]

    def rows(self, span: slice) -> Floats:
        """Return (cells, genes), dense."""
        return as_dense(self.sparse_rows(span))

    def survey(self, threshold: float, sampled: Bools, runner: Runner) -> Survey:
        """Read all cells once, keeping those that are `sampled` and have a gene on."""

        def read(span: slice) -> tuple[Floats, Bools, Block]:
            block = self.sparse_rows(span)
            counts = as_dense(block)
            any_on = np.asarray((counts > threshold).any(axis=1))
            return counts.sum(axis=0), any_on, block[np.flatnonzero(any_on & sampled[span])]

        total, on, kept = np.zeros(len(self.columns)), [], []
        for sums, any_on, sample in runner.map("Reading cells", read, self.chunks):
            total += sums
            on.append(any_on)
            kept.append(sample)
        return Survey(total / len(self.cells), np.concatenate(on), sparse.vstack(kept, "csr"))


def as_dense(block: Any) -> Floats:
    """Return sparse counts as float64."""
    return np.asarray(block.toarray(), np.float64)
