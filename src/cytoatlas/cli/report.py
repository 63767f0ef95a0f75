"""``cytoatlas report``."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from cytoatlas.cli.figure import Outlines, Overwrite, RollUp, StudyFolder, Template


def report(
    study: StudyFolder,
    *,
    out: Annotated[Path, typer.Option(help="The page to write.")] = Path("report.html"),
    roll_up: RollUp = None,
    outlines: Outlines = None,
    template: Template = None,
    overwrite: Overwrite = False,
) -> None:
    """Sum a study up in one HTML page, with maps, top regions, verdicts and methods."""
    import cytoatlas as ca
    from cytoatlas.cli.progress import runner_with_bar

    opened = ca.load(study)
    if roll_up:
        opened = replace(opened, assessment=opened.require_assessment(roll_up))
    with runner_with_bar() as runner:
        anatomy = ca.read_anatomy(outlines, template, runner=runner)
        path = ca.write_report(opened, out, anatomy=anatomy, overwrite=overwrite, runner=runner)
    print(f"Wrote {path}.")
