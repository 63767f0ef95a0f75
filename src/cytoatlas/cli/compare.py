"""``cytoatlas compare``."""

from pathlib import Path
from typing import Annotated

import typer

from cytoatlas.cli.experiment import Figures, Format, Replace, save_and_describe


def compare(
    before: Annotated[Path, typer.Argument(help="A study's folder.")],
    after: Annotated[Path, typer.Argument(help="A study with another fit of the same atlas.")],
    *,
    out: Annotated[
        Path | None, typer.Option(help="The study that gains the result; by default the first.")
    ] = None,
    figures: Figures = None,
    format: Format = "png",
    overwrite: Replace = False,
) -> None:
    """Compare the fits of two studies: other panels, methods or genes. This needs no expression."""
    import cytoatlas as ca
    from cytoatlas.cli.progress import runner_with_bar

    first, second = ca.load(before), ca.load(after)
    result = ca.compare(first.require_assessment().fit, second.require_assessment().fit)
    with runner_with_bar() as runner:
        lines = save_and_describe(result, out or first.path, figures, format, overwrite, runner)
    print(*lines, sep="\n")
