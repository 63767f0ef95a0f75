"""NIfTI files, turned to and from (ap, dv, lr)."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

import nibabel as nib
import numpy as np
from isal import igzip
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError
from numpy.typing import NDArray

from cytoatlas.data.grid import Grid
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.io.files import reading, writing
from cytoatlas.io.orientation import Turn
from cytoatlas.io.volume_file import DEFLATE_RATIO, Slabs, VolumeFile

SIMULATED = "simulated"
OUR_MARK = "cytoatlas"  # starts the header's description in the files written here
NOT_MEASURED = -1
_MM_PER_UNIT = {1: 1000.0, 2: 1.0, 3: 0.001}
_MOST_SHRUNK = {".nii": 1, ".gz": DEFLATE_RATIO}


class NiftiFile(VolumeFile):
    """A NIfTI file, plain or compressed."""

    def __init__(self, path: Path) -> None:
        image = _load_header(path)
        self._proxy = cast("Any", image.dataobj)
        super().__init__(path, image.shape, self._proxy.dtype)
        if ratio := _MOST_SHRUNK.get(path.suffix.lower()):
            self._require_room(path.stat().st_size * ratio)
        header = image.header
        self.description = str(header["descrip"].item().decode("latin-1"))
        self.simulated = self.description.startswith(OUR_MARK) and SIMULATED in self.description
        affine = image.affine if header["qform_code"] or header["sform_code"] else None
        unit = _MM_PER_UNIT.get(int(header["xyzt_units"]) & 7)
        self._orient(Turn(affine, image.shape, unit, path.name, "a qform or sform"))

    @contextmanager
    def _values(self) -> Iterator[IO[bytes]]:
        with reading(self.path) as stream:
            stream.seek(self._proxy.offset)
            yield stream

    def slabs(self, runner: Runner) -> Slabs:
        """Yield slabs with the header's scaling applied."""
        slope, intercept = np.float64(self._proxy.slope), self._proxy.inter
        for span, stored in super().slabs(runner):
            slab = stored if slope == 1 and intercept == 0 else stored * slope + intercept
            if slab is not stored and self.dtype.kind != "f":
                # Scaled integers only come near the two values that have a meaning.
                for exact in (NOT_MEASURED, 0):
                    slab[np.abs(slab - exact) <= abs(slope) / 2] = exact
            yield span, slab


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
        raise InputError(
            f"{path.name} is not a NIfTI file, or is damaged. Volumes may be .nii, .nii.gz, "
            ".nrrd, .mhd, .mha, or Allen's .zip or .raw."
        )
    return image
