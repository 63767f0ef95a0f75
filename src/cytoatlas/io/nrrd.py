"""NRRD files, turned to (ap, dv, lr)."""

from pathlib import Path
from typing import Any

import nrrd
import numpy as np
from numpy.typing import NDArray

from cytoatlas.arrays import Floats
from cytoatlas.data.grid import Grid
from cytoatlas.errors import InputError
from cytoatlas.io.files import reading
from cytoatlas.io.orientation import Turn

SUFFIXES = (".nrrd", ".nhdr")
_ALLEN_BOX_MM = (13.2, 8.0, 11.4)
_TO_RAS = {
    "right-anterior-superior": (1, 1, 1),
    "ras": (1, 1, 1),
    "left-anterior-superior": (-1, 1, 1),
    "las": (-1, 1, 1),
    "left-posterior-superior": (-1, -1, 1),
    "lps": (-1, -1, 1),
}
_MM_PER_UNIT = {"m": 1000, "cm": 10, "mm": 1, "um": 0.001, "micron": 0.001, "microns": 0.001}


def read_nrrd(path: Path) -> tuple[NDArray[Any], Grid]:
    """Return one volume, upright, and its grid."""
    with reading(path) as stream:
        try:
            header = nrrd.read_header(stream)
            values = nrrd.read_data(header, stream, str(path))
        except (nrrd.NRRDError, LookupError, StopIteration, ValueError) as error:
            raise InputError(f"{path.name} is not a NRRD file, or is damaged: {error}") from None
    if values.ndim != 3 or not values.size:
        raise InputError(f"{path.name} has the shape {values.shape}, so it is not one volume.")
    affine = _affine(header)
    unit = _MM_PER_UNIT.get(next(iter(header.get("space units", ())), ""))
    turn = Turn(affine, values.shape, unit, path.name, "an anatomical space and space directions")
    # Allen's files say LPS, but are upright as they are. Taken at their word, they have this box.
    box = np.multiply(turn.grid.shape, turn.grid.voxel_size) / 1000
    if turn.grid.shape == (*values.shape[1:], values.shape[0]) and np.allclose(
        np.roll(box, 1), _ALLEN_BOX_MM
    ):
        return values, Grid.regular(values.shape, np.roll(turn.grid.voxel_size, 1).tolist())
    return turn(values), turn.grid


def _affine(header: dict[str, Any]) -> Floats | None:
    signs = _TO_RAS.get(header.get("space", "").lower())
    steps = np.asarray(header.get("space directions", ()), np.float64)
    origin = np.asarray(header.get("space origin", (0, 0, 0)), np.float64)
    if signs is None or steps.shape != (3, 3) or origin.shape != (3,):
        return None
    affine = np.eye(4)
    affine[:3] = np.diag(np.array(signs)) @ np.column_stack([steps.T, origin])
    return affine
