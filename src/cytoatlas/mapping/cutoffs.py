"""The level above which a gene counts as expressed: Otsu's threshold of its square roots."""

from collections.abc import Callable, Sequence

import numpy as np

from cytoatlas.arrays import Bools, Floats, Ints, reciprocal
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError

_BINS = 256


def find_cutoffs(
    read: Callable[[slice], Floats], chunks: Sequence[slice], runner: Runner
) -> tuple[Floats, Bools]:
    """Return each gene's cutoff, and which genes hold only 0 and 1. Those get a cutoff of 0.5."""

    def survey(rows: slice) -> Floats:
        values = read(rows)
        graded = ((values > 0) & (values != 1)).any(axis=0)
        return np.array([np.fmin.reduce(values), np.fmax.reduce(values), graded], np.float64)

    surveys = np.array(list(runner.map("Reading the atlas", survey, chunks)))
    low, high = np.fmin.reduce(surveys[:, 0]), np.fmax.reduce(surveys[:, 1])
    if np.isinf([low, high]).any():
        raise InputError("The atlas holds infinite values. Mark what was not measured as NaN.")
    are_binary = ~surveys[:, 2].any(axis=0) & ~(low < 0)
    if are_binary.all():
        return np.full(len(low), 0.5), are_binary

    from cytoatlas.mapping.kernels import count_roots

    start = _root(np.nan_to_num(low))
    width = (_root(np.nan_to_num(high)) - start) / _BINS
    per_unit = reciprocal(width)

    def count(rows: slice) -> Ints:
        counts = np.zeros((len(low), _BINS), np.int32)
        count_roots(np.array(read(rows), np.float64, order="C"), start, per_unit, counts)
        return counts

    histograms = np.zeros((len(low), _BINS))
    for counts in runner.map("Choosing cutoffs", count, chunks):
        histograms += counts
    roots = start + _best_split(histograms) * width
    cutoffs = np.where(width > 0, roots * np.abs(roots), high)  # a constant gene marks nothing
    return np.where(are_binary, 0.5, cutoffs), are_binary


def _root(values: Floats) -> Floats:
    roots: Floats = np.copysign(np.sqrt(np.abs(values)), values)
    return roots


def _best_split(histograms: Floats) -> Floats:
    """Return the edge that leaves most variance between the classes, or a gap's middle."""
    below, moments = histograms.cumsum(axis=1), (histograms * np.arange(_BINS)).cumsum(axis=1)
    total, moment = below[:, -1:], moments[:, -1:]
    between = (moment * below - total * moments) ** 2 / (below * (total - below)).clip(min=1)
    first, last = between.argmax(axis=1), _BINS - 1 - between[:, ::-1].argmax(axis=1)
    genes = np.arange(len(histograms))
    edges: Floats = np.where(below[genes, first] == below[genes, last], (first + last) / 2, first)
    return edges + 1
