"""``cytoatlas stability``."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from cytoatlas.cli.run_options import CheckpointFolder, Scheduler, Threads

_MOST_PRINTED = 100  # types; a longer list is left to the table


def stability(
    study: Annotated[Path, typer.Argument(help="A study's folder.")],
    *,
    test: Annotated[
        list[str] | None,
        typer.Option(help="Run only these: chance, split-half, subsample, noise, bound, sigma."),
    ] = None,
    trials: Annotated[
        int | None, typer.Option(help="For each test; by default 100 to 200.")
    ] = None,
    genes: Annotated[int | None, typer.Option(help="Genes in each sub-sample.")] = None,
    sigma: Annotated[float | None, typer.Option(help="The noise's amplitude (0.05).")] = None,
    seed: int = 0,
    expression: Annotated[
        Path | None, typer.Option(help="The expression's new place, if it has moved.")
    ] = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
    checkpoint: CheckpointFolder = None,
) -> None:
    """Test how far to trust each map, and add the results and verdicts to the study.

    Ctrl-C stops the run and saves the trials that have finished. The same command resumes it.
    """
    import cytoatlas as ca
    from cytoatlas.cli.progress import runner_with_bar
    from cytoatlas.data.annotation import split_keys
    from cytoatlas.errors import check_choice
    from cytoatlas.io import study as studies
    from cytoatlas.io.export import save_with_tables
    from cytoatlas.stability.assessment import KINDS, plan_tests
    from cytoatlas.stability.description import describe_assessment, describe_sigma
    from cytoatlas.stability.trials import last

    opened = ca.load(study, expression=expression)
    assessment = opened.require_assessment()
    names = split_keys(",".join(test or []).replace("-", "_")) or [*KINDS]
    for name in names:
        check_choice("--test", name, [*KINDS, "bound", "sigma"])
    if "sigma" in names and assessment.subsample is None:
        names.append("subsample")
    wanted = [name for name in names if name in KINDS]
    plans = plan_tests(
        assessment.fit, wanted, n_trials=trials, n_genes=genes, sigma=sigma, seed=seed
    )

    lines, tables, stopped = [], {}, False
    with runner_with_bar(threads, scheduler, checkpoint) as runner:
        usual = signal.signal(signal.SIGINT, lambda *_: runner.cancel())
        try:
            if plans:
                assessment = last(assessment.extended(plans, runner))
            runner.check()
            if "bound" in names:
                tables[studies.BOUND_TABLE] = ca.error_bound(assessment.fit, runner=runner).table()
                lines.append(f"The error bound, which is very loose, is in {studies.BOUND_TABLE}.")
            if "sigma" in names and assessment.subsample is not None:
                lines.append(
                    describe_sigma(
                        ca.match_sigma(
                            assessment.subsample, None, trials or 20, seed, runner=runner
                        )
                    )
                )
        except ca.Cancelled:
            stopped = True
        finally:
            signal.signal(signal.SIGINT, usual)
        # Within the block, which removes the checkpoint. Its runner may have been cancelled.
        earlier = save_with_tables(assessment, opened.path, extra=tables, runner=ca.Runner())

    verdicts = assessment.verdicts["verdict"]
    width = max(map(len, verdicts.index))
    for cell_type, verdict in verdicts.items() if len(verdicts) <= _MOST_PRINTED else ():
        print(f"{cell_type:{width}}  {verdict}")
    print("", *describe_assessment(assessment), *lines, sep="\n")
    print(studies.describe_saved(opened.path, earlier), f"Reasons are in {studies.VERDICTS}.")
    if stopped:
        print("Stopped early, so the above is what had finished. The same command resumes it.")
        raise typer.Exit(130)
