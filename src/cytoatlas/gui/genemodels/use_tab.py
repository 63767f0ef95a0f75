"""Hand a corrected panel to the main dock, and save or open the models."""

from pathlib import Path

from magicgui.types import FileDialogMode
from magicgui.widgets import ComboBox
from qtpy.QtWidgets import QPushButton, QWidget

from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.genemodels.correction import panel_table
from cytoatlas.gui.genemodels.fit_tab import FitTab
from cytoatlas.gui.jobs import JobBar
from cytoatlas.gui.parts import file_field, form, plain_label, stack, typed_path
from cytoatlas.gui.study_box import StudyBox
from cytoatlas.io.export import write_table
from cytoatlas.io.files import as_path
from cytoatlas.io.study import Study
from cytoatlas.workspace.gene_models import GeneModelState, ReadyModels
from cytoatlas.workspace.model import Workspace


class UseTab(QWidget):
    """The panel goes through a file, so that a density fit can name where it came from."""

    def __init__(self, workspace: Workspace, jobs: JobBar, fit_tab: FitTab) -> None:
        super().__init__()
        self._workspace, self._jobs, self._state = workspace, jobs, workspace.part(GeneModelState)
        self.types = ComboBox(label="Types", choices=self._factors)
        self.types.tooltip = "The factor whose means the panel holds"
        self.file = file_field("Panel", "A new .csv file", patterns="CSV (*.csv)")
        self.file.mode = FileDialogMode.OPTIONAL_FILE
        self.file.choose_btn.text = "…"
        self.panel_button = QPushButton("Save corrected panel")
        self.panel_button.setToolTip("Write it, and offer it to the dock Cell-type maps")
        self._prepare = fit_tab.prepare()
        self.study = StudyBox(jobs, lambda: self._state.analyses, self._read, fit_tab.take)
        self.study.expression.visible = False
        self._fit_tab, self._form = fit_tab, form(self.types, self.file)
        about = plain_label("Each type's mean, with batch, condition and library size made equal.")
        stack(self, about, self._form.native, self.panel_button, plain_label(), self.study)

        self.panel_button.clicked.connect(self._save_panel)
        self.study.open_button.pressed.connect(self._note_settings)
        self._state.models_changed.connect(self._follow)
        jobs.busy_changed.connect(self.setDisabled)

    def _factors(self, _box: object = None) -> list[str]:
        models = self._state.models
        return [] if models is None else list(models.model.predictors["mean"].levels)

    def _follow(self) -> None:
        self.types.reset_choices()

    def _note_settings(self) -> None:
        self._prepare = self._fit_tab.prepare()

    def _read(self, study: Study, runner: Runner) -> ReadyModels:
        if study.gene_models is None:
            raise InputError(f"The study {study.path} holds no gene models.")
        return self._prepare(study.gene_models, runner)

    def _save_panel(self) -> None:
        models, groupby, text = self._state.models, self.types.value, typed_path(self.file)

        def save(runner: Runner) -> Path:
            if models is None or not groupby:
                raise InputError("Fit a formula with the cell type in it first.")
            if not text:
                raise InputError("Choose a file for the panel.")
            table = panel_table(models.panel(groupby, runner=runner))
            write_table(table, text, simulated=models.source.simulated)
            return as_path(text)

        def offer(path: Path) -> str:
            self._workspace.offer_panel(str(path))
            return f"Wrote {path.name}. It is now the chosen panel in the dock Cell-type maps."

        self._jobs.start(save, offer, writes=True)
