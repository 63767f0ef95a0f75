"""Things to set beside a map: a gene's expression, and the heat map of types by regions."""

from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from qtpy.QtCore import QStringListModel, Qt
from qtpy.QtWidgets import QCompleter, QPushButton, QScrollArea, QWidget

from cytoatlas import plot
from cytoatlas.engine.runner import Runner
from cytoatlas.gui.jobs import JobBar
from cytoatlas.gui.parts import plain_label, row, search_box, stack
from cytoatlas.workspace.model import GeneMap, Workspace

_SCREEN_DPI = 130


class ComparePanel(QWidget):
    """Pins and the dominant type are set above it, with the types."""

    def __init__(self, workspace: Workspace, jobs: JobBar) -> None:
        super().__init__()
        self._workspace, self._jobs = workspace, jobs
        self.gene, self._symbols = search_box("Show a gene's expression"), QStringListModel(self)
        completer = QCompleter(self._symbols, self)
        completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        self.gene.setCompleter(completer)
        self.unpin_button, self.heat_button = QPushButton("Unpin all"), QPushButton("Heat map")
        self.unpin_button.setToolTip("Take the pinned types out of view")
        self.heat_button.setToolTip("All types by the regions of the level chosen under Where")
        self.heat_window: QScrollArea | None = None
        hint = plain_label('Pin types to see them together, or choose the map "Dominant type".')
        stack(self, self.gene, row(self.unpin_button, self.heat_button), hint)

        self.gene.returnPressed.connect(self._show_gene)
        completer.activated.connect(self._show_gene)
        self.gene.textChanged.connect(self._hide_gene_if_cleared)
        self.unpin_button.clicked.connect(self._unpin_all)
        self.heat_button.clicked.connect(self._draw_heat_map)
        workspace.fit_changed.connect(self._list_genes)
        self._list_genes()

    def _list_genes(self) -> None:
        space = self._workspace
        self._symbols.setStringList([] if space.fit is None else sorted(space.fit.atlas.genes))
        self.gene.setText("" if space.gene is None else space.gene.symbol)

    def _show_gene(self) -> None:
        fit, symbol = self._workspace.fit, self.gene.text().strip()
        if fit is not None and symbol:
            self._jobs.start(lambda runner: GeneMap.read(fit, symbol, runner), self._take_gene)

    def _take_gene(self, gene: GeneMap) -> str:
        self._workspace.show_gene(gene)
        return ""

    def _hide_gene_if_cleared(self, text: str) -> None:
        if not text:
            self._workspace.show_gene(None)

    def _unpin_all(self) -> None:
        for name in list(self._workspace.pinned):
            self._workspace.set_pinned(name, False)

    def _draw_heat_map(self) -> None:
        fit, choice = self._workspace.fit, self._workspace.regions
        assert fit is not None
        annotation, level, side = choice.annotation, choice.level, choice.hemisphere

        def draw(_: Runner) -> Figure:
            return plot.heat_map(fit, annotation, level=level, hemisphere=side)

        self._jobs.start(draw, self._take_heat_map)

    def _take_heat_map(self, figure: Figure) -> str:
        if self.heat_window is None:
            self.heat_window = QScrollArea(self)
            self.heat_window.setWindowFlag(Qt.WindowType.Window)
            self.heat_window.setWindowTitle("Types by regions")
        figure.set_dpi(_SCREEN_DPI)
        canvas = FigureCanvasQTAgg(figure)  # type: ignore[no-untyped-call]
        self.heat_window.setWidget(canvas)
        self.heat_window.resize(min(canvas.width() + 24, 1200), min(canvas.height() + 24, 700))
        self.heat_window.show()
        return ""
