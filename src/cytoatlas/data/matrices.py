"""Matrices of cells by genes, which are read a block at a time."""

from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cytoatlas.arrays import Ints, as_float_matrix
from cytoatlas.errors import InputError

Block: TypeAlias = "sparse.csr_array[Any, tuple[int, int]]"

BLOCK_VALUES = 1 << 21


class Matrix(Protocol):
    """Values of (cells, genes), wherever they live. It can be pickled."""

    @property
    def shape(self) -> tuple[int, int]:
        """(cells, genes)."""

    @property
    def by_gene(self) -> bool:
        """Whether it is stored gene after gene. Its blocks are then (some genes, all cells)."""

    def spans(self) -> list[slice]:
        """Cut the stored axis into blocks of a good size."""

    def block(self, span: slice) -> Block:
        """Read a span of the stored axis, as float32 or float64 that the caller may change."""


@dataclass(frozen=True, eq=False)
class InMemory:
    """A dense or compressed array, which is neither copied nor changed."""

    values: Any
    by_gene: bool = False

    @classmethod
    def of(cls, values: Any, label: str) -> "InMemory":
        """Wrap anything that holds (cells, genes)."""
        if not hasattr(values, "tocsr"):
            is_numeric = type(values) is np.ndarray and values.dtype.kind in "fiub"
            whole = is_numeric and values.ndim == 2 and values.size
            return cls(values if whole else as_float_matrix(values, label))
        if values.ndim != 2 or values.dtype.kind not in "fiub":
            raise InputError(f"Expected rows and columns of numbers in {label}.")
        return cls(sparse.csr_array(values))

    @property
    def shape(self) -> tuple[int, int]:
        """(cells, genes)."""
        return self.values.shape[0], self.values.shape[1]

    def spans(self) -> list[slice]:
        """Cut the cells into blocks of a good size."""
        if isinstance(self.values, sparse.csr_array):
            return even_spans(self.values.indptr, BLOCK_VALUES)
        return dense_spans(*self.shape)

    def block(self, span: slice) -> Block:
        """Copy some cells."""
        part = self.values[span]
        if isinstance(part, np.ndarray):
            return compress(part)
        block: Block = part.astype(float_type(part.dtype))
        return block


def compress(dense: NDArray[Any]) -> Block:
    """Copy a dense block to a sparse one, several times as fast as SciPy does."""
    dense = np.ascontiguousarray(dense)
    places = np.flatnonzero(dense != 0)
    starts = np.searchsorted(places, np.arange(len(dense) + 1) * dense.shape[1])
    data = dense.ravel()[places].astype(float_type(dense.dtype), copy=False)
    columns = (places % dense.shape[1]).astype(np.int32)
    return sparse.csr_array((data, columns, starts.astype(np.int32)), shape=dense.shape)


def float_type(stored: np.dtype[Any]) -> type[np.floating[Any]]:
    """Return the float that holds stored values exactly."""
    return np.float32 if np.can_cast(stored, np.float32) else np.float64


def even_spans(starts: Ints, size: int) -> list[slice]:
    """Cut rows into spans of about `size` values, given where each row starts and the last ends."""
    cuts = np.searchsorted(starts, np.arange(size, starts[-1], size))
    edges = np.unique([0, *cuts, len(starts) - 1]).tolist()
    return list(map(slice, edges, edges[1:]))


def dense_spans(rows: int, columns: int, multiple: int = 1) -> list[slice]:
    """Cut the rows of a dense matrix into spans, each a whole number of stored chunks."""
    step = max(1, BLOCK_VALUES // (columns * multiple)) * multiple
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]
