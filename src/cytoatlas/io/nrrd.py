"""NRRD files, turned to (ap, dv, lr)."""

from pathlib import Path
from typing import Any

import nrrd  # type: ignore[import-untyped, unused-ignore]
import numpy as np
from nibabel import orientations
from numpy.typing import NDArray

from cytoatlas.arrays import Floats
from cytoatlas.data.grid import Grid
from cytoatlas.errors import InputError
from cytoatlas.io.files import reading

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
    affine = _affine_in_mm(header, path)
    if np.allclose(np.abs(affine[:3, :3]) * values.shape, np.diag(_ALLEN_BOX_MM)):
        # Allen's files say LPS, but are upright as they are.
        return values, Grid.regular(values.shape, np.abs(np.diag(affine)[:3] * 1000).tolist())
    upright = orientations.axcodes2ornt(("P", "I", "R"))
    turn = orientations.ornt_transform(orientations.io_orientation(affine), upright)
    turned = orientations.apply_orientation(values, turn)
    placed = bool(affine[:3, 3].any())
    return turned, Grid(
        turned.shape, affine @ orientations.inv_ornt_aff(turn, values.shape), placed
    )


def _affine_in_mm(header: dict[str, Any], path: Path) -> Floats:
    signs = _TO_RAS.get(header.get("space", "").lower())
    steps = np.asarray(header.get("space directions", ()), np.float64)
    origin = np.asarray(header.get("space origin", (0, 0, 0)), np.float64)
    stated = signs and steps.shape == (3, 3) and origin.shape == (3,)
    if not stated or not np.isfinite([*steps, origin]).all() or np.linalg.matrix_rank(steps) < 3:
        raise InputError(
            f"{path.name} does not state its orientation, so left could not be told from right. "
            "Save it with an anatomical space and space directions."
        )
    # No brain has voxels of 10 mm, so with no unit those are µm.
    guess = 0.001 if np.linalg.norm(steps, axis=1).min() >= 10 else 1
    unit = _MM_PER_UNIT.get(next(iter(header.get("space units", ())), ""), guess)
    affine = np.eye(4)
    affine[:3] = np.diag(np.array(signs)) @ np.column_stack([steps.T, origin]) * unit
    return affine
