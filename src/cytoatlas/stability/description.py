"""What the command and the widgets tell the user about the tests."""

import pandas as pd

from cytoatlas.stability.assessment import Assessment
from cytoatlas.stability.verdicts import FEWEST_TRIALS, NOT_TESTED


def describe_assessment(assessment: Assessment) -> list[str]:
    """Return a line on the verdicts, one on the panel against chance, and one on the trials."""
    lines, chance = [f"Types: {assessment.summary()}."], assessment.chance
    if chance is not None and chance.n_trials >= FEWEST_TRIALS:
        outcome = "beats chance" if chance.beats_chance else "DOES NOT BEAT CHANCE"
        lines.append(
            f"The panel {outcome}: median residual {chance.median_residual:.2f}, against "
            f"{chance.median_residuals.mean():.2f} with shuffled gene names."
        )
    if assessment.results and (assessment.verdicts["verdict"] == NOT_TESTED).any():
        lines[0] += (
            f" Verdicts need {FEWEST_TRIALS} trials of the chance baseline and split halves."
        )
    if assessment.results:
        lines.append("; ".join(result.summary() for result in assessment.results) + ".")
    return lines


def describe_sigma(differences: pd.Series) -> str:
    """Report the outcome of `match_sigma`."""
    if differences.isna().all():
        return "No type was detected, so there is nothing to match."
    return f"Noise of sigma {differences.idxmin():.2g} disturbs the maps most like sub-sampling."
