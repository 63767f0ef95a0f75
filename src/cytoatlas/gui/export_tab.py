"""The Export tab: save the study with its tables and maps, or open one."""

from pathlib import Path

from magicgui.widgets import CheckBox
from qtpy.QtWidgets import QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.gui.jobs import JobBar
from cytoatlas.gui.parts import file_field, form, plain_label, typed_path
from cytoatlas.io.export import save_with_tables
from cytoatlas.io.study import describe_saved, load
from cytoatlas.workspace.model import ReadyFit, Workspace


class ExportTab(QWidget):
    """Saves what ``cytoatlas fit`` saves."""

    def __init__(self, workspace: Workspace, jobs: JobBar) -> None:
        super().__init__()
        self._workspace, self._jobs = workspace, jobs
        self.folder = file_field("Study", "A new or empty folder, or a study", folder=True)
        self.nifti = CheckBox(text="Also write each map as NIfTI")
        self._form = form(self.folder, self.nifti)
        self.open_button, self.save_button = QPushButton("Open"), QPushButton("Save study")
        self.save_button.setStyleSheet("font-weight: bold;")

        buttons = QHBoxLayout()
        buttons.addWidget(self.open_button)
        buttons.addWidget(self.save_button, 1)
        layout = QVBoxLayout(self)
        layout.addWidget(self._form.native)
        layout.addLayout(buttons)
        layout.addWidget(plain_label("A study holds the maps and the tests, with tables as CSV."))
        layout.addStretch()

        self.open_button.clicked.connect(self._open)
        self.save_button.clicked.connect(self._save)
        jobs.busy_changed.connect(self.setDisabled)
        workspace.fit_changed.connect(self._show_fit)
        self._show_fit()

    def _show_fit(self) -> None:
        self.save_button.setEnabled(self._workspace.fit is not None)

    def _save(self) -> None:
        tested, folder, nifti = (
            self._workspace.assessment,
            typed_path(self.folder),
            self.nifti.value,
        )
        assert tested is not None

        def save(runner: Runner) -> Path | None:
            return save_with_tables(tested, _required(folder), nifti=nifti, runner=runner)

        self._jobs.start(save, lambda earlier: describe_saved(folder, earlier), writes=True)

    def _open(self) -> None:
        folder = typed_path(self.folder)

        def open_study(runner: Runner) -> ReadyFit:
            return ReadyFit.prepare(load(_required(folder)).require_assessment(), runner)

        self._jobs.start(open_study, self._take_fit)

    def _take_fit(self, ready: ReadyFit) -> str:
        self._workspace.set_fit(ready)
        return f"Opened {ready.assessment.fit.summary()}."


def _required(folder: str) -> str:
    if not folder:
        raise InputError("Choose the study's folder.")
    return folder
