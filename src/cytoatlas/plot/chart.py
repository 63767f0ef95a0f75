"""Charts: one pair of axes under a title that wraps to the figure's width."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import FuncFormatter, Locator

from cytoatlas.plot.text import LABEL, MM_PER_INCH, POINTS_PER_INCH, TITLE, shortened, wrapped


def new_chart(title: str, width_mm: float, height_mm: float) -> Axes:
    """Return the axes of a new figure."""
    size = width_mm / MM_PER_INCH, height_mm / MM_PER_INCH
    axes = Figure(size, 200, facecolor="white", layout=_TitledLayout(title)).add_subplot()
    axes.tick_params(labelsize=LABEL)
    for axis in (axes.xaxis, axes.yaxis):
        axis.label.set_fontsize(LABEL + 1)
    figure_of(axes).suptitle(title, size=TITLE, parse_math=False)
    return axes


def figure_of(axes: Axes) -> Figure:
    """Return the figure that holds these axes."""
    figure = axes.get_figure(root=True)
    assert figure is not None
    return figure


def name_ticks(axis: Axis, names: Sequence[str], length: int, size: float = LABEL) -> None:
    """Name the places 0, 1, 2 and so on: all of them, or as many as there is room for."""
    # Ticks are made while drawing, so they cannot be told not to parse mathtext.
    labels = [shortened(name, length).replace("$", r"\$") for name in names]
    axis.set_major_locator(_RoomyLocator(len(labels), size))
    axis.set_major_formatter(
        FuncFormatter(lambda x, _: labels[int(np.clip(round(x), 0, len(labels) - 1))])
    )
    axis.set_tick_params(labelsize=size, length=2)


class _RoomyLocator(Locator):
    def __init__(self, count: int, size: float) -> None:
        self._count, self._size = count, size

    def __call__(self) -> Sequence[float]:
        axis = self.axis
        assert isinstance(axis, Axis)
        pixels = axis.axes.bbox.width if axis is axis.axes.xaxis else axis.axes.bbox.height
        room = pixels / figure_of(axis.axes).dpi * POINTS_PER_INCH / (1.1 * self._size)
        low, high = sorted(axis.get_view_interval())
        stride = int(np.ceil((high - low) / max(room, 1)))
        return [place for place in range(0, self._count, stride) if low <= place <= high]


class _TitledLayout(ConstrainedLayoutEngine):
    def __init__(self, title: str) -> None:
        super().__init__()
        self._title = title

    def execute(self, fig: Figure) -> Any:
        lines = wrapped(self._title, TITLE, fig.get_figwidth() * POINTS_PER_INCH - 8)
        fig.texts[0].set_text("\n".join(lines))
        return super().execute(fig)
