"""The Cells tab: colour the cells, and pick a group or a cell."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QCheckBox,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QSplitter,
    QWidget,
)

from cytoatlas.engine.runner import Runner
from cytoatlas.gui.jobs import JobBar
from cytoatlas.gui.parts import choice_box, plain_label, row, search_box, stack
from cytoatlas.gui.tables import TWO_PLACES, Column, FrameView
from cytoatlas.mapping import tables
from cytoatlas.mapping.levels import LABELS
from cytoatlas.workspace.mapping import MappingState, PickedCell, PickedGroup, ReadyCells

MOST_ROWS = 5000

_NO_DENSITY = "Once a type of this name is fitted on this atlas, its density is shown too."
_SHARE = "{:.0%}".format
_GROUPS = {
    "group": Column("Group", "Click one to see its pooled map"),
    "cells": Column("Cells", "The number of cells", "{:,}".format, width=48),
    "high": Column("High", "The share mapped with high confidence", _SHARE, width=46),
    "division": Column("Lands", "The division that most of its mapped cells lie in", width=52),
    "division_share": Column("Share", "The share of its mapped cells there", _SHARE, width=50),
}
_CELLS = {
    "cell": Column("Cell", "Click one, here or on the canvas, to see its scores"),
    "region": Column("Region", "Of the best position", width=56),
    "confidence": Column("Confidence", "Against shuffled cells", order=LABELS.index, width=80),
    "score": Column("Score", "At the best position", TWO_PLACES, width=50),
    "spread": Column(
        "Spread", "Of the best voxels: in mm, or a table's unit", "{:.3g}".format, width=54
    ),
}


class CellsTab(QWidget):
    """The last thing asked for is shown, even if it was asked for during another job."""

    def __init__(self, state: MappingState, jobs: JobBar) -> None:
        super().__init__()
        self._state, self._jobs = state, jobs
        self._waiting: tuple[Callable[[Runner], Any], ReadyCells] | None = None
        self._group: str | None = None
        self._listed = np.zeros(0, int)
        self.color_by = choice_box("An annotation of the cells, or a result")
        self.unmapped = QCheckBox("Unmapped")
        self.unmapped.setToolTip(
            "Also draw, at half the size, cells that reach no confidence level"
        )
        self.unmapped.setChecked(state.shows_unmapped)
        self.groups, self.cells = FrameView(_GROUPS), FrameView(_CELLS)
        self.search, self.all_button = search_box("Find a cell"), QPushButton("All cells")
        self.search.setToolTip("Part of a cell's name")
        self.all_button.setToolTip("Go back to the positions of all cells")
        self.legend, self.listed = plain_label(), plain_label()

        top, lower, halves = QHBoxLayout(), QWidget(), QSplitter(Qt.Orientation.Vertical)
        top.addWidget(QLabel("Colour by"))
        top.addLayout(row(self.color_by, self.unmapped), 1)
        stack(lower, row(self.search, self.all_button), self.cells, self.listed, stretch=self.cells)
        halves.addWidget(self.groups)
        halves.addWidget(lower)
        halves.setSizes([1000, 1000])
        stack(self, top, self.legend, halves, stretch=halves)

        self.color_by.textActivated.connect(self.recolor)
        self.unmapped.toggled.connect(state.show_unmapped)
        self.groups.key_chosen.connect(self.pick_group)
        self.cells.key_chosen.connect(self.pick_cell)
        self.search.textChanged.connect(self._list_cells)
        self.all_button.clicked.connect(self._show_all)
        jobs.busy_changed.connect(self._start_waiting, Qt.ConnectionType.QueuedConnection)
        state.ready_changed.connect(self._show_ready)
        self._show_ready()

    @property
    def is_waiting(self) -> bool:
        """Whether a pick waits for the running job."""
        return self._waiting is not None

    def recolor(self, by: str) -> None:
        """Colour and group the cells by another annotation."""
        self._ask(lambda ready, _: ReadyCells.prepare(ready.mapping, by))

    def pick_group(self, name: str) -> None:
        """Show a group's pooled map, and list its cells."""
        self._ask(lambda ready, runner: PickedGroup.prepare(ready, name, runner))

    def pick_cell(self, index: int) -> None:
        """Show a cell's scores."""
        self._ask(lambda ready, _: PickedCell.prepare(ready, index))

    def _ask(self, work: Callable[[ReadyCells, Runner], Any]) -> None:
        if (ready := self._state.ready) is not None:
            self._waiting = partial(work, ready), ready
            self._start_waiting()

    def _start_waiting(self, *_: object) -> None:
        if self._waiting is not None and not self._jobs.is_busy:
            (work, ready), self._waiting = self._waiting, None
            if ready is self._state.ready:
                self._jobs.start(work, self._take)
        elif not self._jobs.is_busy and self._state.ready is not None:
            self.color_by.setCurrentText(self._state.ready.by)  # a choice may have been refused

    def _take(self, made: ReadyCells | PickedCell | PickedGroup) -> str:
        if isinstance(made, ReadyCells):
            self._state.set_ready(made)
            return ""
        self._state.set_pick(made)
        if isinstance(made, PickedGroup):
            self._group = made.name
            self._list_cells()
            return "" if self._state.shows_density else _NO_DENSITY
        if made.index not in self._listed:
            self._list_cells()
        self.cells.select_key(made.index)
        return ""

    def _show_all(self) -> None:
        self._group = self._waiting = None
        self._state.set_pick(None)
        self.search.clear()
        self.groups.select_key(None)
        self._list_cells()

    def _show_ready(self) -> None:
        ready, self._group = self._state.ready, None
        self.setEnabled(ready is not None)
        self.legend.setVisible(ready is None or ready.groups is None)
        if ready is None:
            self.legend.setText("Map cells first.")
            return
        self.color_by.clear()
        self.color_by.addItems(tables.annotation_names(ready.mapping))
        self.color_by.setCurrentText(ready.by)
        self.groups.setVisible(ready.groups is not None)
        self.groups.set_frame(ready.groups)
        self.groups.set_swatches(ready.colors.key)
        self.groups.select_key(None)
        if (scale := ready.colors.scale) is not None:
            low, high = scale.get_clim()
            self.legend.setText(f"From {low:.3g} (violet) to {high:.3g} (yellow).")
        self._list_cells()

    def _list_cells(self) -> None:
        """List the group's cells that match the search, and the picked cell in any case."""
        if (ready := self._state.ready) is None:
            return
        table, pick = ready.table, self._state.pick
        if self._group is not None:
            table = table[table["group"] == self._group]
        if text := self.search.text().strip():
            table = table[table["cell"].str.contains(text, case=False, regex=False)]
        picked = [pick.index] if isinstance(pick, PickedCell) else []
        self._listed = np.union1d(table.index[:MOST_ROWS], picked).astype(int)
        self.cells.set_frame(ready.table.iloc[self._listed])
        self.cells.select_key(next(iter(picked), None))
        self.listed.setText(f"The first {MOST_ROWS:,} of {len(table):,} cells are listed.")
        self.listed.setVisible(len(table) > MOST_ROWS)
