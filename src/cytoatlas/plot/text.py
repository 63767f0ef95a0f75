"""Fit users' text into the room that a figure has for it. Sizes are in points."""

import textwrap
from functools import lru_cache

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from cytoatlas.density.result import Fit
from cytoatlas.stability.assessment import Assessment
from cytoatlas.stability.verdicts import NOT_TESTED

TITLE, LABEL, SMALL = 9, 7, 6
LINE_HEIGHT = 1.25
MM_PER_INCH, POINTS_PER_INCH = 25.4, 72


def title_for(fit: Fit, subject: str) -> str:
    """Return a figure's title, which says so if the data are simulated, and names the tissue."""
    remarks = "; ".join(filter(None, ["simulated data" * fit.simulated, fit.tissue_note]))
    return shortened(subject, 120) + f" ({remarks})" * bool(remarks)


def fit_of(result: Fit | Assessment) -> Fit:
    """Return the fit itself, or the one that was tested."""
    return result.fit if isinstance(result, Assessment) else result


def verdict_of(result: Fit | Assessment, cell_type: str | int) -> str:
    """Return a type's verdict, or "" if there is none."""
    if not isinstance(result, Assessment) or not result.results:
        return ""
    verdict = str(result.verdicts["verdict"].iloc[result.fit.type_index(cell_type)])
    return "" if verdict == NOT_TESTED else verdict


def type_title(result: Fit | Assessment, cell_type: str | int) -> str:
    """Return the title of one type's figure, with its verdict if it has been tested."""
    fit, verdict = fit_of(result), shortened(verdict_of(result, cell_type), 40)
    return title_for(fit, type_name(fit, cell_type) + f": {verdict}" * bool(verdict))


def type_name(fit: Fit, cell_type: str | int) -> str:
    """Return the name of a type that is given by name or position."""
    return fit.panel.types[fit.type_index(cell_type)]


def part_label(acronym: str, name: str) -> str:
    """Return a region's acronym, marked if it stands only for what its subregions leave over."""
    return shortened(acronym, 14) + ", other" * name.endswith(", other")


def shortened(text: str, length: int) -> str:
    """Put text on one line, and cut out its middle, since names often differ only at the end."""
    text, tail = " ".join(text.split()), length // 3
    return (
        text if len(text) <= length else f"{text[: length - tail - 1]}…{text[len(text) - tail :]}"
    )


@lru_cache(maxsize=4096)
def width_of(line: str, size: float) -> float:
    """Measure one line, with a little to spare for renderers that round letters to pixels."""
    font = FontProperties(size=size)
    return 1.06 * float(text_to_path.get_text_width_height_descent(line, font, ismath=False)[0])


def wrapped(text: str, size: float, width: float, most_lines: int = 20) -> list[str]:
    """Break text into lines that fit a width, and shorten it if they would be too many."""
    text = " ".join(text.split())
    letters = int(len(text) * width / (width_of(text, size) or 1))
    for length in range(max(letters, 2), 1, -1):
        for kept in range(min(len(text), length * most_lines), 0, -1):
            if len(lines := textwrap.wrap(shortened(text, kept), length)) <= most_lines:
                break
        else:
            return []
        if all(width_of(line, size) <= width for line in lines):
            return lines
    return ["…"]
