"""Build a formula from the roles of a file's columns, or take one that is typed."""

import re

import pandas as pd
from qtpy.QtWidgets import QCheckBox, QComboBox, QFormLayout, QLineEdit, QWidget

from cytoatlas.errors import InputError
from cytoatlas.genemodels.description import can_group, write_formula
from cytoatlas.genemodels.families import FAMILIES, family_named
from cytoatlas.genemodels.formula import columns_read, parse_formula
from cytoatlas.genemodels.inputs import TOTAL
from cytoatlas.genemodels.variables import holds_numbers
from cytoatlas.gui.parts import choice_box, row

# Each role's tooltip, and the titles that suggest a column for it, best first.
_GROUPS = {
    "Cell type": (
        "A mean for each type",
        r"cell.?types?|subclass|clusters?|clustername|leiden|louvain",
    ),
    "Batch": ("An effect for each batch", r"batch"),
    "Condition": ("An effect for each condition", r"condition|treatment"),
    "Smooth by": ("A smooth of its own for each of these groups", r"lineage"),
}
_AXES = (r"spatial_?1|x|ap|(\w+_)?pseudotime", r"spatial_?2|y|dv", r"spatial_?3|z|lr")
_FAMILY_HELP = (
    "nb suits most counts, and zip and zinb add extra zeros. gaussian models log(1 + count), and "
    "binomial takes 0 and 1."
)


class FormulaBox(QWidget):
    """Choosing columns rewrites the formula, which can then be edited freely."""

    def __init__(self) -> None:
        super().__init__()
        self._table, self._written = pd.DataFrame(), ""
        self.groups = {name: _choice(tooltip) for name, (tooltip, _) in _GROUPS.items()}
        self.axes = [_choice("One column gives a curve, and two or three a surface") for _ in _AXES]
        self.family = _choice(_FAMILY_HELP)
        self.family.addItems(list(FAMILIES))
        self.family.setCurrentText("nb")
        self.library = QCheckBox("Library size")
        self.library.setToolTip("Allow for each cell's total count, with an offset")
        self.formula = QLineEdit()
        self.formula.setPlaceholderText("cell_type + s(pseudotime)")
        self.formula.setToolTip("The mean's formula, in R's syntax. It is never run as code.")

        axes = row(*self.axes)
        for position in range(len(self.axes)):
            axes.setStretch(position, 1)
        layout = QFormLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setVerticalSpacing(2)
        *effects, by = self.groups
        for name in effects:
            layout.addRow(name, self.groups[name])
        layout.addRow("Smooth over", axes)
        layout.addRow(by, self.groups[by])
        layout.addRow("Family", row(self.family, self.library))
        layout.addRow("Formula", self.formula)

        for box in (*self.groups.values(), *self.axes):
            box.currentIndexChanged.connect(self._write)
        self.library.toggled.connect(self._write)
        self.family.currentIndexChanged.connect(self._on_family)

    def offer(self, table: pd.DataFrame, *, whole_cells: bool) -> None:
        """List a table's columns, and choose those whose names give them away.

        With `whole_cells`, there are enough genes for their total to be a library size.
        """
        self._table, table = pd.DataFrame(), table.loc[:, ~table.columns.duplicated()]
        factors = [str(name) for name, column in table.items() if can_group(column)]
        numbers = [str(name) for name, column in table.items() if holds_numbers(column)]
        for box, titles in zip(self.axes, _AXES, strict=True):
            _fill(box, numbers, titles)
        for name, (_, titles) in _GROUPS.items():
            # Types usually lie along a trajectory or in places, so a smooth stands in for them.
            skip = name == "Cell type" and bool(self.axes[0].currentIndex())
            _fill(self.groups[name], factors, "" if skip else titles)
        self.library.setChecked(whole_cells)
        self._table = table
        if not self._typed_columns_in(table):
            self._write()

    def _typed_columns_in(self, table: pd.DataFrame) -> bool:
        """Tell whether the formula was typed, and suits a table."""
        if self.formula.text() == self._written:
            return False
        try:
            return {TOTAL, *table.columns} >= {*columns_read([parse_formula(self.formula.text())])}
        except InputError:
            return False

    def _on_family(self) -> None:
        counts = family_named(self.family.currentText()).counts
        if counts != self.library.isEnabled():
            self.library.setEnabled(counts)
            if self.library.isChecked() and self.formula.text() == self._written:
                self._write()

    def _write(self) -> None:
        if len(self._table):
            *factors, by = (box.currentData() for box in self.groups.values())
            smooth = [box.currentData() for box in self.axes if box.currentIndex()]
            library = self.library.isChecked() and self.library.isEnabled()
            self._written = write_formula(self._table, factors, smooth, by, library_size=library)
            self.formula.setText(self._written)
            self.formula.setCursorPosition(0)


def _choice(tooltip: str) -> QComboBox:
    box = choice_box(tooltip)
    box.setMinimumWidth(60)
    return box


def _fill(box: QComboBox, columns: list[str], titles: str) -> None:
    box.clear()
    box.addItem("none", "")
    for column in columns:
        box.addItem(column, column)
    found = [c for t in titles.split("|") if t for c in columns if re.fullmatch(t, c, re.I)]
    box.setCurrentIndex(1 + columns.index(found[0]) if found else 0)
