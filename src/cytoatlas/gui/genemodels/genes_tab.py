"""The fitted genes: a table, and the selected one's data with its fit."""

from matplotlib.axes import Axes
from qtpy.QtWidgets import QComboBox, QWidget

from cytoatlas.errors import InputError
from cytoatlas.gui.canvas import PlotCanvas
from cytoatlas.gui.parts import row, search_box, stack
from cytoatlas.gui.tables import TWO_DIGITS, Column, FrameView
from cytoatlas.plot.gene_models import draw_gene_model, views_of
from cytoatlas.workspace.gene_models import GeneModelState

_COLUMNS = {
    "gene": Column("Gene", "Choose one to see its fit"),
    "status": Column("Status", "Whether the fit converged", width=84),
    "edf": Column("edf", "The mean's effective degrees of freedom", "{:.1f}".format, width=46),
    "sigma": Column("Sigma", "The dispersion, or the standard deviation", TWO_DIGITS, width=54),
    "aic": Column("AIC", "Lower is better, among models of one gene", "{:,.0f}".format),
}


class GenesTab(QWidget):
    """Follows the state, and sets its gene."""

    def __init__(self, state: GeneModelState) -> None:
        super().__init__()
        self._state = state
        self.search = search_box("Find a gene")
        self.search.setToolTip("Keep to the genes whose name holds this text")
        self.along = QComboBox()
        self.along.setToolTip("The covariate that the plot runs along")
        self.along.setMaximumWidth(160)
        self.table = FrameView(_COLUMNS)
        self.plot = PlotCanvas(self._paint, 260)
        stack(self, row(self.search, self.along), self.table, self.plot, stretch=self.table)

        self.search.textChanged.connect(self.table.filter)
        self.search.returnPressed.connect(self._choose_first)
        self.table.key_chosen.connect(state.select_gene)
        self.along.currentIndexChanged.connect(self.plot.invalidate)
        state.models_changed.connect(self._show_models)
        state.changed.connect(self._show_gene)
        self._show_models()
        self._show_gene()

    def _show_models(self) -> None:
        models = self._state.models
        self.table.set_frame(None if models is None else models.table())
        self.along.clear()
        self.along.addItems([] if models is None else views_of(models))
        self.along.setVisible(self.along.count() > 1)

    def _show_gene(self) -> None:
        self.table.select_key(self._state.gene)
        self.plot.invalidate()

    def _choose_first(self) -> None:
        typed = self.search.text().strip().casefold()
        if listed := self.table.texts("gene"):
            self._state.select_gene(next((g for g in listed if g.casefold() == typed), listed[0]))

    def _paint(self, axes: Axes) -> None:
        ready, gene = self._state.ready, self._state.gene
        if ready is None or gene is None:
            raise InputError("Fit models, or open a study.")
        surface = None if ready.canvas is None else ready.canvas.surface(gene)
        draw_gene_model(axes, ready.models, gene, self.along.currentText(), surface)
        axes.set_title(gene, parse_math=False)
