"""Confidence levels. A cell reaches one if enough voxels score at or above its threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from numbers import Integral, Real

import numpy as np
import pandas as pd

from cytoatlas.arrays import Floats, Ints
from cytoatlas.errors import InputError

LEVELS = ("high", "medium", "low")
LABELS = (*LEVELS, "unmapped")
UNMAPPED = len(LEVELS)
RATES = (0.1, 0.3, 0.5)
MIN_VOXELS = 2
MOST_VOXELS = 5000

_LIMIT = np.iinfo(np.int32).max


def in_ticks(scores: Floats, tick: float) -> Ints:
    """Round scores to the whole steps in which they are compared."""
    return np.asarray(np.rint(scores / tick).clip(-_LIMIT, _LIMIT), np.int32)


@dataclass(frozen=True, eq=False)
class Thresholds:
    """A score and a number of voxels for each of `LEVELS`.

    Attributes
    ----------
    n_eligible
        The voxels that there are. A level that asks for more is never reached.
    """

    scores: Floats
    voxels: Ints
    tick: float
    n_eligible: int

    @classmethod
    def calibrated(
        cls, null: Ints, rates: Sequence[float], voxels: Ints, tick: float, n_eligible: int
    ) -> "Thresholds":
        """Take the lowest scores that at most these shares of the null cells reach.

        `null` is (cells, levels): each null cell's n-th highest score in ticks, n being `voxels`.
        """
        allowed = np.floor(np.multiply(rates, len(null)) + 1e-9).astype(int)
        first_refused = np.sort(null, axis=0)[::-1][allowed.clip(max=len(null) - 1), range(3)]
        return cls((first_refused + 1) * tick, voxels, tick, n_eligible)

    @cached_property
    def floors(self) -> Ints:
        """The scores in ticks, and for "unmapped" one that nothing reaches."""
        scores = np.where(self.voxels <= self.n_eligible, self.scores, np.inf)
        return in_ticks(np.append(scores, np.inf), self.tick)

    def capped(self, level: int) -> "Thresholds":
        """Put the levels above this position in `LABELS` out of reach."""
        return replace(self, scores=np.where(np.arange(UNMAPPED) < level, np.inf, self.scores))

    def classify(self, highest: Ints) -> Ints:
        """Return each cell's position in `LABELS`, from scores like `calibrated`'s."""
        reached = highest >= self.floors[:UNMAPPED]
        return np.where(reached.any(axis=1), reached.argmax(axis=1), UNMAPPED)

    def table(self, null: Ints) -> pd.DataFrame:
        """Return the levels, with the share of null cells that reach each or a higher one."""
        rates = np.bincount(self.classify(null), minlength=len(LABELS)).cumsum() / len(null)
        columns = {"score": self.scores, "voxels": self.voxels, "null_rate": rates[:UNMAPPED]}
        return pd.DataFrame(columns, pd.Index(LEVELS, name="level"))


def is_finite(value: object) -> bool:
    """Tell a finite number from anything else that a setting might be."""
    return isinstance(value, Real) and bool(np.isfinite(float(value)))


def check_rates(rates: Sequence[float]) -> tuple[float, ...]:
    """Refuse what are not three rising shares."""
    given = tuple(rates) if np.iterable(rates) else ()
    are_numbers = len(given) == len(LEVELS) and all(map(is_finite, given))
    if not are_numbers or not 0 < given[0] <= given[1] <= given[2] < 1:
        raise InputError(f"rates must be three rising shares such as {RATES}, not {rates!r}.")
    return tuple(map(float, given))


def check_voxels(count: object, name: str) -> int:
    """Refuse a number of voxels that no level can have."""
    if not isinstance(count, Integral) or not 1 <= int(count) <= MOST_VOXELS:
        raise InputError(f"{name} must be a whole number from 1 to {MOST_VOXELS:,}, not {count!r}.")
    return int(count)


def check_levels(levels: Mapping[str, tuple[float, int]]) -> dict[str, tuple[float, int]]:
    """Refuse what is not a score and a number of voxels for each level."""
    if not isinstance(levels, Mapping) or set(levels) != set(LEVELS):
        raise InputError("levels must give (score, voxels) for each of high, medium and low.")
    checked: dict[str, tuple[float, int]] = {}
    for name in LEVELS:
        pair = tuple(levels[name]) if np.iterable(levels[name]) else ()
        if len(pair) != 2 or not is_finite(pair[0]):
            raise InputError(f"The {name} level must be (score, voxels), not {levels[name]!r}.")
        checked[name] = float(pair[0]), check_voxels(pair[1], f"The {name} level's voxels")
    for upper, lower in pairwise(LEVELS):
        if checked[upper] < checked[lower]:
            raise InputError(
                f"Levels must fall from high to low, but {upper} {checked[upper]} asks for less "
                f"than {lower} {checked[lower]}."
            )
    return checked


def parse_levels(text: str) -> dict[str, tuple[float, int]] | None:
    """Read the levels as they are typed, highest first: ``2:11, 1:6, 0:6``."""
    if not text.strip():
        return None
    try:
        pairs = [entry.split(":") for entry in text.replace(";", ",").split(",")]
        return dict(zip(LEVELS, ((float(score), int(n)) for score, n in pairs), strict=True))
    except ValueError:
        raise InputError(
            f"Levels are three pairs of score:voxels, such as 2:11,1:6,0:6, not {text!r}."
        ) from None
