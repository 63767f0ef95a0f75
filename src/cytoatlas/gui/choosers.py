"""Widgets that follow and set the workspace's selection: the type, and which of its maps."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import pandas as pd
from qtpy.QtCore import QModelIndex
from qtpy.QtWidgets import QComboBox

from cytoatlas.gui.parts import Column, FrameView
from cytoatlas.stability.maps import MAPS, is_available
from cytoatlas.workspace.model import Workspace


class TypeView(FrameView):
    """A table of types whose current row is the selected type."""

    def __init__(self, workspace: Workspace, columns: Mapping[str, Column]) -> None:
        super().__init__(columns)
        self._workspace, self._following = workspace, False
        if selection := self.selectionModel():
            selection.currentRowChanged.connect(self._on_row_changed)
        workspace.selection_changed.connect(self._follow)

    def show_types(self, table: pd.DataFrame | None) -> None:
        """Show a table that is indexed by type. A view that was scrolled away stays there."""
        bar, viewport = self.verticalScrollBar(), self.viewport()
        assert bar is not None
        assert viewport is not None
        current, position = self.currentIndex(), bar.value()
        away = current.isValid() and not viewport.rect().intersects(self.visualRect(current))
        with self._keeping_selection():
            self.frame_model.set_frame(None if table is None else table.reset_index())
        if away:
            bar.setValue(position)

    def filter(self, text: str) -> None:
        """Keep to the types whose names hold this text."""
        with self._keeping_selection():
            self.proxy.setFilterFixedString(text.strip())

    @contextmanager
    def _keeping_selection(self) -> Iterator[None]:
        self._following = True  # Qt moves off a row that goes; the map must not
        yield
        self._follow()
        self._following = False

    def _follow(self) -> None:
        self.select_key(self._workspace.selected_type)

    def _on_row_changed(self, current: QModelIndex) -> None:
        if current.isValid() and not self._following:
            self._workspace.select_type(self.key_at(current))


class MapChooser(QComboBox):
    """Offers those of some maps whose test has been run."""

    def __init__(self, workspace: Workspace, names: Sequence[str]) -> None:
        super().__init__()
        self._workspace, self._names = workspace, names
        self.setToolTip("What the map shows")
        self.setPlaceholderText("Choose a map")
        self.currentIndexChanged.connect(self._on_chosen)
        workspace.tests_changed.connect(self._follow)
        workspace.map_changed.connect(self._follow)
        self._follow()

    def _follow(self) -> None:
        tested = self._workspace.assessment
        names = [name for name in self._names if tested and is_available(tested, name)]
        self.blockSignals(True)
        if names != [self.itemData(row) for row in range(self.count())]:
            self.clear()
            for name in names:
                title = (
                    "supported and unsupported parts" if name == "supported" else MAPS[name].title
                )
                self.addItem(title.capitalize(), name)
        self.setCurrentIndex(self.findData(self._workspace.map_name))
        self.blockSignals(False)

    def _on_chosen(self) -> None:
        self._workspace.select_map(self.currentData())
