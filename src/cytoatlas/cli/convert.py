"""``cytoatlas convert``."""

from pathlib import Path
from typing import Annotated

import typer

from cytoatlas.cli.atlas_options import AliasTable, Genes, Labels, Regions


def convert(
    *,
    expression: Annotated[
        Path, typer.Option(help="4D NIfTI or NRRD, or a folder with a volume per gene.")
    ],
    genes: Genes = None,
    annotation: Labels = None,
    regions: Regions = None,
    aliases: AliasTable = None,
    out: Annotated[Path, typer.Option(help="The new folder, such as atlas.zarr.")],
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an atlas that is there.")
    ] = False,
) -> None:
    """Stream an atlas into Zarr, which opens quickly and may be larger than memory."""
    from cytoatlas.cli.progress import runner_with_bar
    from cytoatlas.io.atlas import convert_atlas, read_atlas

    with runner_with_bar() as runner:
        files = expression, genes, annotation, regions
        path = convert_atlas(*files, out=out, aliases=aliases, overwrite=overwrite, runner=runner)
        atlas = read_atlas(path, in_memory=False)
    size = f"{len(atlas.genes):,} genes in {atlas.n_voxels:,} voxels"
    print(*atlas.source.notes, f"Wrote {size} to {path}. Name it as --expression.", sep="\n")
