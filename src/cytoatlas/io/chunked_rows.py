"""Expression in a Zarr array, read as it is needed.

The chunks that `write_atlas` makes are uncompressed, so any run of rows is one read from each
file, with no decoding. Zarr would give NaN for a chunk that is missing; here each tile of a chunk
is checked against its sum.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cytoatlas.arrays import Bools, Floats
from cytoatlas.data.source import fingerprint
from cytoatlas.engine.runner import spans
from cytoatlas.errors import InputError
from cytoatlas.io.scratch import Scratch

CHUNK_ROWS, CHUNK_GENES, TILE_ROWS = 8192, 32, 64


def tile_sums(chunk: Floats) -> NDArray[np.uint64]:
    """Add up each tile's bytes as 64-bit words, wrapping round."""
    sums: NDArray[np.uint64] = chunk.reshape(len(chunk) // TILE_ROWS, -1).view("<u8").sum(axis=1)
    return sums


def open_group(path: Path) -> Any:
    """Open a Zarr folder for reading."""
    import zarr

    return zarr.open_group(path, mode="r", use_consolidated=False)


def damaged(path: Path, cause: object) -> InputError:
    """Say that an atlas cannot be trusted."""
    return InputError(f"{path.name} is damaged, or was changed after it was written ({cause}).")


class ChunkedRows:
    """A (voxels, genes) array on disk. It is safe in threads, and pickles as its path.

    Attributes
    ----------
    known_hash
        The atlas's stored hash, if the array is as it was written and so can be checked.
    """

    def __init__(self, path: Path, expected_hash: str | None = None) -> None:
        self.path = path
        try:
            group = open_group(path)
            self._array = array = group["expression"]
            self.shape, self.dtype = array.shape, np.dtype(array.dtype)
            layout = array.metadata.to_dict()
            plain = (
                list(layout.get("codecs", ())) == [_PLAIN]
                and layout["chunk_key_encoding"] == _KEYS
                and array.chunks[0] % TILE_ROWS == 0
                and array.chunks[1] == CHUNK_GENES
            )
            self._height = array.chunks[0]
            self._sums = group["checksums"][:] if plain and "checksums" in group else None
            self.known_hash = None if self._sums is None else group.attrs["cytoatlas"].get("hash")
        except FileNotFoundError:
            raise InputError(f"{path} does not exist here.") from None
        except (LookupError, OSError, RuntimeError, TypeError, ValueError) as error:
            raise damaged(path, error) from None
        if expected_hash not in (None, self.known_hash):
            raise damaged(path, "it is another atlas now")

    def __reduce__(self) -> tuple[type, tuple[Path, str | None]]:
        return ChunkedRows, (self.path, self.known_hash)

    def __deepcopy__(self, _: object) -> "ChunkedRows":
        return self

    def __getitem__(self, index: Any, /) -> Floats:
        rows, columns = index if isinstance(index, tuple) else (index, slice(None))
        if np.ndim(columns) == 0 and not isinstance(columns, slice):
            return self[rows, [columns]][..., 0]
        if np.ndim(rows) == 0 and not isinstance(rows, slice):
            return self[[rows], columns][0, :]
        rows, columns = self._numbers(rows, 0), self._numbers(columns, 1)
        if (np.diff(rows) <= 0).any() or (np.diff(columns) <= 0).any():
            (rows, down), (columns, across) = map(np.unique_inverse, (rows, columns))
            return self[rows, columns][np.ix_(down, across)]
        result = np.empty((len(rows), len(columns)), self.dtype)
        self.read_into(result, rows, columns)
        return result

    def read_into(self, result: Floats, rows: NDArray[Any], columns: NDArray[Any]) -> None:
        """Fill an array with rising rows and rising columns."""
        if self._sums is None:
            try:
                result[:] = self._array.oindex[rows, columns]
            except (OSError, RuntimeError, ValueError) as error:
                raise damaged(self.path, error) from None
            return
        by_file = [
            (file, there, _within(columns[there] % CHUNK_GENES))
            for file, there in _runs(columns // CHUNK_GENES)
        ]
        for down, here in _runs(rows // self._height):
            first, last = (rows[here][[0, -1]] // TILE_ROWS).tolist()
            buffer = np.empty(((last + 1 - first) * TILE_ROWS, CHUNK_GENES), self.dtype)
            wanted = _within(rows[here] - first * TILE_ROWS)
            offset = (first * TILE_ROWS - down * self._height) * buffer[0].nbytes
            if offset == 0:
                for across, _, _ in by_file:
                    _read_ahead(f"{self.path}/expression/c/{down + 1}/{across}")
            for across, there, genes in by_file:
                self._read(f"expression/c/{down}/{across}", offset, buffer)
                if not np.array_equal(tile_sums(buffer), self._sums[across, first : last + 1]):
                    raise damaged(self.path, f"chunk {down}/{across} fails its checksum")
                result[here, there] = buffer[wanted][:, genes]

    def scratch(self, blocks: list[slice], mask: Bools) -> Scratch:
        """Make room on disk for an array of this shape, made from this one and a mask."""
        content = self.known_hash and fingerprint([self.known_hash], [mask])
        return Scratch.create(self.shape[0], blocks, content)

    def row_spans(self) -> list[slice]:
        """Cut the rows into runs that are quick to read."""
        return spans(
            self.shape[0], min(self._height, 2048) if self._sums is not None else self._height
        )

    def _read(self, name: str, offset: int, buffer: Floats) -> None:
        try:
            with open(f"{self.path}/{name}", "rb") as file:  # noqa: PTH123 - a Path costs more than the read
                file.seek(offset)
                if file.readinto(buffer.data) < buffer.nbytes:
                    raise damaged(self.path, f"{name} is cut short")
        except OSError as error:
            raise damaged(self.path, f"{name}: {error.strerror}") from None

    def _numbers(self, index: Any, axis: int) -> NDArray[Any]:
        size = self.shape[axis]
        if isinstance(index, slice):
            return np.arange(*index.indices(size))
        given = np.asarray(index)
        numbers = np.flatnonzero(given) if given.dtype == np.bool_ else given.astype(np.intp)
        if numbers.size and not -size <= numbers.min() <= numbers.max() < size:
            raise IndexError(f"An index is out of range for {size} entries.")
        return np.asarray(numbers % size)


_PLAIN = {"name": "bytes", "configuration": {"endian": "little"}}
_KEYS = {"name": "default", "configuration": {"separator": "/"}}


def _read_ahead(name: str) -> None:
    """Have the system fetch a chunk that is likely to be next, while this one is worked on."""
    if hasattr(os, "posix_fadvise"):
        with suppress(OSError), open(name, "rb", buffering=0) as file:  # noqa: PTH123
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_WILLNEED)


def _runs(keys: NDArray[Any]) -> list[tuple[int, slice]]:
    """Return each value of a rising array, with where it lies."""
    starts = np.flatnonzero(np.diff(keys, prepend=-1)).tolist()
    ends = [*starts[1:], len(keys)]
    return [(int(keys[a]), slice(a, b)) for a, b in zip(starts, ends, strict=False)]


def _within(numbers: NDArray[Any]) -> slice | NDArray[Any]:
    """Turn rising numbers into a slice where they adjoin, which spares a copy."""
    first, last = int(numbers[0]), int(numbers[-1])
    return slice(first, last + 1) if last + 1 - first == len(numbers) else numbers
