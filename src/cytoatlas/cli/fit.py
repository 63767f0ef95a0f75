"""``cytoatlas fit``."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer


def _option(text: str, panel: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, **settings)


def fit(
    *,
    expression: Annotated[Path, _option("4D NIfTI with one volume per gene.", "Inputs")],
    genes: Annotated[Path, _option("The volumes' gene symbols, in order.", "Inputs")],
    annotation: Annotated[Path | None, _option("3D NIfTI of region ids.", "Inputs")] = None,
    regions: Annotated[Path | None, _option("id, acronym, name, parent_id.", "Inputs")] = None,
    panel: Annotated[Path, _option("CSV or TSV of each type's mean expression.", "Inputs")],
    scale: Annotated[
        Literal["auto", "counts", "log"], _option("What the panel's values are.", "Inputs")
    ] = "auto",
    genes_in: Annotated[
        Literal["auto", "rows", "columns"], _option("Where the panel has its genes.", "Inputs")
    ] = "auto",
    method: Annotated[
        Literal["paper"] | None, _option("By default the best measured one.", "Fit")
    ] = None,
    offset: Annotated[bool, _option("Subtract the panel's smallest value.", "Fit")] = True,
    region: Annotated[
        list[str] | None, _option("Fit only these regions, such as CTX,TH.", "Fit")
    ] = None,
    hemisphere: Annotated[
        Literal["left", "right", "both"], _option("Fit only one side.", "Fit")
    ] = "both",
    use_genes: Annotated[Path | None, _option("Fit only the genes in this list.", "Fit")] = None,
    min_genes: Annotated[int | None, _option("Refuse fewer shared genes (50).", "Fit")] = None,
    threads: Annotated[int | None, _option("By default one per core.", "Fit")] = None,
    out: Annotated[Path, _option("The study: a new or empty folder, or a study.", "Results")],
    level: Annotated[
        str | None, _option("Of the region table: major, a depth, or acronyms.", "Results")
    ] = None,
    origins: Annotated[
        Path | None, _option("A table of type and region; ranks each origin.", "Results")
    ] = None,
    nifti: Annotated[bool, _option("Also write each map as NIfTI.", "Results", "--nifti")] = False,
) -> None:
    """Fit a panel of cell types to an atlas, and save the study with its tables."""
    import cytoatlas as ca
    from cytoatlas.cli.progress import runner_with_bar
    from cytoatlas.data.annotation import split_keys
    from cytoatlas.data.partition import parse_level
    from cytoatlas.density.description import describe_fit, describe_inputs
    from cytoatlas.density.problem import MIN_GENES
    from cytoatlas.io import study
    from cytoatlas.io.export import save_with_tables
    from cytoatlas.io.genes import read_genes
    from cytoatlas.io.regions import read_origins

    study.check_destination(out)
    listed = None if use_genes is None else read_genes(use_genes)
    homes = None if origins is None else read_origins(origins)

    with runner_with_bar(threads) as runner:
        profiles = ca.read_panel(panel, scale=scale, genes_in=genes_in, runner=runner)
        atlas = ca.read_atlas(expression, genes, annotation, regions, runner=runner)
        result = ca.fit(
            atlas,
            profiles,
            method=method,
            offset=offset,
            region=split_keys(",".join(region or [])),
            hemisphere=hemisphere,
            genes=listed,
            min_genes=MIN_GENES if min_genes is None else min_genes,
            runner=runner,
        )
        cut, extra = parse_level(level or ""), {}
        if homes is not None:
            ranks = ca.origin_ranks(result, homes, level="major" if cut is None else cut)
            extra[study.ORIGIN_TABLE] = ranks
        earlier = save_with_tables(result, out, level=cut, extra=extra, nifti=nifti, runner=runner)
    lines = describe_inputs(atlas, profiles) + describe_fit(result)
    print(*lines, "Densities are in arbitrary units.", study.describe_saved(out, earlier), sep="\n")
