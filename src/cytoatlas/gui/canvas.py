"""A small matplotlib canvas in the theme's colours."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from qtpy.QtCore import QEvent, QTimer
from qtpy.QtWidgets import QVBoxLayout, QWidget

from cytoatlas.errors import InputError

_FONT_SIZE = 8


class PlotCanvas(QWidget):
    """Draws only while in view, and once the selection has come to rest.

    Parameters
    ----------
    paint
        Draws on the axes. If it raises an `InputError`, that message is shown instead.
    """

    def __init__(self, paint: Callable[[Axes], object], height: int) -> None:
        super().__init__()
        self._paint, self._drawn_in = paint, ""
        self.figure = Figure(layout="constrained")
        self.canvas: Any = FigureCanvasQTAgg(self.figure)  # type: ignore[no-untyped-call]
        self.canvas.setFixedHeight(height)
        self._soon = QTimer(self)
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self._draw_if_due)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.canvas)

    def invalidate(self) -> None:
        """Note that there is something else to draw."""
        self._drawn_in = ""
        self._soon.start(120)

    def event(self, event: QEvent | None) -> bool:
        """Catch up on coming into view, and with a new theme."""
        if event is not None and event.type() in (QEvent.Type.Show, QEvent.Type.PaletteChange):
            self._soon.start(0)
        return super().event(event)

    def draw(self) -> None:
        """Draw now."""
        ink = self._drawn_in = self._ink()
        self.figure.clear()
        self.figure.set_facecolor(self.palette().window().color().name())
        # Styled artist by artist: matplotlib's settings are shared with exports in a worker.
        axes = self.figure.add_subplot(facecolor="none")
        axes.tick_params(which="both", colors=ink, labelsize=_FONT_SIZE)
        axes.spines[:].set_color(ink)
        try:
            self._paint(axes)
        except InputError as error:
            self.figure.clear()
            self.figure.text(0.5, 0.5, str(error), ha="center", va="center", parse_math=False)
        for text in self.figure.findobj(Text):
            text.set(color=ink, fontsize=_FONT_SIZE)
        self.canvas.draw_idle()

    def _ink(self) -> str:
        return self.palette().windowText().color().name()

    def _draw_if_due(self) -> None:
        if self.isVisible() and self._drawn_in != self._ink():
            self.draw()
