"""Read HDF5 files within limits: columns whole, and matrices a block at a time."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray
from scipy import sparse

from cytoatlas.arrays import Ints
from cytoatlas.data.matrices import (
    BLOCK_VALUES,
    Block,
    compress,
    dense_spans,
    even_spans,
    float_type,
)
from cytoatlas.errors import InputError
from cytoatlas.io.files import stamp

MAX_CELLS = 20_000_000
MAX_GENES = 500_000
MAX_PIECE = 1 << 29  # bytes in a column, or in one stored chunk
_MAX_PACKING = 2000  # gzip stays below 1,100 to 1
_FAULTS: tuple[Any, ...] = (
    *(OSError, KeyError, ValueError, TypeError, IndexError, AttributeError, RuntimeError),
    isal_zlib.error,
)


@contextmanager
def opened(path: Path) -> Iterator[h5py.File]:
    """Open a file, and name it in whatever goes wrong with its content."""
    try:
        with h5py.File(path, "r") as file:
            yield file
    except InputError:
        raise
    except BlockingIOError:
        raise InputError(f"{path.name} is being written by another program.") from None
    except _FAULTS as error:
        cause = "truncated" if "truncated" in str(error) else "damaged"
        raise InputError(f"{path.name} is {cause}: {error}") from None


def member(group: h5py.Group, key: str) -> Any:
    """Return a group or dataset, unless it is absurd or lies in another file."""
    where = f"{Path(group.file.filename).name}: {group.name.rstrip('/')}/{key}".replace(": /", ": ")
    link = group.get(key, getlink=True)
    if link is None:
        raise InputError(f"{where} is missing.")
    node = group[key] if isinstance(link, h5py.HardLink) else None
    if node is None or (isinstance(node, h5py.Dataset) and (node.external or node.is_virtual)):
        raise InputError(f"{where} is a link to data elsewhere, which is not followed.")
    if isinstance(node, h5py.Dataset):
        size = math.prod(node.shape or ()) * node.dtype.itemsize
        if size > 1 << 22 and size > _MAX_PACKING * node.id.get_storage_size():
            raise InputError(f"{where} claims {size:,} bytes, which the file does not hold.")
        if math.prod(node.chunks or ()) * node.dtype.itemsize > MAX_PIECE:
            raise InputError(f"{where} has too large chunks: the limit is {MAX_PIECE >> 20} MB.")
    return node


def read_column(dataset: h5py.Dataset) -> NDArray[Any]:
    """Read a whole dataset of names or annotations. Text comes as objects."""
    if dataset.size > MAX_CELLS + 1 or dataset.nbytes > MAX_PIECE:
        raise InputError(
            f"{Path(dataset.file.filename).name}: {dataset.name[1:]} is too large: the limits are "
            f"{MAX_CELLS:,} entries and {MAX_PIECE >> 20} MB."
        )
    is_text = h5py.check_string_dtype(dataset.dtype)
    return np.asarray((dataset.asstr("utf-8", "replace") if is_text else dataset)[()])


def check_shape(label: str, shape: Any) -> tuple[int, int]:
    """Return (cells, genes), unless they are too many or none."""
    cells, genes = map(int, shape)
    if not (0 < cells <= MAX_CELLS and 0 < genes <= MAX_GENES):
        raise InputError(
            f"{label} has {cells:,} cells and {genes:,} genes. It needs at least one of each, and "
            f"the limits are {MAX_CELLS:,} cells and {MAX_GENES:,} genes."
        )
    return cells, genes


@dataclass(frozen=True, eq=False)
class _OnDisk:
    """The file is opened for each block, so this can be pickled and shared by threads."""

    path: Path
    stamp: str | None
    key: str
    shape: tuple[int, int]
    by_gene: bool

    @contextmanager
    def _node(self) -> Iterator[Any]:
        if stamp(self.path) != self.stamp:
            raise InputError(f"{self.path} has changed or moved since it was opened.")
        with opened(self.path) as file:
            yield file[self.key]


@dataclass(frozen=True, eq=False)
class DenseOnDisk(_OnDisk):
    """A dataset of (cells, genes), or of (genes, cells) if `transposed`."""

    transposed: bool
    chunk: int

    @classmethod
    def of(cls, path: Path, dataset: h5py.Dataset, *, transposed: bool = False) -> "DenseOnDisk":
        """Describe a dataset, without reading it."""
        if dataset.ndim != 2 or dataset.dtype.kind not in "fiub":
            raise InputError(f"{path.name}: {dataset.name[1:]} is not a matrix of numbers.")
        order = -1 if transposed else 1
        shape = check_shape(path.name, dataset.shape[::order])
        chunks = (dataset.chunks or (1, shape[1])[::order])[::order]
        # A block is a whole number of chunks, across the side that keeps it small.
        by_gene = chunks[0] * shape[1] > max(4 * BLOCK_VALUES, chunks[1] * shape[0])
        chunk = min(chunks[by_gene], max(1, 8 * BLOCK_VALUES // shape[not by_gene]))
        return cls(path, stamp(path), dataset.name, shape, by_gene, transposed, chunk)

    def spans(self) -> list[slice]:
        """Cut the stored axis into blocks of a good size."""
        return dense_spans(self.shape[self.by_gene], self.shape[not self.by_gene], self.chunk)

    def block(self, span: slice) -> Block:
        """Read a span of the stored axis."""
        with self._node() as dataset:
            values = dataset[span] if self.transposed == self.by_gene else dataset[:, span].T
        return compress(values)


@dataclass(frozen=True, eq=False)
class SparseOnDisk(_OnDisk):
    """A group with the data, indices and indptr of a CSR matrix, or of a CSC one if `by_gene`."""

    starts: Ints

    @classmethod
    def of(cls, path: Path, group: h5py.Group, shape: Any, *, by_gene: bool) -> "SparseOnDisk":
        """Describe a group, and read only where its rows start."""
        size = check_shape(path.name, shape)
        data, indices = member(group, "data"), member(group, "indices")
        starts = read_column(member(group, "indptr")).astype(np.int64)
        lengths = np.diff(starts)
        if (
            starts.shape != (size[by_gene] + 1,)
            or not starts[0] == 0 <= lengths.min() <= lengths.max() <= size[not by_gene]
            or not starts[-1] <= min(len(data), len(indices))
            or (data.ndim, indices.ndim) != (1, 1)
            or data.dtype.kind not in "fiub"
            or indices.dtype.kind not in "iu"
        ):
            raise InputError(f"{path.name} is damaged: the parts of {group.name[1:]} do not fit.")
        return cls(path, stamp(path), group.name, size, by_gene, starts)

    def spans(self) -> list[slice]:
        """Cut the stored axis into blocks of a good size."""
        return even_spans(self.starts, BLOCK_VALUES)

    def block(self, span: slice) -> Block:
        """Read a span of the stored axis."""
        starts, width = self.starts[span.start : span.stop + 1], self.shape[not self.by_gene]
        first, last = int(starts[0]), int(starts[-1])
        with self._node() as group:
            data, indices = (_read_range(group[key], first, last) for key in ("data", "indices"))
        if indices.min(initial=0) < 0 or indices.max(initial=0) >= width:
            raise InputError(f"{self.path.name} is damaged: {self.key[1:]} points outside itself.")
        parts = (
            data.astype(float_type(data.dtype), copy=False),
            indices.astype(np.int32, copy=False),
            (starts - first).astype(np.int32 if last - first < 2**31 else np.int64),
        )
        return sparse.csr_array(parts, shape=(len(starts) - 1, width))


def _read_range(dataset: h5py.Dataset, start: int, stop: int) -> NDArray[Any]:
    """Read part of a vector. gzip is undone here, since HDF5 does so on one thread only."""
    only_gzip = dataset.compression == "gzip" and dataset.id.get_create_plist().get_nfilters() == 1
    if not only_gzip or start == stop:
        return np.asarray(dataset[start:stop])
    step, kind = dataset.chunks[0], dataset.dtype
    values = np.empty(stop - start, kind)
    for offset in range(start - start % step, stop, step):
        skipped, packed = dataset.id.read_direct_chunk((offset,))
        size = step * kind.itemsize
        plain = packed if skipped else isal_zlib.decompressobj().decompress(packed, size + 1)
        if len(plain) != size:
            raise ValueError(f"a chunk of {dataset.name[1:]} has the wrong size.")
        low, high = max(start, offset), min(stop, offset + step)
        values[low - start : high - start] = np.frombuffer(plain, kind)[
            low - offset : high - offset
        ]
    return values
