"""The Explore tab: pick a type, see its map, and see which regions hold it."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QHBoxLayout, QLineEdit, QPushButton, QVBoxLayout, QWidget

from cytoatlas.density.regions import region_table
from cytoatlas.density.result import UNITS
from cytoatlas.gui.choosers import MapChooser, TypeView
from cytoatlas.gui.parts import Column, FrameView, plain_label
from cytoatlas.workspace.model import Workspace

_PERCENT = "{:.1%}".format
_TYPE_COLUMNS = {
    "type": Column("Type", "Select one to see its map"),
    "top_region": Column("Top", "The major division that holds most of it"),
    "share": Column("Share", "Its share of all types' density", _PERCENT),
}
_REGION_COLUMNS = {
    "name": Column("Region", '"X, other" is what remains of X beside its subregions'),
    "fraction": Column("Fraction", "The region's share of the type's density", _PERCENT),
    "mean": Column("Mean", "Mean density, in arbitrary units", "{:.2g}".format),
    "correlation": Column("Corr.", "Mean correlation", "{:.2f}".format),
}


class ExploreTab(QWidget):
    """A searchable list of types over the selected type's regions."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.search = QLineEdit()
        self.search.setPlaceholderText("Search types")
        self.search.setClearButtonEnabled(True)
        self.types, self.regions = TypeView(workspace, _TYPE_COLUMNS), FrameView(_REGION_COLUMNS)
        self.regions.sortByColumn(1, Qt.SortOrder.DescendingOrder)
        self.maps = MapChooser(workspace, list(UNITS))
        self.pin_button = QPushButton("Pin")
        self.pin_button.setCheckable(True)
        self.pin_button.setToolTip("Keep this type's density in view, to compare it with others")
        self.level = QComboBox()
        self.level.setToolTip("How finely the brain is divided")
        self.note = plain_label()
        self._lay_out()

        self.search.textChanged.connect(self.types.filter)
        self.search.returnPressed.connect(lambda: self.types.selectRow(0))
        self.pin_button.clicked.connect(self._on_pin_clicked)
        self.level.activated.connect(self._show_regions)
        workspace.inputs_changed.connect(self._show_note)
        workspace.fit_changed.connect(self._show_fit)
        workspace.selection_changed.connect(self._show_selection)
        workspace.tests_changed.connect(self._show_types)
        self._show_fit()
        self._show_types()
        self._show_selection()

    def _lay_out(self) -> None:
        row = QHBoxLayout()
        row.addWidget(self.maps, 1)
        row.addWidget(self.pin_button)
        layout = QVBoxLayout(self)
        layout.addWidget(self.search)
        layout.addWidget(self.types, 3)
        layout.addLayout(row)
        layout.addWidget(self.note)
        layout.addWidget(self.level)
        layout.addWidget(self.regions, 2)

    def _on_pin_clicked(self, pinned: bool) -> None:
        if self._workspace.selected_type is not None:
            self._workspace.set_pinned(self._workspace.selected_type, pinned)

    def _show_fit(self) -> None:
        fit = self._workspace.fit
        self.setEnabled(fit is not None)
        self.search.clear()
        self.level.clear()
        if fit is not None and (annotation := fit.atlas.annotation) is not None:
            if any(region.parent_id for region in annotation.regions.values()):
                self.level.addItem("Major divisions", "major")
            self.level.addItem("The annotation's own labels", None)
            deepest = max(len(annotation.regions.lineage(i)) for i in annotation.regions) - 1
            for depth in range(1, deepest):
                self.level.addItem(f"Depth {depth}", depth)

    def _show_types(self) -> None:
        ready = self._workspace.ready
        self.types.show_types(None if ready is None else ready.types)
        self._show_note()

    def _show_selection(self) -> None:
        space = self._workspace
        self.pin_button.setChecked(space.selected_type in space.pinned)
        self.pin_button.setText("Unpin" if self.pin_button.isChecked() else "Pin")
        self._show_regions()
        self._show_note()

    def _show_regions(self) -> None:
        fit, name, table = self._workspace.fit, self._workspace.selected_type, None
        if fit is not None and name is not None and fit.atlas.annotation is not None:
            table = region_table(fit, level=self.level.currentData(), types=[name])
            table = table[table["fitted_voxels"] > 0]
        self.regions.frame_model.set_frame(table)

    def _show_note(self) -> None:
        space = self._workspace
        if space.ready is None:
            self.note.setText("Fit a panel in the Data tab first.")
            return
        row = space.ready.types.loc[str(space.selected_type)].to_dict()
        lines = [f"Present in {row['voxels']:,} voxels. Verdict: {row['verdict']}."]
        if twins := row["indistinguishable_from"]:
            lines = [f"Indistinguishable from {twins}: only their sum is known."]
        elif not row["voxels"]:
            lines = ["Not detected in any voxel."]
        if (side := row.get("hemisphere", "both hemispheres")) != "both hemispheres":
            lines.append(f"Regions are of the {side}.")
        lines += ["Other inputs were loaded since this fit."] * space.is_stale
        self.note.setText(" ".join(lines))
