"""The Explore tab: the types above, and below them regions, the clicked voxel and comparisons."""

import napari
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QPushButton, QSplitter, QTabWidget, QWidget

from cytoatlas.density.regions import types_in_labels
from cytoatlas.density.result import UNITS
from cytoatlas.gui.camera import centre_on
from cytoatlas.gui.choosers import MapChooser, TypeView
from cytoatlas.gui.compare_panel import ComparePanel
from cytoatlas.gui.jobs import JobBar
from cytoatlas.gui.level_chooser import LevelChooser
from cytoatlas.gui.own_labels import RegionSource
from cytoatlas.gui.parts import plain_label, row, search_box, stack
from cytoatlas.gui.region_ranking import RegionRanking
from cytoatlas.gui.region_tree import RegionTree
from cytoatlas.gui.scene import Scene
from cytoatlas.gui.tables import PERCENT, TWO_DIGITS, Column
from cytoatlas.gui.voxel_panel import VoxelPanel
from cytoatlas.workspace.model import DOMINANT

_MOST_UNSORTED = 100  # types; of more, most are not detected and would bury the rest
_TYPE_COLUMNS = {
    "type": Column("Type", "Select one to see its map"),
    "top_region": Column("Top", "The major division that holds most of it"),
    "share": Column("Share", "Its share of all types' density", PERCENT),
    "proportion": Column("Here", "Its share of the selected region's density", PERCENT),
    "fraction": Column("Frac.", "The selected region's share of this type", PERCENT, width=54),
    "mean": Column("Mean", "Its mean density in the selected region", TWO_DIGITS, width=56),
}


class ExploreTab(QWidget):
    """With a region selected, the list of types ranks them in it."""

    def __init__(self, viewer: napari.Viewer, scene: Scene, jobs: JobBar) -> None:
        super().__init__()
        self._viewer, self._workspace = viewer, (workspace := scene.workspace)
        self.search, self.types = search_box("Search types"), TypeView(workspace, _TYPE_COLUMNS)
        self.maps, self.note = MapChooser(workspace, [*UNITS, DOMINANT]), plain_label()
        self.level = LevelChooser(workspace, jobs)
        self.pin_button = QPushButton("Pin")
        self.pin_button.setCheckable(True)
        self.pin_button.setToolTip("Keep this type's density in view, to compare it with others")
        self.ranking, self.regions = RegionRanking(workspace), RegionTree(workspace.regions)
        self.source = RegionSource(viewer, scene, jobs)
        self.voxel, self.compare = VoxelPanel(workspace, jobs), ComparePanel(workspace, jobs)
        self.pages, self._region_is_fitted = QTabWidget(), True
        self._lay_out()

        self.search.textChanged.connect(self.types.filter)
        self.search.returnPressed.connect(lambda: self.types.selectRow(0))
        self.pin_button.clicked.connect(self._on_pin_clicked)
        self.regions.centre_requested.connect(self._centre)
        workspace.inputs_changed.connect(self._show_selection)
        workspace.fit_changed.connect(self._clear_search)
        workspace.selection_changed.connect(self._show_selection)
        workspace.tests_changed.connect(self._show_types)
        workspace.voxel_changed.connect(self._turn_to_voxel)
        workspace.regions.selected_changed.connect(self._rank_types)
        self._show_types()

    def _lay_out(self) -> None:
        upper, tree_page, splitter = QWidget(), QWidget(), QSplitter(Qt.Orientation.Vertical)
        stack(
            upper,
            row(self.search, self.level),
            self.types,
            row(self.maps, self.pin_button),
            self.note,
            stretch=self.types,
        )
        stack(tree_page, self.regions, self.source, stretch=self.regions)
        pages = {
            "Where": self.ranking,
            "Regions": tree_page,
            "Voxel": self.voxel,
            "Compare": self.compare,
        }
        for title, page in pages.items():
            self.pages.addTab(page, title)
        splitter.addWidget(upper)
        splitter.addWidget(self.pages)
        splitter.setSizes([400, 500])
        stack(self, splitter, stretch=splitter)

    def _on_pin_clicked(self, pinned: bool) -> None:
        if self._workspace.selected_type is not None:
            self._workspace.set_pinned(self._workspace.selected_type, pinned)

    def _centre(self) -> None:
        if (selected := self._workspace.regions.selected) is not None:
            centre_on(self._viewer, selected.mask(), selected.annotation.grid)

    def _clear_search(self) -> None:
        self.search.clear()
        if self._workspace.fit is not None and len(self._workspace.fit.types) > _MOST_UNSORTED:
            self.types.sort_by("share")

    def _turn_to_voxel(self) -> None:
        if self._workspace.voxel is not None:
            self.pages.setCurrentWidget(self.voxel)

    def _rank_types(self) -> None:
        self._show_types()
        if self._workspace.regions.selected is not None:
            self.types.sort_by("proportion")
            self.types.scrollToTop()

    def _show_types(self) -> None:
        ready, selected = self._workspace.ready, self._workspace.regions.selected
        self.setEnabled(ready is not None)
        table = None if ready is None else ready.types
        if ready is not None and selected is not None:
            annotation, _, label_ids, side = selected
            table = types_in_labels(ready.assessment.fit, annotation, label_ids, side)
            self._region_is_fitted = bool(table["fitted_voxels"].iloc[0])
        self.types.set_frame(table)
        self._show_selection()

    def _show_selection(self) -> None:
        space = self._workspace
        self.pin_button.setChecked(space.selected_type in space.pinned)
        self.pin_button.setText("Unpin" if self.pin_button.isChecked() else "Pin")
        if space.ready is None:
            self.note.setText("Fit a panel in the Data tab first.")
            return
        name, types = str(space.selected_type), space.ready.types
        lines = [f"In {types['voxels'][name]:,} voxels; {types['verdict'][name]}."]
        if (selected := space.regions.selected) is not None:
            ranked = "Types are ranked in" if self._region_is_fitted else "The fit has no result in"
            lines.append(f"{ranked} {selected.title}.")
        self.note.setText(" ".join(lines + ["Other inputs were loaded since."] * space.is_stale))
