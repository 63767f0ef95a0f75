"""A sortable, searchable view of a DataFrame that stays quick with thousands of rows."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QSizePolicy, QTableView

from cytoatlas.gui.parts import as_tooltip

PERCENT, TWO_PLACES, TWO_DIGITS = "{:.1%}".format, "{:.2f}".format, "{:.2g}".format


class Column(NamedTuple):
    """A column's heading and tooltip, and how its values are written and sorted."""

    title: str
    tooltip: str
    write: Callable[[Any], str] = str
    order: Callable[[Any], Any] | None = None
    width: int = 62


class _FrameModel(QAbstractTableModel):
    """Rows are lists of cells that end with their key. Qt's own proxy sorts too slowly."""

    def __init__(self, columns: Mapping[str, Column], parent: QTableView) -> None:
        super().__init__(parent)
        self.columns = list(columns.values())
        self.rows: list[list[Any]] = []
        self.swatches: Mapping[Any, str] = {}

    def rowCount(self, parent: Any = None) -> int:  # noqa: N802
        return 0 if parent is not None and parent.isValid() else len(self.rows)

    def columnCount(self, parent: Any = None) -> int:  # noqa: N802
        return len(self.columns)

    def headerData(self, section: int, orientation: Any, role: int = 0) -> Any:  # noqa: N802
        if orientation != Qt.Orientation.Horizontal:
            return None
        if role == Qt.ItemDataRole.ToolTipRole:
            return self.columns[section].tooltip
        return self.columns[section].title if role == Qt.ItemDataRole.DisplayRole else None

    def data(self, index: QModelIndex, role: int = 0) -> Any:
        row, column = self.rows[index.row()], index.column()
        if role == Qt.ItemDataRole.DisplayRole:
            return "" if row[column] is None else self.columns[column].write(row[column])
        if role == Qt.ItemDataRole.ToolTipRole and column == 0:
            return as_tooltip([str(row[0])])
        if role == Qt.ItemDataRole.DecorationRole and column == 0 and row[-1] in self.swatches:
            return QColor(self.swatches[row[-1]])
        return None


class FrameView(QTableView):
    """Shows some columns of a frame. A row's key is its entry in the frame's index."""

    key_chosen = Signal(object)  # by the user, and not by `select_key`

    def __init__(self, columns: Mapping[str, Column]) -> None:
        super().__init__()
        self._names, self._model = list(columns), _FrameModel(columns, self)
        self._all_rows: list[list[Any]] = []
        self._search, self._key, self._following = "", None, False
        self.setModel(self._model)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self.setMinimumHeight(100)
        self.setTabKeyNavigation(False)
        self.setWordWrap(False)
        self.setShowGrid(False)
        rows, header, selection = (
            self.verticalHeader(),
            self.horizontalHeader(),
            self.selectionModel(),
        )
        assert rows is not None
        assert header is not None
        assert selection is not None
        rows.hide()
        rows.setDefaultSectionSize(self.fontMetrics().height() + 6)
        for position, column in enumerate(columns.values()):
            self.setColumnWidth(position, column.width)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.setSortIndicatorShown(True)
        header.sortIndicatorChanged.connect(self._arrange)
        selection.selectionChanged.connect(self._on_selected)
        self._header = header

    def texts(self, name: str) -> list[str]:
        """Return a column as it is shown, from the top."""
        column, model = self._names.index(name), self._model
        return [model.data(model.index(row, column)) for row in range(len(model.rows))]

    def set_frame(self, frame: pd.DataFrame | None) -> None:
        """Show another frame. Columns that it lacks are hidden, and its index may be one."""
        self._all_rows = []
        if frame is not None:
            table = frame.reset_index()
            for position, name in enumerate(self._names):
                self.setColumnHidden(position, name not in table)
            cells = table.reindex(columns=[*self._names, table.columns[0]]).to_numpy(object)
            cells[pd.isna(cells)] = None
            self._all_rows = cells.tolist()
        self._arrange()

    def set_swatches(self, colors: Mapping[Any, str]) -> None:
        """Put a colour beside the rows with these keys."""
        self._model.swatches = colors
        if viewport := self.viewport():
            viewport.update()

    def sort_by(self, name: str) -> None:
        """Put the largest values of a column first."""
        self._header.setSortIndicator(self._names.index(name), Qt.SortOrder.DescendingOrder)

    def filter(self, text: str) -> None:
        """Keep to the rows whose first cell holds this text."""
        self._search = text.strip().casefold()
        self._arrange()

    def select_key(self, key: Any) -> None:
        """Mark the row with this key, if it is listed."""
        self._key, self._following = key, True
        found = [position for position, row in enumerate(self._model.rows) if row[-1] == key]
        self.setCurrentIndex(self._model.index(found[0], 0) if found else QModelIndex())
        self._following = False

    def _arrange(self) -> None:
        rows = [row for row in self._all_rows if self._search in str(row[0]).casefold()]
        if 0 <= (column := self._header.sortIndicatorSection()) < len(self._names):
            order = self._model.columns[column].order or _natural_order
            down = self._header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder
            known = [row for row in rows if row[column] is not None]
            known.sort(key=lambda row: order(row[column]), reverse=down)
            rows = known + [row for row in rows if row[column] is None]
        bar = self.verticalScrollBar()
        assert bar is not None
        position, listed = bar.value(), len(self._model.rows)
        self._model.beginResetModel()
        self._model.rows = rows
        self._model.endResetModel()
        self.select_key(self._key)
        if len(rows) == listed:  # the same rows with newer values stay where the user left them
            bar.setValue(position)

    def _on_selected(self) -> None:
        if not self._following and (chosen := self.selectedIndexes()):
            self._key = self._model.rows[chosen[0].row()][-1]
            self.key_chosen.emit(self._key)


def _natural_order(value: Any) -> Any:
    return value.casefold() if isinstance(value, str) else value
