"""The background offset, on against off (Grange et al., arXiv:1303.0013, 4.3)."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd

from cytoatlas.arrays import Ints
from cytoatlas.density.fitting import solve
from cytoatlas.density.problem import Method, Problem, open_expression, row_chunks
from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import check_choice
from cytoatlas.experiments.comparison import Comparison
from cytoatlas.experiments.description import STABLE_R
from cytoatlas.experiments.experiment import check_fit


class OffsetComparison(Comparison):
    """The result of `compare_offset`: `before` is without the offset, and `after` with it."""

    @property
    def diagnostics(self) -> "pd.Series[float]":
        """The signs of a background, on the fit's genes.

        ``minimum`` is the panel's smallest value (Eq. 52), ``minimum_over_mean`` is Eq. 53, and
        ``zero_share`` the share of the atlas's measured values that are 0 (Eq. 55).
        ``least_zero_share`` is that of the gene with the fewest, and ``sum_spread`` how far any
        type's sum over genes lies from the mean sum (Fig. 50).
        """
        return pd.Series(self.details, name="value").rename_axis("diagnostic")

    def describe(self) -> list[str]:
        """Return its findings in sentences."""
        found, types = self.details, self.types[self.types["share_before"] > 0]
        lines = [
            f"Both fits use the {self.after.settings.method} method.",
            f"The panel's smallest value, {found['minimum']:.3g}, is "
            f"{found['minimum_over_mean']:.1%} of its mean, while {found['zero_share']:.1%} of "
            "the atlas's measured values are 0.",
        ]
        if not self.aligned.change.nnz:
            return [*lines, "There is no background to subtract, so no map changed."]
        if self.has_regions:
            same = (types["top_before"] == types["top_after"]).sum()
            lines.append(
                f"Of {len(types):,} maps, {(types['r_regions'] >= STABLE_R).sum():,} keep an r of "
                f"{STABLE_R} or more by region, and {same:,} their top region."
            )
        before, after = (fit.sum_residual[self.voxels].mean(dtype=float) for fit in self.fits)
        sums = f"The mean residual of sums went from {before:.3f} to {after:.3f}."
        return [*lines, *super().describe(), sums]

    def named_tables(self) -> dict[str, pd.DataFrame]:
        """Return its tables, over the major divisions."""
        return super().named_tables() | {"diagnostics": self.diagnostics.to_frame()}


def compare_offset(
    fit: Fit, *, method: Method = "paper", runner: Runner | None = None
) -> OffsetComparison:
    """Fit this fit's panel, genes and voxels without and with the offset, and compare.

    Parameters
    ----------
    method
        The papers' comparison is about their model, so that is used whatever the fit's method.
    """
    check_fit(fit)
    check_choice("method", method, get_args(Method))
    runner = runner or Runner()

    def fitted(offset: bool) -> Fit:
        settings = replace(fit.settings, method=method, offset=offset, calibrated_on="")
        if settings == fit.settings:
            return fit
        return solve(replace(fit.problem, settings=settings, kept=None), runner)

    title, details = f"Offset off against on ({method} method)", _diagnose(fit.problem, runner)
    return OffsetComparison("offset", method, title, fitted(False), fitted(True), {}, details)


def _diagnose(problem: Problem, runner: Runner) -> dict[str, float]:
    def count(rows: Ints) -> Ints:
        values = problem.measured(rows)
        return np.array([(values == 0).sum(axis=0), (values == values).sum(axis=0)])

    open_expression(problem.atlas, runner)
    chunks = row_chunks(problem.rows, len(problem.atlas.genes))
    zeros, measured = np.sum(list(runner.map("Counting zeros", count, chunks)), axis=0)
    profiles = problem.panel.profiles.take(problem.panel_columns, axis=1)
    means, overall = profiles.mean(axis=1), profiles.mean() or 1.0
    return {
        "minimum": float(profiles.min()),
        "minimum_over_mean": float(profiles.min() / overall),
        "zero_share": float(zeros.sum() / measured.sum()),
        "least_zero_share": float((zeros[measured > 0] / measured[measured > 0]).min()),
        "sum_spread": float(np.abs((means - means.mean()) / overall).max()),
    }
