"""``cytoatlas map-cells``."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from cytoatlas.cli import atlas_options as atlas_from
from cytoatlas.cli.atlas_options import option
from cytoatlas.cli.run_options import CheckpointFolder, Scheduler, Threads

_TABLE, _SCORE, _LEVELS = "Atlas as a table", "Scoring", "Confidence"


def map_cells(
    *,
    cells: Annotated[Path, option("Counts as .h5ad, loom or a table.", "Cells")],
    layer: Annotated[
        str | None, option("X, raw or a layer; by default the counts.", "Cells")
    ] = None,
    genes_in: Annotated[
        Literal["auto", "rows", "columns"], option("Where a table has its genes.", "Cells")
    ] = "auto",
    expression: atlas_from.Expression = None,
    genes: atlas_from.Genes = None,
    annotation: atlas_from.Labels = None,
    regions: atlas_from.Regions = None,
    aliases: atlas_from.AliasTable = None,
    coordinates: Annotated[
        Path | None, option("x, y and z, if --expression is a table of voxels by genes.", _TABLE)
    ] = None,
    unit_um: Annotated[float, option("The coordinates' unit in µm, for scale bars.", _TABLE)] = 1,
    method: Annotated[
        Literal["likelihood", "paper", "asymmetric", "symmetric"] | None,
        option("By default the best measured one.", _SCORE),
    ] = None,
    threshold: Annotated[
        float | None, option("Of the authors' methods: on is a count above this (10).", _SCORE)
    ] = None,
    strictness: Annotated[float, option("Multiplies a continuous atlas's cutoffs.", _SCORE)] = 1,
    cutoff: Annotated[list[str] | None, option("One gene's own, as Gad1=2.5.", _SCORE)] = None,
    rates: Annotated[
        tuple[float, float, float] | None,
        option("Shuffled cells that may reach high, medium and low (0.1 0.3 0.5).", _LEVELS),
    ] = None,
    min_voxels: Annotated[int | None, option("Voxels that a level needs (2).", _LEVELS)] = None,
    levels: Annotated[
        str, option("Your own, as score:voxels from high to low: 2:11,1:6,0:6.", _LEVELS)
    ] = "",
    seed: Annotated[int, option("Of the shuffles.", _LEVELS)] = 0,
    out: Annotated[Path, option("The study: a new or empty folder, or a study.", "Results")],
    groupby: Annotated[
        str | None, option("An annotation to sum the cells up and colour them by.", "Results")
    ] = None,
    figure: Annotated[Path | None, option("A new PNG, SVG or PDF of the cells.", "Results")] = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
    checkpoint: CheckpointFolder = None,
) -> None:
    """Place single cells in an atlas with a confidence for each, and save them in a study."""
    import cytoatlas as ca
    from cytoatlas.cli.progress import runner_with_bar
    from cytoatlas.io import study
    from cytoatlas.io.cell_atlas import table_or
    from cytoatlas.io.export import save_with_tables
    from cytoatlas.io.study_folder import check_destination
    from cytoatlas.mapping import tables
    from cytoatlas.mapping.binary import parse_cutoffs
    from cytoatlas.mapping.levels import MIN_VOXELS, RATES, parse_levels

    check_destination(out)
    if figure is not None:
        _check_figure(figure)
    own_cutoffs, own_levels = parse_cutoffs(cutoff or []), parse_levels(levels)
    beside = genes, annotation, regions, aliases

    with runner_with_bar(threads, scheduler, checkpoint) as runner:
        counts = ca.read_cells(cells, layer=layer, genes_in=genes_in, runner=runner)
        volumes = partial(atlas_from.open_atlas, expression, *beside, runner)
        atlas = table_or(volumes, expression, coordinates, unit_um, any(beside), runner)
        if groupby is not None:
            tables.check_annotation(counts, atlas, groupby)
        mapping = ca.map_cells(
            atlas,
            counts,
            method=method,
            threshold=threshold,
            strictness=strictness,
            cutoffs=own_cutoffs,
            rates=rates or RATES,
            min_voxels=MIN_VOXELS if min_voxels is None else min_voxels,
            levels=own_levels,
            seed=seed,
            runner=runner,
        )
        extra = {}
        if groupby is not None and not tables.is_measure(mapping, groupby):
            extra[f"{mapping.kind}_groups.csv"] = mapping.group_table(groupby)
        earlier = save_with_tables(mapping, out, extra=extra, runner=runner)
    print(*tables.describe(mapping), study.describe_saved(out, earlier), sep="\n")
    if figure is not None:
        from cytoatlas.plot.mapping import mapped_cells

        print(f"Wrote {ca.plot.save(mapped_cells(mapping, groupby), figure)}.")


def _check_figure(path: Path) -> None:
    from cytoatlas.io.files import as_path, refuse_existing
    from cytoatlas.plot.saving import check_options

    check_options(path.suffix[1:].lower(), None, None, 300)
    refuse_existing([as_path(path)])
