"""Tell by its values what a matrix of cells holds: counts, logarithms or z-scores."""

import math
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from cytoatlas.arrays import Floats
from cytoatlas.data.matrices import Block, Matrix
from cytoatlas.data.scale import LARGEST_LOG, LOG_BASES, Scale

Kind = Literal[
    "counts", "scaled counts", "logarithms", "negative values", "z-scores", "zeros", "mixed scales"
]

BASES = {"e": math.e, "2": 2.0, "10": 10.0}
BINARY = "all values are 0 or 1"
_BLOCKS, _CELLS = 5, 60  # how much of a large matrix is looked at
_LARGEST_NATURAL_LOG = np.log1p(1e6)


class Judgement(NamedTuple):
    """What the values are and why; for logarithms their base, and whether nothing confirms it."""

    kind: Kind
    reason: str
    base: float | None = None
    is_assumed: bool = False


def judge(matrix: Matrix, stated_base: float | None = None, scale: Scale = "auto") -> Judgement:
    """Judge a matrix by blocks from its start to its end. `stated_base` is the file's own word."""
    spans = matrix.spans()
    blocks = [matrix.block(spans[i]) for i in _first_to_last(len(spans), _BLOCKS)]
    values = np.concatenate([block.data for block in blocks])
    values = values[np.isfinite(values)]
    if not values.any():
        return Judgement("zeros", "nothing else was found")
    if values.min() < 0:
        return Judgement("negative values", f"down to {values.min():.3g}")
    if scale in LOG_BASES and values.max() <= LARGEST_LOG:
        return Judgement("logarithms", f"{scale}, as set", LOG_BASES[scale])
    if scale != "log" and (values == np.rint(values)).all():
        return Judgement("counts", "all values are integers" if values.max() > 1 else BINARY)
    if scale == "counts":
        return Judgement("scaled counts", "as set")

    cells = _some_cells(blocks, by_gene=matrix.by_gene)
    fractional = [cell for cell in cells if (cell != np.rint(cell)).any()]
    found = _confirmed(fractional, may_be_linear=scale == "auto")
    if found and found.base and sum(len(c) > 5 for c in cells) - len(fractional) > 1:
        return Judgement("mixed scales", "counts in some cells, and logarithms in others")
    if not found and _have_unit_spread(blocks, by_gene=matrix.by_gene):
        return Judgement("z-scores", "each gene has a standard deviation of 1")
    if values.max() > LARGEST_LOG:
        return Judgement("scaled counts", f"values reach {values.max():.4g}")
    if found:
        return found
    if stated_base is not None:
        return Judgement("logarithms", f"the file states base {stated_base:.3g}", stated_base, True)
    name = "2" if values.max() > _LARGEST_NATURAL_LOG else "e"
    why = f"fractions up to {values.max():.3g}; base {name} was assumed"
    return Judgement("logarithms", why, BASES[name], True)


def _some_cells(blocks: list[Block], *, by_gene: bool) -> list[Floats]:
    """Return the positive values of each of a few cells."""
    if by_gene:
        picked = _first_to_last(blocks[0].shape[1], _CELLS)
        cells = list(np.vstack([block[:, picked].toarray() for block in blocks]).T)
    else:
        rows = [block.data[a:b] for block in blocks for a, b in pairwise(block.indptr)]
        cells = [rows[i] for i in _first_to_last(len(rows), _CELLS)]
    positive = [cell[(cell > 0) & (cell < np.inf)].astype(np.float64) for cell in cells]
    return [cell for cell in positive if len(cell)]


def _confirmed(cells: list[Floats], *, may_be_linear: bool) -> Judgement | None:
    """Find the scale on which cells look like counts that were scaled to one total."""
    small = [cell for cell in cells if cell.max() <= LARGEST_LOG]
    for sign, reason in ((_are_multiples, "whole multiples"), (_have_one_total, "one total")):
        if may_be_linear and sign(cells):
            return Judgement("scaled counts", f"they give {reason} in each cell")
        for name, base in BASES.items():
            if sign([np.expm1(cell * np.log(base)) for cell in small]):
                why = f"undoing base {name} gives {reason} in each cell"
                return Judgement("logarithms", why, base)
    return None


def _have_unit_spread(blocks: list[Block], *, by_gene: bool) -> bool:
    """Recognise genes that were scaled but not centred, which leaves no negative value."""
    values, axis = sparse.vstack(blocks, format="csr").astype(np.float64), int(by_gene)
    variances = values.multiply(values).mean(axis=axis) - values.mean(axis=axis) ** 2
    variances = variances[variances > 0]
    return len(variances) > 9 and bool(np.quantile(np.abs(variances - 1), 0.6) < 0.15)


def _first_to_last(count: int, most: int) -> list[int]:
    return sorted({round(i) for i in np.linspace(0, count - 1, most).tolist()})


def _are_multiples(cells: list[Floats]) -> bool:
    """Tell whether the low values of most cells are 1, 2, 3 ... times one factor."""
    ratios = [levels[1:6] / levels[0] for cell in cells if len(levels := np.unique(cell)) > 2]
    whole = [ratio[0] > 1.5 and np.abs(ratio - np.rint(ratio)).max() < 0.01 for ratio in ratios]
    return 2 * sum(map(bool, whole)) > len(whole)


def _have_one_total(cells: list[Floats]) -> bool:
    totals = np.array([cell.sum() for cell in cells])
    return len(totals) > 2 and bool(np.ptp(totals) < 1e-3 * totals.min())
