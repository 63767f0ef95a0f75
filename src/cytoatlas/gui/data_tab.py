"""The Data tab: choose a panel and an atlas, check the match, and fit."""

from dataclasses import replace
from functools import reduce
from typing import get_args

from magicgui.widgets import ComboBox
from qtpy.QtWidgets import QHBoxLayout, QWidget

from cytoatlas.data.genes import match_sources
from cytoatlas.data.scale import Scale
from cytoatlas.density.description import describe_fit, describe_inputs
from cytoatlas.density.fitting import fit_with
from cytoatlas.density.posing import pose
from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.gui.fetch_box import FetchBox
from cytoatlas.gui.fit_options import FitOptions
from cytoatlas.gui.jobs import JobBar
from cytoatlas.gui.panel_box import PanelBox
from cytoatlas.gui.parts import (
    TABLES,
    advanced,
    button,
    file_field,
    form,
    offer_folders,
    plain_label,
    stack,
    text_field,
    typed_path,
)
from cytoatlas.gui.scheduler_field import SchedulerField
from cytoatlas.io.choices import NAMED_PANELS
from cytoatlas.io.panel import GenesIn
from cytoatlas.io.sample import read_sample
from cytoatlas.stability.assessment import Assessment
from cytoatlas.workspace.inputs import ATLAS_FILES, Choice, Inputs, load_inputs
from cytoatlas.workspace.model import ReadyFit, Workspace

_VOLUMES = "Volumes (*.nii *.nii.gz *.nrrd *.mhd *.zip);;All files (*)"


