"""The Trust tab's plot, which follows the selected type."""

from collections.abc import Callable
from typing import Any, NamedTuple

from matplotlib import rc_context
from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from qtpy.QtCore import QEvent, QTimer
from qtpy.QtWidgets import QComboBox, QVBoxLayout, QWidget

from cytoatlas.errors import InputError
from cytoatlas.plot import stability as plots
from cytoatlas.stability.bound import ErrorBound
from cytoatlas.workspace.model import Workspace


class _Plot(NamedTuple):
    draw: Callable[..., Figure]
    needs: tuple[str, ...]
    of_type: bool = True


_PLOTS = {
    "Overlaps: histogram and CDF": _Plot(plots.overlaps, ("subsample",)),
    "Overlap against support": _Plot(plots.overlap_against_support, ("subsample",)),
    "Localization by region": _Plot(plots.localization, ("subsample",)),
    "Noise against sub-sampling": _Plot(plots.noise_against_subsampling, ("noise", "subsample")),
    "The panel against chance": _Plot(plots.chance, ("chance",), of_type=False),
    "Error bound": _Plot(plots.error_bound, ("bound",)),
}


class TrustPlots(QWidget):
    """One plot at a time. It is drawn only while in view, once the selection has come to rest."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._bound: ErrorBound | None = None
        self._drawn: object = None
        self.choice = QComboBox()
        self.choice.addItems(list(_PLOTS))
        self.figure = Figure(layout="constrained")
        self.canvas: Any = FigureCanvasQTAgg(self.figure)  # type: ignore[no-untyped-call]
        self.canvas.setFixedHeight(190)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.choice)
        layout.addWidget(self.canvas)

        self._soon = QTimer(self)
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self._draw_if_visible)
        self.choice.currentIndexChanged.connect(self._draw_soon)
        workspace.tests_changed.connect(self._draw_soon)
        workspace.selection_changed.connect(self._draw_soon)

    def show_bound(self, bound: ErrorBound) -> None:
        """Turn to the error bound's plot."""
        self._bound = bound
        self.choice.setCurrentText("Error bound")
        self._draw_soon()

    def event(self, event: QEvent | None) -> bool:
        """Redraw on coming into view, and for a new theme."""
        if event is not None and event.type() in (QEvent.Type.Show, QEvent.Type.PaletteChange):
            self._draw_soon()
        return super().event(event)

    def draw(self) -> None:
        """Draw the chosen plot in the theme's colours, unless it is there already."""
        plot, tested = _PLOTS[self.choice.currentText()], self._workspace.assessment
        bound = self._bound if self._bound and self._bound.fit is self._workspace.fit else None
        inputs = [bound if name == "bound" else getattr(tested, name, None) for name in plot.needs]
        inputs += [self._workspace.selected_type] * plot.of_type
        palette = self.palette()
        ink, paper = palette.windowText().color().name(), palette.window().color().name()
        if self._drawn == (wanted := (plot, inputs, ink)):
            return
        self._drawn = wanted
        inked = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color")
        with rc_context({"font.size": 8, "axes.facecolor": "none"} | dict.fromkeys(inked, ink)):  # type: ignore[arg-type]
            self.figure.clear()
            self.figure.set_facecolor(paper)
            try:
                if None in inputs:
                    where = " (under Advanced)" if "bound" in plot.needs else ""
                    raise InputError(f"Not tested yet{where}.")
                plot.draw(*inputs, axes=self.figure.add_subplot())
            except InputError as error:
                self.figure.clear()
                self.figure.text(0.5, 0.5, str(error), ha="center", va="center")
        self.canvas.draw_idle()

    def _draw_soon(self) -> None:
        if hasattr(self, "_soon"):
            self._soon.start(120)

    def _draw_if_visible(self) -> None:
        if self.isVisible():
            self.draw()
