"""``cytoatlas experiment``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cytoatlas.cli.atlas_options import option
from cytoatlas.cli.figure import StudyFolder
from cytoatlas.cli.run_options import CheckpointFolder, Scheduler, Threads
from cytoatlas.errors import InputError

if TYPE_CHECKING:
    from cytoatlas.density.result import Fit
    from cytoatlas.engine.runner import Runner
    from cytoatlas.experiments.experiment import Experiment

_WHAT, _HOW, _FILES = "Experiment (one at a time)", "Its settings", "Results"
Figures = Annotated[Path | None, option("Also write the figures into this folder.", _FILES)]
Format = Annotated[Literal["png", "svg", "pdf"], option("Of the figures.", _FILES)]
Replace = Annotated[bool, option("Replace figures that exist.", _FILES, "--overwrite")]
Names = list[str] | None
_LISTED = 10


def experiment(
    study: StudyFolder,
    *,
    drop: Annotated[Names, option("A type to leave out; may be repeated.", _WHAT)] = None,
    merge: Annotated[Names, option("A type to merge; give two or more.", _WHAT)] = None,
    background: Annotated[str | None, option("A whole-brain panel to add from.", _WHAT)] = None,
    offset: Annotated[bool, option("The offset, off against on.", _WHAT, "--offset")] = False,
    missing: Annotated[str | None, option("A type that may stand in for another.", _WHAT)] = None,
    lacking: Annotated[
        bool, option("Find where the panel is lacking.", _WHAT, "--lacking")
    ] = False,
    threshold: Annotated[float | None, option("Of look-alikes (0.7).", _HOW)] = None,
    pair: Annotated[Names, option("Twice: list the genes that tell two apart.", _HOW)] = None,
    survivor: Annotated[
        str | None, option("For --drop: the type that should inherit.", _HOW)
    ] = None,
    name: Annotated[str | None, option("For --merge: the new type's name.", _HOW)] = None,
    add: Annotated[Names, option("For --background: a type to add; by default all.", _HOW)] = None,
    groupby: Annotated[
        str | None, option("For a --background of cells: their types.", _HOW)
    ] = None,
    scale: Annotated[
        Literal["counts", "log", "log2", "ln", "log10"] | None, option("Of the --background.", _HOW)
    ] = None,
    tissue: Annotated[str | None, option('For --background: such as "whole brain".', _HOW)] = None,
    method: Annotated[
        Literal["weighted", "paper"] | None, option("For --offset (paper).", _HOW)
    ] = None,
    region: Annotated[str | None, option("For --missing: where, such as TH.", _HOW)] = None,
    phi: Annotated[list[float] | None, option("For --missing; may be repeated.", _HOW)] = None,
    seed: Annotated[int | None, option("For --lacking: of new shuffles.", _HOW)] = None,
    expression: Annotated[
        Path | None, option("The expression's new place, if moved.", _HOW)
    ] = None,
    out: Annotated[Path | None, option("Also save the changed fit as a new study.", _FILES)] = None,
    figures: Figures = None,
    format: Format = "png",
    overwrite: Replace = False,
    threads: Threads = None,
    scheduler: Scheduler = None,
    checkpoint: CheckpointFolder = None,
) -> None:
    """Change the panel, refit and compare. The study gains the result, and keeps its fit.

    With no experiment, this lists the types that look alike.
    """
    import cytoatlas as ca
    from cytoatlas.cli.progress import runner_with_bar
    from cytoatlas.data.annotation import split_keys
    from cytoatlas.experiments.missing import PHIS
    from cytoatlas.io.choices import choose_panel
    from cytoatlas.io.export import save_with_tables
    from cytoatlas.io.study import describe_saved
    from cytoatlas.io.study_folder import check_destination

    asked = {"drop": drop, "merge": merge, "background": background, "missing": missing}
    chosen = _the_one(
        asked | {"offset": offset or None, "lacking": lacking or None},
        {
            "": {"threshold": threshold, "pair": pair},
            "drop": {"survivor": survivor, "out": out},
            "merge": {"name": name, "out": out},
            "background": {
                "add": add,
                "groupby": groupby,
                "scale": scale,
                "tissue": tissue,
                "out": out,
            },
            "offset": {"method": method, "out": out},
            "missing": {"region": region, "phi": phi, "out": out},
            "lacking": {"seed": seed},
        },
    )
    opened = ca.load(study, expression=expression)
    tested = opened.require_assessment()
    if out is not None and check_destination(out).resolve() == opened.path.resolve():
        raise InputError("--out must be another folder, so that the original fit stays.")
    fit, result = tested.fit, None
    with runner_with_bar(threads, scheduler, checkpoint) as runner:
        if drop:
            result = ca.drop(fit, drop, survivor=survivor, runner=runner)
        elif merge:
            result = ca.merge(fit, merge, name, runner=runner)
        elif background is not None:
            other = choose_panel(background, runner, groupby=groupby, scale=scale or "auto")
            result = ca.add_background(fit, other, add or None, tissue=tissue, runner=runner)
        elif offset:
            result = ca.compare_offset(fit, method=method or "paper", runner=runner)
        elif missing is not None:
            if not (regions := split_keys(region or "")):
                raise InputError("--missing needs a --region: where the type seems out of place.")
            result = ca.missing_type(fit, missing, regions, phi or PHIS, runner=runner)
        if result is not None:
            lines = save_and_describe(result, opened.path, figures, format, overwrite, runner)
            if out is not None:
                lines.append(
                    describe_saved(out, save_with_tables(result.after, out, runner=runner))
                )
        elif chosen:
            chance = tested.chance if seed is None else None
            found = ca.lacking(fit, chance, seed=seed or 0, runner=runner)
            lines = save_and_describe(found, opened.path, figures, format, overwrite, runner)
        else:
            lines = _look_alikes(fit, threshold, pair or [], figures, format, overwrite, runner)
        if expression is not None:
            ca.save(fit, opened.path, runner=runner)  # which records the new place
    print(*lines, sep="\n")


def save_and_describe(
    result: "Experiment",
    study: Path,
    figures: Path | None,
    format: str,
    overwrite: bool,
    runner: "Runner",
) -> list[str]:
    """Add an experiment to a study, draw it on request, and return what to tell the user."""
    import cytoatlas as ca
    from cytoatlas.io.export import save_with_tables
    from cytoatlas.io.files import describe_written

    save_with_tables(result, study, runner=runner)
    lines = [result.title + " (simulated data)" * result.simulated, *result.describe()]
    lines.append(f"Saved in {study} as {result.kind}, with its tables.")
    if figures is not None:
        draw = ca.plot.write_experiment_figures
        paths = draw(result, figures, format=format, overwrite=overwrite, runner=runner)
        lines.append(describe_written(paths))
    return lines


def _the_one(asked: dict[str, Any], settings: dict[str, dict[str, Any]]) -> str:
    """Return the experiment that was asked for. A setting of another would silently do nothing."""
    chosen, *more = [name for name, value in asked.items() if value is not None] or [""]
    if more:
        raise InputError(f"Run one experiment at a time, not --{chosen} and --{more[0]}.")
    for owner, values in settings.items():
        for name in (n for n, v in values.items() if v is not None and n not in settings[chosen]):
            needs = f"--{owner}" if owner else "the list of look-alikes, without an experiment"
            raise InputError(f"--{name} goes with {'a changed fit' if name == 'out' else needs}.")
    return chosen


def _look_alikes(
    fit: "Fit",
    threshold: float | None,
    pair: list[str],
    figures: Path | None,
    format: str,
    overwrite: bool,
    runner: "Runner",
) -> list[str]:
    import cytoatlas as ca
    from cytoatlas.errors import some
    from cytoatlas.experiments.lookalikes import THRESHOLD
    from cytoatlas.io.files import describe_written, refuse_existing

    if len(pair) not in (0, 2):
        raise InputError("Give --pair twice, once for each type.")
    alike = ca.look_alikes(fit, runner=runner)
    groups = alike.groups(at := THRESHOLD if threshold is None else threshold)
    lines = [f"Groups of look-alikes at a correlation of {at:g}: {len(groups):,}."]
    for group in groups.head(_LISTED).to_dict("records"):
        genes = f" {alike.describe_pair(*group['types'])}" if group["size"] == 2 else ""
        lines.append(f"  {group['correlation']:.2f}  {some(group['types'], 8)}.{genes}")
    if pair:
        lines += ["", alike.telling_genes(*pair).head(2 * _LISTED).round(3).to_string()]
    if figures is not None:
        picture, table = (figures / f"look_alikes_{at:g}.{ending}" for ending in (format, "csv"))
        refuse_existing([] if overwrite else [picture, table])
        ca.plot.save(ca.plot.look_alikes(alike, at), picture, overwrite=overwrite)
        rows = groups.rename_axis("group").explode("types").rename(columns={"types": "type"})
        ca.write_table(rows, table, overwrite=overwrite, simulated=fit.simulated)
        lines.append(describe_written([picture, table]))
    return lines
