"""Cut a hierarchy at a level, so that each annotated voxel lies in exactly one part."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from cytoatlas.arrays import Ints, read_only
from cytoatlas.data.annotation import Annotation, split_keys
from cytoatlas.data.regions import Region
from cytoatlas.errors import InputError

Level = str | int | Sequence[str | int] | None

MAJOR_DIVISIONS = ("CTX", "OLF", "HIP", "RHP", "STR", "PAL", "TH", "HY", "MB", "P", "MY", "CB")


@dataclass(frozen=True, eq=False)
class Partition:
    """Regions that do not overlap.

    Attributes
    ----------
    parts
        In the region table's order. One that has lost voxels to another is named "X, other".
    index
        (ap, dv, lr): each voxel's position in `parts`, or -1 outside the annotation.
    of_label
        The same for each of the annotation's `label_ids`.
    """

    parts: tuple[Region, ...]
    index: Ints
    of_label: Ints


def partition(annotation: Annotation, level: Level = None) -> Partition:
    """Give each voxel to its nearest ancestor on a level, or else to the top of its tree.

    Parameters
    ----------
    level
        None for the annotation's own labels, "major" for the major divisions, a depth (the
        root is 0), or a list of regions.
    """
    return _cut(annotation, frozenset(_ids_on_level(annotation, level)))


def parse_level(text: str) -> Level:
    """Read a level as it is typed: nothing, "major", a depth, or regions with commas."""
    if text.strip().casefold() == "major":
        return "major"
    return int(text) if text.strip().isdecimal() else split_keys(text)


@lru_cache(maxsize=8)
def _cut(annotation: Annotation, chosen: frozenset[int]) -> Partition:
    regions, label_ids = annotation.regions, annotation.label_ids
    owners = [
        next((i for i in reversed(lineage) if i in chosen), lineage[0])
        for lineage in map(regions.lineage, label_ids.tolist())
    ]
    owner_ids = set(owners)
    divided = {ancestor for i in owner_ids for ancestor in regions.lineage(i)[:-1]}
    parts = tuple(
        replace(region, name=f"{region.name}, other") if region.id in divided else region
        for region in regions.values()
        if region.id in owner_ids
    )
    position = {part.id: i for i, part in enumerate(parts)}
    of_label = np.array([position[owner] for owner in owners], np.int32)
    index = np.append(of_label, np.int32(-1))[annotation.label_index]
    return Partition(parts, read_only(index), read_only(of_label))


def _ids_on_level(annotation: Annotation, level: Level) -> set[int]:
    regions = annotation.regions
    if level is None:
        return set(regions)
    if isinstance(level, str) and level.casefold() == "major":
        divisions = {i for i, region in regions.items() if region.acronym in MAJOR_DIVISIONS}
        if regions.root is None:
            return divisions
        # Beside them stand the root's children that hold none of them, such as fibre tracts.
        above = {ancestor for i in divisions for ancestor in regions.lineage(i)}
        return divisions | {i for i in regions if len(regions.lineage(i)) == 2 and i not in above}
    if isinstance(level, int | np.integer):
        if level < 0:
            raise InputError(f"A level's depth cannot be negative, as {level} is.")
        return {i for i in regions if len(regions.lineage(i)) <= level + 1}
    return {region.id for region in annotation.find_all(level)}
