"""The options that name an atlas, for every command that takes one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from cytoatlas.data.atlas import Atlas
    from cytoatlas.engine.runner import Runner


def option(text: str, panel: str, *names: str, **settings: Any) -> Any:
    """Describe an option under a heading of the help."""
    return typer.Option(*names, help=text, rich_help_panel=panel, **settings)


_ATLAS = "Atlas (by default the fetched Allen atlas)"
Expression = Annotated[
    Path | None, option("4D NIfTI or NRRD, a folder with a volume per gene, or Zarr.", _ATLAS)
]
Genes = Annotated[Path | None, option("The volumes' gene symbols, in order.", _ATLAS)]
Labels = Annotated[Path | None, option("A volume of region ids.", _ATLAS)]
Regions = Annotated[Path | None, option("id, acronym, name, parent_id; or Allen's JSON.", _ATLAS)]
AliasTable = Annotated[Path | None, option("Other gene names, as NCBI's gene_info.", _ATLAS)]


def open_atlas(
    expression: Path | None,
    genes: Path | None,
    annotation: Path | None,
    regions: Path | None,
    aliases: Path | None,
    runner: "Runner",
) -> "Atlas":
    """Read the atlas that these options name."""
    from cytoatlas.io.choices import choose_atlas

    return choose_atlas(expression, genes, annotation, regions, aliases, runner)
