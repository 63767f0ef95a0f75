"""Choose genes by MRx3 (Mezias et al., PNAS 2022), and their number by held-out error."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import orth

from cytoatlas.arrays import Bools, Floats, Ints, ratio
from cytoatlas.density.calibration import calibrate_paper
from cytoatlas.density.problem import Problem, open_expression, row_chunks
from cytoatlas.engine.runner import Runner, one_blas_thread
from cytoatlas.errors import InputError

SET_ASIDE = 0.1
FAINT = 0.1  # of the non-zero entries' s.d.
FOLDS = 5
CLEAR_GAIN = 0.005  # in mean r; a smaller gain does not justify dropping genes
SHARES_TRIED = (0.1, 0.2, 0.35, 0.5, 0.7, 0.9)


@dataclass(frozen=True, eq=False)
class GeneRanking:
    """What MRx3 needs of a problem's genes.

    Attributes
    ----------
    scaled
        (types, genes): each type at mean 1, without its faint entries.
    errors
        (genes,): how much each would add to the error of an unconstrained fit.
    """

    scaled: Floats
    errors: Floats

    @classmethod
    def of(cls, problem: Problem, runner: Runner) -> "GeneRanking":
        """Go through the expression as it was measured, whatever the method."""
        panel, columns = problem.panel, problem.panel_columns
        profiles = calibrate_paper(panel, columns, offset=True).levels(panel, columns)
        scaled = ratio(profiles, profiles.mean(axis=1, keepdims=True))
        scaled[scaled < FAINT * (scaled[scaled > 0].std() if scaled.any() else 0)] = 0
        return cls(scaled, _projection_errors(problem, profiles, runner))

    def order(self, count: int, among: Ints, runner: Runner) -> Ints:
        """Return up to `count` of these positions, best first."""
        by_error = among[np.argsort(self.errors[among], kind="stable")]
        kept = np.sort(by_error[: len(among) - int(SET_ASIDE * len(among))])
        centred = (self.scaled[:, kept] - self.scaled[:, kept].mean(axis=0)).T
        relevance = (centred**2).mean(axis=1)
        unit = ratio(centred, np.linalg.norm(centred, axis=1, keepdims=True))
        chosen, redundancy, scores = list[int](), np.zeros(len(kept)), relevance.copy()
        for _ in range(min(count, len(kept))):
            runner.check()
            scores[chosen] = -1
            chosen.append(int(scores.argmax()))
            redundancy += np.abs(unit @ unit[chosen[-1]])
            scores = relevance / redundancy.clip(min=1e-300)
        return kept[chosen]


def select_mrx3(problem: Problem, n_genes: int | None, least: int, runner: Runner) -> list[str]:
    """Return the best genes in order. With no number, all of them unless fewer predict better."""
    everything = np.arange(len(problem.genes))
    most = len(everything) - int(SET_ASIDE * len(everything))
    if n_genes is not None and not max(least, 1) <= n_genes <= most:
        raise InputError(
            f"MRx3 can select from {max(least, 1):,} (min_genes) to {most:,} of these "
            f"{len(everything):,} genes, not {n_genes}."
        )
    ranking = GeneRanking.of(problem, runner)
    if (count := n_genes) is None:
        errors = errors_by_count(problem, ranking, least, runner)
        helps = errors.min() < errors.iloc[-1] - CLEAR_GAIN
        count = int(errors.index[int(errors.argmin()) if helps else -1])
    with one_blas_thread():
        chosen = ranking.order(count, everything, runner) if count <= most else everything
    return [problem.genes[position] for position in chosen]


def errors_by_count(
    problem: Problem, ranking: GeneRanking | None, least: int, runner: Runner
) -> "pd.Series[float]":
    """Return the held-out error by number of genes, the last being all of them.

    Each fifth of the genes is predicted from a fit on some of the others, in the pilot's
    voxels. The error is 1 less the mean over genes of the correlation between the cube roots of
    predicted and measured values, given the voxel's brightness, which any panel predicts.
    """
    problem.open(runner)
    n_genes, design, pilot = len(problem.genes), problem.calibrate(runner)[1], problem.pilot()
    if n_genes < FOLDS:
        raise InputError(f"Holding genes out needs {FOLDS} of them or more.")
    shares = [s for s in SHARES_TRIED if ranking is not None and s * n_genes >= max(least, FOLDS)]
    measured = np.cbrt(problem.measured(problem.pilot_rows))
    known = ~np.isnan(measured)
    brightness = ratio(np.nansum(measured, axis=1, keepdims=True), known.sum(1, keepdims=True))
    folds = np.random.default_rng(0).permutation(n_genes) % FOLDS

    def correlations(fold: int) -> Floats:
        held, rest = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        ranked = rest if ranking is None else ranking.order(len(rest), rest, runner)
        sums = []
        for used in [*(np.sort(ranked[: int(s * len(rest))]) for s in shares), rest]:
            part = design.on(used)
            density, fitted = part.solver().solve(pilot, used)
            offset = part.offset_of(pilot[:, used]) - density @ part.offset_of(part.levels)
            predicted = density @ design.levels[:, held] + offset[:, None]
            roots = predicted if problem.is_weighted else np.cbrt(predicted)
            counted = known[:, held] & fitted[:, None]
            sums.append(_partial_r(roots, measured[:, held], brightness, counted).sum())
        return np.array(sums)

    total = np.sum(list(runner.map("Holding genes out", correlations, range(FOLDS))), axis=0)
    counts = pd.Index([*(int(share * n_genes) for share in shares), n_genes], name="genes")
    return pd.Series(1 - total / n_genes, counts, name="held_out_error")


def _projection_errors(problem: Problem, profiles: Floats, runner: Runner) -> Floats:
    """Score each gene by its leverage and residual, with genes scaled to sum 1."""
    from cytoatlas.engine.moments import column_sums  # so that viewing never loads numba

    open_expression(problem.atlas, runner)
    chunks = row_chunks(problem.rows, len(problem.atlas.genes))
    parts = runner.map("Selecting genes", lambda rows: column_sums(problem.measured(rows)), chunks)
    sums, counts = np.sum(list(parts), axis=0)
    means = ratio(sums, counts)
    totals = np.where(means != 0, means * len(problem.rows), 1)
    axes = orth(ratio(profiles, profiles.sum(axis=0)).T)

    def squares(rows: Ints) -> Floats:
        values = problem.measured(rows)
        values = np.where(np.isnan(values), means, values) / totals
        left = values - values @ axes @ axes.T
        return np.array([np.einsum("vg,vg->g", m, m) for m in (left, values)])

    residual, whole = np.sum(list(runner.map("Selecting genes", squares, chunks)), axis=0)
    leverage = (axes**2).sum(axis=1)
    if leverage.min() > 1 - 1e-9:  # as many types as genes fit everything; the patchiest go
        return np.asarray(whole)
    free = (1 - leverage).clip(min=1e-9)
    return np.asarray(residual / free**2 + leverage * whole / free)


def _partial_r(one: Floats, other: Floats, given: Floats, counted: Bools) -> Floats:
    """Correlate columns over the counted rows, after regressing a third out of both."""

    def without(values: Floats, axis: Floats) -> Floats:
        return np.asarray(values - axis * ratio((values * axis).sum(0), (axis * axis).sum(0)))

    x, y, z = (without(np.where(counted, v, 0), counted * 1.0) for v in (one, other, given))
    x, y = without(x, z), without(y, z)
    return ratio((x * y).sum(axis=0), np.sqrt((x * x).sum(0) * (y * y).sum(0)))
