"""Which figures an experiment has, for files, the dock and the report."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from cytoatlas.engine.runner import Runner
from cytoatlas.errors import check_kind
from cytoatlas.experiments.comparison import Comparison
from cytoatlas.experiments.experiment import Experiment
from cytoatlas.experiments.missing import MissingType
from cytoatlas.io.files import PathLike, as_path, refuse_existing
from cytoatlas.plot import experiment_maps, experiments
from cytoatlas.plot.saving import check_options, save

_ROWS = 15
_PERCENT, _TWO, _THREE = "{:.1%}", "{:.2f}", "{:.3f}"
# Each table's heading in the report, and its columns' headings and formats.
_TABLES = {
    "sums": ("Type", {"sum_of": ("Against the sum of", "{}"), "r": ("r", _TWO)}),
    "types": (
        "Type",
        {
            "status": ("Status", "{}"),
            "share_before": ("Share before", _PERCENT),
            "share_after": ("After", _PERCENT),
            "r": ("r of its maps", _TWO),
            "top_before": ("Top region before", "{}"),
            "top_after": ("After", "{}"),
        },
    ),
    "regions": (
        "Region",
        {
            "residual_before": ("Residual before", _THREE),
            "residual_after": ("After", _THREE),
            "moved": ("Density moved", _PERCENT),
            "lost_by": ("Mostly from", "{}"),
            "gained_by": ("Mostly to", "{}"),
            "residual": ("Residual", _THREE),
            "chance_residual": ("By chance", _THREE),
            "unexplained": ("Unexplained", _PERCENT),
            "genes": ("Genes left over", "{}"),
        },
    ),
}


class Drawing(NamedTuple):
    """A figure's title and how to draw it. A chart also takes ``axes=``."""

    title: str
    draw: Callable[..., Figure]
    is_chart: bool = True


def drawings_of(experiment: Experiment) -> dict[str, Drawing]:
    """Return an experiment's figures by name, with the most telling first."""
    found = dict[str, Drawing]()
    if isinstance(experiment, MissingType):
        found["phi_curve"] = Drawing("Takeover along phi", experiments.phi_curve)
    if isinstance(experiment, Comparison):
        found["exchange"] = Drawing("Gains and losses", experiments.exchange)
        if experiment.has_regions:
            found["residual_change"] = Drawing("Residual by region", experiments.residual_change)
        found["map_agreement"] = Drawing("Agreement of the maps", experiments.map_agreement)
        found["difference"] = Drawing("Before and after", experiment_maps.difference, False)
    else:
        if experiment.has_regions:
            found["regions"] = Drawing("Regions against chance", experiments.lacking_regions)
        found["map"] = Drawing("What is left unexplained", experiment_maps.lacking_map, False)
    return {name: d._replace(draw=partial(d.draw, experiment)) for name, d in found.items()}


def write_experiment_figures(
    experiment: Experiment,
    folder: PathLike,
    *,
    format: str = "png",
    overwrite: bool = False,
    runner: Runner | None = None,
) -> list[Path]:
    """Write all of an experiment's figures, under its name in a study."""
    check_options(format, None, None, 300)
    figures = {
        as_path(folder) / f"{experiment.kind}_{name}.{format}": drawing.draw
        for name, drawing in drawings_of(experiment).items()
    }
    refuse_existing([] if overwrite else figures)
    paths = (runner or Runner()).each("Drawing", list(figures))
    return [save(figures[path](), path, overwrite=overwrite) for path in paths]


def report_sections(
    results: Iterable[Experiment], picture: Callable[[Figure], Any], runner: Runner
) -> list[dict[str, Any]]:
    """Return what ``experiments.html.jinja`` shows of each experiment."""
    listed = list(results.values() if isinstance(results, Mapping) else results)
    for result in listed:
        check_kind("An experiment", result, Experiment, "drop, ca.lacking or the like")
    return [_section(result, picture) for result in runner.each("Drawing experiments", listed)]


def _section(experiment: Experiment, picture: Callable[[Figure], Any]) -> dict[str, Any]:
    tables, start = experiment.named_tables(), experiment.fits[0]
    return {
        "title": experiments.title_of(experiment),
        "start": f"{start.panel.source.label}: {start.summary()}",
        "start_hash": start.hash,
        "findings": experiment.describe(),
        "tables": [_as_text(tables[name], *_TABLES[name]) for name in _TABLES if name in tables],
        "pictures": {d.title: picture(d.draw()) for d in drawings_of(experiment).values()},
    }


def _as_text(table: pd.DataFrame, heading: str, columns: dict[str, tuple[str, str]]) -> Any:
    known = {name: look for name, look in columns.items() if name in table}
    if "change" in table:
        table = table.sort_values("change", key=abs, ascending=False, kind="stable")
    rows = [
        [row.get("name", key)]
        + [
            "" if pd.isna(row[name]) else form.format(row[name])
            for name, (_, form) in known.items()
        ]
        for key, row in table.head(_ROWS).iterrows()
    ]
    headings = [heading, *(title for title, _ in known.values())]
    return {"headings": headings, "rows": rows, "more": len(table) - len(rows)}
