"""Widgets that follow and set the workspace's selection: the type, and which of its maps."""

from collections.abc import Mapping, Sequence

from qtpy.QtWidgets import QComboBox

from cytoatlas.gui.looks import type_colors
from cytoatlas.gui.tables import Column, FrameView
from cytoatlas.stability.maps import MAPS
from cytoatlas.workspace.model import DOMINANT, Workspace

_TITLES = {"supported": "supported and unsupported parts", DOMINANT: "dominant type"}


class TypeView(FrameView):
    """A table of types whose marked row is the selected type. Swatches are the canvas's legend."""

    def __init__(self, workspace: Workspace, columns: Mapping[str, Column]) -> None:
        super().__init__(columns)
        self._workspace = workspace
        self.key_chosen.connect(workspace.select_type)
        workspace.selection_changed.connect(self._follow)
        workspace.map_changed.connect(self._show_colors)
        self._follow()

    def _follow(self) -> None:
        self.select_key(self._workspace.selected_type)
        self._show_colors()

    def _show_colors(self) -> None:
        space = self._workspace
        dominant = space.fit is not None and space.map_name == DOMINANT
        self.set_swatches(type_colors(space.fit) if space.fit and dominant else space.pinned)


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
        names = [name for name in self._names if self._workspace.can_show(name)]
        self.blockSignals(True)
        if names != [self.itemData(row) for row in range(self.count())]:
            self.clear()
            for name in names:
                self.addItem((_TITLES.get(name) or MAPS[name].title).capitalize(), name)
        self.setCurrentIndex(self.findData(self._workspace.map_name))
        self.blockSignals(False)

    def _on_chosen(self) -> None:
        self._workspace.select_map(self.currentData())
