"""Save a figure at an exact size, with text that stays text."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from cytoatlas.errors import InputError, check_choice
from cytoatlas.io.files import PathLike, as_path, writing
from cytoatlas.plot.plate import Plate
from cytoatlas.plot.text import MM_PER_INCH

FORMATS = ("png", "svg", "pdf")
SIDES_MM, DPI = (40, 5000), (30, 2400)
_MOST_PIXELS = 300_000_000
_SETTINGS: dict[Any, Any] = {"svg.fonttype": "none", "pdf.fonttype": 42, "savefig.bbox": None}
_settings_lock = threading.Lock()


def save(
    figure: Figure,
    path: PathLike,
    *,
    width_mm: float | None = None,
    height_mm: float | None = None,
    dpi: float = 300,
    overwrite: bool = False,
) -> Path:
    """Write a figure as PNG, SVG or PDF, by the path's ending. The figure keeps its own size.

    Text keeps its size in points. A side that is left out stays as it is, except that the height
    of a figure of maps follows its width.
    """
    path = as_path(path)
    content = render(figure, path.suffix[1:].lower(), width_mm, height_mm, dpi)
    with writing(path, overwrite=overwrite) as stream:
        stream.write(content)
    return path


def check_options(format: str, width_mm: float | None, height_mm: float | None, dpi: float) -> None:
    """Refuse a format, a size or a resolution that cannot be written."""
    check_choice("The format", format, FORMATS)
    options = ("width", width_mm, SIDES_MM, " mm"), ("height", height_mm, SIDES_MM, " mm")
    for name, value, (low, high), unit in (*options, ("resolution", dpi, DPI, " dpi")):
        if value is not None and not low <= value <= high:
            raise InputError(f"The {name} must lie from {low} to {high:,}{unit}, not {value:g}.")


def render(
    figure: Figure, format: str, width_mm: float | None, height_mm: float | None, dpi: float
) -> bytes:
    """Return the bytes that `save` writes."""
    check_options(format, width_mm, height_mm, dpi)
    own_size, stream = figure.get_size_inches(), io.BytesIO()
    try:
        if isinstance(figure, Plate) and width_mm and not height_mm:
            figure.set_width(width_mm)
        width, height = figure.get_size_inches() * MM_PER_INCH
        inches = np.array([width_mm or width, height_mm or height]) / MM_PER_INCH
        pixels = np.rint(inches * dpi)
        if pixels.prod() > _MOST_PIXELS:
            raise InputError(
                f"{pixels[0]:,.0f} x {pixels[1]:,.0f} pixels are too many. Lower the size or dpi."
            )
        figure.set_size_inches(*((pixels + 1e-6) / dpi if format == "png" else inches))
        with _editable_text():
            figure.savefig(stream, format=format, dpi=dpi)
    finally:
        figure.set_size_inches(*own_size)
    return stream.getvalue()


@contextmanager
def _editable_text() -> Iterator[None]:
    """Change only these settings: ``rc_context`` would also undo another thread's changes."""
    with _settings_lock:
        usual = {key: mpl.rcParams[key] for key in _SETTINGS}
        mpl.rcParams.update(_SETTINGS)
        try:
            yield
        finally:
            mpl.rcParams.update(usual)
