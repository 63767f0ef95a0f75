"""Small pieces that several widgets use."""

import html
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from magicgui.types import FileDialogMode
from magicgui.widgets import Container, FileEdit, LineEdit
from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QComboBox,
    QFileDialog,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QPushButton,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

from cytoatlas.errors import InputError
from cytoatlas.io.files import as_path

TABLES = "Tables (*.csv *.tsv *.txt *.xlsx *.gz);;All files (*)"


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


def offer_folders(field: FileEdit) -> None:
    """Give a field for a file a second button, since no dialog takes both files and folders."""

    def choose() -> None:
        if folder := QFileDialog.getExistingDirectory(field.native, field.label, typed_path(field)):
            field.line_edit.value = folder

    field.native.layout().addWidget(button("Folder", "Choose a folder, also of Zarr", choose))


def text_field(label: str, prompt: str, tooltip: str = "") -> LineEdit:
    """Make a line of text that shows a prompt while empty, which is also its default tooltip."""
    field = LineEdit(label=label, tooltip=tooltip or prompt)
    field.native.setPlaceholderText(prompt)
    return field


def choice_box(tooltip: str) -> QComboBox:
    """Make a drop-down list whose long entries do not widen the dock."""
    box = QComboBox()
    box.setToolTip(tooltip)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return box


def button(text: str, tooltip: str, action: Callable[[], None], bold: bool = False) -> QPushButton:
    """Make a button. The bold one is its tab's obvious next step."""
    made = QPushButton(text)
    made.setToolTip(tooltip)
    made.setStyleSheet("font-weight: bold;" * bold)
    made.clicked.connect(action)
    return made


def typed_path(field: FileEdit) -> str:
    """Return the field's text, without the quotes that "Copy as path" adds."""
    return str(field.line_edit.value).strip().strip('"')


def form(*widgets: Any) -> Container[Any]:
    """Lay magicgui widgets out beside their labels."""
    container = Container(widgets=widgets)
    container.margins = (0, 0, 0, 0)
    return container


def advanced(content: QWidget, title: str = "Advanced") -> QCollapsible:
    """Put what few users need under a closed heading."""
    section = QCollapsible(title)
    section.toggleButton().setToolTip("Show or hide these settings")
    section.addWidget(content)
    section.collapse(animate=False)
    return section


def optional(box: Any, tooltip: str) -> Any:
    """Let a spin box's 0 stand for the default."""
    box.native.setSpecialValueText("default")
    box.tooltip = tooltip
    return box


def required_path(text: str, purpose: str) -> Path:
    """Refuse a path that was left empty."""
    if not text:
        raise InputError(f"Choose a folder for {purpose}.")
    return as_path(text)


def search_box(prompt: str) -> QLineEdit:
    """Make a line of text that can be cleared with a click."""
    box = QLineEdit()
    box.setPlaceholderText(prompt)
    box.setToolTip(prompt)
    box.setClearButtonEnabled(True)
    return box


def as_tooltip(lines: Iterable[str]) -> str:
    """Escape lines of text: Qt reads a tooltip as HTML if it looks like it."""
    text = "<br>".join(map(html.escape, lines))
    return text and f"<p style='white-space:pre'>{text}</p>"


def row(first: QWidget, *others: QWidget) -> QHBoxLayout:
    """Put widgets side by side, giving the first the spare width."""
    layout = QHBoxLayout()
    layout.addWidget(first, 1)
    for widget in others:
        layout.addWidget(widget)
    return layout


def stack(parent: QWidget, *items: QWidget | QHBoxLayout, stretch: QWidget | None = None) -> None:
    """Lay a widget out from the top down. The spare height goes to `stretch`, or stays below."""
    layout = QVBoxLayout(parent)
    layout.setContentsMargins(2, 2, 2, 2)
    layout.setSpacing(4)
    for item in items:
        if isinstance(item, QWidget):
            layout.addWidget(item, int(item is stretch))
        else:
            layout.addLayout(item)
    if stretch is None:
        layout.addStretch()
