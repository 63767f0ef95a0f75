"""The Save tab: the study, the table of cells, and a figure of what is shown."""

from collections.abc import Callable
from pathlib import Path

from magicgui.types import FileDialogMode
from qtpy.QtWidgets import QCheckBox, QPushButton, QSizePolicy, QWidget

from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.gui.jobs import JobBar
from cytoatlas.gui.parts import file_field, form, row, stack, typed_path
from cytoatlas.gui.study_box import StudyBox
from cytoatlas.io.export import write_table
from cytoatlas.io.files import as_path, describe_written
from cytoatlas.io.study import Study
from cytoatlas.plot import mapping as figures
from cytoatlas.plot.saving import FORMATS, save
from cytoatlas.workspace.mapping import MappingState, PickedCell, PickedGroup, ReadyCells
from cytoatlas.workspace.model import Workspace


class SaveTab(QWidget):
    """`take` shows a mapping that was opened, and returns a message."""

    def __init__(
        self, workspace: Workspace, jobs: JobBar, take: Callable[[ReadyCells], str]
    ) -> None:
        super().__init__()
        self._workspace, self._jobs = workspace, jobs
        state = self._state = workspace.part(MappingState)
        self.study = StudyBox(jobs, lambda: state.analyses, _read, take)
        self.study.expression.visible = False  # a saved mapping needs none
        self.study.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.study.save_button.setStyleSheet("font-weight: bold;")
        self.file = file_field("File", ".csv or .xlsx, or .png, .svg or .pdf")
        self.file.mode = FileDialogMode.OPTIONAL_FILE
        self.file.choose_btn.text = "…"
        self.replace = QCheckBox("Replace")
        self.replace.setToolTip("Overwrite the file if it exists")
        self.export_button = QPushButton("Export table or figure")
        self.export_button.setToolTip("By the file's ending: all cells' table, or what is shown")
        self._form = form(self.file)
        stack(self, self.study, self._form.native, row(self.export_button, self.replace))
        self.export_button.clicked.connect(self._export)
        jobs.busy_changed.connect(self.setDisabled)

    def _export(self) -> None:
        ready, pick, path = self._state.ready, self._state.pick, as_path(typed_path(self.file))
        fit = self._workspace.fit if self._state.shows_density else None
        overwrite, ending = self.replace.isChecked(), path.suffix[1:].lower()

        def export(runner: Runner) -> Path:
            if ready is None:
                raise InputError("There is no result to export yet.")
            runner.report(f"Writing {path.name}")
            mapping = ready.mapping
            if ending in ("csv", "xlsx"):
                write_table(mapping.table(), path, overwrite=overwrite, simulated=mapping.simulated)
                return path
            if ending not in FORMATS:
                raise InputError("Name a file that ends in .csv, .xlsx, .png, .svg or .pdf.")
            if isinstance(pick, PickedCell):
                figure = figures.cell_scores(mapping, pick.index)
            elif isinstance(pick, PickedGroup):
                figure = figures.pooled_cells(mapping, ready.by, pick.name, fit)
            else:
                figure = figures.mapped_cells(mapping, ready.by)
            return save(figure, path, overwrite=overwrite)

        self._jobs.start(export, lambda written: describe_written([written]), writes=True)


def _read(study: Study, _: Runner) -> ReadyCells:
    if study.cell_mapping is None:
        raise InputError(f"The study {study.path} holds no mapped cells.")
    return ReadyCells.prepare(study.cell_mapping)
