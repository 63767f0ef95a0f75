"""Sources, annotations and atlases without their expression, as JSON and plain arrays."""

import json
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from cytoatlas.arrays import Ints, read_only
from cytoatlas.data.aliases import Aliases
from cytoatlas.data.annotation import Annotation
from cytoatlas.data.atlas import Atlas
from cytoatlas.data.grid import Grid
from cytoatlas.data.regions import Ontology, Region
from cytoatlas.data.source import Source
from cytoatlas.io.archive import Arrays


def describe_atlas(atlas: Atlas, known_hash: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the entries of an archive's description, and its arrays."""
    about = {"genes": atlas.genes, "hash": known_hash, "placed": atlas.grid.placed}
    description: dict[str, Any] = {"atlas": about | {"source": asdict(atlas.source)}}
    arrays: dict[str, Any] = {"mask": atlas.mask, "affine": atlas.grid.affine}
    if (annotation := atlas.annotation) is not None:
        arrays["labels"] = annotation.labels
        description["annotation"] = describe_regions(annotation)
        description["annotation"]["source"] = asdict(annotation.source)
    if atlas.aliases is not None:
        arrays["aliases"] = packed_aliases(atlas.aliases)
    return description, arrays


def saved_atlas(description: dict[str, Any], arrays: Arrays) -> Atlas:
    """Undo `describe_atlas`. The expression is empty."""
    saved, mask = description["atlas"], read_only(arrays["mask"])
    grid, annotation = Grid(mask.shape, arrays["affine"], saved["placed"]), None
    if labelled := description.get("annotation"):
        annotation = saved_annotation(labelled, arrays["labels"], grid, saved_source(labelled))
    genes, source = tuple(saved["genes"]), saved_source(saved)
    aliases = saved_aliases(arrays["aliases"]) if "aliases" in arrays else None
    return Atlas(np.empty((0, 0)), genes, mask, grid, annotation, source, saved["hash"], aliases)


def packed_aliases(aliases: Aliases) -> Ints:
    """Return the table's columns as the bytes of JSON."""
    return np.frombuffer(json.dumps(vars(replace(aliases))).encode(), np.uint8)


def saved_aliases(packed: Ints) -> Aliases:
    """Undo `packed_aliases`."""
    return Aliases(**json.loads(packed.tobytes()))


def describe_regions(annotation: Annotation) -> dict[str, Any]:
    """Return an annotation's region table."""
    regions = annotation.regions
    return {"regions": list(map(asdict, regions.values())), "regions_label": regions.label}


def saved_annotation(saved: dict[str, Any], labels: Ints, grid: Grid, source: Source) -> Annotation:
    """Join labels to what `describe_regions` gave."""
    regions = Ontology((Region(**row) for row in saved["regions"]), saved["regions_label"])
    return Annotation(labels, grid, regions, source)


def saved_source(saved: dict[str, Any]) -> Source:
    """Rebuild the entry "source"."""
    return Source(**with_tuples(saved["source"]))


def with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    """Turn JSON's lists back into tuples."""
    return {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
