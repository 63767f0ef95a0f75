"""``cytoatlas gene-models``."""

from pathlib import Path
from typing import Annotated, Any, cast

import typer

from cytoatlas.cli.run_options import CheckpointFolder, Scheduler, Threads

PANEL_TABLE = "gene_models_panel.csv"


def gene_models(
    *,
    cells: Annotated[Path, typer.Option(help="Counts: .h5ad, loom or a table.")],
    mean: Annotated[str, typer.Option(help='Such as "cell_type + batch" or "s(pseudotime)".')],
    out: Annotated[Path, typer.Option(help="A new or empty folder, or a study to add to.")],
    covariates: Annotated[
        Path | None, typer.Option(help="A table with a row for each cell.")
    ] = None,
    family: Annotated[
        str, typer.Option(help="nb, poisson, zip, zinb, binomial, or gaussian on log(1 + count).")
    ] = "nb",
    sigma: Annotated[str | None, typer.Option(help="The dispersion's formula (1).")] = None,
    zero: Annotated[str | None, typer.Option(help="The extra zeros' formula (the mean's).")] = None,
    criterion: Annotated[str, typer.Option(help="auto, reml, freml, ubre or gcv.")] = "auto",
    knots: Annotated[Path | None, typer.Option(help="A table with a smooth's columns.")] = None,
    gene: Annotated[list[str] | None, typer.Option(help="Fit only these genes.")] = None,
    panel: Annotated[
        str | None, typer.Option(help="Also write corrected means by this factor, as a panel.")
    ] = None,
    layer: Annotated[str | None, typer.Option(help="Of an .h5ad; by default the counts.")] = None,
    genes_in: Annotated[str, typer.Option(help="Of a table: auto, rows or columns.")] = "auto",
    threads: Threads = None,
    scheduler: Scheduler = None,
    checkpoint: CheckpointFolder = None,
) -> None:
    """Model each gene by cell type, pseudotime or position, with batch and condition effects."""
    import cytoatlas as ca
    from cytoatlas.cli.progress import runner_with_bar
    from cytoatlas.data.annotation import split_keys
    from cytoatlas.errors import check_choice
    from cytoatlas.genemodels.correction import panel_table
    from cytoatlas.genemodels.description import describe_models
    from cytoatlas.genemodels.formula import columns_read, parse_formula
    from cytoatlas.io.covariates import read_covariates, read_with_covariates
    from cytoatlas.io.export import save_with_tables
    from cytoatlas.io.study import describe_saved
    from cytoatlas.io.study_folder import check_destination

    check_destination(out)
    formulas = [parse_formula(text) for text in (mean, sigma, zero) if text is not None]
    with runner_with_bar(threads, scheduler, checkpoint) as runner:
        reading = {"layer": layer, "genes_in": genes_in, "keep": tuple(columns_read(formulas))}
        opened = read_with_covariates(cells, covariates, runner, **cast("Any", reading))
        if panel is not None:  # before the long part
            table = opened.annotations
            known = [v for v in formulas[0].variables if v.label in table]
            check_choice("--panel", panel, [v.label for v in known if v.is_factor(table)])
        models = ca.fit_gene_models(
            opened,
            mean=mean,
            family=family,
            sigma=sigma,
            zero=zero,
            criterion=criterion,
            knots=None if knots is None else read_covariates(knots),
            genes=split_keys(",".join(gene or [])) or None,
            log1p=family.lower() == "gaussian",
            runner=runner,
        )
        extra, fault = {}, None
        try:
            if panel is not None:
                extra[PANEL_TABLE] = panel_table(models.panel(panel, runner=runner))
        except ca.InputError as error:
            fault = error
        earlier = save_with_tables(models, out, extra=extra, runner=runner)
    print(*describe_models(models), describe_saved(out, earlier), sep="\n")
    if fault is not None:
        raise fault
    if extra:
        print(f"Give {out / PANEL_TABLE} to `cytoatlas fit --panel`.")
