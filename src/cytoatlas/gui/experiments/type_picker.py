"""Tick types in a list that can be searched."""

from collections.abc import Iterable

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QListWidget, QListWidgetItem, QPushButton, QSizePolicy, QWidget

from cytoatlas.data.panel import Panel
from cytoatlas.gui.parts import row, search_box, stack

_ON, _OFF = Qt.CheckState.Checked, Qt.CheckState.Unchecked


class TypePicker(QWidget):
    """The search also finds the groups of a panel's taxonomy. Ticks outlast it."""

    changed = Signal()

    def __init__(self, tooltip: str) -> None:
        super().__init__()
        self._items: dict[str, QListWidgetItem] = {}
        self._words: list[str] = []
        self.search, self.list = search_box("Search the types"), QListWidget()
        self.search.setToolTip("By name, or by a group of the panel's taxonomy")
        self.list.setToolTip(tooltip)
        self.list.setUniformItemSizes(True)
        self.list.setMinimumHeight(80)
        self.list.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self.all_button, self.none_button = QPushButton("All"), QPushButton("None")
        self.all_button.setToolTip("Also tick every type that the search finds")
        self.none_button.setToolTip("Clear all ticks")
        stack(
            self, row(self.search, self.all_button, self.none_button), self.list, stretch=self.list
        )

        self.search.textChanged.connect(self._filter)
        self.list.itemChanged.connect(self.changed)
        self.all_button.clicked.connect(self._tick_found)
        self.none_button.clicked.connect(self._clear)

    @property
    def ticked(self) -> list[str]:
        """The ticked types, in the panel's order."""
        return [name for name, item in self._items.items() if item.checkState() == _ON]

    def set_panel(self, panel: Panel | None) -> None:
        """List other types, with none ticked."""
        self.list.clear()
        self._items = {name: QListWidgetItem(name) for name in (panel.types if panel else ())}
        levels = zip(panel.types, *panel.taxonomy.values(), strict=True) if panel else ()
        self._words = ["\n".join(names).casefold() for names in levels]
        for item in self._items.values():
            item.setCheckState(_OFF)
            self.list.addItem(item)
        self._filter()
        self.changed.emit()

    def tick(self, types: Iterable[str]) -> None:
        """Tick these and no others, and bring the first into view."""
        wanted = set(types)
        self.list.blockSignals(True)
        for name, item in self._items.items():
            item.setCheckState(_ON if name in wanted else _OFF)
        self.list.blockSignals(False)
        if ticked := self.ticked:
            self.list.scrollToItem(self._items[ticked[0]], self.list.ScrollHint.PositionAtTop)
        self.changed.emit()

    def _clear(self) -> None:
        self.tick([])

    def _tick_found(self) -> None:
        self.tick(self.ticked + [name for name, item in self._items.items() if not item.isHidden()])

    def _filter(self) -> None:
        text = self.search.text().strip().casefold()
        for item, words in zip(self._items.values(), self._words, strict=True):
            item.setHidden(text not in words)
