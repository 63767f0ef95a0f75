"""Choose a panel: its file, the column that groups its cells, and where they came from."""

from pathlib import Path

import pandas as pd
from magicgui.widgets import CheckBox, ComboBox
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QSizePolicy, QWidget

from cytoatlas.data.panel import TINY_GROUP
from cytoatlas.data.partition import MAJOR_DIVISIONS
from cytoatlas.density.posing import WHOLE_BRAIN
from cytoatlas.errors import InputError
from cytoatlas.gui.jobs import JobBar
from cytoatlas.gui.parts import file_field, form, stack, typed_path
from cytoatlas.gui.tables import Column, FrameView
from cytoatlas.io.cells import is_cell_file, read_groupings
from cytoatlas.io.choices import NAMED_PANELS
from cytoatlas.io.files import as_path
from cytoatlas.workspace.inputs import KEEP_CHANGES, Choice

NOT_KNOWN = "not known"
_PATTERNS = "Cells or means (*.h5ad *.loom *.csv *.tsv *.txt *.xlsx *.gz);;All files (*)"
_COLUMNS = {
    "group": Column("Group", "Each becomes a type"),
    "cells": Column("Cells", "How many its mean is taken over", "{:,}".format),
    "flag": Column("", f"A mean of under {TINY_GROUP} cells is noisy"),
}


class PanelBox(QWidget):
    """A file of cells brings up its columns, and the cells in each group."""

    def __init__(self, jobs: JobBar) -> None:
        super().__init__()
        self._jobs = jobs
        self._unread: Path | None = None
        self._groupings: dict[str, dict[str, int]] = {}
        self.file = file_field("Panel", "Cells (.h5ad, loom) or means", patterns=_PATTERNS)
        self.file.tooltip = (
            f"Cells, or a table of means. Once fetched, also {' or '.join(NAMED_PANELS)}"
        )
        self.groupby = ComboBox(
            choices=lambda _: list(self._groupings),
            label="Group by",
            tooltip="The column that holds the cells' types",
        )
        self.tissue = ComboBox(
            choices=[WHOLE_BRAIN, NOT_KNOWN, *MAJOR_DIVISIONS],
            label="Tissue",
            tooltip="Where the cells were taken from; the fit keeps to it. Type any regions",
        )
        self.tissue.native.setEditable(True)
        self.tissue.native.setInsertPolicy(self.tissue.native.InsertPolicy.NoInsert)
        self.tissue.native.setCompleter(None)  # it would change the case of an acronym
        self.tissue.native.lineEdit().setPlaceholderText("Where were the cells taken from?")
        self.keeps_changes = CheckBox(
            text=KEEP_CHANGES,
            visible=False,
            tooltip="Experiments have changed this panel. Untick to fit its file as it is",
        )
        self.groups = FrameView(_COLUMNS)
        self.groups.setFixedHeight(110)
        self._form = form(self.file, self.groupby, self.tissue, self.keeps_changes)
        stack(self, self._form.native, self.groups, stretch=self.groups)

        self.file.line_edit.changed.connect(self._on_other_file)
        jobs.busy_changed.connect(self._read_columns, Qt.ConnectionType.QueuedConnection)
        self.groupby.changed.connect(self._show_groups)
        self.keeps_changes.changed.connect(self._ask_tissue)  # background types may have widened it
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self._on_other_file()

    @property
    def tissue_text(self) -> str:
        """The regions as typed, or "" if none is known."""
        text = str(self.tissue.native.currentText()).strip()
        return "" if text == NOT_KNOWN else text

    def require_tissue(self) -> None:
        """Ask for the tissue: a panel from one region would be spread over the whole brain."""
        if typed_path(self.file) and not self.tissue.native.currentText().strip():
            self.tissue.native.setFocus()
            raise InputError(
                f'Where were the cells taken from? Under Tissue, choose "{WHOLE_BRAIN}", or the '
                "regions that were dissected. The fit keeps to those."
            )

    def show_choice(self, choice: Choice, cell_counts: dict[str, int], *, is_fitted: bool) -> None:
        """Show a panel that has been read."""
        if typed_path(self.file) != choice.path("panel"):
            with self.file.line_edit.changed.blocked():
                self.file.line_edit.value = choice.path("panel")
            self._groupings = {}
        if (column := choice.options["groupby"]) is not None:
            self._groupings.setdefault(column, cell_counts)
        self._take_groupings(self._groupings)
        if column is not None:
            self.groupby.value = column
        with self.keeps_changes.changed.blocked():
            self.keeps_changes.value = choice.keeps_changes
        self.keeps_changes.visible = choice.keeps_changes and bool(choice.path("panel"))
        if choice.tissue or is_fitted:
            self.tissue.native.setEditText(choice.tissue or NOT_KNOWN)

    def _on_other_file(self) -> None:
        text = typed_path(self.file)
        self._unread = None
        self._take_groupings({})
        self.keeps_changes.value = self.keeps_changes.visible = False
        self._ask_tissue()
        if text and Path(path := as_path(text)).is_file() and is_cell_file(path):
            self._unread = path
            self._read_columns()

    def _ask_tissue(self) -> None:
        is_named = typed_path(self.file).casefold() in NAMED_PANELS
        self.tissue.native.setEditText(WHOLE_BRAIN if is_named else "")

    def _read_columns(self) -> None:
        if (path := self._unread) is not None and not self._jobs.is_busy:
            self._unread = None
            self._jobs.start(lambda _: read_groupings(path), self._take_groupings)

    def _take_groupings(self, groupings: dict[str, dict[str, int]]) -> str:
        self._groupings = groupings
        self.groupby.reset_choices()
        self.groupby.visible = bool(groupings)
        self._show_groups()
        return "" if groupings else "The file has no column that could hold cell types."

    def _show_groups(self) -> None:
        counts = pd.Series(self._groupings.get(self.groupby.value, {}), name="cells", dtype=int)
        table = counts.sort_values(kind="stable").rename_axis("group").to_frame()
        self.groups.set_frame(
            table.assign(flag=["tiny" * (n < TINY_GROUP) for n in table["cells"]])
        )
        self.groups.setVisible(not table.empty)
