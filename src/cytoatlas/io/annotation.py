"""Read a volume of region labels with its region table."""

from dataclasses import replace
from functools import partial
from os import PathLike as OsPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cytoatlas.arrays import Ints
from cytoatlas.data.annotation import Annotation
from cytoatlas.data.atlas import Atlas
from cytoatlas.data.grid import Grid
from cytoatlas.data.regions import Ontology
from cytoatlas.data.resample import ID_BITS, labels_on, resampling_note
from cytoatlas.data.source import Source
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, some
from cytoatlas.io.brainglobe import BrainGlobeAtlas, names_an_atlas, read_brainglobe
from cytoatlas.io.files import PathLike, as_path, source_of
from cytoatlas.io.regions import read_regions
from cytoatlas.io.volume_file import Volumes
from cytoatlas.io.volumes import open_volumes


def read_annotation(
    path: PathLike | BrainGlobeAtlas,
    regions: PathLike | None = None,
    *,
    like: Atlas | Volumes | None = None,
    runner: Runner | None = None,
) -> Annotation:
    """Read a volume of region ids, in any axis order.

    Parameters
    ----------
    path
        NIfTI, NRRD, MetaImage or Allen's zip; or a BrainGlobe atlas or its name, which brings its
        own regions.
    regions
        A table with columns id, acronym and name, and parent_id for a hierarchy; or Allen's JSON
        ontology. An id that it lacks becomes "Unknown region".
    like
        An atlas on whose grid it must lie. A finer annotation is resampled to it by majority.
    """
    runner = runner or Runner()
    listed = None if regions is None else read_regions(regions)
    values, grid, ontology, source = _read_labels(path, regions, runner)
    labels, notes = _as_ids(values, source.label), []
    if like is not None:
        owner = like.source.label if isinstance(like, Atlas) else like.label
        each = partial(runner.each, f"Resampling {source.label}")
        coarse = labels_on(labels, grid, like.grid, source.label, owner, each)
        if coarse is not labels:
            notes.append(resampling_note(source.label, grid))
            labels, grid = coarse, like.grid
    labels = np.ascontiguousarray(labels, np.min_scalar_type(int(labels.max())))
    if listed is not None:
        ontology = listed
        notes += _check_ids(labels, ontology, source.label)
    return Annotation(labels, grid, ontology, replace(source, notes=tuple(notes)))


def _read_labels(
    given: PathLike | BrainGlobeAtlas, regions: PathLike | None, runner: Runner
) -> tuple[NDArray[Any], Grid, Ontology, Source]:
    if not isinstance(given, str | OsPath):
        if not isinstance(given, BrainGlobeAtlas):
            raise InputError(f"An annotation must be a file, not a {type(given).__name__}.")
        labels, grid, ontology = read_brainglobe(given)
        return labels, grid, ontology, Source(ontology.label)
    path = as_path(given)
    source = source_of(annotation=path, regions=regions)
    if names_an_atlas(path):
        runner.report(f"Opening {path.name} with BrainGlobe")
        return *read_brainglobe(path.name), source
    file = open_volumes(path, labels=True)
    source = replace(source, simulated=file.simulated)
    return file.read_one(runner), file.grid, Ontology([], path.name), source


def _check_ids(labels: Ints, ontology: Ontology, label: str) -> list[str]:
    ids = np.unique(labels[labels != 0]).tolist()
    unknown = [region_id for region_id in ids if region_id not in ontology]
    if len(unknown) == len(ids) > 0 or len(unknown) > max(10, len(ids) / 4):
        raise InputError(
            f"{ontology.label} lacks {len(unknown)} of the {len(ids)} ids in {label} "
            f"({some(unknown)}). It is truncated, or belongs to another annotation."
        )
    note = f"Ids that {ontology.label} lacks ({len(unknown)}): {some(unknown)}."
    return [note] if unknown else []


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
    if int(values.max()) >> ID_BITS:
        raise InputError(f"{label} has ids above the limit of {2**ID_BITS - 1:,}.")
    return values.astype(np.uint32) if values.dtype.kind == "f" else values
