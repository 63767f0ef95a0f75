"""Open a volume in any format, or many of them as one series."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cytoatlas.engine.runner import Runner, spans
from cytoatlas.errors import InputError
from cytoatlas.io.allen_files import BareGrid, ZippedVolume
from cytoatlas.io.metaimage import MetaImage
from cytoatlas.io.nifti import NiftiFile
from cytoatlas.io.nrrd import NrrdFile
from cytoatlas.io.volume_file import Slabs, VolumeFile

_SUFFIX = re.compile(r"\.(nii(\.gz|\.bz2)?|nrrd|nhdr|mhd|mha|raw|zip)$", re.IGNORECASE)
_SLAB_VALUES = 1 << 22


def open_volumes(path: Path, *, labels: bool = False) -> VolumeFile:
    """Read a file's header. `labels` says what to look for in Allen's files: ids, or energy."""
    suffix = path.suffix.lower()
    if suffix == ".raw" and (header := _header_of(path)):
        return open_volumes(header)
    if suffix in (".nrrd", ".nhdr"):
        return NrrdFile(path)
    if suffix in (".mhd", ".mha"):
        return MetaImage(path)
    if suffix in (".zip", ".raw"):
        return (ZippedVolume if suffix == ".zip" else BareGrid)(path, labels=labels)
    return NiftiFile(path)


def stem(path: Path) -> str:
    """Return a volume's name without its format's ending."""
    return _SUFFIX.sub("", path.name)


def volumes_in(folder: Path) -> list[Path]:
    """List a folder's volumes, and Allen's unpacked ones a level down, with 2 before 10."""
    try:
        entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}.") from None
    found = {entry for entry in entries if _SUFFIX.search(entry.name) and entry.is_file()}
    found = {path for path in found if path.suffix.lower() != ".raw" or not _header_of(path)}
    for entry in entries:  # a zip that also lies there unpacked counts once
        if (entry / "energy.mhd").is_file() and Path(f"{entry}.zip") not in found:
            found.add(entry / "energy.mhd")
    return sorted(found, key=lambda path: re.sub(r"\d+", _padded, str(path).casefold()) + str(path))


class Series:
    """Files of one volume each, on one grid."""

    def __init__(self, paths: Sequence[Path], label: str, runner: Runner) -> None:
        self._files = [open_volumes(path) for path in runner.each(f"Checking {label}", paths)]
        first = self._files[0]
        for file in self._files:
            if file.count != 1:
                raise InputError(
                    f"{file.label} holds {file.count} volumes, but each file of {label} must hold "
                    "one gene. To read that file, name it and not its folder."
                )
            file.grid.require_same(first.grid, file.label, first.label)
        self.label, self.grid, self.count = label, first.grid, len(paths)
        self.dtype: np.dtype[Any] = np.result_type(*{held_as(f.dtype) for f in self._files})
        self.simulated = any(file.simulated for file in self._files)

    def slabs(self, runner: Runner) -> Slabs:
        """Yield a few volumes at a time, unpacked on several threads."""
        per_slab = _SLAB_VALUES // math.prod(self.grid.shape)
        if not per_slab:  # several of this size at once could fill the memory
            for position in runner.each(f"Reading {self.label}", range(self.count)):
                yield slice(position, position + 1), self._files[position].read(Runner())
            return

        def read(span: slice) -> tuple[slice, NDArray[Any]]:
            slab = np.empty((*self.grid.shape, span.stop - span.start), self.dtype, order="F")
            for position, file in enumerate(self._files[span]):
                runner.check()
                slab[..., position] = file.read_one(Runner(threads=1))
            return span, slab

        yield from runner.map(f"Reading {self.label}", read, spans(self.count, per_slab))


def held_as(dtype: np.dtype[Any]) -> type:
    """Return the floats in which values of this type are held."""
    return np.float64 if dtype.kind == "f" and dtype.itemsize > 4 else np.float32


def _header_of(raw: Path) -> Path | None:
    return next((p for end in (".mhd", ".nhdr") if (p := raw.with_suffix(end)).is_file()), None)


def _padded(number: re.Match[str]) -> str:
    return number[0].zfill(20)
