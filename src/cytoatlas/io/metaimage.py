"""MetaImage files: a text header (``.mhd``) with its values (``.raw``), or both in one."""

import io
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from cytoatlas.errors import InputError
from cytoatlas.io.files import naming_read_faults
from cytoatlas.io.memory import require_memory
from cytoatlas.io.orientation import FROM_LPS, Turn
from cytoatlas.io.volume_file import DEFLATE_RATIO, MAX_HEADER_BYTES, VolumeFile, data_file

_TYPES = {
    "CHAR": "i1",
    "SHORT": "i2",
    "INT": "i4",
    "LONG": "i4",
    "LONG_LONG": "i8",
    "UCHAR": "u1",
    "USHORT": "u2",
    "UINT": "u4",
    "ULONG": "u4",
    "ULONG_LONG": "u8",
    "FLOAT": "f4",
    "DOUBLE": "f8",
}
_SYNONYMS = {
    **dict.fromkeys(["Position", "Origin"], "Offset"),
    **dict.fromkeys(["Orientation", "Rotation"], "TransformMatrix"),
    "ElementByteOrderMSB": "BinaryDataByteOrderMSB",
}


class MetaImage(VolumeFile):
    """One volume. As in ITK, the matrix says how it lies, and AnatomicalOrientation is ignored."""

    def __init__(self, path: Path) -> None:
        start = io.BytesIO(self._header(path))
        fields = _fields(start)
        try:
            shape = [int(size) for size in fields["DimSize"].split()]
            order = ">" if _is_set(fields, "BinaryDataByteOrderMSB") else "<"
            dtype = np.dtype(order + _TYPES[fields["ElementType"].removeprefix("MET_")])
            self._data_name = fields["ElementDataFile"]
            if len(shape) != 3 or fields.get("ElementNumberOfChannels", "1") != "1":
                raise ValueError("it must hold one 3D volume")
            affine = _affine(fields)
        except (KeyError, ValueError) as error:
            cause = f"no {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{path.name} is not a usable MetaImage header: {cause}.") from None
        super().__init__(path, shape, dtype)
        self._offset = start.tell() if self._data_name == "LOCAL" else 0
        self._compressed = _is_set(fields, "CompressedData")
        self._size = math.prod(shape) * dtype.itemsize
        room = self._data_size() - self._offset
        self._require_room(room * DEFLATE_RATIO if self._compressed else room)
        if not self._compressed and "HeaderSize" in fields:  # the values end the file
            self._offset += room - self._size
        elif not self._compressed and room > self._size:
            raise InputError(
                f"{path.name} describes {self._size:,} bytes, but {self._data_name} has {room:,}."
            )
        self._orient(Turn(affine, shape, None, path.name, "a TransformMatrix"))

    def _header(self, path: Path) -> bytes:
        with naming_read_faults(path), path.open("rb") as stream:
            return stream.read(MAX_HEADER_BYTES)

    def _data_size(self) -> int:
        return self._data_path().stat().st_size

    @contextmanager
    def _data(self) -> Iterator[IO[bytes]]:
        with naming_read_faults(path := self._data_path()), path.open("rb") as stream:
            yield stream

    def _data_path(self) -> Path:
        if self._data_name == "LOCAL":
            return self.path
        # Allen's pairs are all called energy, so users rename both, but leave the header as it is.
        renamed = self.path.with_suffix(Path(self._data_name).suffix or ".raw")
        return renamed if renamed.is_file() else data_file(self.path, self._data_name)

    @contextmanager
    def _values(self) -> Iterator[IO[bytes]]:
        with self._data() as stream:
            stream.seek(self._offset)
            if not self._compressed:
                yield stream
                return
            require_memory(2 * self._size, self.label, "Save it without compression.")
            yield io.BytesIO(zlib.decompressobj().decompress(stream.read(), self._size + 1))


def _fields(header: IO[bytes]) -> dict[str, str]:
    fields = {}
    for line in header:
        key, _, value = (part.strip() for part in line.decode(errors="replace").partition("="))
        fields[_SYNONYMS.get(key, key)] = value
        if key == "ElementDataFile":  # always the last
            break
    return fields


def _is_set(fields: dict[str, str], key: str) -> bool:
    return fields.get(key, "").lower() == "true"


def _affine(fields: dict[str, str]) -> np.ndarray | None:
    if "TransformMatrix" not in fields:
        return None
    directions = np.array(fields["TransformMatrix"].split(), np.float64).reshape(3, 3).T
    affine = np.eye(4)
    affine[:3, :3] = directions * np.array(fields["ElementSpacing"].split(), np.float64)
    affine[:3, 3] = np.array(fields.get("Offset", "0 0 0").split(), np.float64)
    return np.asarray(FROM_LPS @ affine)
