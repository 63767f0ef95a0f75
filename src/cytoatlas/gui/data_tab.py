"""The Data tab: choose files, check the match, and fit."""

from dataclasses import replace
from typing import get_args

from magicgui.widgets import CheckBox, ComboBox, LineEdit, SpinBox
from qtpy.QtWidgets import QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from cytoatlas.data.annotation import split_keys
from cytoatlas.data.grid import Hemisphere
from cytoatlas.data.scale import Scale
from cytoatlas.density.description import describe_fit, describe_inputs
from cytoatlas.density.fitting import solve
from cytoatlas.density.problem import MIN_GENES, Options, pose
from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.gui.jobs import JobBar
from cytoatlas.gui.parts import advanced, file_field, form, plain_label, typed_path
from cytoatlas.io.genes import read_genes
from cytoatlas.io.panel import GenesIn
from cytoatlas.io.sample import read_sample
from cytoatlas.stability.assessment import Assessment
from cytoatlas.workspace.inputs import Choice, Inputs, load_inputs
from cytoatlas.workspace.model import ReadyFit, Workspace

_AS_SAVED = "(those of the present fit)"
_NIFTI = "NIfTI (*.nii *.nii.gz);;All files (*)"
_TABLE = "Tables (*.csv *.tsv *.txt *.gz);;All files (*)"


