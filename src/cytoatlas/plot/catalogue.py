"""Every kind of figure by name, and the writing of many at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Runner, spans
from cytoatlas.errors import InputError
from cytoatlas.io.anatomy import Anatomy
from cytoatlas.io.files import PathLike, as_path, numbered_name, refuse_existing
from cytoatlas.io.study import as_assessment
from cytoatlas.plot import projections, regions, slices, stability
from cytoatlas.plot.saving import check_options, save
from cytoatlas.stability.assessment import KINDS, Assessment

TYPES_PER_SHEET = 66


@dataclass(frozen=True)
class FigureKind:
    """One kind of figure.

    Attributes
    ----------
    of_type
        Whether there is one for each type.
    tests
        The tests whose results `draw` takes in place of the fit.
    """

    title: str
    draw: Callable[..., Figure]
    of_type: bool = True
    tests: tuple[str, ...] = ()
    needs_annotation: bool = False
    takes_anatomy: bool = False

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
        takes_anatomy=True,
    ),
    "sections": FigureKind("Series of sections", slices.sections, takes_anatomy=True),
    "region_bars": FigureKind("Region bar chart", regions.region_bars, needs_annotation=True),
    "probability": FigureKind(
        "Density, probability and thresholded", projections.probability, tests=("split_half",)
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
        "Heat map of types by region", regions.heat_map, of_type=False, needs_annotation=True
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
    """
    assessment, folder, runner = as_assessment(assessment), as_path(folder), runner or Runner()
    fit = assessment.fit
    check_options(format, width_mm, height_mm, dpi)
    (anatomy or Anatomy()).require_over(fit.atlas)
    if kinds is None:
        kinds = [key for key, kind in FIGURES.items() if kind.is_available(assessment)]
    columns = range(len(fit.types)) if types is None else [fit.type_index(t) for t in types]
    drawings = {
        folder / f"{stem}.{format}": draw
        for key in kinds
        for stem, draw in _plan(key, assessment, columns, anatomy).items()
    }
    refuse_existing([] if overwrite else drawings)
    if any(FIGURES[key].needs_annotation for key in kinds):
        fit.complete(runner)
    write = partial(save, width_mm=width_mm, height_mm=height_mm, dpi=dpi, overwrite=overwrite)
    return [write(drawings[path](), path) for path in runner.each("Drawing figures", [*drawings])]


def _plan(
    key: str, assessment: Assessment, columns: Sequence[int], anatomy: Anatomy | None
) -> dict[str, Callable[[], Figure]]:
    """Return how to draw each figure of one kind, by its file's stem."""
    if key not in FIGURES:
        raise InputError(f"There is no figure {key!r}. Choose from {', '.join(FIGURES)}.")
    kind, names = FIGURES[key], assessment.fit.types
    if lacking := kind.lacks(assessment):
        raise InputError(f"The figure {key!r} needs {' and '.join(lacking)}.")
    inputs = [getattr(assessment, name) for name in kind.tests or ("fit",)]
    draw = partial(kind.draw, *inputs, **({"anatomy": anatomy} if kind.takes_anatomy else {}))
    if kind.of_type:
        stems = {names[t]: numbered_name(t, len(names), names[t]) for t in columns}
        return {f"{stem}_{key}": partial(draw, name) for name, stem in stems.items()}
    if key == "sheet" and len(pages := spans(len(names), TYPES_PER_SHEET)) > 1:
        return {
            f"{key}_{numbered_name(number, len(pages), '')}": partial(draw, names[page])
            for number, page in enumerate(pages)
        }
    return {key: draw}
