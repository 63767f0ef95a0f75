"""Read a volume of region labels with its region table."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cytoatlas.arrays import Ints
from cytoatlas.data.annotation import Annotation
from cytoatlas.data.regions import Ontology
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, some
from cytoatlas.io.files import PathLike, as_path, source_of
from cytoatlas.io.nifti import NiftiFile
from cytoatlas.io.regions import read_regions


def read_annotation(
    path: PathLike, regions: PathLike | None = None, *, runner: Runner | None = None
) -> Annotation:
    """Read a 3D NIfTI of region ids, in any axis order.

    Parameters
    ----------
    regions
        A table with columns id, acronym and name, and parent_id for a hierarchy. An id that it
        lacks becomes "Unknown region".
    """
    path = as_path(path)
    source, file = source_of(annotation=path, regions=regions), NiftiFile(path)
    if file.count != 1:
        raise InputError(f"{path.name} holds {file.count} volumes, but an annotation is one.")
    labels = _as_ids(file.read(runner or Runner())[..., 0], path.name)
    notes, ontology = [], Ontology([], path.name)
    if regions is not None:
        ontology = read_regions(regions)
        ids = np.unique(labels[labels != 0]).tolist()
        unknown = [region_id for region_id in ids if region_id not in ontology]
        if len(unknown) == len(ids) > 0 or len(unknown) > max(10, len(ids) / 4):
            raise InputError(
                f"{ontology.label} lacks {len(unknown)} of the {len(ids)} ids in {path.name} "
                f"({some(unknown)}). It is truncated, or belongs to another annotation."
            )
        if unknown:
            notes.append(f"Ids that {ontology.label} lacks ({len(unknown)}): {some(unknown)}.")
    source = replace(source, notes=tuple(notes), simulated=file.simulated)
    return Annotation(labels, file.grid, ontology, source)


def _as_ids(values: NDArray[Any], label: str) -> Ints:
    if values.dtype.kind == "f":
        values = np.where(np.isnan(values), 0, values)
        if not np.isfinite(values).all() or (values != np.rint(values)).any():
            raise InputError(f"{label} holds fractions, so it is not a volume of region ids.")
        if values.max() > 2 ** (np.finfo(values.dtype).nmant + 1):
            raise InputError(
                f"{label} stores ids up to {values.max():.0f} as {values.dtype.name}, which "
                "changes ids that large. Save it from its source as integers."
            )
    if values.min() < 0:
        raise InputError(f"{label} holds negative values, so it is not a volume of region ids.")
    return np.ascontiguousarray(values, np.min_scalar_type(int(values.max())))
