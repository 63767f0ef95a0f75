"""``cytoatlas figure``."""

from pathlib import Path
from typing import Annotated, Literal

import typer

StudyFolder = Annotated[Path, typer.Argument(help="A study's folder.")]
Outlines = Annotated[
    Path | None, typer.Option(help="A finer annotation for smooth outlines; NIfTI or NRRD.")
]
Template = Annotated[
    Path | None, typer.Option(help="An anatomical image to draw sections on; NIfTI or NRRD.")
]
RollUp = Annotated[
    str | None, typer.Option(help="Sum the types by this level of the panel's taxonomy.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what exists.")]


def figure(
    study: StudyFolder,
    *,
    out: Annotated[Path, typer.Option(help="The folder for the figures.")],
    kind: Annotated[
        list[str] | None,
        typer.Option(
            help="Draw only these: density, top-section, sections, region-bars, probability, "
            "overlaps, localization, sheet, heat-map, chance, overlap-against-support, "
            "noise-against-subsampling."
        ),
    ] = None,
    cell_type: Annotated[
        list[str] | None, typer.Option("--type", help="Draw only this type; may be repeated.")
    ] = None,
    format: Literal["png", "svg", "pdf"] = "png",
    width: Annotated[float | None, typer.Option(help="In mm; maps are 180 wide.")] = None,
    height: Annotated[float | None, typer.Option(help="In mm; by default as needed.")] = None,
    dpi: float = 300,
    level: Annotated[str, typer.Option(help="Of regions: major, a depth, or acronyms.")] = "major",
    by: Literal["fraction", "mean", "localization", "correlation"] = "fraction",
    hemisphere: Literal["left", "right", "both"] = "both",
    roll_up: RollUp = None,
    outlines: Outlines = None,
    template: Template = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a study's figures. This needs no display."""
    import cytoatlas as ca
    from cytoatlas.cli.progress import runner_with_bar
    from cytoatlas.data.annotation import split_keys
    from cytoatlas.data.partition import parse_level
    from cytoatlas.io.files import describe_written

    assessment = ca.load(study).require_assessment(roll_up)
    with runner_with_bar() as runner:
        paths = ca.plot.write_figures(
            assessment,
            out,
            kinds=split_keys(",".join(kind or []).replace("-", "_")),
            types=cell_type or None,
            format=format,
            width_mm=width,
            height_mm=height,
            dpi=dpi,
            anatomy=ca.read_anatomy(outlines, template, runner=runner),
            options={"level": parse_level(level), "by": by, "hemisphere": hemisphere},
            overwrite=overwrite,
            runner=runner,
        )
    print(describe_written(paths))
