"""``cytoatlas fit``."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from cytoatlas.cli.atlas_options import (
    AliasTable,
    Expression,
    Genes,
    Labels,
    Regions,
    open_atlas,
    option,
)
from cytoatlas.cli.run_options import CheckpointFolder, Scheduler, Threads


def fit(
    *,
    panel: Annotated[
        str, option("Cells (.h5ad, loom), a table of means, or zeisel or papers.", "Panel")
    ],
    groupby: Annotated[str | None, option("For cells: the column of their types.", "Panel")] = None,
    tissue: Annotated[
        list[str] | None, option('Where the cells came from: CTX,HIP or "whole brain".', "Panel")
    ] = None,
    layer: Annotated[str | None, option("For cells: X, raw or a layer.", "Panel")] = None,
    scale: Annotated[
        Literal["auto", "counts", "log", "log2", "ln", "log10"],
        option("What the panel's values are.", "Panel"),
    ] = "auto",
    genes_in: Annotated[
        Literal["auto", "rows", "columns"], option("Where a table has its genes.", "Panel")
    ] = "auto",
    taxonomy: Annotated[
        str | None, option("Coarser levels: a table, or the cells' columns.", "Panel")
    ] = None,
    expression: Expression = None,
    genes: Genes = None,
    annotation: Labels = None,
    regions: Regions = None,
    aliases: AliasTable = None,
    method: Annotated[
        Literal["weighted", "paper"] | None, option("By default the best measured one.", "Fit")
    ] = None,
    offset: Annotated[bool, option("Subtract the panel's background.", "Fit")] = True,
    region: Annotated[
        list[str] | None, option("Fit only these regions, such as CTX,TH.", "Fit")
    ] = None,
    hemisphere: Annotated[
        Literal["left", "right", "both"], option("Fit only one side.", "Fit")
    ] = "both",
    use_genes: Annotated[Path | None, option("Fit only the genes in this list.", "Fit")] = None,
    select: Annotated[
        Literal["auto", "all", "repeats", "mrx3"], option("How to narrow the genes down.", "Fit")
    ] = "auto",
    n_genes: Annotated[int | None, option("For mrx3; by default by held-out error.", "Fit")] = None,
    min_genes: Annotated[int | None, option("Refuse fewer shared genes (50).", "Fit")] = None,
    out: Annotated[Path, option("The study: a new or empty folder, or a study.", "Results")],
    level: Annotated[
        str | None, option("Of the region table: major, a depth, or acronyms.", "Results")
    ] = None,
    origins: Annotated[
        Path | None, option("A table of type and region; ranks each origin.", "Results")
    ] = None,
    nifti: Annotated[bool, option("Also write each map as NIfTI.", "Results", "--nifti")] = False,
    threads: Threads = None,
    scheduler: Scheduler = None,
    checkpoint: CheckpointFolder = None,
) -> None:
    """Fit a panel of cell types to an atlas, and save the study with its tables."""
    import cytoatlas as ca
    from cytoatlas.cli.progress import runner_with_bar
    from cytoatlas.data.annotation import split_keys
    from cytoatlas.data.panel import as_tissue
    from cytoatlas.data.partition import parse_level
    from cytoatlas.density.description import describe_fit, describe_inputs
    from cytoatlas.density.problem import MIN_GENES
    from cytoatlas.density.rankings import known_origins
    from cytoatlas.io import study
    from cytoatlas.io.choices import choose_panel
    from cytoatlas.io.export import save_with_tables
    from cytoatlas.io.genes import read_genes
    from cytoatlas.io.regions import read_origins
    from cytoatlas.io.study_folder import check_destination

    check_destination(out)
    listed = None if use_genes is None else read_genes(use_genes)
    homes = None if origins is None else read_origins(origins)

    with runner_with_bar(threads, scheduler, checkpoint) as runner:
        atlas = open_atlas(expression, genes, annotation, regions, aliases, runner)
        reading = {"groupby": groupby, "layer": layer, "scale": scale, "genes_in": genes_in}
        profiles = choose_panel(panel, runner, taxonomy=taxonomy, **reading)
        if tissue:
            profiles = replace(profiles, tissue=as_tissue(",".join(tissue)))
        result = ca.fit(
            atlas,
            profiles,
            method=method,
            offset=offset,
            region=split_keys(",".join(region or [])),
            hemisphere=hemisphere,
            genes=listed,
            select=select,
            n_genes=n_genes,
            min_genes=MIN_GENES if min_genes is None else min_genes,
            runner=runner,
        )
        cut, extra = parse_level(level or ""), {}
        if homes := homes or known_origins(result):
            ranks = ca.origin_ranks(result, homes, level="major" if cut is None else cut)
            extra[study.ORIGIN_TABLE] = ranks
        earlier = save_with_tables(result, out, level=cut, extra=extra, nifti=nifti, runner=runner)
    lines = describe_inputs(atlas, profiles) + describe_fit(result)
    print(*lines, "Densities are in arbitrary units.", study.describe_saved(out, earlier), sep="\n")
