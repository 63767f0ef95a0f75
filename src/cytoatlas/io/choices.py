"""The atlas and the panel that a form or a command names: files, or what has been fetched."""

from dataclasses import replace
from typing import Any

from cytoatlas.data.atlas import Atlas
from cytoatlas.data.panel import Panel
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.io.aliases import read_aliases
from cytoatlas.io.annotation import read_annotation
from cytoatlas.io.atlas import read_atlas
from cytoatlas.io.downloads.allen import allen_atlas
from cytoatlas.io.downloads.papers import papers_panel
from cytoatlas.io.downloads.zeisel import zeisel_panel
from cytoatlas.io.files import PathLike
from cytoatlas.io.panel import read_panel

NAMED_PANELS = {"zeisel": zeisel_panel, "papers": papers_panel}


def choose_atlas(
    expression: PathLike | None,
    genes: PathLike | None,
    annotation: PathLike | None,
    regions: PathLike | None,
    aliases: PathLike | None,
    runner: Runner,
) -> Atlas:
    """Read the named files. This never downloads."""
    if expression is not None:
        return read_atlas(expression, genes, annotation, regions, aliases=aliases, runner=runner)
    if genes is not None or (regions is not None and annotation is None):
        raise InputError(
            f"{genes or regions} needs the {'expression' if genes else 'annotation'} that it "
            "describes. Leave it out to use the Allen atlas."
        )
    atlas = allen_atlas(download=False, runner=runner)
    if annotation is not None:
        labels = read_annotation(annotation, regions, like=atlas, runner=runner)
        atlas = replace(atlas, annotation=labels)
    return atlas if aliases is None else replace(atlas, aliases=read_aliases(aliases))


def choose_panel(panel: PathLike, runner: Runner, **options: Any) -> Panel:
    """Read a file with `read_panel`'s options, or open a fetched panel by its name."""
    if fetched := NAMED_PANELS.get(str(panel).casefold()):
        if given := [name for name, value in options.items() if value not in (None, "auto")]:
            raise InputError(f"The panel {panel} is ready as it is, so it takes no {given[0]}.")
        return fetched(download=False, runner=runner)
    return read_panel(panel, runner=runner, **options)
