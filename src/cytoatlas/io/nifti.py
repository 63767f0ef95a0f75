"""NIfTI files, turned to and from (ap, dv, lr)."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import nibabel as nib
import numpy as np
from isal import igzip
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError
from numpy.typing import NDArray

from cytoatlas.data.grid import Grid
from cytoatlas.engine.runner import Runner, spans
from cytoatlas.errors import InputError
from cytoatlas.io.files import reading, writing
from cytoatlas.io.orientation import Turn

SIMULATED = "simulated"
OUR_MARK = "cytoatlas"  # starts the header's description in the files written here
MAX_VOXELS = 2_000_000_000
_SLAB_BYTES = 1 << 24
_MM_PER_UNIT = {1: 1000.0, 2: 1.0, 3: 0.001}


class NiftiFile:
    """A NIfTI file's header, and its volumes on request.

    Attributes
    ----------
    grid
        After turning it upright.
    count
        The number of volumes: 1 for a 3D file.
    step
        The spacing of the values, if they are stored as scaled integers, and otherwise 0.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        image = _load_header(path)
        self._proxy = cast("Any", image.dataobj)
        self.dtype: np.dtype[Any] = self._proxy.dtype
        self.count = math.prod(image.shape[3:])
        if len(image.shape) < 3 or min(image.shape) < 1 or self.dtype.kind not in "iuf":
            raise InputError(f"{path.name} holds {image.shape} of {self.dtype}, not volumes.")
        if math.prod(image.shape[:3]) > MAX_VOXELS:
            raise InputError(f"{path.name} is too large: the limit is {MAX_VOXELS:,} voxels.")
        self._scaled = (self._proxy.slope, self._proxy.inter) != (1, 0)
        self.step = abs(self._proxy.slope) if self._scaled and self.dtype.kind != "f" else 0.0
        self.description = str(image.header["descrip"].item().decode("latin-1"))

        header = image.header
        affine = image.affine if header["qform_code"] or header["sform_code"] else None
        unit = _MM_PER_UNIT.get(int(header["xyzt_units"]) & 7)
        self._turn = Turn(affine, image.shape, unit, path.name, "a qform or sform")
        self.grid = self._turn.grid

    @property
    def simulated(self) -> bool:
        """Whether this program wrote the file from made-up data."""
        return self.description.startswith(OUR_MARK) and SIMULATED in self.description

    def slabs(self, runner: Runner) -> Iterator[tuple[slice, NDArray[Any]]]:
        """Yield a few volumes at a time, as their span and an (ap, dv, lr, n) array."""
        volume_bytes = math.prod(self.grid.shape) * self.dtype.itemsize
        parts = spans(self.count, max(1, _SLAB_BYTES // volume_bytes))
        with reading(self.path) as stream:
            stream.read(self._proxy.offset)
            for span in runner.each(f"Reading {self.path.name}", parts):
                size = (span.stop - span.start) * volume_bytes
                if len(data := stream.read(size)) < size:
                    raise EOFError
                slab = np.frombuffer(data, self.dtype).reshape(
                    (*self._proxy.shape[:3], -1), order="F"
                )
                if self._scaled:
                    slab = slab * np.float64(self._proxy.slope) + self._proxy.inter
                yield span, self._turn(slab)
            stream.read(1)  # a compressed file's checksum is tested at its end

    def read(self, runner: Runner) -> NDArray[Any]:
        """Return all of it as (ap, dv, lr, n)."""
        return np.concatenate([slab for _, slab in self.slabs(runner)], axis=3)


def write_nifti(
    path: Path, volume: NDArray[Any], grid: Grid, description: str, *, step: float | None = None
) -> None:
    """Write (ap, dv, lr[, n]) as ``.nii.gz``. With `step`, integers stand for its multiples."""
    image = nib.Nifti1Image(volume, grid.affine, dtype=volume.dtype)
    image.set_qform(grid.affine, "scanner")
    image.set_sform(grid.affine, "scanner")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = f"{OUR_MARK} {description}".encode()[:79]
    if step is not None:
        image.header.set_slope_inter(step, 0)
    with writing(path) as stream:
        stream.write(igzip.compress(image.to_bytes(), mtime=0))


def _load_header(path: Path) -> nib.Nifti1Image:
    with reading(path) as stream:
        start = stream.read(352)
        try:
            image = nib.load(path)
        except (ImageFileError, HeaderDataError, ValueError) as error:
            if len(start) < 352 and ".nii" in path.name.lower():
                raise EOFError from error
            image = None
    if not isinstance(image, nib.Nifti1Image):
        raise InputError(f"{path.name} is not a NIfTI file (.nii or .nii.gz), or is damaged.")
    return image
