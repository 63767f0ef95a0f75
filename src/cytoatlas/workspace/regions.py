"""Which regions are in use, how they are ranked, and which one is selected."""

from typing import NamedTuple

import numpy as np
from psygnal import Signal

from cytoatlas.arrays import Bools
from cytoatlas.data.annotation import Annotation
from cytoatlas.data.grid import Hemisphere
from cytoatlas.data.partition import Level, partition
from cytoatlas.data.regions import Region


class Selected(NamedTuple):
    """A region with the labels that it stands for: all under it, or what a level leaves it."""

    annotation: Annotation
    region: Region
    label_ids: tuple[int, ...]
    hemisphere: Hemisphere

    @property
    def title(self) -> str:
        """Its name, with the side if only one is meant."""
        return self.region.name + f" ({self.hemisphere})" * (self.hemisphere != "both")

    def mask(self) -> Bools:
        """Return its voxels as (ap, dv, lr)."""
        annotation = self.annotation
        chosen = np.append(np.isin(annotation.label_ids, self.label_ids), False)
        side = annotation.grid.hemisphere_mask(self.hemisphere)
        return np.asarray(chosen[annotation.label_index] & side)


class RegionChoice:
    """The part of a workspace that the region tree, the tables and the canvas share."""

    annotation_changed = Signal()
    ranking_changed = Signal()  # the level or the hemisphere
    selected_changed = Signal()

    def __init__(self) -> None:
        self.annotation: Annotation | None = None
        self.level: Level = None
        self.hemisphere: Hemisphere = "both"
        self.selected: Selected | None = None
        self.isolated = False

    def use(self, annotation: Annotation | None) -> None:
        """Take other regions. The selection ends, unless they are a new state of the same."""
        if annotation is not (before := self.annotation):
            selected = self.selected
            self.annotation, self.selected = annotation, None
            self.level = "major" if annotation and annotation.regions.depth else None
            self.annotation_changed.emit()
            self.selected_changed.emit()
            same = before and annotation and before.source.label == annotation.source.label
            if same and annotation and selected and selected.region.id in annotation.regions:
                self.select(selected.region.id)

    def rank_over(self, level: Level, hemisphere: Hemisphere) -> None:
        """Choose the partition and the side that statistics are taken over."""
        self.level, self.hemisphere = level, hemisphere
        self.ranking_changed.emit()
        if self.selected is not None:
            self._set(self.selected._replace(hemisphere=hemisphere))

    def select(self, region_id: int | None) -> None:
        """Select a region with all of its subregions, or none."""
        if self.annotation is None or region_id is None:
            self._set(None)
            return
        region, ids = self.annotation.regions[region_id], self.annotation.labels_under(region_id)
        self._set(Selected(self.annotation, region, tuple(ids), self.hemisphere))

    def select_part(self, region_id: int) -> None:
        """Select a row of the present level, which may be only the rest of its region."""
        assert self.annotation is not None
        cut = partition(self.annotation, self.level)
        position = [part.id for part in cut.parts].index(region_id)
        ids = self.annotation.label_ids[cut.of_label == position].tolist()
        self._set(Selected(self.annotation, cut.parts[position], tuple(ids), self.hemisphere))

    def isolate(self, isolated: bool) -> None:
        """Show maps only inside the selected region, or everywhere."""
        self.isolated = isolated
        self.selected_changed.emit()

    def _set(self, selected: Selected | None) -> None:
        if selected != self.selected:
            self.selected = selected
            self.selected_changed.emit()
