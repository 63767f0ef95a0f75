"""Small pieces that several widgets use."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import pandas as pd
from magicgui.types import FileDialogMode
from magicgui.widgets import Container, FileEdit
from qtpy.QtCore import QAbstractTableModel, QModelIndex, QSortFilterProxyModel, Qt
from qtpy.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
    QLabel,
    QTableView,
    QWidget,
)
from superqt import QCollapsible

_SORT_ROLE = Qt.ItemDataRole.UserRole


def plain_label(text: str = "") -> QLabel:
    """Make a wrapping label that never reads its text as HTML."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setWordWrap(True)
    label.setMinimumWidth(100)  # a long path must not widen the dock
    return label


def file_field(label: str, tooltip: str, *, patterns: str = "", folder: bool = False) -> FileEdit:
    """Make a path field with a compact browse button."""
    mode = FileDialogMode.EXISTING_DIRECTORY if folder else FileDialogMode.EXISTING_FILE
    field = FileEdit(mode=mode, filter=patterns or None, label=label)
    field.tooltip = tooltip
    field.line_edit.native.setPlaceholderText(tooltip)
    field.choose_btn.text = "…"
    return field


def typed_path(field: FileEdit) -> str:
    """Return the field's text, without the quotes that "Copy as path" adds."""
    return str(field.line_edit.value).strip().strip('"')


def form(*widgets: Any) -> Container[Any]:
    """Lay magicgui widgets out beside their labels."""
    container = Container(widgets=widgets)
    container.margins = (0, 0, 0, 0)
    return container


def advanced(content: QWidget) -> QCollapsible:
    """Put what few users need under a closed heading."""
    section = QCollapsible("Advanced")
    section.addWidget(content)
    section.collapse(animate=False)
    return section


class Column(NamedTuple):
    """A table column's heading, tooltip, and how its values are written and sorted."""

    title: str
    tooltip: str
    write: Callable[[Any], str] = str
    order: Callable[[Any], Any] = lambda value: value


class FrameModel(QAbstractTableModel):
    """Some columns of a DataFrame, written only when they come into view."""

    def __init__(self, columns: Mapping[str, Column], parent: QWidget) -> None:
        super().__init__(parent)
        self._names, self._columns = list(columns), list(columns.values())
        self.rows: list[list[Any]] = []

    def set_frame(self, frame: pd.DataFrame | None) -> None:
        """Show another frame. A column that it lacks is empty."""
        self.beginResetModel()
        self.rows = (
            [] if frame is None else frame.reindex(columns=self._names).to_numpy(object).tolist()
        )
        self.endResetModel()

    def rowCount(self, parent: Any = None) -> int:  # noqa: D102, N802
        return 0 if parent is not None and parent.isValid() else len(self.rows)

    def columnCount(self, parent: Any = None) -> int:  # noqa: D102, N802
        return len(self._columns)

    def headerData(self, section: int, orientation: Any, role: int = 0) -> Any:  # noqa: D102, N802
        if orientation != Qt.Orientation.Horizontal:
            return None
        if role == Qt.ItemDataRole.ToolTipRole:
            return self._columns[section].tooltip
        return self._columns[section].title if role == Qt.ItemDataRole.DisplayRole else None

    def data(self, index: QModelIndex, role: int = 0) -> Any:  # noqa: D102
        if role not in (Qt.ItemDataRole.DisplayRole, _SORT_ROLE):
            return None
        value = self.rows[index.row()][index.column()]
        if role == _SORT_ROLE:
            return float("-inf") if pd.isna(value) else self._columns[index.column()].order(value)
        return "" if pd.isna(value) else self._columns[index.column()].write(value)


class FrameView(QTableView):
    """A sortable table that selects whole rows, and can be filtered by its first column."""

    def __init__(self, columns: Mapping[str, Column]) -> None:
        super().__init__()
        self.frame_model = FrameModel(columns, self)
        self.proxy = QSortFilterProxyModel(self)
        self.proxy.setSourceModel(self.frame_model)
        self.proxy.setSortRole(_SORT_ROLE)
        self.proxy.setFilterCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        self.proxy.setSortCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        self.setModel(self.proxy)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setTabKeyNavigation(False)
        self.setWordWrap(False)
        self.setShowGrid(False)
        rows, header = self.verticalHeader(), self.horizontalHeader()
        assert rows is not None
        assert header is not None
        rows.hide()
        rows.setDefaultSectionSize(self.fontMetrics().height() + 6)
        header.setDefaultSectionSize(70)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)

    def key_at(self, index: QModelIndex) -> Any:
        """Return the first cell of a row of the view."""
        return self.frame_model.rows[self.proxy.mapToSource(index).row()][0]

    def select_key(self, key: Any) -> None:
        """Move to the row that starts with `key`, if it is in view."""
        for position, row in enumerate(self.frame_model.rows):
            if row[0] == key:
                self.setCurrentIndex(self.proxy.mapFromSource(self.frame_model.index(position, 0)))
