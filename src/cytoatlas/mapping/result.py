"""Mapped cells: where each lies, how far to trust that, and its scores on demand."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cytoatlas.arrays import Bools, Floats, Ints
from cytoatlas.data.atlas import Atlas
from cytoatlas.data.cells import Cells
from cytoatlas.data.genes import GeneMatch
from cytoatlas.data.source import fingerprint
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.mapping import tables
from cytoatlas.mapping.binary import BinaryAtlas
from cytoatlas.mapping.counts import SharedCounts
from cytoatlas.mapping.levels import UNMAPPED, Thresholds, in_ticks
from cytoatlas.mapping.scorings import Method, Scoring
from cytoatlas.mapping.space import Space

CellKey = str | int


@dataclass(frozen=True)
class Settings:
    """What `map_cells` was asked for. `levels` is None where they were calibrated."""

    method: Method
    threshold: float
    rates: tuple[float, ...]
    levels: Mapping[str, tuple[float, int]] | None
    seed: int


class Placements(NamedTuple):
    """One entry for each cell. One with no gene on has voxel -1, and NaN."""

    voxel: Ints
    score: Floats
    spread: Floats
    level: Ints
    n_voxels: Ints

    @classmethod
    def nowhere(cls, count: int) -> "Placements":
        """Return entries for cells that have no position."""
        voxel, level, n_voxels = (np.full(count, value, np.int32) for value in (-1, UNMAPPED, 0))
        return cls(voxel, np.full(count, np.nan), np.full(count, np.nan), level, n_voxels)


@dataclass(frozen=True, eq=False, repr=False)
class CellMapping:
    """Cells placed in an atlas. Arrays by voxel are in C order of ``atlas.mask``.

    A cell is given by its name, or by its position where names repeat.

    Attributes
    ----------
    binary
        The atlas as it was scored, over the shared genes.
    null
        (null cells, levels): the scores by which the shuffled cells were judged, in ticks.
    """

    atlas: Atlas
    counts: SharedCounts
    match: GeneMatch
    binary: BinaryAtlas
    scoring: Scoring
    settings: Settings
    thresholds: Thresholds
    null: Ints
    placed: Placements

    kind = "cell_mapping"

    def __repr__(self) -> str:
        return f"<CellMapping: {self.summary()}>"

    @property
    def cells(self) -> Cells:
        """The cells, with their names and annotations."""
        return self.counts.cells

    @property
    def genes(self) -> list[str]:
        """The genes used, by the atlas's symbols and in its order."""
        return list(self.binary.genes)

    @property
    def simulated(self) -> bool:
        """Whether an input is made-up data."""
        return self.atlas.source.simulated or self.cells.source.simulated

    @property
    def levels(self) -> pd.DataFrame:
        """Each level's score and voxels, and the share of shuffled cells that reach it."""
        return self.thresholds.table(self.null)

    @cached_property
    def space(self) -> Space:
        """The voxels' positions."""
        return Space(self.atlas)

    @cached_property
    def hash(self) -> str:
        """A fingerprint of the inputs, the settings and the outcome."""
        named = [self.binary.hash, self.cells.names, asdict(self.settings)]
        arrays = [self.scoring.means, self.space.positions, self.thresholds.voxels, *self.placed]
        labels = [] if self.atlas.annotation is None else [self.atlas.annotation.labels]
        return fingerprint(named, arrays + labels)

    def summary(self) -> str:
        """Say in a sentence how the cells fared."""
        return tables.summary(self)

    def table(self) -> pd.DataFrame:
        """Return a row per cell, in their order: best position, region, score and confidence."""
        return tables.cell_table(self)

    def join(self, obs: pd.DataFrame, prefix: str = "mapped_") -> pd.DataFrame:
        """Return a copy of ``adata.obs`` with `table`'s columns, also where names repeat."""
        return tables.joined(self.table().add_prefix(prefix), obs)

    def group_table(self, by: str) -> pd.DataFrame:
        """Return a row per value of an annotation: its confidence, and where its cells land."""
        return tables.group_table(self, by)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return what is saved beside it, by file name."""
        return tables.saved_tables(self)

    def cell_index(self, cell: CellKey) -> int:
        """Return a cell's position."""
        names = self.cells.names
        if isinstance(cell, Integral) and -len(names) <= int(cell) < len(names):
            return int(cell) % len(names)
        if (count := names.count(cell)) > 1:
            raise InputError(f"{count} cells are named {cell!r}. Give the position of one of them.")
        if not count:
            raise InputError(f"There is no cell {cell!r} among the {len(names):,}.")
        return names.index(cell)

    def scores(self, cell: CellKey) -> Floats:
        """Return (voxels,): a cell's score in each voxel."""
        return self.binary.scores(*self._weights(self.cell_index(cell)))

    def volume(self, cell: CellKey) -> Floats:
        """Return a cell's scores as `to_volume` does."""
        return self.to_volume(self.scores(cell))

    def confident(self, cell: CellKey) -> Bools:
        """Return (voxels,): those that reach the score of the cell's level. Unmapped has none."""
        index = self.cell_index(cell)
        on, off = (in_ticks(side, self.scoring.tick) * 1.0 for side in self._weights(index))
        reached = self.binary.scores(on, off) >= self.thresholds.floors[self.placed.level[index]]
        return np.asarray(reached & self.binary.eligible)

    def members(self, by: str, value: Any) -> Bools:
        """Return (cells,): those with this value of an annotation."""
        groups = tables.groups_of(self, by)
        if str(value) not in groups.categories:
            raise InputError(f"No cell's {by} is {value!r}.")
        return np.asarray(groups == str(value))

    def pooled(self, members: ArrayLike, *, runner: Runner | None = None) -> Floats:
        """Return (voxels,): the mean score of a group. `members` is true for its cells."""
        chosen = np.asarray(members)
        if chosen.dtype != np.bool_ or chosen.shape != (len(self.cells),) or not chosen.any():
            raise InputError("A group is one true or false for each cell, and at least one true.")

        def add_up(span: slice) -> Floats:
            evidence = self.scoring.evidence(self.counts.rows(span)[chosen[span]])
            return np.asarray(np.sum(self.scoring.weights(evidence), axis=1))

        chunks = [span for span in self.counts.chunks if chosen[span].any()]
        sums = (runner or Runner()).map("Pooling cells", add_up, chunks)
        return self.binary.scores(*sum(sums, np.zeros((2, len(self.genes)))) / chosen.sum())

    def to_volume(self, scores: Floats) -> Floats:
        """Put (voxels,) scores in 3D, with NaN where too few genes are measured to place a cell."""
        return self.space.to_volume(np.where(self.binary.eligible, scores, np.nan))

    def _weights(self, index: int) -> tuple[Floats, Floats]:
        evidence = self.scoring.evidence(self.counts.rows(slice(index, index + 1)))
        on, off = self.scoring.weights(evidence)
        return on[0], off[0]
