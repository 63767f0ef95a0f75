"""A figure of brain maps, all at one scale, that lays itself out at whatever size it is given."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, ScaledTranslation

from cytoatlas.data.grid import Grid
from cytoatlas.errors import InputError
from cytoatlas.plot import text as texts
from cytoatlas.plot.text import LABEL, LINE_HEIGHT, MM_PER_INCH, POINTS_PER_INCH, SMALL, TITLE
from cytoatlas.plot.views import View

PAGE_WIDTH_MM = 180
# In points.
_MARGIN, _LETTER, _GAP, _FOOTER, _COMPASS, _SWATCH, _SMALLEST_PANEL = 4, 9, 2, 34, 34, 7, 12
_SIDES = ((0, 1), (0, -1), (-1, 0), (1, 0))


class Plate(Figure):
    """Rows of panels over a scale bar, colour bars, a key and a note.

    Text keeps its size in points, and the panels share what room is left. If all of many panels
    show one view, a compass stands in for their orientation letters.
    """

    def __init__(self, title: str, grid: Grid, views: Sequence[View], columns: int) -> None:
        super().__init__(dpi=200, facecolor="white")
        self.set_layout_engine("none")
        self.suppressComposite = True  # merged images get a grey frame in some PDF viewers
        self.title, self.note, self.captions = title, "", [""] * len(views)
        self._columns, self._points = min(columns, len(views)), Affine2D()
        self.panels = [self._add_panel(view, grid) for view in views]
        self._compass = self._add_compass(views[0]) if len(views) > 2 > len(set(views)) else None
        for axes, view in zip(self.panels, views, strict=True) if not self._compass else ():
            self._add_letters(axes, view)
        self._title, self._note = self._add_text(TITLE), self._add_text(SMALL, ha="left")
        self._captions = [self._add_text(LABEL, va="bottom") for _ in views]
        self._length = _round_length(grid.shape[0] * grid.voxel_size[0] / 1000 / 5)
        self.scale_bar = Line2D([], [], color="black", linewidth=1.5, solid_capstyle="butt")
        self.add_artist(self.scale_bar).set_transform(self._points + self.dpi_scale_trans)
        self._scale_label = self._add_text(LABEL, ha="left", text=f"{self._length:g} mm")
        self._bars: list[Colorbar] = []
        self._spare_bars: list[Colorbar] = []
        self._key: dict[str, tuple[Rectangle, Text]] = {}

    def wiped(self, title: str) -> "Plate":
        """Make room for other maps with the same colour bars, which is quicker than a new plate."""
        self.title, self._spare_bars, self._bars = title, self._bars, []
        drawn = [artist for axes in self.panels for artist in (*axes.images, *axes.patches)]
        for artist in chain(drawn, *self._key.values()):
            artist.remove()
        self._key.clear()
        return self

    def add_color_bar(self, colors: ScalarMappable, unit: str) -> None:
        """Add a colour bar that names its unit."""
        if self._spare_bars:
            self._bars.append(bar := self._spare_bars.pop(0))
            bar.mappable.set_clim(*colors.get_clim())
            return
        bar = self.colorbar(colors, self.add_axes((0, 0, 1, 1)), orientation="horizontal")
        bar.ax.locator_params(axis="x", nbins=4)
        bar.ax.tick_params(labelsize=SMALL, length=2, pad=1.5, width=0.5)
        bar.ax.xaxis.offsetText.set_fontsize(SMALL)
        bar.ax.spines["outline"].set_linewidth(0.5)
        bar.set_label(unit, size=LABEL, labelpad=2)
        self._bars.append(bar)

    def add_key(self, label: str, color: Any) -> None:
        """Explain a colour, unless that has been done."""
        if label not in self._key:
            swatch = Rectangle((0, 0), _SWATCH, _SWATCH, facecolor=color, linewidth=0)
            self.add_artist(swatch).set_transform(self._points + self.dpi_scale_trans)
            self._key[label] = swatch, self._add_text(LABEL, ha="left", text=label)

    def set_width(self, width_mm: float = PAGE_WIDTH_MM) -> "Plate":
        """Take this width, and the height that the panels then need."""
        height = self._arrange(width_mm / MM_PER_INCH * POINTS_PER_INCH, None)
        self.set_size_inches(width_mm / MM_PER_INCH, height / POINTS_PER_INCH)
        return self

    def draw(self, renderer: RendererBase) -> None:
        """Lay everything out for the present size, and draw it."""
        self._arrange(*self.get_size_inches() * POINTS_PER_INCH)
        super().draw(renderer)

    def _arrange(self, width: float, height: float | None) -> float:
        """Place everything, and return the height, which is chosen if none is given."""
        room, pad = width - 2 * _MARGIN, _GAP if self._compass else _LETTER + _GAP
        sizes = np.zeros((-(-len(self.panels) // self._columns), self._columns, 2))
        sizes.reshape(-1, 2)[: len(self.panels)] = [np.abs(a.viewLim.size) for a in self.panels]
        wide, tall = sizes[..., 0].max(axis=0), sizes[..., 1].max(axis=1)
        scale = (room - 2 * pad * len(wide)) / wide.sum()
        cells = wide * scale + 2 * pad
        caption = max(
            _fill(label, text, cells[i % len(cells)] - 2 * _GAP, most_lines=3)
            for i, (label, text) in enumerate(zip(self._captions, self.captions, strict=True))
        )
        caption += 2 * _GAP * bool(caption)
        top = _MARGIN + _fill(self._title, self.title, room) + _GAP
        footer = self._arrange_notes(room - _GAP) + _FOOTER
        taken = top + footer + len(tall) * (caption + 2 * pad)
        height = height or taken + tall.sum() * scale
        scale = min(scale, (height - taken) / tall.sum())
        if scale * wide.max() < _SMALLEST_PANEL:
            raise InputError("At that size the figure has no room for its maps. Make it larger.")

        def place(axes: Axes, *box: float) -> None:
            axes.set_position(tuple(np.divide(box, (width, height) * 2)))

        self._points.clear().scale(1 / POINTS_PER_INCH)
        self._title.set_position((width / 2, height - _MARGIN))
        rows = tall * scale + caption + 2 * pad
        tops = (height - top + footer + rows.sum()) / 2 - rows.cumsum() + rows - caption
        middles = _MARGIN + cells.cumsum() - cells / 2
        for i, (axes, label) in enumerate(zip(self.panels, self._captions, strict=True)):
            row, column = divmod(i, self._columns)
            size, y = sizes[row, column] * scale, tops[row] - pad - tall[row] * scale / 2
            place(axes, middles[column] - size[0] / 2, y - size[1] / 2, *size)
            label.set_position((middles[column], tops[row]))

        x, length = float(_MARGIN + _GAP), self._length * scale
        if self._compass:
            place(self._compass, x + _LETTER, footer - 22, 10, 10)
            x += _COMPASS
        self.scale_bar.set_data([x, x + length], [footer - 10] * 2)
        self._scale_label.set_position((x, footer - 14))
        x += max(length, texts.width_of(self._scale_label.get_text(), LABEL))
        slot = min((width - x) / max(len(self._bars), 1), 170)
        for i, bar in enumerate(reversed(self._bars), 1):
            place(bar.ax, width - i * slot + 12, footer - 10, max(slot - 28, 1), 5)
        return float(height)

    def _arrange_notes(self, room: float) -> float:
        """Place the note at the bottom and the key above it, and return where they end."""
        y = _MARGIN + _fill(self._note, self.note, room)
        self._note.set_position((_MARGIN + _GAP, y))
        places, x, line = [], 0.0, 0
        for label in self._key:
            needed = _SWATCH + texts.width_of(label, LABEL) + 9
            x, line = (0, line + 1) if x and x + needed > room else (x, line)
            places.append((_MARGIN + _GAP + x, line))
            x += needed
        y += (line + 1) * 11 * bool(places)
        for (swatch, name), (x, line) in zip(self._key.values(), places, strict=True):
            swatch.set_xy((x, y - line * 11 - _SWATCH))
            name.set_position((x + _SWATCH + 3, y - line * 11 - 0.5))
        return y

    def _add_panel(self, view: View, grid: Grid) -> Axes:
        axes, extent = self.add_axes((0, 0, 1, 1)), view.extent(grid)
        axes.set(xlim=extent[:2], ylim=extent[2:])
        axes.set_axis_off()
        return axes

    def _add_compass(self, view: View) -> Axes:
        axes = self.add_axes((0, 0, 1, 1), xlim=(-1, 1), ylim=(-1, 1), label="compass")
        axes.plot([-1, 1, np.nan, 0, 0], [0, 0, np.nan, -1, 1], color="black", linewidth=0.5)
        axes.set_axis_off()
        self._add_letters(axes, view)
        return axes

    def _add_letters(self, axes: Axes, view: View) -> None:
        away = 5 / POINTS_PER_INCH
        for letter, (x, y) in zip(view.letters, _SIDES, strict=True):
            beside = axes.transAxes + ScaledTranslation(x * away, y * away, self.dpi_scale_trans)
            style: dict[str, Any] = {"ha": "center", "va": "center_baseline", "size": LABEL}
            axes.text((1 + x) / 2, (1 + y) / 2, letter, transform=beside, color="black", **style)

    def _add_text(
        self, size: float, *, text: str = "", ha: str = "center", va: str = "top"
    ) -> Text:
        style: dict[str, Any] = {"size": size, "ha": ha, "va": va, "color": "black"}
        in_points = self._points + self.dpi_scale_trans
        return self.text(0, 0, text, transform=in_points, parse_math=False, **style)


def _fill(label: Text, text: str, width: float, most_lines: int = 20) -> float:
    """Wrap each line of a text into a label, and return the height that it takes."""
    size = float(label.get_fontsize())
    parts = text.split("\n")
    most_lines -= len(parts) - 1
    lines = [line for part in parts for line in texts.wrapped(part, size, width, most_lines)]
    label.set_text("\n".join(lines))
    return len(lines) * size * LINE_HEIGHT


def _round_length(most: float) -> float:
    """Return the largest of 1, 2 and 5 times a power of ten that is no more than this."""
    power = 10.0 ** np.floor(np.log10(most))
    return float(power * max(digit for digit in (1, 2, 5) if digit == 1 or digit * power <= most))
