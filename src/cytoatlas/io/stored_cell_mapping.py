"""Mapped cells, to and from an archive that needs neither the atlas's nor the cells' file."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cytoatlas.data.atlas import Atlas
from cytoatlas.data.cells import Cells
from cytoatlas.data.genes import GeneMatch
from cytoatlas.data.matrices import InMemory
from cytoatlas.errors import InputError
from cytoatlas.io.archive import Arrays, read_archive, write_archive
from cytoatlas.io.files import PathLike
from cytoatlas.io.stored_values import describe_atlas, saved_atlas, saved_source, with_tuples
from cytoatlas.mapping.binary import BinaryAtlas
from cytoatlas.mapping.counts import SharedCounts
from cytoatlas.mapping.levels import Thresholds
from cytoatlas.mapping.result import CellMapping, Placements, Settings
from cytoatlas.mapping.scorings import Scoring
from cytoatlas.mapping.space import TableAtlas

_BINARY = ("cutoffs", "are_given", "on", "gaps")
_WHOLE = "whole"  # marks whole numbers that may be missing, which are stored as floats


class _NotSaved:
    """Stands in for the expression."""

    def __getitem__(self, _: object) -> NoReturn:
        raise InputError("Saved cells keep only the binary atlas. Read the atlas from its files.")


def write(mapping: CellMapping, path: Path) -> None:
    """Write the placements, the binary atlas, and the cells' counts of the shared genes."""
    atlas, cells = mapping.atlas, mapping.cells
    description, arrays = describe_atlas(atlas, mapping.binary.hash)
    counts = cells.select(mapping.counts.columns)
    description |= {
        "hash": mapping.hash,
        "settings": asdict(mapping.settings),
        "genes": mapping.genes,
        "match": asdict(mapping.match),
        "cells": {"names": cells.names, "source": asdict(cells.source) | {"gene_ids": {}}},
    }
    arrays |= {
        "counts": counts.data,
        "count_genes": counts.indices,
        "count_starts": counts.indptr,
        "means": mapping.scoring.means,
        "level_scores": mapping.thresholds.scores,
        "level_voxels": mapping.thresholds.voxels,
        "null": mapping.null,
        **{name: getattr(mapping.binary, name) for name in _BINARY},
        **mapping.placed._asdict(),
    }
    description["annotations"] = []
    for number, (name, column) in enumerate(cells.annotations.items()):
        values, arrays[f"annotation_{number}"] = _plain(column)
        description["annotations"].append([str(name), values])
    if isinstance(atlas, TableAtlas):
        arrays["coordinates"], description["unit_um"] = atlas.coordinates, atlas.unit_um
    write_archive(path, description, arrays)


def read(path: Path, _expression: PathLike | Atlas | None = None) -> CellMapping:
    """Read a mapping. Its atlas has anatomy, and no expression beyond ``mapping.binary``."""
    with read_archive(path) as (description, arrays):
        atlas = replace(saved_atlas(description, arrays), expression=_NotSaved())
        if "coordinates" in arrays:
            table = {"coordinates": arrays["coordinates"], "unit_um": description["unit_um"]}
            parts = atlas.expression, atlas.genes, atlas.mask, atlas.grid, None, atlas.source
            atlas = TableAtlas(*parts, atlas.hash, **table)
        binary = BinaryAtlas(tuple(description["genes"]), *(arrays[name] for name in _BINARY))
        settings, cells = (
            Settings(**with_tuples(description["settings"])),
            _cells(description, arrays),
        )
        scoring = Scoring(
            settings.method, settings.threshold, arrays["means"], binary.shares, len(cells)
        )
        levels = arrays["level_scores"], arrays["level_voxels"]
        thresholds = Thresholds(*levels, scoring.tick, int(binary.eligible.sum()))
        placed = Placements(*(arrays[name] for name in Placements._fields))
        counts = SharedCounts(cells, np.arange(len(binary.genes)))
        match, null = GeneMatch(**description["match"]), arrays["null"]
        result = CellMapping(
            atlas, counts, match, binary, scoring, settings, thresholds, null, placed
        )
        if result.hash != description["hash"]:
            raise ValueError("its parts do not belong together")
        return result


def _cells(description: dict[str, Any], arrays: Arrays) -> Cells:
    names, genes = description["cells"]["names"], description["genes"]
    parts = arrays["counts"], arrays["count_genes"], arrays["count_starts"]
    counts = csr_array(parts, shape=(len(names), len(genes)))
    counts.check_format()
    annotations = pd.DataFrame(index=range(len(names)))
    for number, (name, values) in enumerate(description["annotations"]):
        saved = arrays[f"annotation_{number}"]
        if values == _WHOLE:
            annotations[name] = pd.array(saved, "Int64")
        else:
            annotations[name] = (
                saved if values is None else pd.Categorical.from_codes(saved, values)
            )
    return Cells.checked(
        InMemory(counts), names, genes, annotations, saved_source(description["cells"])
    )


def _plain(column: "pd.Series[Any]") -> tuple[list[str] | str | None, Any]:
    """Return numbers as they are, and anything else as its distinct texts and a code per cell."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub":
        return None, column.to_numpy()
    if column.dtype.kind in "fiu":
        return None if column.dtype.kind == "f" else _WHOLE, column.to_numpy(
            np.float64, na_value=np.nan
        )
    groups = pd.Categorical(column)
    codes, texts = pd.factorize(np.array(list(map(str, groups.categories)), object))
    return list(texts), np.append(codes, -1).astype(np.int32)[groups.codes]
