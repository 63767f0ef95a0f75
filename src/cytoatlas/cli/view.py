"""``cytoatlas demo`` and ``cytoatlas view``."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from cytoatlas.errors import InputError


def demo(
    *,
    out: Annotated[
        Path | None, typer.Option(help="Write the maps and a picture here, and open no window.")
    ] = None,
) -> None:
    """Fit the simulated sample and open it in napari. With no display, write files instead."""
    import cytoatlas as ca
    from cytoatlas.cli.progress import runner_with_bar
    from cytoatlas.io import study
    from cytoatlas.io.export import save_with_tables
    from cytoatlas.io.files import writing
    from cytoatlas.io.sample import SHOWN_FIRST
    from cytoatlas.io.study_folder import check_destination

    if out is None and (obstacle := _why_no_window()):
        print(obstacle)
        out = Path("cytoatlas-demo")
    folder = None if out is None else check_destination(out)
    with runner_with_bar() as runner:
        sample = ca.read_sample(runner=runner)
        fit = ca.fit(sample.atlas, sample.panel, runner=runner).complete(runner)
        earlier = save_with_tables(fit, folder, nifti=True, runner=runner) if folder else None
    print(f"Fitted {fit.summary()}.")
    if folder is None:
        from cytoatlas.gui.launch import view_until_closed

        view_until_closed(fit, SHOWN_FIRST)
        return
    picture = folder / "simulated_density.png"
    with writing(picture) as stream:
        ca.plot.density(fit, SHOWN_FIRST).savefig(stream, format="png")
    print(study.describe_saved(folder, earlier))
    print(f"Maps: {folder / study.MAPS}\nPicture: {picture}")


def view(study: Annotated[Path, typer.Argument(help="A study's folder.")]) -> None:
    """Open a saved study in napari."""
    from cytoatlas.io.study import load

    opened = load(study)
    if obstacle := _why_no_window():
        raise InputError(obstacle)
    from cytoatlas.gui.launch import view_until_closed

    view_until_closed(opened)


def _why_no_window() -> str | None:
    has_screen = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
    if (sys.platform == "linux" and not has_screen) or os.getenv("QT_QPA_PLATFORM") == "offscreen":
        return "There is no display, so napari cannot open."
    if not any(map(find_spec, ("PyQt6", "PySide6"))):
        return 'napari needs Qt to open: pip install "napari[pyqt6]"'
    return None
