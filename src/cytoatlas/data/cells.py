"""The counts of single cells, in memory or on disk."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from cytoatlas.arrays import Floats, Ints
from cytoatlas.data.genes import positions_by_name
from cytoatlas.data.matrices import BLOCK_VALUES, Block, InMemory, Matrix, even_spans
from cytoatlas.data.scale import LARGEST_LOG
from cytoatlas.data.source import Source, fingerprint
from cytoatlas.errors import InputError, some

if TYPE_CHECKING:
    import pandas as pd

Result = TypeVar("Result")

SUMMED_REPEATS = "The counts of repeated genes were added up"
_STAGE = "Reading cells"


class Mapper(Protocol):
    """The part of `Runner` that reading needs."""

    def map(
        self, stage: str, work: Callable[[slice], Result], chunks: Sequence[slice]
    ) -> Iterator[Result]:
        """Yield ``work(chunk)`` in order."""


@dataclass(frozen=True, eq=False, repr=False)
class Cells:
    """The counts of many genes in each of many cells. A file is read as its parts are needed.

    Attributes
    ----------
    matrix
        The values as they are stored.
    names
        Of the cells, as given. They may repeat.
    stored_genes
        The gene of each of the matrix's columns, repeats included.
    annotations
        What else is known, with a row per cell.
    log_base
        If the matrix holds log(1 + x): its base. Reading undoes the logarithm.
    seemed_whole
        Whether it was taken for counts because the part that was looked at held integers.
    """

    matrix: Matrix
    names: tuple[str, ...]
    stored_genes: tuple[str, ...]
    annotations: "pd.DataFrame"
    source: Source
    log_base: float | None = None
    seemed_whole: bool = False

    @classmethod
    def from_matrix(cls, counts: Any, cells: Iterable[str], genes: Iterable[str]) -> "Cells":
        """Wrap (cells, genes) counts, dense or sparse. Do not change them afterwards."""
        source = Source("the cells")
        made = cls.checked(InMemory.of(counts, source.label), cells, genes, None, source)
        for span in made.matrix.spans():
            made.stored_block(span)
        return made

    @classmethod
    def checked(
        cls,
        matrix: Matrix,
        cells: Iterable[str],
        genes: Iterable[str],
        annotations: "pd.DataFrame | None",
        source: Source,
    ) -> "Cells":
        """Put the parts together, if they fit, and note any repeated genes."""
        import pandas as pd

        names, symbols = tuple(map(str, cells)), tuple(map(str, genes))
        if matrix.shape != (len(names), len(symbols)) or not all(matrix.shape):
            raise InputError(
                f"The counts of {source.label} are {matrix.shape[0]:,} x {matrix.shape[1]:,}, and "
                f"{len(names):,} cells and {len(symbols):,} genes are named."
            )
        if repeated := [g for g, at in positions_by_name(symbols).items() if len(at) > 1]:
            note = f"{SUMMED_REPEATS} ({len(repeated)}): {some(repeated)}."
            source = replace(source, notes=(*source.notes, note))
        table = pd.DataFrame(index=range(len(names))) if annotations is None else annotations
        return cls(matrix, names, symbols, table.set_axis(pd.Index(names)), source)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<Cells {self.source.label}: {len(self):,} cells x {len(self.genes):,} genes>"

    @cached_property
    def genes(self) -> tuple[str, ...]:
        """Unique names. A gene that is stored twice has the sum of its counts."""
        return tuple(dict.fromkeys(self.stored_genes))

    @property
    def are_counts(self) -> bool:
        """False where a logarithm had to be undone, which gives only scaled counts."""
        return self.log_base is None

    @cached_property
    def hash(self) -> str:
        """A fingerprint of the names and the counts, however they are stored."""
        parts = [hashlib.sha256() for _ in range(3)]
        for rows in map(self.rows, self.spans()):
            arrays = np.diff(rows.indptr), rows.indices, rows.data
            for digest, array, kind in zip(parts, arrays, ("<i4", "<i4", "<f8"), strict=True):
                digest.update(array.astype(kind).data)
        return fingerprint([self.names, self.genes, [part.hexdigest() for part in parts]], [])

    def spans(self) -> list[slice]:
        """Cut the cells into slices of a good size for `rows`."""
        spans = self.matrix.spans()
        if not self.matrix.by_gene:
            return spans
        # Each slice of cells then costs a pass over the file, so there are few.
        per_cell = -(-len(spans) * BLOCK_VALUES // len(self))
        return even_spans(np.arange(len(self) + 1) * per_cell, 16 * BLOCK_VALUES)

    def rows(self, span: slice) -> Block:
        """Return the counts of a slice of cells, as (cells, genes)."""
        start, stop, step = span.indices(len(self))
        if step != 1:
            raise InputError(f"Cells are read in slices without a step, not {span}.")
        span = slice(start, max(start, stop))
        if self.matrix.by_gene:
            parts = [self.stored_block(genes)[:, span] for genes in self.matrix.spans()]
            return self._merged(sparse.vstack(parts, format="csr").T.tocsr())
        return self._merged(self.stored_block(span))

    def select(self, gene_positions: ArrayLike, runner: Mapper | None = None) -> Block:
        """Return the counts of all cells, as (cells, these positions in `genes`)."""
        wanted = np.arange(len(self.genes))[np.asarray(gene_positions, np.intp)]
        if not self.matrix.by_gene:
            parts = self._each(lambda span: self.rows(span)[:, wanted], runner)
            return _tidy(sparse.vstack(parts, format="csr"))
        picks = self._merger[:, wanted]
        used = np.diff(picks.indptr) > 0
        parts = self._each(lambda s: self.stored_block(s)[np.flatnonzero(used[s])], runner)
        return _tidy((sparse.vstack(parts, format="csr").T @ picks[np.flatnonzero(used)]).tocsr())

    def totals(self, runner: Mapper | None = None) -> Floats:
        """Return each cell's count over all genes."""

        def add_up(span: slice) -> Floats:
            block = self.stored_block(span).astype(np.float64)
            return np.asarray(block.sum(axis=0 if self.matrix.by_gene else 1))

        if not self.matrix.by_gene:
            return np.concatenate(self._each(add_up, runner))
        return sum(self._stream(add_up, runner), np.zeros(len(self)))

    def stored_block(self, span: slice) -> Block:
        """Return a block of the matrix, checked and with any logarithm undone."""
        block = self.matrix.block(span)
        values = block.data
        low, high = values.min(initial=0), values.max(initial=0)
        if not (low >= 0 and high < np.inf):
            position = int((~np.isfinite(values) | (values < 0)).argmax())
            row = span.start + int(np.searchsorted(block.indptr, position, "right")) - 1
            cell, gene = (row, block.indices[position])[:: -1 if self.matrix.by_gene else 1]
            raise InputError(
                f"{self.source.label}: {self.stored_genes[gene]} in cell {self.names[cell]} is "
                f"{values[position]:.3g}. Counts cannot be negative, missing or infinite."
            )
        if self._is_on_another_scale(values, high):
            raise InputError(
                f"{self.source.label} mixes logarithms with counts. Put all cells on one scale."
            )
        if self.log_base is not None:
            values *= float(np.log(self.log_base))
            np.expm1(values, out=values)
        return block

    def _is_on_another_scale(self, values: Floats, high: float) -> bool:
        if high > LARGEST_LOG:
            return self.log_base is not None
        sample = values[:: len(values) // 1000 + 1]
        return self.seemed_whole and 2 * int(np.count_nonzero(sample % 1)) > len(sample)

    def _stream(self, work: Callable[[slice], Result], runner: Mapper | None) -> Iterator[Result]:
        spans = self.matrix.spans()
        return map(work, spans) if runner is None else runner.map(_STAGE, work, spans)

    def _each(self, work: Callable[[slice], Result], runner: Mapper | None) -> list[Result]:
        return list(self._stream(work, runner))

    def _merged(self, block: Block) -> Block:
        return _tidy(block @ self._merger if len(self.genes) < block.shape[1] else block)

    @cached_property
    def _merger(self) -> Block:
        """(stored genes, genes), with a 1 where they are the same."""
        position = {gene: i for i, gene in enumerate(self.genes)}
        columns: Ints = np.array([position[gene] for gene in self.stored_genes], np.int32)
        rows = np.arange(len(columns) + 1, dtype=np.int32)
        return sparse.csr_array((np.ones(len(columns), np.float32), columns, rows))


def _tidy(block: Any) -> Block:
    """Sort each row, and drop stored zeros."""
    tidy: Block = sparse.csr_array(block)
    tidy.sum_duplicates()
    tidy.eliminate_zeros()
    return tidy