class DataTab(QWidget):
    """Fit reads whatever has not been read yet, so it is the only button needed."""

    def __init__(self, workspace: Workspace, jobs: JobBar) -> None:
        super().__init__()
        self._workspace, self._jobs = workspace, jobs
        self.files = {
            "expression": file_field("Expression", "4D NIfTI, a volume per gene", patterns=_NIFTI),
            "genes": file_field("Genes", "The volumes' symbols, in order", patterns=_TABLE),
            "annotation": file_field("Annotation", "3D NIfTI of region ids", patterns=_NIFTI),
            "regions": file_field("Regions", "id, acronym, name, parent_id", patterns=_TABLE),
            "panel": file_field("Panel", "Each type's mean expression", patterns=_TABLE),
        }
        self.scale = ComboBox(
            choices=get_args(Scale), label="Scale", tooltip="Are the panel's values counts or logs?"
        )
        self.region = LineEdit(label="Fit only", tooltip="Region acronyms, separated by commas")
        self.region.native.setPlaceholderText("The whole brain, or e.g. CTX, TH")
        self.hemisphere = ComboBox(choices=get_args(Hemisphere), value="both", label="Hemisphere")
        self.gene_list = file_field("Use genes", "All shared, or a list", patterns=_TABLE)
        self.genes_in = ComboBox(
            choices=get_args(GenesIn), label="Genes in", tooltip="The panel's rows or columns"
        )
        self.min_genes = SpinBox(
            value=MIN_GENES, min=1, max=100_000, label="Min genes", tooltip="Fewer give noise"
        )
        self.offset = CheckBox(
            value=True, text="Subtract background", tooltip="Subtract the panel's smallest value"
        )
        self._forms = (
            form(*self.files.values(), self.scale, self.region),
            form(self.hemisphere, self.gene_list, self.genes_in, self.min_genes, self.offset),
        )
        self.sample_button = QPushButton("Sample")
        self.sample_button.setToolTip("Load a simulated brain and panel to try things on")
        self.check_button = QPushButton("Check match")
        self.check_button.setToolTip("Read the files and compare their genes, without fitting")
        self.fit_button = QPushButton("Fit")
        self.fit_button.setToolTip("Estimate each type's density in each voxel")
        self.fit_button.setStyleSheet("font-weight: bold;")
        self.report = plain_label()
        self._lay_out()

        self.sample_button.clicked.connect(self._load_sample)
        self.check_button.clicked.connect(self._check)
        self.fit_button.clicked.connect(self._fit)
        jobs.busy_changed.connect(self.setDisabled)
        workspace.inputs_changed.connect(self._show_inputs)
        workspace.fit_changed.connect(self._show_settings)
        self._own_fit: Fit | None = None
        self._show_inputs()
        self._show_settings()

    def _lay_out(self) -> None:
        buttons = QHBoxLayout()
        buttons.addWidget(self.sample_button)
        buttons.addWidget(self.check_button)
        buttons.addWidget(self.fit_button, 1)
        layout = QVBoxLayout(self)
        layout.addWidget(self._forms[0].native)
        layout.addWidget(advanced(self._forms[1].native))
        layout.addLayout(buttons)
        layout.addWidget(self.report)
        layout.addStretch()

    def _choice(self) -> Choice:
        paths = {role: typed_path(field) for role, field in self.files.items()}
        return Choice(paths, self.scale.value, self.genes_in.value)

    def _options(self) -> Options:
        return Options(
            offset=self.offset.value,
            region=split_keys(self.region.value),
            hemisphere=self.hemisphere.value,
            min_genes=self.min_genes.value,
        )

    def _load_sample(self) -> None:
        def read(runner: Runner) -> Inputs:
            sample = read_sample(runner=runner)
            return Inputs(sample.atlas, sample.panel)

        self._jobs.start(read, self._take_inputs)

    def _check(self) -> None:
        choice, loaded = self._choice(), self._workspace.inputs
        self._jobs.start(lambda runner: load_inputs(choice, loaded, runner), self._take_inputs)

    def _fit(self) -> None:
        choice, loaded, earlier = self._choice(), self._workspace.inputs, self._workspace.fit
        options, gene_list = self._options(), typed_path(self.gene_list)

        def load_and_fit(runner: Runner) -> ReadyFit:
            genes = read_genes(gene_list) if gene_list and gene_list != _AS_SAVED else None
            if gene_list == _AS_SAVED and earlier is not None:
                genes = earlier.genes
            inputs = load_inputs(choice, loaded, runner)
            problem = pose(inputs.atlas, inputs.panel, replace(options, genes=genes))
            return ReadyFit.prepare(Assessment(solve(problem, runner)), runner)

        self._jobs.start(load_and_fit, self._take_fit)

    def _take_inputs(self, inputs: Inputs) -> str:
        self._workspace.set_inputs(inputs)
        try:
            pose(inputs.atlas, inputs.panel, self._options())
        except InputError as error:
            return str(error)
        return "Loaded. Press Fit."

    def _take_fit(self, ready: ReadyFit) -> str:
        fit, before = ready.assessment.fit, self._workspace.inputs
        self._own_fit = fit
        self._workspace.set_fit(ready)
        unseen = fit.panel.source.notes if before is None or before.panel is not fit.panel else ()
        return " ".join([*describe_fit(fit)[:4], *unseen])

    def _show_inputs(self) -> None:
        if (inputs := self._workspace.inputs) is None:
            return
        for role, field in self.files.items():
            field.line_edit.value = inputs.choice.path(role)
        self.scale.value, self.genes_in.value = inputs.choice.scale, inputs.choice.genes_in
        self.report.setText("\n\n".join(describe_inputs(inputs.atlas, inputs.panel)))

    def _show_settings(self) -> None:
        """Fill the form from a fit that was made elsewhere, so that Fit would repeat it."""
        if (fit := self._workspace.fit) is None or fit is self._own_fit:
            return
        settings, annotation, n_genes = fit.settings, fit.atlas.annotation, len(fit.genes)
        regions = annotation.find_all(settings.region) if annotation and settings.region else []
        self.region.value = ", ".join(region.acronym for region in regions)
        self.hemisphere.value, self.offset.value = settings.hemisphere, settings.offset
        self.min_genes.value = min(MIN_GENES, n_genes)
        self.gene_list.line_edit.value = _AS_SAVED if n_genes < len(fit.match.pairs) else ""
