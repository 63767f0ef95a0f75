"""The state of the single-cell dock: its inputs, the mapping, and what is picked from it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from psygnal import Signal

from cytoatlas.arrays import Floats
from cytoatlas.data.atlas import Atlas
from cytoatlas.engine.runner import Runner, spans
from cytoatlas.mapping import tables
from cytoatlas.mapping.binary import binarize
from cytoatlas.mapping.levels import LABELS
from cytoatlas.mapping.result import CellMapping
from cytoatlas.mapping.space import Space
from cytoatlas.plot.mapping import CellColors, cell_colors
from cytoatlas.workspace.model import Workspace


@dataclass(frozen=True, eq=False)
class ReadyCells:
    """A mapping with all that is needed to show its cells by one annotation. Make it in a worker.

    Attributes
    ----------
    table
        A row per cell, by position, with its name and its group.
    groups
        A row per group, unless the annotation is a measure.
    """

    mapping: CellMapping
    by: str
    colors: CellColors
    table: pd.DataFrame
    groups: pd.DataFrame | None

    @classmethod
    def prepare(cls, mapping: CellMapping, by: str | None = None) -> "ReadyCells":
        """Colour by this annotation if the cells have it, and otherwise by the likeliest."""
        if by not in tables.annotation_names(mapping) or by is None:
            by = tables.usual_annotation(mapping)
        table, groups = mapping.table().reset_index(), None
        if not tables.is_measure(mapping, by):
            table["group"] = tables.groups_of(mapping, by)
            groups = mapping.group_table(by).rename_axis("group")
        _ = mapping.space.drawn  # a table's grid takes a moment
        return cls(mapping, by, cell_colors(mapping, by), table, groups)


@dataclass(frozen=True, eq=False)
class PickedCell:
    """One cell's scores and confident voxels, as volumes."""

    index: int
    name: str
    caption: str
    scores: Floats
    confident: Floats

    @classmethod
    def prepare(cls, ready: ReadyCells, index: int) -> "PickedCell":
        """Score a cell. Call it in a worker."""
        mapping, row = ready.mapping, ready.table.iloc[index]
        is_grouped = "group" in row and not ready.by.startswith("mapped_")
        lines = [row["cell"] + (f" ({row['group']})" if is_grouped else "")]
        if row["voxel"] < 0:
            lines.append("unmapped: no gene is on")
        elif row["confidence"] == LABELS[-1]:
            counts = mapping.counts.rows(slice(index, index + 1))
            is_plain = mapping.scoring.ceilings(counts)[0] > 0
            cause = "much like the mean of all" if is_plain else "no better than shuffled"
            lines.append(f"unmapped: {cause} cells")
        else:
            lines.append(f"{row['confidence']} confidence\nblue: its {row['n_voxels']:,} voxels")
            lines += [f"best in {row['region_name']}"] if pd.notna(row.get("region")) else []
        confident = mapping.space.to_volume(mapping.confident(index).astype(np.float32))
        return cls(index, row["cell"], "\n".join(lines), mapping.volume(index), confident)


@dataclass(frozen=True, eq=False)
class PickedGroup:
    """The mean score of a group's cells, as a volume."""

    name: str
    caption: str
    pooled: Floats

    @classmethod
    def prepare(cls, ready: ReadyCells, name: str, runner: Runner) -> "PickedGroup":
        """Pool a group. Call it in a worker."""
        mapping, members = ready.mapping, ready.mapping.members(ready.by, name)
        pooled = mapping.to_volume(mapping.pooled(members, runner=runner))
        caption = f"{name}\ngreen: mean score of {members.sum():,} cells"
        return cls(name, caption, pooled)


@dataclass(frozen=True, eq=False)
class GenePreview:
    """A gene's expression and where it counts as on, as volumes."""

    space: Space
    name: str
    caption: str
    expression: Floats
    on: Floats

    @classmethod
    def prepare(
        cls, atlas: Atlas, gene: str, strictness: float, cutoffs: dict[str, float], runner: Runner
    ) -> "GenePreview":
        """Binarise one gene as a mapping would. Call it in a worker."""
        binary = binarize(
            atlas, genes=[gene], strictness=strictness, cutoffs=cutoffs, runner=runner
        )
        space, name = Space(atlas), binary.genes[0]
        column = slice(atlas.genes.index(name), atlas.genes.index(name) + 1)
        chunks = runner.each(f"Reading {name}", spans(atlas.n_voxels, 4096))
        values = np.concatenate([atlas.expression[rows, column][:, 0] for rows in chunks])
        caption = (
            f"{name} is on above {binary.cutoffs[0]:.3g}\n"
            f"blue: those {binary.shares[0]:.1%} of the voxels"
        )
        return cls(space, name, caption, *map(space.to_volume, (values, binary.pattern(name))))


Pick = PickedCell | PickedGroup | GenePreview


class MappingState:
    """Holds state and announces its changes. Change it from the main thread only.

    Attributes
    ----------
    has_canvas
        False once the user has turned to other maps.
    """

    ready_changed = Signal()
    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.ready: ReadyCells | None = None
        self.pick: Pick | None = None
        self.has_canvas = False
        self.shows_unmapped = True
        for signal in (workspace.selection_changed, workspace.map_changed):
            signal.connect(self._yield_to_fit)

    @property
    def analyses(self) -> list[CellMapping]:
        """What a study would hold of this."""
        return [] if self.ready is None else [self.ready.mapping]

    @property
    def space(self) -> Space | None:
        """The space of what is shown. Another atlas's cells give way to the fit."""
        if isinstance(self.pick, GenePreview):
            return self.pick.space
        if self.ready is None or not (self.has_canvas or self._shares(self.ready.mapping.space)):
            return None
        return self.ready.mapping.space

    @property
    def shares_anatomy(self) -> bool:
        """Whether what is shown lies in the main dock's atlas."""
        return self.space is not None and self._shares(self.space)

    @property
    def shows_density(self) -> bool:
        """Whether the picked group is a fitted type, whose density is then shown beside it."""
        fit, pick = self._workspace.fit, self.pick
        is_type = isinstance(pick, PickedGroup) and fit is not None and pick.name in fit.types
        return is_type and self.shares_anatomy

    def set_ready(self, ready: ReadyCells) -> None:
        """Show a new mapping, or the same one by another annotation."""
        self.ready, self.pick, self.has_canvas = ready, None, True
        self.ready_changed.emit()
        self.changed.emit()

    def set_pick(self, pick: Pick | None) -> None:
        """Show a cell, a group or a gene, or with None only the cells' positions."""
        self.pick, self.has_canvas = pick, pick is not None or self.ready is not None
        if pick is not None and self.shows_density:
            self._workspace.select_type(pick.name)
            self._workspace.select_map("density")
        self.changed.emit()

    def show_unmapped(self, shown: bool) -> None:
        """Draw the best positions of unmapped cells too, or leave them out."""
        self.shows_unmapped = shown
        self.changed.emit()

    def give_way(self) -> None:
        """Leave the canvas to other maps."""
        if self.has_canvas:
            self.pick, self.has_canvas = None, False
            self.changed.emit()

    def _shares(self, space: Space) -> bool:
        atlas = self._workspace.shown_atlas
        return atlas is not None and space.fits(atlas)

    def _yield_to_fit(self) -> None:
        beside = (
            self.pick and self.shows_density and self.pick.name == self._workspace.selected_type
        )
        if not beside:
            self.give_way()
