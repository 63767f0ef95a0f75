"""Every kind of figure by name, and the writing of many at once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Runner, spans
from cytoatlas.errors import InputError, check_choice
from cytoatlas.io.anatomy import Anatomy
from cytoatlas.io.files import PathLike, as_path, numbered_name, refuse_existing, safe_name
from cytoatlas.io.study import as_assessment
from cytoatlas.plot import projections, regions, slices, stability
from cytoatlas.plot.saving import check_options, save
from cytoatlas.stability.assessment import KINDS, Assessment
from cytoatlas.stability.halves import THRESHOLDS

TYPES_PER_SHEET = 66
_BY_REGION = ("annotation", "level", "by", "hemisphere")
_USUAL = {
    "annotation": None,
    "level": "major",
    "by": "fraction",
    "hemisphere": "both",
    "threshold": THRESHOLDS[0],
}


@dataclass(frozen=True)
class FigureKind:
    """One kind of figure.

    Attributes
    ----------
    of_type
        Whether there is one for each type.
    tests
        The tests whose results `draw` takes in place of the assessment.
    takes
        The options of `write_figures` that apply to it.
    """

    title: str
    draw: Callable[..., Figure]
    of_type: bool = True
    tests: tuple[str, ...] = ()
    needs_annotation: bool = False
    takes: tuple[str, ...] = ()

    def lacks(self, assessment: Assessment) -> list[str]:
        """Name what it needs and the assessment does not have."""
        tests = [name for name in self.tests if getattr(assessment, name) is None]
        unannotated = self.needs_annotation and assessment.fit.atlas.annotation is None
        return ["an annotation"] * unannotated + [f"the test '{KINDS[t].title}'" for t in tests]

    def is_available(self, assessment: Assessment) -> bool:
        """Tell whether it can be drawn."""
        return not self.lacks(assessment)


FIGURES: dict[str, FigureKind] = {
    "density": FigureKind("Three projections", projections.density),
    "top_section": FigureKind(
        "Section through the top region",
        slices.top_section,
        needs_annotation=True,
        takes=("anatomy", "annotation", "level"),
    ),
    "sections": FigureKind("Series of sections", slices.sections, takes=("anatomy",)),
    "region_bars": FigureKind(
        "Region bar chart", regions.region_bars, needs_annotation=True, takes=_BY_REGION
    ),
    "probability": FigureKind(
        "Density, probability and thresholded",
        projections.probability,
        tests=("split_half",),
        takes=("threshold",),
    ),
    "overlaps": FigureKind("Overlaps under sub-sampling", stability.overlaps, tests=("subsample",)),
    "localization": FigureKind(
        "Localization under sub-sampling",
        stability.localization,
        tests=("subsample",),
        needs_annotation=True,
    ),
    "sheet": FigureKind("Sheet of all types", projections.sheet, of_type=False),
    "heat_map": FigureKind(
        "Heat map of types by region",
        regions.heat_map,
        of_type=False,
        needs_annotation=True,
        takes=_BY_REGION,
    ),
    "chance": FigureKind(
        "The panel against chance", stability.chance, of_type=False, tests=("chance",)
    ),
    "overlap_against_support": FigureKind(
        "Overlap against support",
        stability.overlap_against_support,
        of_type=False,
        tests=("subsample",),
    ),
    "noise_against_subsampling": FigureKind(
        "Noise against sub-sampling",
        stability.noise_against_subsampling,
        of_type=False,
        tests=("noise", "subsample"),
    ),
}


def write_figures(
    assessment: Assessment | Fit,
    folder: PathLike,
    *,
    kinds: Sequence[str] | None = None,
    types: Sequence[str | int] | None = None,
    format: str = "png",
    width_mm: float | None = None,
    height_mm: float | None = None,
    dpi: float = 300,
    anatomy: Anatomy | None = None,
    options: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    runner: Runner | None = None,
) -> list[Path]:
    """Write figures into a folder. If one of the files exists, none is written.

    Parameters
    ----------
    kinds
        Keys of `FIGURES`; by default all that can be drawn.
    types
        For the kinds that show one type; by default all.
    options
        ``annotation``, ``level``, ``by``, ``hemisphere`` and ``threshold``, for the kinds that
        take them. Those that are not the defaults go into the files' names.
    """
    assessment, folder, runner = as_assessment(assessment), as_path(folder), runner or Runner()
    fit = assessment.fit
    check_options(format, width_mm, height_mm, dpi)
    (anatomy or Anatomy()).require_over(fit.atlas)
    if kinds is None:
        kinds = [key for key, kind in FIGURES.items() if kind.is_available(assessment)]
    columns = range(len(fit.types)) if types is None else [fit.type_index(t) for t in types]
    for name in options or {}:
        check_choice("An option", name, _USUAL)
    drawings = {
        folder / f"{stem}.{format}": draw
        for key in kinds
        for stem, draw in _plan(
            key, assessment, columns, {"anatomy": anatomy, **(options or {})}
        ).items()
    }
    refuse_existing([] if overwrite else drawings)
    if any(FIGURES[key].needs_annotation for key in kinds):
        fit.complete(runner)
    write = partial(save, width_mm=width_mm, height_mm=height_mm, dpi=dpi, overwrite=overwrite)
    return [write(drawings[path](), path) for path in runner.each("Drawing figures", [*drawings])]


def name_with_options(stem: str, options: Mapping[str, Any], fit: Fit) -> str:
    """Add the taxonomy's level, and the options that are not the defaults, to a file's name."""
    unusual = {name: v for name, v in options.items() if name in _USUAL and v != _USUAL[name]}
    if fit.settings.level:
        unusual["taxonomy"] = f"by {fit.settings.level}"
    if "annotation" in unusual:
        unusual["annotation"] = unusual["annotation"].source.label
    if "level" in unusual:
        unusual["level"] = "labels" if unusual["level"] is None else f"level {unusual['level']}"
    return "_".join([stem, *(safe_name(str(value)) for value in unusual.values())])


def _plan(
    key: str, assessment: Assessment, columns: Sequence[int], options: Mapping[str, Any]
) -> dict[str, Callable[[], Figure]]:
    """Return how to draw each figure of one kind, by its file's stem."""
    if key not in FIGURES:
        raise InputError(f"There is no figure {key!r}. Choose from {', '.join(FIGURES)}.")
    kind, names = FIGURES[key], assessment.fit.types
    if lacking := kind.lacks(assessment):
        raise InputError(f"The figure {key!r} needs {' and '.join(lacking)}.")
    inputs = [getattr(assessment, name) for name in kind.tests] or [assessment]
    taken = {name: options[name] for name in kind.takes if name in options}
    draw, key = partial(kind.draw, *inputs, **taken), name_with_options(key, taken, assessment.fit)
    if kind.of_type:
        stems = {names[t]: numbered_name(t, len(names), names[t]) for t in columns}
        return {f"{stem}_{key}": partial(draw, name) for name, stem in stems.items()}
    if key == "sheet" and len(pages := spans(len(names), TYPES_PER_SHEET)) > 1:
        return {
            f"{key}_{numbered_name(number, len(pages), '')}": partial(draw, names[page])
            for number, page in enumerate(pages)
        }
    return {key: draw}
