"""A volume of region labels, with the regions' names."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cytoatlas.arrays import Bools, Ints, read_only
from cytoatlas.data.grid import Grid, Hemisphere
from cytoatlas.data.regions import Ontology, Region
from cytoatlas.data.source import Source
from cytoatlas.errors import InputError

RegionKeys = str | int | Sequence[str | int]


@dataclass(frozen=True, eq=False, repr=False)
class Annotation:
    """Which region each voxel belongs to.

    Attributes
    ----------
    labels
        (ap, dv, lr) region ids; 0 is outside the annotation.
    regions
        Has an entry for every label. Those that the table lacks are "Unknown region".
    """

    labels: Ints
    grid: Grid
    regions: Ontology
    source: Source

    def __post_init__(self) -> None:
        object.__setattr__(self, "labels", read_only(self.labels))
        if not self.label_ids.size:
            raise InputError(f"{self.source.label} labels no voxel: it is 0 everywhere.")
        unknown = [Region.unknown(i) for i in self.label_ids.tolist() if i not in self.regions]
        if unknown:
            regions = Ontology([*self.regions.values(), *unknown], self.regions.label)
            object.__setattr__(self, "regions", regions)

    def __repr__(self) -> str:
        return f"<Annotation {self.source.label}: {self.label_ids.size} labels, {self.grid}>"

    @cached_property
    def label_ids(self) -> Ints:
        """The ids that occur in the volume, sorted."""
        return np.unique(self.labels[self.labels != 0])

    @cached_property
    def label_index(self) -> Ints:
        """(ap, dv, lr): each voxel's position in `label_ids`, or -1 outside the annotation."""
        positions = np.searchsorted(self.label_ids, self.labels).astype(np.int32)
        return read_only(np.where(self.labels != 0, positions, -1))

    @cached_property
    def hemisphere(self) -> Hemisphere:
        """The side that it covers. One-sided annotations may stray a little over the middle."""
        left = self.grid.hemisphere_mask("left")[self.labels != 0].mean()
        return "left" if left > 0.95 else "right" if left < 0.05 else "both"

    def require_side(self, hemisphere: Hemisphere) -> None:
        """Refuse the side that a one-sided annotation only strays into."""
        if {hemisphere, self.hemisphere} == {"left", "right"}:
            raise InputError(f"{self.source.label} covers only the {self.hemisphere} hemisphere.")

    def find_all(self, keys: RegionKeys) -> list[Region]:
        """Look up one region or several, by acronym, name or id."""
        several = [keys] if isinstance(keys, str | int | np.integer) else keys
        if not len(several):
            raise InputError("The list of regions is empty.")
        return [self.regions.find(key) for key in several]

    def labels_under(self, keys: RegionKeys) -> list[int]:
        """Return the labels of one region or several, with all of their subregions."""
        wanted = {region.id for region in self.find_all(keys)}
        return [i for i in self.label_ids.tolist() if wanted.intersection(self.regions.lineage(i))]

    def region_mask(self, keys: RegionKeys) -> Bools:
        """Select the voxels of `labels_under` these regions."""
        return np.isin(self.labels, self.labels_under(keys))


def split_keys(text: str) -> list[str] | None:
    """Split regions typed with commas or semicolons between them. None if there are none."""
    return [key.strip() for key in text.replace(";", ",").split(",") if key.strip()] or None
