"""How a panel's logarithms become a method's levels. A changed panel can keep the same."""

from dataclasses import dataclass, replace

import numpy as np

from cytoatlas.arrays import Floats, Ints
from cytoatlas.data.panel import Panel
from cytoatlas.data.scale import FEW_GENES, LOG_BASES, TRANSCRIPTOME
from cytoatlas.engine.runner import spans
from cytoatlas.errors import InputError

DETECTION_CPM = 30  # levels rise linearly below it, and as logarithms above
SHARED_PART = 0.3  # of a gene's mean level over the types
FEW_TYPES = 30
_WIDEST_LOGS = 64
_BLOCK_TYPES = 16  # their intermediate values stay in the cache


@dataclass(frozen=True, eq=False)
class Calibration:
    """What a method derives from a whole panel and an atlas.

    Attributes
    ----------
    background
        (genes,) or one number, subtracted from the levels.
    floor, base
        A value x stands for ``base ** (x - floor) - 1``. No base leaves logarithms as they are.
    to_cpm
        The factor from there to CPM, or None to bring each type's total to a million.
    weights
        (genes,), once a pilot fit has given them.
    """

    background: Floats
    floor: float = 0.0
    base: float | None = None
    to_cpm: float | None = None
    weights: Floats | None = None

    def levels(self, panel: Panel, columns: Ints) -> Floats:
        """Return (types, genes) for these of the panel's columns."""
        levels = panel.profiles.take(columns, axis=1)
        if self.base is None:
            return np.asarray(levels - self.background)
        for rows in spans(len(levels), _BLOCK_TYPES):
            linear, factor = _linear(levels[rows], self.floor, self.base), self.to_cpm
            if factor is None:
                totals = _linear(panel.profiles[rows], self.floor, self.base).sum(1, keepdims=True)
                factor = 1e6 / totals.clip(1e-9)
            levels[rows] = (np.log1p(linear * factor / DETECTION_CPM) - self.background).clip(min=0)
        return levels


def calibrate_paper(panel: Panel, columns: Ints, offset: bool) -> Calibration:
    """Subtract the smallest entry (Grange et al., Eq. 68)."""
    return Calibration(np.asarray(panel.profiles.min(axis=0)[columns].min() if offset else 0.0))


def calibrate_weighted(panel: Panel, columns: Ints, offset: bool) -> tuple[Calibration, Floats]:
    """Go back to CPM, and subtract part of what the types share, as the atlas's floor does.

    The levels are returned too, since they were needed for that.
    """
    scale = Calibration(np.zeros(()), 0.0, 2.0, 1.0) if panel.scale == "counts" else _undo(panel)
    levels = scale.levels(panel, columns)
    background = shared_part(len(levels)) * levels.mean(axis=0) * offset
    levels -= background
    return replace(scale, background=background), levels.clip(min=0, out=levels)


def shared_part(n_types: int) -> float:
    """Return how much to subtract. In a fine panel, the remainder would be mostly noise."""
    return SHARED_PART * min(1.0, float(np.sqrt(FEW_TYPES / n_types)))


def _undo(panel: Panel) -> Calibration:
    """Find what takes the panel's logarithms back to CPM."""
    floor = float(panel.profiles.min())
    if (width := panel.profiles.max() - floor) > _WIDEST_LOGS:
        raise InputError(
            f"The values of {panel.source.label} span {width:.3g}, so they are not logarithms. "
            'Read it with scale="counts".'
        )
    base = LOG_BASES.get(panel.scale) or _likely_base(panel, floor)
    if len(panel.genes) >= FEW_GENES:
        return Calibration(np.zeros(()), floor, base)
    # A few genes' total says little of a type's depth, so all types get one factor.
    usual = float(np.median(_totals(panel, floor, base))) or 1.0
    return Calibration(np.zeros(()), floor, base, 1e6 * len(panel.genes) / TRANSCRIPTOME / usual)


def _likely_base(panel: Panel, floor: float) -> float:
    """Take logarithms as log2, unless another base gives every type the same total."""
    few = replace(panel, profiles=panel.profiles[:: max(1, len(panel.types) // 8)])
    spreads = {b: np.ptp(np.log(_totals(few, floor, b).clip(1e-9))) for b in LOG_BASES.values()}
    return next((base for base, spread in spreads.items() if spread < 0.02), 2.0)


def _linear(logs: Floats, floor: float, base: float) -> Floats:
    return np.asarray(np.exp((logs - floor).clip(min=0) * np.log(base)) - 1)


def _totals(panel: Panel, floor: float, base: float) -> Floats:
    blocks = (panel.profiles[rows] for rows in spans(len(panel.profiles), _BLOCK_TYPES))
    return np.concatenate([_linear(block, floor, base).sum(axis=1) for block in blocks])
