"""The Save tab: add an experiment to a study, open a study's, or export figures."""

from pathlib import Path

from magicgui.widgets import CheckBox, ComboBox
from qtpy.QtWidgets import QSizePolicy, QWidget

from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.experiments.experiment import Experiment
from cytoatlas.gui.experiments.launcher import Launcher
from cytoatlas.gui.parts import (
    button,
    file_field,
    form,
    plain_label,
    required_path,
    stack,
    typed_path,
)
from cytoatlas.gui.study_box import StudyBox
from cytoatlas.io.files import describe_written
from cytoatlas.io.study import Study
from cytoatlas.plot.experiment_pages import write_experiment_figures
from cytoatlas.plot.saving import FORMATS
from cytoatlas.workspace.experiments import ReadyExperiment


class SaveTab(QWidget):
    """Saves all experiments, and the figures of the one that the Result tab shows."""

    def __init__(self, launcher: Launcher) -> None:
        super().__init__()
        self._jobs, self._state = launcher.jobs, launcher.state
        self.study = StudyBox(
            self._jobs, lambda: self._state.analyses, _ready_experiments, self._take
        )
        self.study.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self.study.save_button.setStyleSheet("font-weight: bold;")
        self.folder = file_field("Figures", "The folder for exports", folder=True)
        self.folder.value = Path.home() / "cytoatlas exports"
        self.format = ComboBox(
            choices=FORMATS, label="Format", tooltip="Text stays text in SVG and PDF"
        )
        self.overwrite = CheckBox(text="Replace files of the same name", tooltip="Of figures")
        self.figures_button = button("Export figures", "All of this experiment's", self._figures)
        self._form, self.note = form(self.folder, self.format, self.overwrite), plain_label()
        stack(self, self.note, self.study, self._form.native, self.figures_button)
        self._state.changed.connect(self._follow)
        self._follow()

    def _result(self) -> Experiment | None:
        return self._state.current.result if self._state.current else None

    def _follow(self) -> None:
        result = self._result()
        self.note.setText(
            f"Save study keeps every experiment. Figures are of: {result.title}."
            if result
            else "Open a study's experiments."
        )

    def _take(self, opened: list[ReadyExperiment]) -> str:
        for ready in opened:
            self._state.add(ready)
        return f"Opened {len(opened):,} experiment{'s' * (len(opened) > 1)}."

    def _figures(self) -> None:
        result, folder = self._result(), typed_path(self.folder)
        format, overwrite = self.format.value, self.overwrite.value

        def write(runner: Runner) -> list[Path]:
            if result is None:
                raise InputError("There is no result to draw yet.")
            place = required_path(folder, "the figures")
            return write_experiment_figures(
                result, place, format=format, overwrite=overwrite, runner=runner
            )

        self._jobs.start(write, describe_written, writes=True)


def _ready_experiments(study: Study, runner: Runner) -> list[ReadyExperiment]:
    if not study.experiments:
        raise InputError(f"The study {study.path} holds no experiment.")
    return [ReadyExperiment.prepare(result, runner) for result in study.experiments.values()]
