"""The Map tab: choose cells and an atlas, preview the cutoffs, and map."""

from typing import Any, get_args

from magicgui.widgets import ComboBox, FloatSpinBox, SpinBox
from qtpy.QtWidgets import QHBoxLayout, QPushButton, QWidget

from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.gui.jobs import JobBar
from cytoatlas.gui.parts import (
    advanced,
    file_field,
    form,
    plain_label,
    row,
    stack,
    text_field,
    typed_path,
)
from cytoatlas.gui.scheduler_field import SchedulerField
from cytoatlas.io.sample import sample_paths
from cytoatlas.io.sides import GenesIn
from cytoatlas.mapping import tables
from cytoatlas.mapping.binary import parse_cutoffs
from cytoatlas.mapping.levels import MIN_VOXELS, MOST_VOXELS, parse_levels
from cytoatlas.mapping.running import map_cells
from cytoatlas.mapping.scorings import PAPER_THRESHOLD, Method
from cytoatlas.workspace.mapping import GenePreview, MappingState, ReadyCells
from cytoatlas.workspace.mapping_inputs import CellChoice, CellLoader
from cytoatlas.workspace.model import Workspace


class MapTab(QWidget):
    """Map cells reads whatever has not been read yet, so it is the only button needed."""

    def __init__(self, workspace: Workspace, jobs: JobBar) -> None:
        super().__init__()
        self._workspace, self._jobs, self._loader = workspace, jobs, CellLoader()
        self._state = workspace.part(MappingState)
        self._make_fields()
        self.sample_button, self.map_button = QPushButton("Sample"), QPushButton("Map cells")
        self.sample_button.setToolTip("Choose simulated cells of the simulated brain")
        self.map_button.setToolTip("Place each cell, and set its confidence by shuffled cells")
        self.map_button.setStyleSheet("font-weight: bold;")
        self.preview_button = QPushButton("Preview")
        self.preview_button.setToolTip("Show where this gene counts as expressed")
        self.report = plain_label()

        files, rest, buttons = list(self.files.values()), QWidget(), QHBoxLayout()
        scoring = self.method, self.threshold, self.min_voxels, self.levels, self.seed
        scheduler = SchedulerField(workspace)
        self._forms = (
            form(*files[:3]),
            form(*scoring, *files[3:], self.unit, self.layer, self.genes_in, scheduler),
            form(self.strictness, self.cutoffs),
        )
        preview = row(self.gene.native, self.preview_button)
        stack(rest, self._forms[2].native, preview, self._forms[1].native)
        buttons.addWidget(self.sample_button)
        buttons.addWidget(self.map_button, 1)
        self.advanced = advanced(rest)
        stack(self, self._forms[0].native, buttons, self.advanced, self.report)

        self.sample_button.clicked.connect(self._choose_sample)
        self.map_button.clicked.connect(self._map)
        self.preview_button.clicked.connect(self._preview)
        self.gene.native.returnPressed.connect(self._preview)
        self.method.changed.connect(self._enable_threshold)
        jobs.busy_changed.connect(self.setDisabled)
        self._state.ready_changed.connect(self._show_report)
        self._enable_threshold()
        self._show_report()

    def _make_fields(self) -> None:
        self.files = {
            "cells": file_field("Cells", "Counts as .h5ad, loom or a table"),
            "expression": file_field("Atlas", "The main dock's, or else Allen's"),
            "coordinates": file_field("Coordinates", "x, y, z, if the atlas is a table"),
            "genes": file_field("Genes", "Of an atlas's volumes, in order"),
            "annotation": file_field("Annotation", "A volume of region ids"),
            "regions": file_field("Regions", "id, acronym, name, parent_id"),
            "aliases": file_field("Aliases", "Other names of genes"),
        }
        self.files[
            "expression"
        ].tooltip = (
            "A table of voxels by genes, or volumes. Empty: the main dock's atlas, or else Allen's"
        )
        self.strictness = FloatSpinBox(
            value=1, min=0.05, max=20, step=0.1, label="Strictness",
            tooltip="Multiplies a continuous atlas's cutoffs: above 1, fewer voxels are on",
        )  # fmt: skip
        self.cutoffs = text_field(
            "Cutoffs", "Automatic, or e.g. Gad1=2.5", "Of single genes, with commas"
        )
        self.gene = text_field("Gene", "A gene, to see where it is on", "A gene of the atlas")
        self.method = ComboBox(
            choices=get_args(Method), label="Method", tooltip="The first measured best"
        )
        self.threshold = FloatSpinBox(
            value=PAPER_THRESHOLD, max=1e6, step=1, label="Threshold",
            tooltip="In the authors' methods, on is a count above this. Use 0 for UMIs",
        )  # fmt: skip
        self.min_voxels = SpinBox(
            value=MIN_VOXELS, min=1, max=MOST_VOXELS, label="Min voxels",
            tooltip="The voxels that a level needs: about one or two cell volumes",
        )  # fmt: skip
        self.levels = text_field(
            "Levels", "Calibrated, or e.g. 2:11, 1:6, 0:6", "score:voxels for high, medium and low"
        )
        self.seed = SpinBox(max=2**31 - 1, label="Seed", tooltip="Of the shuffles")
        self.unit = FloatSpinBox(
            value=1, min=0.01, max=1e4, label="Unit, µm", tooltip="Of a table's coordinates"
        )
        self.layer = text_field("Layer", "Whichever holds counts", "X, raw or a layer of the cells")
        self.genes_in = ComboBox(
            choices=get_args(GenesIn), label="Genes in", tooltip="The cell table's rows or columns"
        )

    def _choice(self) -> CellChoice:
        paths = {role: typed_path(field) for role, field in self.files.items()}
        return CellChoice(paths, self.layer.value.strip(), self.genes_in.value, self.unit.value)

    def _choose_sample(self) -> None:
        for role, field in self.files.items():
            field.line_edit.value = str(sample_paths()["cells"]) if role == "cells" else ""

    def _enable_threshold(self) -> None:
        self.threshold.enabled = self.method.value != "likelihood"

    def _map(self) -> None:
        choice, shown, loader = self._choice(), self._workspace.shown_atlas, self._loader
        cutoffs, levels = self.cutoffs.value.split(","), self.levels.value
        options: dict[str, Any] = {
            name: getattr(self, name).value
            for name in ("method", "strictness", "min_voxels", "seed")
        }
        options["threshold"] = None if self.method.value == "likelihood" else self.threshold.value

        def load_and_map(runner: Runner) -> ReadyCells:
            options.update(cutoffs=parse_cutoffs(cutoffs), levels=parse_levels(levels))
            cells = loader.read_cells(choice, runner)
            atlas = loader.read_atlas(choice, shown, runner)
            return ReadyCells.prepare(map_cells(atlas, cells, **options, runner=runner))

        self._jobs.start(load_and_map, self.take)

    def take(self, ready: ReadyCells) -> str:
        """Show a mapping, and return its summary."""
        self._state.set_ready(ready)
        return f"{ready.mapping.summary()}."

    def _preview(self) -> None:
        choice, shown, loader = self._choice(), self._workspace.shown_atlas, self._loader
        gene, strictness, cutoffs = (
            self.gene.value.strip(),
            self.strictness.value,
            self.cutoffs.value,
        )

        def preview(runner: Runner) -> GenePreview:
            if not gene:
                raise InputError("Type a gene to preview.")
            own, atlas = parse_cutoffs(cutoffs.split(",")), loader.read_atlas(choice, shown, runner)
            return GenePreview.prepare(atlas, gene, strictness, own, runner)

        self._jobs.start(preview, self._take_preview)

    def _take_preview(self, preview: GenePreview) -> str:
        self._state.set_pick(preview)
        return preview.caption.replace("\n", "; ") + "."

    def _show_report(self) -> None:
        if (ready := self._state.ready) is not None:
            self.report.setText("\n\n".join(tables.describe(ready.mapping)))
