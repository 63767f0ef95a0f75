"""Save the study with its tables, or open one."""

from pathlib import Path

from qtpy.QtWidgets import QPushButton, QWidget

from cytoatlas.engine.runner import Runner
from cytoatlas.gui.jobs import JobBar
from cytoatlas.gui.parts import file_field, form, required_path, row, stack, typed_path
from cytoatlas.io.export import save_with_tables
from cytoatlas.io.study import describe_saved, load
from cytoatlas.workspace.model import ReadyFit, Workspace


class StudyBox(QWidget):
    """Saves what ``cytoatlas fit`` and ``cytoatlas stability`` save."""

    def __init__(self, workspace: Workspace, jobs: JobBar) -> None:
        super().__init__()
        self._workspace, self._jobs = workspace, jobs
        self.folder = file_field("Study", "A new or empty folder, or a study", folder=True)
        self.expression = file_field("Expression", "For Open, only if it has moved")
        self._form = form(self.folder, self.expression)
        self.open_button, self.save_button = QPushButton("Open"), QPushButton("Save study")
        self.save_button.setToolTip("The maps and the tests, with their tables as CSV")
        stack(self, self._form.native, row(self.save_button, self.open_button))

        self.open_button.clicked.connect(self._open)
        self.save_button.clicked.connect(self._save)
        workspace.fit_changed.connect(self._show_fit)
        self._show_fit()

    def _show_fit(self) -> None:
        self.save_button.setEnabled(self._workspace.fit is not None)

    def _save(self) -> None:
        tested, folder = self._workspace.assessment, typed_path(self.folder)
        assert tested is not None

        def save(runner: Runner) -> Path | None:
            return save_with_tables(tested, required_path(folder, "the study"), runner=runner)

        self._jobs.start(save, lambda earlier: describe_saved(folder, earlier), writes=True)

    def _open(self) -> None:
        folder, expression = typed_path(self.folder), typed_path(self.expression) or None

        def open_study(runner: Runner) -> ReadyFit:
            study = load(required_path(folder, "the study"), expression=expression)
            return ReadyFit.prepare(study.require_assessment(), runner)

        self._jobs.start(open_study, self._take_fit)

    def _take_fit(self, ready: ReadyFit) -> str:
        self._workspace.set_fit(ready)
        return f"Opened {ready.assessment.fit.summary()}."
