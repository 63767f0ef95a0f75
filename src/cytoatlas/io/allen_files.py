"""The Allen Institute's grids, as it serves them: a zip, or a bare ``.raw`` taken out of one."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import ZipFile

import numpy as np

from cytoatlas.data.grid import ALLEN_SHAPE, ALLEN_STEP, Grid
from cytoatlas.errors import InputError, some
from cytoatlas.io.files import naming_read_faults, reading
from cytoatlas.io.metaimage import MetaImage
from cytoatlas.io.orientation import Turn
from cytoatlas.io.volume_file import MAX_HEADER_BYTES, VolumeFile

GRID = Grid.regular(ALLEN_SHAPE, ALLEN_STEP)
MAX_UNPACKED = 500_000_000  # the 25 µm annotation has 308 MB
OTHER_MEASURES = ("intensity", "density")
_DESCRIPTION = "data_set.xml"


class NoAdultGridError(InputError):
    """One of Allen's archives is whole, but holds no energy on the adult brain's grid."""


class ZippedVolume(MetaImage):
    """A MetaImage in a zip. It is read in place, so nothing is ever unpacked to disk."""

    def __init__(self, path: Path, *, labels: bool = False) -> None:
        self._labels = labels
        super().__init__(path)
        if _DESCRIPTION in self._sizes and not self.grid.is_allens:
            with _opened(path) as archive, archive.open(_DESCRIPTION) as description:
                age = re.search(rb"<age>([\w.]+)</age>", description.read(MAX_HEADER_BYTES))
            raise NoAdultGridError(
                f"{path.name} is not of the adult mouse brain"
                f"{f', but of the age {age[1].decode()}' if age else ''}: its grid is "
                f"{' x '.join(map(str, self._shape))}, and the adult's has {GRID}."
            )

    def _header(self, path: Path) -> bytes:
        with _opened(path) as archive:
            self._sizes = {member.filename: member.file_size for member in archive.infolist()}
            if sum(self._sizes.values()) > MAX_UNPACKED:
                raise InputError(
                    f"{path.name} unpacks to {sum(self._sizes.values()):,} bytes, and the limit "
                    f"is {MAX_UNPACKED:,}. If that is right, unpack it first."
                )
            self._header_name = self._choose(path.name)
            with archive.open(str(self._header_name)) as stream:
                return stream.read(MAX_HEADER_BYTES)

    def _choose(self, label: str) -> PurePosixPath:
        members = (PurePosixPath(name) for name in self._sizes)
        headers = [m for m in members if m.suffix == ".mhd" and not m.name.startswith(".")]
        wanted = "annotation" if self._labels else "energy"
        chosen = [header for header in headers if wanted in header.stem.lower()]
        known = (*OTHER_MEASURES, "energy", "annotation")
        if not chosen:  # a user's own zip may name its volume anything
            chosen = [h for h in headers if not any(word in h.stem.lower() for word in known)]
        if len(chosen) == 1:
            return chosen[0]
        if chosen:
            raise InputError(
                f"{label} holds {len(chosen)} volumes. Unpack it, and name its folder."
            )
        held = some([header.stem for header in headers] or self._sizes) or "nothing"
        remedy = "" if self._labels else " Allen serves it with include=energy."
        kind = NoAdultGridError if _DESCRIPTION in self._sizes else InputError
        raise kind(f"{label} holds no {wanted} volume, only {held}.{remedy}")

    def _data_size(self) -> int:
        self._member = str(self._header_name.parent / self._data_name)
        if self._member not in self._sizes:
            raise InputError(f"{self.label} lacks {self._data_name}, which its header names.")
        return self._sizes[self._member]

    @contextmanager
    def _data(self) -> Iterator[IO[bytes]]:
        with _opened(self.path) as archive, archive.open(self._member) as stream:
            yield stream


class BareGrid(VolumeFile):
    """Values with no header. Only their number can say that they are on Allen's grid."""

    def __init__(self, path: Path, *, labels: bool = False) -> None:
        super().__init__(path, GRID.shape, np.dtype("<u4" if labels else "<f4"))
        with naming_read_faults(path):
            size, expected = path.stat().st_size, 4 * math.prod(GRID.shape)
        if size != expected:
            raise InputError(
                f"{path.name} has no .mhd header beside it, and its {size:,} bytes are not the "
                f"{expected:,} of an Allen grid."
            )
        self._orient(Turn.of_axes("PIR", GRID.shape, GRID.voxel_size, path.name))

    @contextmanager
    def _values(self) -> Iterator[IO[bytes]]:
        with reading(self.path) as stream:
            yield stream


@contextmanager
def _opened(path: Path) -> Iterator[ZipFile]:
    with naming_read_faults(path):
        try:
            with ZipFile(path) as archive:
                if any(member.flag_bits & 1 for member in archive.infolist()):
                    raise InputError(f"{path.name} has a password. Unpack it first.")
                yield archive
        except NotImplementedError as error:
            raise InputError(f"{path.name} cannot be unpacked here: {error}.") from None
