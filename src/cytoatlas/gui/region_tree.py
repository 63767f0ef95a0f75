"""What lives here? The searchable tree of regions."""

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import (
    QCheckBox,
    QHeaderView,
    QPushButton,
    QSizePolicy,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from cytoatlas.gui.parts import as_tooltip, row, search_box, stack
from cytoatlas.workspace.regions import RegionChoice

_ID = Qt.ItemDataRole.UserRole


class RegionTree(QWidget):
    """Lists the regions that have voxels. Selecting one selects all that is under it."""

    centre_requested = Signal()

    def __init__(self, regions: RegionChoice) -> None:
        super().__init__()
        self._regions, self._following = regions, False
        self._items: dict[int, QTreeWidgetItem] = {}
        self.search, self.tree = search_box("Search by name or acronym"), QTreeWidget()
        self.tree.setColumnCount(2)
        self.tree.setHeaderHidden(True)
        self.tree.setIndentation(10)
        self.tree.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self.tree.setMinimumHeight(100)
        if header := self.tree.header():
            header.setStretchLastSection(False)
            header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
            header.resizeSection(1, 60)
        self.isolate = QCheckBox("Isolate")
        self.isolate.setToolTip("Show the maps only inside the selected region")
        self.centre_button, self.clear_button = QPushButton("Centre"), QPushButton("Deselect")
        self.clear_button.setToolTip("Rank the types over the whole brain again")
        self.centre_button.setToolTip("Centre the camera and the slices on the selected region")
        controls = row(self.isolate, self.centre_button, self.clear_button)
        stack(self, self.search, self.tree, controls, stretch=self.tree)

        self.search.textChanged.connect(self._filter)
        self.search.returnPressed.connect(self._select_best_match)
        self.tree.itemSelectionChanged.connect(self._on_selected)
        self.isolate.toggled.connect(regions.isolate)
        self.centre_button.clicked.connect(self.centre_requested)
        self.clear_button.clicked.connect(lambda: regions.select(None))
        regions.annotation_changed.connect(self._show_regions)
        regions.selected_changed.connect(self._show_selected)
        self._show_regions()
        self._show_selected()

    def matches(self) -> list[int]:
        """Return the ids of the regions that the search finds, the closest first."""
        typed = self.search.text().strip()
        found = [
            (item.text(1) != typed, typed.casefold() not in texts, region_id)
            for region_id, item in self._items.items()
            for texts in [(item.text(0).casefold(), item.text(1).casefold())]
            if any(typed.casefold() in text for text in texts)
        ]
        return [entry[2] for entry in sorted(found, key=lambda entry: entry[:2])]

    def _show_regions(self) -> None:
        self._following, self._items = True, {}
        self.tree.clear()
        self._following = False
        self.search.clear()
        if (annotation := self._regions.annotation) is None:
            return
        for label in annotation.label_ids.tolist():
            parent: QTreeWidget | QTreeWidgetItem = self.tree
            for region in map(annotation.regions.get, annotation.regions.lineage(label)):
                assert region is not None
                if region.id not in self._items:
                    item = self._items[region.id] = QTreeWidgetItem(
                        parent, [region.name, region.acronym]
                    )
                    item.setData(0, _ID, region.id)
                    item.setToolTip(0, as_tooltip([region.name]))
                parent = self._items[region.id]
        self.tree.expandToDepth(1)

    def _filter(self, text: str) -> None:
        if (annotation := self._regions.annotation) is None:
            return
        shown = {ancestor for i in self.matches() for ancestor in annotation.regions.lineage(i)}
        for region_id, item in self._items.items():
            item.setHidden(region_id not in shown)
        if text.strip():
            self.tree.expandAll()

    def _select_best_match(self) -> None:
        if found := self.matches():
            self._regions.select(found[0])

    def _on_selected(self) -> None:
        if not self._following and (items := self.tree.selectedItems()):
            self._regions.select(items[0].data(0, _ID))

    def _show_selected(self) -> None:
        selected, self._following = self._regions.selected, True
        self.tree.setCurrentItem(None if selected is None else self._items.get(selected.region.id))
        self._following = False
        self.isolate.setChecked(self._regions.isolated)
        for control in (self.centre_button, self.clear_button):
            control.setEnabled(selected is not None)
