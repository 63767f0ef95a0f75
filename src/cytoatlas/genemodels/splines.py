"""The two smooth bases: a natural cubic spline ("cr") and a Gaussian process ("gp").

Both are as in Wood, Generalized Additive Models (2017), sections 5.3.1 and 5.8.2. They are
rewritten so that the first columns go unpenalised and the rest have a plain ridge penalty.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist, pdist

from cytoatlas.arrays import Floats
from cytoatlas.engine.runner import Runner, spans
from cytoatlas.errors import InputError
from cytoatlas.genemodels.formula import Smooth

DRAWN_KNOTS = 2000
MAX_KNOTS = 5000
_ROWS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Basis:
    """Turns points into columns: a constant, the coordinates, and then the wiggly ones.

    Attributes
    ----------
    knots
        (knots, dimensions).
    frame
        The centre's coordinates, and last the largest distance between knots.
    weights
        From each knot's function to the wiggly columns.
    trend
        The wiggly columns' regression on the straight ones, which is taken off them.
    """

    kind: str
    knots: Floats
    frame: Floats
    weights: Floats
    trend: Floats

    @classmethod
    def build(
        cls, smooth: Smooth, points: Floats, repeats: Floats, knots: Floats | None, runner: Runner
    ) -> tuple["Basis", Floats]:
        """Return the basis, and its columns at `points`, each of which `repeats` cells share."""
        knots = _checked_knots(smooth, np.unique(points, axis=0), knots)
        frame = np.append(np.average(points, axis=0, weights=repeats), pdist(knots).max())
        scaled = (knots - frame[:-1]) / frame[-1]
        wiggly = smooth.k - points.shape[1] - 1
        runner.report(f"Building {smooth.label}")
        penalty = cubic_penalty(scaled[:, 0]) if smooth.kind == "cr" else _matern(scaled, scaled)
        values, vectors = np.linalg.eigh(penalty)  # all of them are quicker than SciPy's subset
        values = values.clip(min=1e-16 * values[-1])
        weights = (vectors[:, -wiggly:] / np.sqrt(values[-wiggly:]))[:, ::-1].copy()
        basis = cls(smooth.kind, knots, frame, weights, np.zeros((len(frame), wiggly)))
        columns = basis.columns(points, runner)
        straight, curved = np.split(columns, [len(frame)], axis=1)
        weighted = straight.T * repeats
        trend = np.linalg.lstsq(weighted @ straight, weighted @ curved)[0]
        curved -= straight @ trend
        return replace(basis, trend=trend), columns

    def columns(self, points: Floats, runner: Runner) -> Floats:
        """Return (points, k)."""
        points, knots = ((x - self.frame[:-1]) / self.frame[-1] for x in (points, self.knots))
        straight = np.column_stack([np.ones(len(points)), points])
        if self.kind == "cr":
            curved = cubic_columns(points[:, 0], knots[:, 0]) @ self.weights
        else:
            blocks = runner.map(
                "Evaluating the basis",
                lambda rows: _matern(points[rows], knots) @ self.weights,
                spans(len(points), _ROWS_AT_ONCE),
            )
            curved = np.concatenate(list(blocks))
        return np.hstack([straight, curved - straight @ self.trend])


def cubic_columns(x: Floats, knots: Floats) -> Floats:
    """Return the splines that are 1 at one knot and 0 at the others, and linear beyond them."""
    curvature, rows = _curvature(knots)[0], np.arange(len(x))
    inside = x.clip(knots[0], knots[-1])
    left = (np.searchsorted(knots, inside, "right") - 1).clip(max=len(knots) - 2)
    width = np.diff(knots)[left]
    t, beyond = (inside - knots[left]) / width, (x - inside) / width
    columns: Floats = np.zeros((len(x), len(knots)))
    for knot, share, slope in ((left, 1 - t, -beyond), (left + 1, t, beyond)):
        bend = (share**3 - share + slope * (3 * share**2 - 1)) * width**2 / 6
        columns += bend[:, None] * curvature[knot]
        columns[rows, knot] += share + slope
    return columns


def cubic_penalty(knots: Floats) -> Floats:
    """Return the integral of f''^2 as a quadratic form in the values at the knots."""
    curvature, differences = _curvature(knots)
    return differences.T @ curvature[1:-1]


def _curvature(knots: Floats) -> tuple[Floats, Floats]:
    """Return the maps from the knots' values to f'' there, and to the changes of slope."""
    widths = np.diff(knots)
    differences = np.diff(np.diff(np.eye(len(knots)), axis=0) / widths[:, None], axis=0)
    beside = np.diag(widths[1:-1] / 6, 1)
    band = np.diag((widths[:-1] + widths[1:]) / 3) + beside + beside.T
    return np.pad(np.linalg.solve(band, differences), ((1, 1), (0, 0))), differences


def _matern(points: Floats, knots: Floats) -> Floats:
    distances: Floats = cdist(points, knots)
    decay = np.exp(-distances)
    distances += 1
    distances *= decay
    return distances


def _checked_knots(smooth: Smooth, distinct: Floats, given: Floats | None) -> Floats:
    label, k = smooth.label, smooth.k
    if k > len(distinct):
        raise InputError(
            f"{label} has k = {k}, but only {len(distinct):,} distinct values. Lower k, or use a "
            "factor."
        )
    if k > DRAWN_KNOTS:
        raise InputError(f"{label} has k = {k:,}; the limit is {DRAWN_KNOTS:,}.")
    if given is None and smooth.kind == "cr":
        return np.quantile(distinct, np.linspace(0, 1, k), axis=0)
    if given is None:
        return distinct[np.sort(np.random.default_rng(0).permutation(len(distinct))[:DRAWN_KNOTS])]
    knots: Floats = np.unique(given, axis=0)
    most = k if smooth.kind == "cr" else MAX_KNOTS
    if not k <= len(knots) <= most:
        needed = k if most == k else f"{k} to {most:,}"
        raise InputError(f"{label} with k = {k} needs {needed} distinct knots, not {len(knots):,}.")
    return knots
