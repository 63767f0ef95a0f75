"""What all volume formats share: after a header, values with the first axis running fastest."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from cytoatlas.data.grid import Grid
from cytoatlas.engine.runner import Runner, spans
from cytoatlas.errors import InputError
from cytoatlas.io.memory import require_memory
from cytoatlas.io.orientation import Turn

MAX_VOXELS = 2_000_000_000
MAX_VOLUMES = 1_000_000
MAX_HEADER_BYTES = 1 << 20
DEFLATE_RATIO = 1032  # the most that gzip, zip and zlib can shrink anything by
_SLAB_BYTES = 1 << 24

Slabs = Iterator[tuple[slice, NDArray[Any]]]


class Volumes(Protocol):
    """Volumes on one grid, in one file or in many.

    Attributes
    ----------
    grid
        After turning it upright.
    count
        The number of volumes: 1 for a 3D file.
    simulated
        Whether this program wrote them from made-up data.
    """

    label: str
    grid: Grid
    count: int
    dtype: np.dtype[Any]
    simulated: bool

    def slabs(self, runner: Runner) -> Slabs:
        """Yield a few volumes at a time, as their span and an (ap, dv, lr, n) array."""


class VolumeFile(ABC):
    """A file's header, and its volumes on request."""

    simulated = False

    def __init__(self, path: Path, shape: Sequence[int], dtype: np.dtype[Any]) -> None:
        self.path, self.label, self.dtype = path, path.name, dtype
        self._shape = shape = tuple(map(int, shape))
        self.count = math.prod(shape[3:])
        if len(shape) < 3 or min(shape) < 1 or dtype.kind not in "iuf":
            raise InputError(f"{path.name} holds {shape} of {dtype}, not volumes.")
        if math.prod(shape[:3]) > MAX_VOXELS or self.count > MAX_VOLUMES:
            raise InputError(
                f"{path.name} is too large: the limit is {MAX_VOXELS:,} voxels, and "
                f"{MAX_VOLUMES:,} volumes."
            )

    def _orient(self, turn: Turn) -> None:
        self._turn, self.grid = turn, turn.grid

    def _require_room(self, room: int) -> None:
        """Refuse a header that promises more bytes than its file can hold."""
        if math.prod(self._shape) * self.dtype.itemsize > room:
            raise InputError(f"{self.label} is truncated: it ends before its data does.")

    @abstractmethod
    def _values(self) -> AbstractContextManager[IO[bytes]]:
        """Open the stream of values, at the first one."""

    def slabs(self, runner: Runner) -> Slabs:
        """Yield a few volumes at a time, as their span and an (ap, dv, lr, n) array."""
        voxels = math.prod(self.grid.shape)
        parts = spans(self.count, max(1, _SLAB_BYTES // (voxels * self.dtype.itemsize)))
        with self._values() as stream:
            for span in runner.each(f"Reading {self.label}", parts):
                values = self._take(stream, (span.stop - span.start) * voxels, runner)
                yield span, self._turn(values.reshape((*self._shape[:3], -1), order="F"))
            stream.read(1)  # a compressed file's checksum is tested at its end

    def read(self, runner: Runner) -> NDArray[Any]:
        """Return all of it as (ap, dv, lr, n)."""
        slabs = [slab for _, slab in self.slabs(runner)]
        return slabs[0] if len(slabs) == 1 else np.concatenate(slabs, axis=3)

    def read_one(self, runner: Runner) -> NDArray[Any]:
        """Return its only volume as (ap, dv, lr)."""
        if self.count != 1:
            raise InputError(f"{self.label} holds {self.count} volumes, but one is needed.")
        return self.read(runner)[..., 0]

    def _take(self, stream: IO[bytes], count: int, runner: Runner) -> NDArray[Any]:
        size = count * self.dtype.itemsize
        if size > _SLAB_BYTES:
            require_memory(size, self.label, "Use a coarser volume.")
        data = np.empty(size, np.uint8)
        for part in spans(size, _SLAB_BYTES):
            runner.check()
            if len(piece := stream.read(part.stop - part.start)) < part.stop - part.start:
                raise EOFError
            data[part] = np.frombuffer(piece, np.uint8)
        return data.view(self.dtype)


def data_file(header: Path, name: str) -> Path:
    """Find the file of values that a header names."""
    path = header.parent / name
    if not path.is_file():
        raise InputError(f"{header.name} is only a header, and its values, {name}, are missing.")
    return path
