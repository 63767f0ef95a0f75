"""One HTML page that sums a study up, and holds all that it shows."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from cytoatlas.density.description import describe_fit, describe_inputs, scope
from cytoatlas.density.rankings import type_table
from cytoatlas.density.regions import region_table
from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Runner
from cytoatlas.experiments.experiment import Experiment
from cytoatlas.io.anatomy import Anatomy
from cytoatlas.io.files import PathLike, as_path, writing
from cytoatlas.io.study import Analysis, Study, as_assessment
from cytoatlas.plot import projections, slices
from cytoatlas.plot.experiment_pages import report_sections
from cytoatlas.plot.methods import methods, program_version
from cytoatlas.plot.regions import heat_map
from cytoatlas.plot.saving import render
from cytoatlas.stability.assessment import Assessment
from cytoatlas.stability.description import describe_assessment

_DPI, _CSS_PIXELS_PER_INCH = 150, 120
_TOP_REGIONS, _SECTIONS = 5, 4
MOST_DRAWN = 64  # types; the others are only listed


def write_report(
    result: Fit | Assessment | Study,
    path: PathLike,
    *,
    analyses: Iterable[Analysis] = (),
    anatomy: Anatomy | None = None,
    overwrite: bool = False,
    runner: Runner | None = None,
) -> Path:
    """Write the inputs, settings, maps, top regions, verdicts and a methods paragraph as HTML.

    Parameters
    ----------
    result
        A study also brings its experiments, mapped cells and gene models.
    analyses
        Further results of those kinds.
    anatomy
        Finer outlines and a template for each type's sections.
    """
    path, runner, analyses = as_path(path), runner or Runner(), list(analyses)
    if isinstance(result, Study):
        assessment, analyses = result.assessment, [*result.analyses, *analyses]
    else:
        assessment = as_assessment(result)
    if assessment is not None:
        (anatomy or Anatomy()).require_over(assessment.fit.atlas)
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("cytoatlas.plot", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    with writing(path, overwrite=overwrite) as stream:
        page = pages.get_template("report.html.jinja").render(
            {"fit": None} if assessment is None else _contents(assessment, anatomy, runner),
            others=[_section(other) for other in analyses if not isinstance(other, Experiment)],
            experiments=report_sections(
                [e for e in analyses if isinstance(e, Experiment)], _picture, runner
            ),
        )
        stream.write(page.encode(errors="replace"))  # a file's name need not be valid text
    return path


def _section(result: Any) -> dict[str, Any]:
    if result.kind == "cell_mapping":
        from cytoatlas.mapping.tables import describe
        from cytoatlas.plot.mapping import mapped_cells

        shown = _picture(mapped_cells(result))
        return {"title": "Single cells", "lines": describe(result), "picture": shown}
    from cytoatlas.genemodels.description import describe_models

    return {"title": "Gene models", "lines": describe_models(result), "picture": None}


def _contents(assessment: Assessment, anatomy: Anatomy | None, runner: Runner) -> dict[str, Any]:
    fit = assessment.fit.complete(runner)
    regions = None if fit.atlas.annotation is None else region_table(fit, level="major")
    summary = type_table(fit).join(assessment.verdicts[["verdict", "reason"]])
    if len(summary) > MOST_DRAWN:
        summary = summary.sort_values("share", ascending=False, kind="stable")
    drawn = set(summary["share"].nlargest(MOST_DRAWN).index)
    top_rows = {} if regions is None else _top_rows(regions)
    types: list[dict[str, Any]] = [
        {
            "name": name,
            "summary": row,
            "regions": top_rows.get(name, []),
            "projections": None,
            "sections": None,
        }
        for name, row in summary.to_dict("index").items()
    ]
    seen = cut = None
    for entry in runner.each("Drawing the report", [t for t in types if t["name"] in drawn]):
        entry["projections"] = _picture(seen := projections.density_on(seen, fit, entry["name"]))
        if entry["summary"]["voxels"]:
            cut = slices.sections_on(cut, fit, entry["name"], _SECTIONS, "coronal", anatomy)
            entry["sections"] = _picture(cut)
    *inputs, matching = describe_inputs(fit.atlas, fit.whole.panel)
    genes = fit.match.table()
    sources = [read.source for read in (fit.atlas, fit.atlas.annotation, fit.panel) if read]
    paragraph, references = methods(assessment)
    return {
        "fit": fit,
        "version": program_version(),
        "summary": describe_fit(fit) + describe_assessment(assessment),
        "inputs": inputs,
        "files": {role: Path(file).name for s in sources for role, file in s.files.items()},
        "matching": matching,
        "genes": {"used in the fit": fit.genes}
        | {
            str(status): list(rows["gene"])
            for status, rows in genes[genes["status"] != "matched"].groupby("status")
        },
        "scope": scope(fit),
        "tests": assessment.results,
        "side": None if regions is None else regions["hemisphere"].iloc[0],
        "heat_map": None if regions is None else _picture(heat_map(fit)),
        "types": types,
        "methods": paragraph,
        "references": references,
    }


def _top_rows(regions: pd.DataFrame) -> dict[Any, list[Any]]:
    rows = defaultdict(list)
    for row in regions[regions["rank"] <= _TOP_REGIONS].sort_values("rank").to_dict("records"):
        rows[row["type"]].append(row)
    return rows


def _picture(figure: Figure) -> dict[str, Any]:
    width, height = (round(side * _CSS_PIXELS_PER_INCH) for side in figure.get_size_inches())
    png = b64encode(render(figure, "png", None, None, _DPI)).decode()
    return {"png": png, "width": width, "height": height}
