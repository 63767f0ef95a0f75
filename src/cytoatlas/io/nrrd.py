"""NRRD files, of one volume or of many."""

import bz2
import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

import nrrd
import numpy as np
from isal import igzip

from cytoatlas.arrays import Floats
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.io.files import naming_read_faults
from cytoatlas.io.orientation import Turn
from cytoatlas.io.volume_file import DEFLATE_RATIO, MAX_HEADER_BYTES, Slabs, VolumeFile, data_file

_TO_RAS = {
    "right-anterior-superior": (1, 1, 1),
    "ras": (1, 1, 1),
    "left-anterior-superior": (-1, 1, 1),
    "las": (-1, 1, 1),
    "left-posterior-superior": (-1, -1, 1),
    "lps": (-1, -1, 1),
}
_MM_PER_UNIT = {"m": 1000, "cm": 10, "mm": 1, "um": 0.001, "micron": 0.001, "microns": 0.001}
_C_TYPES = {"char": "int8", "short": "int16", "int": "int32", "longlong": "int64"}
_GZIP, _BZIP2 = ("gzip", "gz"), ("bzip2", "bz2")


class NrrdFile(VolumeFile):
    """A NRRD file, or its detached header. Of four axes, the one with no direction lists genes."""

    def __init__(self, path: Path) -> None:
        with naming_read_faults(path), path.open("rb") as stream:
            start = io.BytesIO(stream.read(MAX_HEADER_BYTES))
        try:
            header = nrrd.read_header(start)
            self._sizes, dtype = header["sizes"].tolist(), _dtype(header)
            self._encoding = header["encoding"]
            steps = np.array(header.get("space directions", ()), np.float64)
        except (nrrd.NRRDError, LookupError, StopIteration, TypeError, ValueError) as error:
            raise InputError(f"{path.name} is not a NRRD file, or is damaged: {error}") from None
        skips = [key for key in header if key.endswith("skip") and header[key]]
        if self._encoding not in ("raw", *_GZIP, *_BZIP2) or skips:
            raise InputError(
                f"{path.name} uses {skips[0] if skips else self._encoding + ' encoding'}, which "
                "is not supported. Save it again as raw or gzip."
            )
        self._list_axis = 3
        if len(self._sizes) == len(steps) == 4 and np.isnan(steps).any():
            self._list_axis = int(np.argwhere(np.isnan(steps))[0, 0])
            steps = np.delete(steps, self._list_axis, axis=0)
        shape = list(self._sizes)
        shape += [shape.pop(self._list_axis)] if self._list_axis < 3 else []
        super().__init__(path, shape, dtype)

        detached = header.get("data file", header.get("datafile"))
        self._data, self._offset = (
            (data_file(path, detached), 0) if detached else (path, start.tell())
        )
        if self._encoding not in _BZIP2:
            ratio = DEFLATE_RATIO if self._encoding in _GZIP else 1
            self._require_room(self._data.stat().st_size * ratio)
        unit = _MM_PER_UNIT.get(next(iter(header.get("space units", ())), ""))
        remedy = "an anatomical space and space directions"
        self._orient(Turn(_affine(header, steps), shape, unit, path.name, remedy))

    @contextmanager
    def _values(self) -> Iterator[IO[bytes]]:
        with naming_read_faults(self._data), self._data.open("rb") as stream:
            stream.seek(self._offset)
            if self._encoding == "raw":
                yield stream
                return
            packing: Any = igzip if self._encoding in _GZIP else bz2
            with packing.open(stream, "rb") as unpacked:
                yield cast("IO[bytes]", unpacked)

    def slabs(self, runner: Runner) -> Slabs:
        """Yield slabs. Volumes that are interleaved, as ITK writes them, are read in one go."""
        if self._list_axis == 3:
            yield from super().slabs(runner)
            return
        with self._values() as stream:
            values = self._take(stream, math.prod(self._sizes), runner)
            stream.read(1)
        volumes = self._turn(
            np.moveaxis(values.reshape(self._sizes, order="F"), self._list_axis, 3)
        )
        for start in runner.each(f"Reading {self.label}", range(0, self.count, 16)):
            span = slice(start, min(start + 16, self.count))
            yield span, volumes[..., span]


def _dtype(header: dict[str, Any]) -> np.dtype[Any]:
    """Read NRRD's many spellings, such as "unsigned short int", "ushort" and "uint16_t"."""
    name = re.sub(r"^(un)?signed|^u|(?<=[tg])int$|_t$", "", header["type"].replace(" ", ""))
    name = {"float": "float32", **_C_TYPES}.get(name, name)
    dtype: np.dtype[Any] = np.dtype("u" * header["type"].startswith("u") + name)
    return dtype.newbyteorder(">" if header.get("endian") == "big" else "<")


def _affine(header: dict[str, Any], steps: Floats) -> Floats | None:
    signs = _TO_RAS.get(header.get("space", "").lower())
    origin = np.asarray(header.get("space origin", (0, 0, 0)), np.float64)
    if signs is None or steps.shape != (3, 3) or origin.shape != (3,):
        return None
    affine = np.eye(4)
    affine[:3] = np.diag(np.array(signs)) @ np.column_stack([steps.T, origin])
    return affine
