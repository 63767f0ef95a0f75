"""The Gaps tab: find where the panel is lacking, add types to it, or try another fit."""

from functools import partial
from pathlib import Path
from typing import get_args

from magicgui.widgets import CheckBox, ComboBox, LineEdit
from qtpy.QtWidgets import QComboBox, QWidget

from cytoatlas.data.annotation import split_keys
from cytoatlas.data.panel import Panel
from cytoatlas.data.scale import Scale
from cytoatlas.density.posing import WHOLE_BRAIN
from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.experiments.background import add_background
from cytoatlas.experiments.changes import compare
from cytoatlas.experiments.comparison import Comparison
from cytoatlas.experiments.lacking import lacking
from cytoatlas.experiments.missing import missing_type
from cytoatlas.experiments.offset import compare_offset
from cytoatlas.gui.experiments.launcher import Launcher
from cytoatlas.gui.experiments.type_picker import TypePicker
from cytoatlas.gui.parts import (
    advanced,
    button,
    file_field,
    form,
    row,
    search_box,
    stack,
    typed_path,
)
from cytoatlas.io.choices import choose_panel
from cytoatlas.io.study import load


class GapsTab(QWidget):
    """One button needs no setting. The papers' offset and phi curve are under Advanced."""

    def __init__(self, launcher: Launcher) -> None:
        super().__init__()
        self._launcher, self._state = launcher, launcher.state
        self.lacking_button = button(
            "Where is the panel lacking?",
            "Set the residual against chance, and name the genes that are left over",
            self._lacking,
            bold=True,
        )
        parts = self._background_part(), self._compare_part(), self._papers_part()
        titles = "Add background types", "Compare with another fit", "Advanced"
        self.sections = list(map(advanced, parts, titles))
        stack(self, self.lacking_button, *self.sections)
        launcher.workspace.fit_changed.connect(self._list_types)
        launcher.workspace.selection_changed.connect(self._follow_type)
        self._list_types()

    def _background_part(self) -> QWidget:
        self._background: Panel | None = None
        self.file = file_field("Panel", "A whole-brain panel, or zeisel once fetched")
        self.groupby = LineEdit(label="Group by", tooltip="For cells: the column of their types")
        self.scale = ComboBox(choices=get_args(Scale), label="Scale", tooltip="What its values are")
        self.everywhere = CheckBox(
            text="Fit the whole brain", tooltip="Not only the panel's tissue"
        )
        self.read_button = button("List its types", "Read the panel", self._read)
        self.add_button = button("Add and refit", "Mapped by quantiles onto this panel", self._add)
        self.picker = TypePicker("Tick the types from outside your panel's tissue")
        self.picker.setFixedHeight(150)
        self._form, part = form(self.file, self.groupby, self.scale), QWidget()
        last = row(self.everywhere.native, self.add_button)
        stack(part, self._form.native, self.read_button, self.picker, last)
        for field in (self.file.line_edit, self.groupby, self.scale):
            field.changed.connect(self._forget_background)
        return part

    def _compare_part(self) -> QWidget:
        self.study = file_field("Study", "A study; if empty, the previous fit here", folder=True)
        self.compare_button = button("Compare", "From that fit to the main one", self._compare)
        stack(part := QWidget(), row(self.study.native, self.compare_button))
        return part

    def _papers_part(self) -> QWidget:
        self.method, self.cell_type, self.region = QComboBox(), QComboBox(), search_box("Region")
        self.method.addItems(["paper", "weighted"])
        self.method.setToolTip("The method of both fits. The papers' comparison is of their own")
        self.cell_type.setToolTip("The type that may stand in for a missing one")
        self.cell_type.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.region.setToolTip("Where it seems out of place: acronyms or names, such as TH")
        self.offset_button = button(
            "Offset off against on", "Fit with and without subtracting the background", self._offset
        )
        self.missing_button = button(
            "Test for a missing type",
            "Add a made-up rival there, and refit along phi",
            self._missing,
        )
        rows = row(self.offset_button, self.method), row(self.cell_type, self.region)
        stack(part := QWidget(), *rows, self.missing_button)
        return part

    def _list_types(self) -> None:
        self.cell_type.clear()
        self.cell_type.addItems(self._state.fit.types if self._state.fit else [])
        self._follow_type()

    def _follow_type(self) -> None:
        self.cell_type.setCurrentText(self._launcher.workspace.selected_type or "")

    def _lacking(self) -> None:
        tested = self._launcher.workspace.assessment
        self._launcher.run(lacking, tested and tested.whole.chance)

    def _forget_background(self) -> None:
        self._take_background(None)

    def _read(self) -> None:
        path, options = typed_path(self.file), {"scale": self.scale.value}
        options["groupby"] = self.groupby.value.strip() or None
        if path:
            self._launcher.jobs.start(partial(choose_panel, path, **options), self._take_background)
        else:
            self._launcher.jobs.refuse(InputError("Choose a whole-brain panel to add types from."))

    def _take_background(self, panel: Panel | None) -> str:
        self._background = panel
        self.picker.set_panel(panel)
        return "Tick the types to add. Leave out the relatives of your panel's own."

    def _add(self) -> None:
        if self._background is None:
            self._read()
            return
        tissue = WHOLE_BRAIN if self.everywhere.value else None
        self._launcher.run(add_background, self._background, self.picker.ticked, tissue=tissue)

    def _compare(self) -> None:
        self._launcher.run(_compare_with, typed_path(self.study) or self._state.earlier_fit)

    def _offset(self) -> None:
        self._launcher.run(compare_offset, method=self.method.currentText())

    def _missing(self) -> None:
        if regions := split_keys(self.region.text()):
            self._launcher.run(missing_type, self.cell_type.currentText(), regions)
        else:
            self._launcher.jobs.refuse(
                InputError("Name the region where the type seems out of place.")
            )


def _compare_with(fit: Fit, other: Fit | str | Path | None, runner: Runner) -> Comparison:
    if other is None:
        raise InputError("There is no previous fit here. Fit again, or choose a study.")
    runner.report("Opening")
    return compare(other if isinstance(other, Fit) else load(other).require_assessment().fit, fit)
