"""The Trust tab's plot, which follows the selected type."""

from collections.abc import Callable
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from qtpy.QtWidgets import QWidget

from cytoatlas.errors import InputError
from cytoatlas.gui.canvas import PlotCanvas
from cytoatlas.gui.parts import choice_box, stack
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
    """One plot at a time."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._bound: ErrorBound | None = None
        self.choice, self.plot = choice_box("Which plot"), PlotCanvas(self._paint, 190)
        self.choice.addItems(list(_PLOTS))
        stack(self, self.choice, self.plot, stretch=self.plot)
        self.choice.currentIndexChanged.connect(self.plot.invalidate)
        workspace.tests_changed.connect(self.plot.invalidate)
        workspace.selection_changed.connect(self.plot.invalidate)

    def show_bound(self, bound: ErrorBound) -> None:
        """Turn to the error bound's plot."""
        self._bound = bound
        self.choice.setCurrentText("Error bound")
        self.plot.invalidate()

    def _paint(self, axes: Axes) -> None:
        plot, tested = _PLOTS[self.choice.currentText()], self._workspace.assessment
        bound = self._bound if self._bound and self._bound.fit is self._workspace.fit else None
        inputs = [bound if name == "bound" else getattr(tested, name, None) for name in plot.needs]
        if None in inputs:
            raise InputError("Not tested yet" + " (under Advanced)" * ("bound" in plot.needs) + ".")
        plot.draw(*inputs, *[self._workspace.selected_type] * plot.of_type, axes=axes)
