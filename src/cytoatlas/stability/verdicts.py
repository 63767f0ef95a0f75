"""The rule that turns the tests into a verdict for each type. docs/trust.md gives its basis."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cytoatlas.arrays import Floats, ratio
from cytoatlas.density.rankings import twins_by_type
from cytoatlas.density.result import Fit
from cytoatlas.stability.chance import CHANCE_MARGIN, Chance
from cytoatlas.stability.halves import SplitHalves

FEWEST_TRIALS = 20
RELIABLE_AGREEMENT, RELIABLE_KEPT, RELIABLE_STRENGTH = 0.5, 0.75, 0.2
PARTLY_AGREEMENT = 0.3

NOT_TESTED = "not tested"


def verdict_table(fit: Fit, halves: SplitHalves | None, chance: Chance | None) -> pd.DataFrame:
    """Return each type's verdict, its reason, and the figures that it rests on."""
    table = pd.DataFrame(
        np.nan, pd.Index(fit.types, name="type"), ["agreement", "kept", "above_chance", "strength"]
    )
    judged = [(NOT_TESTED, _why_not_tested(halves, chance))] * len(table)
    if halves and chance and min(halves.n_trials, chance.n_trials) >= FEWEST_TRIALS:
        table[["agreement", "kept"]] = halves.table()[["agreement", "kept_0.75"]].to_numpy()
        table["above_chance"] = chance.table()["above_chance"]
        table["strength"] = strengths(fit)
        judged = [_judge(*row, panel_passes=chance.beats_chance) for row in table.to_numpy()]

    twins = twins_by_type(fit)
    for column, name in enumerate(table.index):
        if name in twins:
            reason = "Their profiles are the same on these genes, so only their sum is known."
            judged[column] = f"indistinguishable from {twins[name]}", reason
        elif not fit.voxel_counts[column]:
            judged[column] = "not detected", "The fit gives it no density in any voxel."
    return pd.DataFrame(judged, table.index, ["verdict", "reason"]).join(table)


def strengths(fit: Fit) -> Floats:
    """Return (types,): each one's signal where it is dense, over the median voxel's."""
    lengths = np.linalg.norm(fit.whole.problem.profiles, axis=1)
    signal = csr_array(fit.whole.density.multiply(lengths)) @ fit.members
    totals = signal.sum(axis=1)
    usual = np.median(totals[totals > 0]) if totals.any() else 1
    return ratio(signal.power(3).sum(axis=0), signal.power(2).sum(axis=0) * usual)


def _judge(
    agreement: float, kept: float, above_chance: float, strength: float, *, panel_passes: bool
) -> tuple[str, str]:
    if not panel_passes:
        return "unreliable", "The panel fits no better than with its gene names shuffled."
    if not above_chance >= CHANCE_MARGIN:
        return "unreliable", "Where it is placed, the fit is no better than with shuffled genes."
    found = (
        f"Maps from two halves of the genes agree at r = {agreement:.2f}, and {kept:.0%} of its "
        "density is confirmed at a probability of 0.75."
    )
    if agreement >= RELIABLE_AGREEMENT and kept >= RELIABLE_KEPT:
        if strength < RELIABLE_STRENGTH:
            return "partly reliable", (
                f"{found} But it is faint, at {strength:.0%} of a usual voxel's signal. A type "
                "that is everywhere, or nowhere, can leave such a map."
            )
        return "reliable", f"{found} Where it lies, the fit beats chance."
    if agreement >= PARTLY_AGREEMENT:
        return "partly reliable", f"{found} Trust the thresholded density, not the faint parts."
    return "unreliable", f"{found} The map depends on which genes are used."


def _why_not_tested(halves: SplitHalves | None, chance: Chance | None) -> str:
    lacking = [
        kind.title.lower()
        for kind, result in ((Chance, chance), (SplitHalves, halves))
        if result is None or result.n_trials < FEWEST_TRIALS
    ]
    return f"A verdict needs {FEWEST_TRIALS} trials or more of: {', '.join(lacking)}."
