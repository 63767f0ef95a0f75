"""Open cells, choose a model, and fit it."""

from collections.abc import Callable
from typing import Any

from magicgui.widgets import ComboBox
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QPushButton, QWidget

from cytoatlas.data.annotation import split_keys
from cytoatlas.data.cells import Cells
from cytoatlas.data.scale import GENES_TO_JUDGE
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.genemodels.atlas_gene import fit_atlas_gene
from cytoatlas.genemodels.description import describe_models
from cytoatlas.genemodels.fitting import CRITERIA, fit_gene_models
from cytoatlas.genemodels.formula import columns_read, parse_formula
from cytoatlas.genemodels.result import GeneModels
from cytoatlas.genemodels.surfaces import UNITS
from cytoatlas.gui.genemodels.formula_box import FormulaBox
from cytoatlas.gui.jobs import JobBar
from cytoatlas.gui.parts import (
    TABLES,
    advanced,
    file_field,
    form,
    row,
    search_box,
    stack,
    text_field,
    typed_path,
)
from cytoatlas.gui.scheduler_field import SchedulerField
from cytoatlas.io.covariates import read_with_covariates
from cytoatlas.io.files import as_path, stamp
from cytoatlas.workspace.gene_models import GeneModelState, ReadyModels
from cytoatlas.workspace.model import Workspace

_CELL_FILES = "Cells (*.h5ad *.loom *.csv *.tsv *.txt *.gz);;All files (*)"
_OWN_GRID = "own grid"


