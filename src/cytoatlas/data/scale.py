"""Bring a panel to the logarithmic scale that the model needs."""

from typing import Literal, get_args

import numpy as np

from cytoatlas.arrays import Floats
from cytoatlas.errors import InputError, check_choice

Scale = Literal["auto", "counts", "log"]

LARGEST_LOG = 25
GENES_TO_JUDGE = 200
TRANSCRIPTOME = 15_000
FEW_GENES = 5_000  # a shorter table is a selection from the transcriptome


def decide_scale(means: Floats, scale: Scale, label: str) -> tuple[Scale, str]:
    """Return "counts" or "log" for a whole table of (types, genes), with the reason."""
    check_choice("scale", scale, get_args(Scale))
    if scale != "log" and means.min() < 0:
        raise InputError(
            f"{label} holds negative values (down to {means.min():.3g}), so it is not counts. If "
            'they are logarithms, set scale to "log". Z-scores cannot be fitted.'
        )
    if not means.any():
        raise InputError(f"{label} holds only zeros.")
    if scale != "auto":
        return scale, "as set"
    if (means == np.rint(means)).all():
        return "counts", "all values are integers"
    if means.max() > LARGEST_LOG:
        return "counts", f"values reach {means.max():.4g}"
    if means.shape[1] < GENES_TO_JUDGE:
        raise InputError(
            f"{label} has only {means.shape[1]} genes, too few to tell counts from logarithms. "
            'Set scale to "counts" or "log".'
        )
    positive = means[means > 0]
    median, mean = np.median(positive), positive.mean()
    reason = f"positive values have median {median:.3g} and mean {mean:.3g}"
    return ("log" if median >= 2 and mean < 1.3 * median else "counts"), reason


def log_cpm(means: Floats) -> Floats:
    """Return log2(1 + CPM) of (types, genes). A few chosen genes get their share of it."""
    n_genes = means.shape[1]
    target = 1e6 * (n_genes / TRANSCRIPTOME if n_genes < FEW_GENES else 1)
    totals = means.sum(axis=1, keepdims=True)
    profiles: Floats = np.log2(1 + means * (target / np.where(totals > 0, totals, 1)))
    return profiles
