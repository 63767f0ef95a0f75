"""The state behind the gene-models dock: the cells, their models, and the gene in view."""

from dataclasses import dataclass

from psygnal import Signal

from cytoatlas.data.atlas import Atlas
from cytoatlas.data.cells import Cells
from cytoatlas.engine.runner import Runner
from cytoatlas.genemodels.result import GeneModels
from cytoatlas.genemodels.surfaces import Canvas, spatial_columns
from cytoatlas.workspace.model import Workspace


@dataclass(frozen=True, eq=False)
class ReadyModels:
    """Models with what their views need, so that showing a gene is quick.

    Attributes
    ----------
    canvas
        For a smooth in space: the grid that its surfaces are drawn on.
    """

    models: GeneModels
    canvas: Canvas | None

    @classmethod
    def prepare(
        cls, models: GeneModels, atlas: Atlas | None, unit: str | None, runner: Runner
    ) -> "ReadyModels":
        """Do the slow part in a worker. With an atlas and a unit, 3D surfaces lie on its voxels."""
        models.model.prepare()
        if (fitted := models.converged).any():
            models.standard_errors(str(fitted.idxmax()))  # loads the kernels that the plot needs
        unit, columns = models.source.options.get("unit", unit), spatial_columns(models)
        if atlas is not None and unit and len(columns) == 3:
            return cls(models, Canvas.over_atlas(models, atlas, unit, runner))
        return cls(models, Canvas.over_cells(models, None, runner) if columns else None)


class GeneModelState:
    """One for each workspace. Change it from the main thread only."""

    cells_changed = Signal()
    models_changed = Signal()
    changed = Signal()  # the models, or the gene

    def __init__(self, _workspace: Workspace) -> None:
        self.cells: Cells | None = None
        self.ready: ReadyModels | None = None
        self.gene: str | None = None

    @property
    def analyses(self) -> list[GeneModels]:
        """What a study would hold of this."""
        return [] if self.ready is None else [self.ready.models]

    @property
    def models(self) -> GeneModels | None:
        """The latest models. They stay until another fit succeeds."""
        return None if self.ready is None else self.ready.models

    def set_cells(self, cells: Cells) -> None:
        """Take newly opened cells."""
        self.cells = cells
        self.cells_changed.emit()

    def set_models(self, ready: ReadyModels) -> None:
        """Take new models, and keep to the same gene if they have it."""
        self.ready, genes = ready, ready.models.genes
        if self.gene not in genes:
            self.gene = genes[int(ready.models.converged.argmax())]
        self.models_changed.emit()
        self.changed.emit()

    def select_gene(self, gene: str) -> None:
        """Choose the gene that the plot and the layer show."""
        if gene != self.gene:
            self.gene = gene
            self.changed.emit()
