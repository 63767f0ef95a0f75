"""Fit a changed panel with the original's genes, offset and weights, so that only it differs."""

from dataclasses import replace

import numpy as np

from cytoatlas.data.genes import GeneMatch, match_sources
from cytoatlas.data.panel import Panel
from cytoatlas.density.fitting import solve, solve_rows
from cytoatlas.density.posing import Options, narrowed, pose
from cytoatlas.density.problem import MIN_GENES, Problem
from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, check_kind
from cytoatlas.experiments.experiment import check_fit


def refit(fit: Fit, panel: Panel, *, runner: Runner | None = None) -> Fit:
    """Fit a changed panel in every voxel, with this fit's method, genes, offset and weights.

    The panel must be on the original's scale. Genes that it lacks are left out.

    Examples
    --------
    >>> import cytoatlas as ca
    >>> sample = ca.read_sample()
    >>> fit = ca.fit(sample.atlas, sample.panel, region="CB")
    >>> "Purkinje cells" in ca.refit(fit, ca.drop_types(fit.panel, "Purkinje cells")).types
    False
    """
    check_fit(fit)
    check_kind("panel", panel, Panel, "read_panel")
    runner = runner or Runner()
    return solve(_changed_problem(fit, panel, runner), runner)


def refit_fewer(fit: Fit, panel: Panel, runner: Runner) -> Fit:
    """Like `refit` for some of the fit's own types, but solve only where the others had density.

    Elsewhere the old solution is still feasible, and so still the best. That holds for twins
    too: they share their signal, so one that is dropped has density wherever the other has.
    """
    from cytoatlas.experiments.splicing import spliced  # so that viewing never loads numba

    problem = _changed_problem(fit, panel, runner)
    position = {name: column for column, name in enumerate(panel.types)}
    new_column = np.array([position.get(name, -1) for name in fit.types], np.int64)
    used = fit.density @ (new_column < 0).astype(fit.density.dtype) > 0
    solved = solve_rows(problem, np.flatnonzero(used), runner)[0]
    return Fit(problem, spliced(fit.density, new_column, solved, used), fit.fitted)


def _changed_problem(fit: Fit, panel: Panel, runner: Runner) -> Problem:
    old = fit.problem
    old.open(runner)
    settings = replace(old.settings, calibrated_on=old.settings.calibrated_on or fit.hash)
    if panel.tissue != old.panel.tissue:
        tissue = pose(old.atlas, panel, Options(min_genes=1)).settings.tissue
        settings = replace(settings, tissue=tissue)
    problem = replace(old, panel=panel, settings=settings, kept=old.calibration)
    if panel.genes != old.panel.genes:
        return _on_shared_genes(problem, old.panel)
    # Looking the genes up again would take a quarter of a small drop's time.
    vars(problem).update(columns=old.columns, panel_columns=old.panel_columns)
    return problem


def _on_shared_genes(problem: Problem, original: Panel) -> Problem:
    match, theirs = problem.match, set(problem.panel.genes)
    if theirs.issubset(original.genes):  # the pairs stand, however they were found
        pairs = {ours: other for ours, other in match.pairs.items() if other in theirs}
        lost = [*match.lost, *(gene for gene in match.pairs if gene not in pairs)]
        renamed = {gene: way for gene, way in match.renamed.items() if gene in pairs}
        match = GeneMatch(pairs, match.ambiguous, lost, renamed, match.notes)
    else:
        match = match_sources(problem.atlas, problem.panel)
    shared = np.array([gene in match.pairs for gene in problem.genes])
    if shared.all():
        return replace(problem, match=match)
    if (count := int(shared.sum())) < (needed := min(MIN_GENES, len(shared))):
        raise InputError(
            f"Too few shared genes: {problem.panel.source.label} has {count} of the fit's "
            f"{len(shared):,}, and a refit needs {needed}."
        )
    kept = problem.calibration
    kept = replace(
        kept,
        background=kept.background[shared] if kept.background.ndim else kept.background,
        weights=None if kept.weights is None else kept.weights[shared],
    )
    how = f"without the {len(shared) - count:,} that the changed panel lacks"
    return narrowed(replace(problem, match=match, kept=kept), match.pairs, how)
