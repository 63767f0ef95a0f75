"""Bring a panel to the logarithmic scale that the model needs."""

from contextlib import suppress
from typing import Literal, get_args

import numpy as np

from cytoatlas.arrays import Floats, spread_over
from cytoatlas.errors import InputError, check_choice

Scale = Literal["auto", "counts", "log", "log2", "ln", "log10"]
LOG_BASES: dict[Scale, float] = {"log2": 2.0, "ln": np.e, "log10": 10.0}

LARGEST_LOG = 25
GENES_TO_JUDGE = 200
TRANSCRIPTOME = 15_000
FEW_GENES = 5_000  # a shorter table is a selection from the transcriptome
_ENOUGH_VALUES = 20_000_000
_TYPES_TO_JUDGE = 200


def decide_scale(means: Floats, scale: Scale, label: str) -> tuple[Scale, str]:
    """Return the scale of (types, genes), with the reason. "log" leaves the base open."""
    check_choice("scale", scale, get_args(Scale))
    if scale in ("auto", "counts") and means.min() < 0:
        raise InputError(
            f"{label} holds negative values (down to {means.min():.3g}), so it is not counts. If "
            'they are logarithms, set scale to "log". Z-scores cannot be fitted.'
        )
    if not means.any():
        raise InputError(f"{label} holds only zeros.")
    if scale == "log":
        return _normalised_logs(means) or (scale, "as set")
    if scale != "auto":
        return scale, "as set"
    if all((row == np.rint(row)).all() for row in means):
        return "counts", "all values are integers"
    if means.max() > LARGEST_LOG:
        return "counts", f"values reach {means.max():.4g}"
    if found := _normalised_logs(means):
        return found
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
                if decide_scale(np.delete(means, positions[0], axis), "auto", label)[0] != "counts":
                    return axis, int(positions[0])
    return None


def row_of_ids(means: Floats) -> int | None:
    """Find among (types, genes) one of a few rows whose numbers are whole, and never 0 or equal."""
    sample, found = means[:, spread_over(means.shape[1], 1000)], []
    for row in np.flatnonzero(~((sample < 1) | (sample > np.floor(sample))).any(axis=1)):
        known = sample[row][~np.isnan(sample[row])]
        if len(known) >= GENES_TO_JUDGE and len(np.unique(known)) > 0.97 * len(known):
            found.append(int(row))
    return found[0] if 0 < len(found) <= min(3, len(means) // 3) else None


def _normalised_logs(means: Floats) -> tuple[Scale, str] | None:
    """Recognise log(1 + x) of counts that were scaled to a power of ten, such as CPM."""
    if means.min() < 0 or means.max() > LARGEST_LOG:
        return None
    rows = means[spread_over(len(means), _TYPES_TO_JUDGE)]
    digits = {
        name: np.log10(np.expm1(rows * np.log(base)).sum(axis=1).clip(min=1))
        for name, base in LOG_BASES.items()
    }
    for name, own in digits.items():
        if own[0] > 3.5 and np.abs(own - np.rint(own[0])).max() < 0.005:
            return name, f"undoing {name} gives every type the same round total"
    if means.shape[1] >= FEW_GENES and len(rows) > 2:  # with some genes filtered out since
        name = min(digits, key=lambda name: digits[name].std())
        is_most = any((np.abs(digits[name] - whole + 0.15) < 0.155).all() for whole in (4, 6))
        if is_most and digits[name].std() < np.log10(rows.sum(axis=1)).std():
            return name, f"undoing {name} gives every type most of one round total"
    return None


def log_cpm(means: Floats) -> Floats:
    """Return log2(1 + CPM) of (types, genes). A few chosen genes get their share of it."""
    n_genes = means.shape[1]
    target = 1e6 * (n_genes / TRANSCRIPTOME if n_genes < FEW_GENES else 1)
    totals = means.sum(axis=1, keepdims=True)
    profiles: Floats = means * (target / np.where(totals > 0, totals, 1))
    profiles += 1  # in place, since a panel may take a gigabyte
    return np.log2(profiles, out=profiles)
