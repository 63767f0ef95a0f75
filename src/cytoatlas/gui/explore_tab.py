"""The Explore tab: pick a type, see its map, and see which regions hold it."""

from qtpy.QtCore import QModelIndex, Qt
from qtpy.QtWidgets import QComboBox, QHBoxLayout, QLineEdit, QPushButton, QVBoxLayout, QWidget

from cytoatlas.density.regions import region_table
from cytoatlas.density.result import UNITS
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
        self.types, self.regions = FrameView(_TYPE_COLUMNS), FrameView(_REGION_COLUMNS)
        self.regions.sortByColumn(1, Qt.SortOrder.DescendingOrder)
        self.quantity = QComboBox()
        self.quantity.setToolTip("What the map shows")
        for quantity in UNITS:
            self.quantity.addItem(quantity.replace("_", " ").capitalize(), quantity)
        self.pin_button = QPushButton("Pin")
        self.pin_button.setCheckable(True)
        self.pin_button.setToolTip("Keep this type's density in view, to compare it with others")
        self.level = QComboBox()
        self.level.setToolTip("How finely the brain is divided")
        self.note = plain_label()
        self._lay_out()

        self.search.textChanged.connect(self._filter)
        self.search.returnPressed.connect(lambda: self.types.selectRow(0))
        if selection := self.types.selectionModel():
            selection.currentRowChanged.connect(self._on_row_changed)
        self.quantity.currentIndexChanged.connect(self._on_quantity_changed)
        self.pin_button.clicked.connect(self._on_pin_clicked)
        self.level.activated.connect(self._show_regions)
        workspace.inputs_changed.connect(self._show_note)
        workspace.fit_changed.connect(self._show_fit)
        workspace.selection_changed.connect(self._show_selection)
        self._following = False
        self._show_fit()
        self._show_selection()

    def _lay_out(self) -> None:
        row = QHBoxLayout()
        row.addWidget(self.quantity, 1)
        row.addWidget(self.pin_button)
        layout = QVBoxLayout(self)
        layout.addWidget(self.search)
        layout.addWidget(self.types, 3)
        layout.addLayout(row)
        layout.addWidget(self.note)
        layout.addWidget(self.level)
        layout.addWidget(self.regions, 2)

    def _filter(self, text: str) -> None:
        self._following = True  # Qt moves off a row that is filtered out; the map must not
        self.types.proxy.setFilterFixedString(text.strip())
        self.types.select_key(self._workspace.selected_type)
        self._following = False

    def _on_row_changed(self, current: QModelIndex) -> None:
        if current.isValid() and not self._following:
            self._workspace.select_type(self.types.key_at(current))

    def _on_quantity_changed(self) -> None:
        self._workspace.select_quantity(self.quantity.currentData())

    def _on_pin_clicked(self, pinned: bool) -> None:
        if self._workspace.selected_type is not None:
            self._workspace.set_pinned(self._workspace.selected_type, pinned)

    def _show_fit(self) -> None:
        ready = self._workspace.ready
        self.setEnabled(ready is not None)
        self.types.frame_model.set_frame(None if ready is None else ready.types.reset_index())
        self.level.clear()
        if ready is not None and (annotation := ready.fit.atlas.annotation) is not None:
            self.level.addItem("Major divisions", "major")
            self.level.addItem("The annotation's own labels", None)
            deepest = max(len(annotation.regions.lineage(i)) for i in annotation.regions) - 1
            for depth in range(1, deepest):
                self.level.addItem(f"Depth {depth}", depth)

    def _show_selection(self) -> None:
        space = self._workspace
        self.types.select_key(space.selected_type)
        self.quantity.setCurrentIndex(self.quantity.findData(space.quantity))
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
        lines = [f"Present in {row['voxels']:,} voxels."]
        if twins := row["indistinguishable_from"]:
            lines = [f"Indistinguishable from {twins}: only their sum is known."]
        elif not row["voxels"]:
            lines = ["Not detected in any voxel."]
        if (side := row.get("hemisphere", "both hemispheres")) != "both hemispheres":
            lines.append(f"Regions are of the {side}.")
        lines += ["Other inputs were loaded since this fit."] * space.is_stale
        self.note.setText(" ".join(lines))