class DataTab(QWidget):
    """Fit reads whatever has not been read yet, so it is the only button needed."""

    def __init__(self, workspace: Workspace, jobs: JobBar) -> None:
        super().__init__()
        self._workspace, self._jobs = workspace, jobs
        self.panel, self.fetch, self.options = PanelBox(jobs), FetchBox(jobs), FitOptions()
        self.fetch.setSizePolicy(self.panel.sizePolicy())
        self.files = {
            "expression": file_field("Expression", "4D file, folder or Zarr", patterns=_VOLUMES),
            "genes": file_field("Genes", "The volumes' symbols, in order", patterns=TABLES),
            "annotation": file_field("Annotation", "A volume of region ids", patterns=_VOLUMES),
            "regions": file_field("Regions", "id, acronym, name, parent_id"),
            "aliases": file_field("Aliases", "Optional: NCBI's gene_info"),
            "panel": self.panel.file,
        }
        offer_folders(self.files["expression"])
        self.scale = ComboBox(
            choices=get_args(Scale), label="Scale", tooltip="Are the panel's values counts or logs?"
        )
        self.layer = text_field("Layer", "Wherever the counts are", "Of cells: X, raw or a layer")
        self.taxonomy = text_field(
            "Taxonomy", "Columns such as class", "A table's path, or the cells' columns"
        )
        self.genes_in = ComboBox(
            choices=get_args(GenesIn), label="Genes in", tooltip="A table's rows or columns"
        )
        self.scheduler = SchedulerField(workspace)
        self.sample_button = button("Sample", "Load a simulated brain and panel", self._load_sample)
        self.check_button = button("Check match", "Compare the genes, without fitting", self._check)
        self.fit_button = button(
            "Fit", "Estimate each type's density in each voxel", self._fit, bold=True
        )
        self.report = plain_label()
        self._lay_out()

        jobs.busy_changed.connect(self.setDisabled)
        workspace.inputs_changed.connect(self._show_inputs)
        workspace.fit_changed.connect(self._show_settings)
        workspace.panel_offered.connect(self._take_offer)
        for field in self.files.values():
            field.line_edit.changed.connect(self.options.forget_genes)
        self.fetch.fetched.connect(self._use_fetched)
        self._own_fit: Fit | None = None
        self._show_inputs()
        self._show_settings()
        if workspace.offered_panel:
            self._take_offer(workspace.offered_panel)

    def _lay_out(self) -> None:
        self._forms = (
            form(*(self.files[role] for role in ATLAS_FILES)),
            form(*self.options.usual),
            form(
                self.scale,
                self.layer,
                self.taxonomy,
                self.genes_in,
                *self.options.rare,
                self.scheduler,
            ),
        )
        own, usual, rare = (container.native for container in self._forms)
        buttons = QHBoxLayout()
        buttons.addWidget(self.sample_button)
        buttons.addWidget(self.check_button)
        buttons.addWidget(self.fit_button, 1)
        self.own_atlas = advanced(own, "Another atlas than Allen's")
        stack(
            self,
            self.panel,
            self.fetch,
            self.own_atlas,
            usual,
            advanced(rare),
            buttons,
            self.report,
        )

    def _choice(self) -> Choice:
        paths = {role: typed_path(field) for role, field in self.files.items()}
        options = {"groupby": self.panel.groupby.value, "layer": self.layer.value.strip() or None}
        options |= {"scale": self.scale.value, "genes_in": self.genes_in.value}
        options["taxonomy"] = self.taxonomy.value.strip().strip('"') or None
        return Choice(paths, options, self.panel.tissue_text, self.panel.keeps_changes.value)

    def _load_sample(self) -> None:
        def read(runner: Runner) -> Inputs:
            sample = read_sample(runner=runner)
            return Inputs(sample.atlas, sample.panel)

        self._jobs.start(read, self._take_inputs)

    def _check(self) -> None:
        choice, loaded = self._choice(), self._workspace.inputs
        self._jobs.start(lambda runner: load_inputs(choice, loaded, runner), self._take_inputs)

    def _fit(self) -> None:
        choice, loaded, options = self._choice(), self._workspace.inputs, self.options.reader()
        shown = self._workspace.assessment

        def load_and_fit(runner: Runner) -> ReadyFit:
            asked, inputs = options(), load_inputs(choice, loaded, runner)
            if (
                inputs.atlas.source.simulated
                and not match_sources(inputs.atlas, inputs.panel).pairs
            ):
                raise InputError(
                    "The atlas is still the simulated sample, which has none of these genes. "
                    "Choose your own, or empty the atlas's fields to use Allen's."
                )
            fit = fit_with(inputs.atlas, inputs.panel, asked, runner)
            tests = [] if shown is None else shown.whole.results
            kept = [replace(test, fit=fit) for test in tests if test.fit.hash == fit.hash]
            return ReadyFit.prepare(reduce(Assessment.with_result, kept, Assessment(fit)), runner)

        try:
            self.panel.require_tissue()
        except InputError as error:
            self._jobs.refuse(error)
        else:
            self._jobs.start(load_and_fit, self._take_fit)

    def _use_fetched(self, name: str) -> None:
        if name in NAMED_PANELS:
            self.panel.file.line_edit.value = name
        for role in ATLAS_FILES if name == "allen" else ():
            self.files[role].line_edit.value = ""

    def _take_offer(self, path: str) -> None:
        self.panel.file.line_edit.value = path

    def _take_inputs(self, inputs: Inputs) -> str:
        self._workspace.set_inputs(inputs)
        try:
            pose(inputs.atlas, inputs.panel, self.options.without_genes())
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
        choice, panel, fit = inputs.choice, inputs.panel, self._workspace.fit
        for role in ATLAS_FILES:
            self.files[role].line_edit.value = choice.path(role)
        if choice.path("expression") and "fetched" not in inputs.atlas.source.options:
            self.own_atlas.expand(animate=False)  # a later fit would use it unseen
        counts = dict(zip(panel.types, panel.cell_counts, strict=False))
        self.panel.show_choice(
            choice, counts, is_fitted=fit is not None and fit.whole.panel is panel
        )
        self.scale.value, self.genes_in.value = choice.options["scale"], choice.options["genes_in"]
        self.taxonomy.value = choice.options["taxonomy"] or ""
        self.layer.value = choice.options["layer"] or ""
        self.report.setText("\n\n".join(describe_inputs(inputs.atlas, panel)))

    def _show_settings(self) -> None:
        if (fit := self._workspace.fit) is not None and fit.whole is not self._own_fit:
            self.options.show_fit(fit.whole)
