"""Bring a panel to the logarithmic scale that the model needs."""

from contextlib import suppress
from itertools import chain
from typing import Literal, get_args

import numpy as np

from cytoatlas.arrays import Floats
from cytoatlas.errors import InputError, check_choice

Scale = Literal["auto", "counts", "log"]

LARGEST_LOG = 25
GENES_TO_JUDGE = 200
TRANSCRIPTOME = 15_000
FEW_GENES = 5_000  # a shorter table is a selection from the transcriptome
_ENOUGH_VALUES = 20_000_000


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
    if all((row == np.rint(row)).all() for row in means):
        return "counts", "all values are integers"
    if means.max() > LARGEST_LOG:
        return "counts", f"values reach {means.max():.4g}"
    if base := _base_of_normalised_logs(means):
        return "log", f"undoing log{base} gives every type the same round total"
    if means.shape[1] < GENES_TO_JUDGE:
        raise InputError(
            f"{label} has only {means.shape[1]} genes, too few to tell counts from logarithms. "
            'Set scale to "counts" or "log".'
        )
    sample = means[:: means.size // _ENOUGH_VALUES + 1]
    positive = sample[sample > 0] if sample.any() else means[means > 0]
    median, mean = np.median(positive), positive.mean()
    reason = f"positive values have median {median:.3g} and mean {mean:.3g}"
    return ("log" if median >= 2 and mean < 1.3 * median else "counts"), reason


def may_be_mean_logs(means: Floats) -> bool:
    """Tell a table without the few very high genes that counts have, as means of logs are."""
    if means.max() > np.log1p(1e6) or (means == np.rint(means)).all():
        return False
    undone = np.expm1(means)
    totals = undone.sum(axis=1)
    return bool(np.median(totals) > 500 and (undone.max(axis=1) < totals / 2).all())


def lone_outlier(means: Floats, label: str) -> tuple[int, int] | None:
    """Return the axis and position of a type or gene that alone makes logs look like counts."""
    large = means > LARGEST_LOG
    for axis in (0, 1):
        positions = np.flatnonzero(large.any(axis=1 - axis))
        if len(positions) == 1 < means.shape[axis] and np.count_nonzero(large) > 1:
            with suppress(InputError):
                if decide_scale(np.delete(means, positions[0], axis), "auto", label)[0] == "log":
                    return axis, int(positions[0])
    return None


def _base_of_normalised_logs(means: Floats) -> str | None:
    """Recognise log(1 + x) of counts that were scaled to a power of ten, such as CPM."""
    for name, base in (("2", 2.0), ("1p", np.e), ("10", 10.0)):
        digits = (np.log10(max(1, np.expm1(row * np.log(base)).sum())) for row in means)
        whole = np.rint(first := next(digits))
        if first > 3.5 and all(abs(total - whole) < 0.005 for total in chain([first], digits)):
            return name
    return None


def log_cpm(means: Floats) -> Floats:
    """Return log2(1 + CPM) of (types, genes). A few chosen genes get their share of it."""
    n_genes = means.shape[1]
    target = 1e6 * (n_genes / TRANSCRIPTOME if n_genes < FEW_GENES else 1)
    totals = means.sum(axis=1, keepdims=True)
    profiles: Floats = means * (target / np.where(totals > 0, totals, 1))
    profiles += 1  # in place, since a panel may take a gigabyte
    return np.log2(profiles, out=profiles)