class FitTab(QWidget):
    """Files open as soon as they are chosen, so that their columns can be offered."""

    def __init__(self, workspace: Workspace, jobs: JobBar) -> None:
        super().__init__()
        self._workspace, self._jobs, self._state = workspace, jobs, workspace.part(GeneModelState)
        self._opened: object = None
        self.cells = file_field("Cells", "Counts: .h5ad, loom or a table", patterns=_CELL_FILES)
        self.covariates = file_field("Covariates", "Optional: a row for each cell", patterns=TABLES)
        self.genes = text_field("Genes", "All, or a few such as Gad1, Pvalb")
        self.model = FormulaBox()
        self.fit_button = QPushButton("Fit gene models")
        self.fit_button.setToolTip("Fit the formula to each gene")
        self.sigma = text_field("Sigma", "Formula for the dispersion; by default 1")
        self.zero = text_field("Extra zeros", "For zip and zinb; by default the mean's")
        self.criterion = ComboBox(label="Criterion", choices=CRITERIA)
        self.criterion.tooltip = "What chooses the smoothness"
        self.layer = text_field("Layer", "Of an .h5ad; by default the counts")
        self.unit = ComboBox(
            label="3D positions",
            choices=[(_OWN_GRID, "")] + [(f"atlas, {unit}", unit) for unit in UNITS],
        )
        self.unit.tooltip = "Draw a smooth over (ap, dv, lr) on the loaded atlas's voxels"
        self.atlas_gene = search_box("A gene of the loaded atlas")
        self.atlas_gene.setToolTip("Needs no cells: the atlas's own voxels are modelled")
        self.atlas_button = QPushButton("Smooth")
        self.atlas_button.setToolTip("Fit a 3D surface to this gene's voxels")

        self._files = form(self.cells, self.covariates, self.genes)
        self._options = form(
            self.sigma, self.zero, self.criterion, self.layer, self.unit, SchedulerField(workspace)
        )
        more = QWidget()
        stack(more, self._options.native, row(self.atlas_gene, self.atlas_button))
        stack(self, self._files.native, self.model, self.fit_button, advanced(more))

        self._soon = QTimer(self)
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self._open_if_there)
        for field in (self.cells, self.covariates):
            field.line_edit.native.textChanged.connect(self._open_soon)
        self.fit_button.clicked.connect(self.fit)
        self.model.formula.returnPressed.connect(self.fit)
        self.atlas_button.clicked.connect(self._smooth_atlas_gene)
        self.atlas_gene.returnPressed.connect(self._smooth_atlas_gene)
        jobs.busy_changed.connect(self.setDisabled)
        if (cells := self._state.cells) is not None:
            self._offer(cells)

    def fit(self) -> None:
        """Fit the formula. Files that are new or have changed are opened first."""
        self._soon.stop()
        formula, family = self.model.formula.text().strip(), self.model.family.currentText()
        if not formula and typed_path(self.cells) and self._opened != self._choice():
            self._open()  # its columns suggest a formula, which the user should see first
            return
        options: dict[str, Any] = {
            "sigma": self.sigma.value.strip() or None,
            "zero": self.zero.value.strip() or None,
            "criterion": self.criterion.value,
            "genes": split_keys(self.genes.value) or None,
            "log1p": family == "gaussian",
        }
        read = self._reader(formula, options["sigma"], options["zero"])
        self._start(
            lambda runner: fit_gene_models(
                read(runner), None, formula, family, runner=runner, **options
            )
        )

    def prepare(self) -> Callable[[GeneModels, Runner], ReadyModels]:
        """Return what makes models ready to show, which is to be called in a worker."""
        atlas, unit = self._workspace.shown_atlas, self.unit.value
        return lambda models, runner: ReadyModels.prepare(models, atlas, unit, runner)

    def take(self, ready: ReadyModels) -> str:
        """Show models, and say how they went."""
        self._state.set_models(ready)
        return "\n".join(describe_models(ready.models))

    def _start(self, fit: Callable[[Runner], GeneModels]) -> None:
        prepare = self.prepare()

        def work(runner: Runner) -> tuple[ReadyModels, str]:
            models = fit(runner)
            try:
                return prepare(models, runner), ""
            except InputError as error:  # a surface that cannot be placed must not cost the fit
                return ReadyModels.prepare(models, None, None, runner), f"\n{error}"

        self._jobs.start(work, lambda done: self.take(done[0]) + done[1])

    def _smooth_atlas_gene(self) -> None:
        atlas, gene = self._workspace.shown_atlas, self.atlas_gene.text().strip()

        def fit(runner: Runner) -> GeneModels:
            if atlas is None:
                raise InputError("Load an atlas first, in the dock Cell-type maps.")
            return fit_atlas_gene(atlas, gene, runner=runner)

        self._start(fit)

    def _choice(self) -> tuple[object, ...]:
        paths = typed_path(self.cells), typed_path(self.covariates)
        return *paths, self.layer.value.strip(), [path and stamp(as_path(path)) for path in paths]

    def _reader(self, *formulas: str | None) -> Callable[[Runner], Cells]:
        """Return what opens the cells: again, if a formula names a column taken for a gene."""
        cells, covariates = typed_path(self.cells), typed_path(self.covariates)
        layer, known = self.layer.value.strip() or None, self._state.cells
        is_current = self._opened == self._choice() or not cells

        def read(runner: Runner) -> Cells:
            keep = tuple(columns_read(parse_formula(text) for text in formulas if text))
            if known is not None and is_current and not (cells and set(keep) & set(known.genes)):
                return known
            if not cells:
                raise InputError("Choose a file of cells.")
            return read_with_covariates(cells, covariates, runner, layer=layer, keep=keep)

        return read

    def _open_soon(self) -> None:
        self._soon.start(300)

    def _open_if_there(self) -> None:
        cells, covariates = typed_path(self.cells), typed_path(self.covariates)
        there = all(as_path(path).is_file() for path in (cells, covariates or cells) if cells)
        if cells and there and self._opened != self._choice():
            self._open()

    def _open(self) -> None:
        choice = self._choice()

        def take(cells: Cells) -> str:
            self._opened = choice
            self._state.set_cells(cells)
            self._offer(cells)
            hint = " They have no covariates: choose a table." * cells.annotations.columns.empty
            return f"{len(cells):,} cells and {len(cells.genes):,} genes.{hint}"

        self._jobs.start(self._reader(), take)

    def _offer(self, cells: Cells) -> None:
        self.model.offer(cells.annotations, whole_cells=len(cells.genes) >= GENES_TO_JUDGE)
