"""Types whose profiles are alike, and so trade density (Grange et al., arXiv:1303.0013, 4.1)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from cytoatlas.arrays import Floats, Ints, read_only, reciprocal
from cytoatlas.data.panel import Panel, type_position
from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Runner, spans
from cytoatlas.errors import InputError, check_kind
from cytoatlas.experiments.experiment import check_fit

THRESHOLD = 0.7
MOST_PAIRS = 2_000_000
_BLOCK = 512


@dataclass(frozen=True, eq=False, repr=False)
class LookAlikes:
    """The result of `look_alikes`.

    Attributes
    ----------
    profiles
        (types, genes), as they are fitted.
    correlation
        (types, types): the cosine of two profiles, after centring each gene (Eq. 20).
    order
        The types' positions, such that every group at every threshold is a run of them.
    joins
        For each place in `order`: the threshold below which it joins the places before it.
    """

    types: tuple[str, ...]
    genes: tuple[str, ...]
    profiles: Floats
    correlation: Floats
    order: Ints
    joins: Floats
    simulated: bool

    def __repr__(self) -> str:
        return f"<LookAlikes: {len(self.types):,} types on {len(self.genes):,} genes>"

    def runs(self, threshold: float = THRESHOLD) -> list[slice]:
        """Return the places in `order` of each group of two or more."""
        starts = [*np.flatnonzero(self.joins < _checked(threshold)).tolist(), len(self.order)]
        return [slice(start, stop) for start, stop in pairwise(starts) if stop - start > 1]

    def groups(self, threshold: float = THRESHOLD) -> pd.DataFrame:
        """Return the connected components of Eq. 21, with the most clear-cut first.

        Returns
        -------
        DataFrame
            ``types`` hold together up to ``correlation``, and stay apart from the rest down to
            ``next``. ``gap`` is the difference.
        """
        joins, runs = np.append(self.joins, -1).clip(min=-1), self.runs(threshold)
        members = [tuple(self.types[t] for t in np.sort(self.order[run])) for run in runs]
        columns = {
            "types": pd.Series(members, dtype=object),
            "size": np.array([len(group) for group in members], int),
            "correlation": [joins[run][1:].min() for run in runs],
            "next": [max(joins[run.start], joins[run.stop]) for run in runs],
        }
        return _by_gap(pd.DataFrame(columns))

    def pairs(self, threshold: float = THRESHOLD) -> pd.DataFrame:
        """Return the pairs that reach a threshold. First come those that the paper singles out.

        Returns
        -------
        DataFrame
            ``next`` is the highest correlation of either with a third type. Where ``gap`` is
            positive, the two are a group of their own between the two values.
        """
        reached = self.correlation >= _checked(threshold)
        if (count := (np.count_nonzero(reached) - len(reached)) // 2) > MOST_PAIRS:
            raise InputError(f"{count:,} pairs reach {threshold:g}. Raise it, or list the groups.")
        first, second = np.nonzero(reached)
        first, second = first[first < second], second[first < second]
        nearest, best, second_best = self._neighbours
        others = [
            np.where(nearest[one] == other, second_best[one], best[one])
            for one, other in ((first, second), (second, first))
        ]
        names = np.array(self.types, object)
        columns = {"first": names[first], "second": names[second]}
        columns |= {"correlation": self.correlation[first, second], "next": np.maximum(*others)}
        return _by_gap(pd.DataFrame(columns))

    def telling_genes(self, first: str | int, second: str | int) -> pd.DataFrame:
        """Rank the genes by their ``share`` of the squared distance between two profiles."""
        one, other = (type_position(key, self.types) for key in (first, second))
        if one == other:
            raise InputError(f"Choose two different types, not {self.types[one]} twice.")
        difference = self.profiles[one] - self.profiles[other]
        table = pd.DataFrame(
            {
                "higher_in": np.where(difference > 0, self.types[one], self.types[other]),
                "difference": difference,
                "share": difference**2 / (difference @ difference or 1),
            },
            pd.Index(self.genes, name="gene"),
        )
        return table[table["difference"] != 0].sort_values("share", ascending=False, kind="stable")

    def describe_pair(self, first: str | int, second: str | int) -> str:
        """Name the genes that most tell two types apart."""
        genes = self.telling_genes(first, second)
        sides = genes.groupby("higher_in", sort=False)
        sentences = [f"Higher in {name}: {', '.join(rows.index[:4])}." for name, rows in sides]
        return " ".join(sentences) or "No gene tells them apart."

    @cached_property
    def _neighbours(self) -> tuple[Ints, Floats, Floats]:
        """Each type's nearest other, and its two highest correlations with others."""
        found = []
        for span in spans(len(self.types), _BLOCK):
            block, rows = self.correlation[span].copy(), np.arange(span.stop - span.start)
            block[rows, rows + span.start] = -2
            nearest, best = block.argmax(axis=1), block.max(axis=1)
            block[rows, nearest] = -2
            found.append((nearest, best, block.max(axis=1).clip(min=-1)))
        nearest, best, second_best = map(np.concatenate, zip(*found, strict=True))
        return nearest, best, second_best


def look_alikes(source: Fit | Panel, *, runner: Runner | None = None) -> LookAlikes:
    """Correlate the types: a fit's as its method sees them, or a panel's on all of its genes.

    Examples
    --------
    >>> import cytoatlas as ca
    >>> ca.look_alikes(ca.read_sample().panel).groups(-1)["size"].size
    1
    """
    runner = runner or Runner()
    if isinstance(source, Fit):
        check_fit(source)
        panel, genes, profiles = source.panel, source.problem.genes, source.problem.profiles
    else:
        check_kind("What is compared", source, Panel, "fit or ca.read_panel")
        panel, genes, profiles = source, source.genes, source.profiles
    unit, count = _centred_units(profiles), len(profiles)
    correlation = np.empty((count, count), np.float32)

    def correlate(span: slice) -> None:
        block = unit[span] @ unit[: span.stop].T
        block[:, span] = np.maximum(block[:, span], block[:, span].T)  # symmetric to the bit
        block[block > 1 - 1e-6] = 1  # so that twins reach every threshold
        correlation[span, : span.stop] = block.clip(-1, 1, out=block)
        correlation[: span.start, span] = block[:, : span.start].T

    list(runner.map("Correlating the types", correlate, spans(count, _BLOCK)))
    np.fill_diagonal(correlation, 1)
    simulated = source.simulated if isinstance(source, Fit) else panel.source.simulated
    order, joins = _spanning_order(correlation)
    return LookAlikes(panel.types, genes, profiles, read_only(correlation), order, joins, simulated)


def closest_types(fit: Fit, types: Sequence[str]) -> list[str]:
    """Return each one's closest look-alike among the fit's other types."""
    unit, rows = _centred_units(fit.problem.profiles), [fit.type_index(name) for name in types]
    correlation = unit[rows] @ unit.T
    correlation[:, rows] = -2
    return [fit.panel.types[column] for column in correlation.argmax(axis=1)]


def _centred_units(profiles: Floats) -> Floats:
    centred = profiles - profiles.mean(axis=0)
    lengths = np.sqrt(np.einsum("tg,tg->t", centred, centred))
    lengths[lengths < 1e-12 * np.abs(profiles[0]).sum()] = 0  # rounding of the mean
    centred *= reciprocal(lengths)[:, None]
    return np.asarray(centred, np.float32)


def _spanning_order(correlation: Floats) -> tuple[Ints, Floats]:
    """Grow Prim's tree. It finishes a component before it leaves it, whatever the threshold."""
    count = len(correlation)
    order, joins = np.empty(count, np.intp), np.empty(count, np.float32)
    best, is_outside = np.full(count, -2, np.float32), np.ones(count, np.bool_)
    for place in range(count):
        order[place] = newest = int(best.argmax())
        joins[place], best[newest], is_outside[newest] = best[newest], -3, False
        np.maximum(best, correlation[newest], out=best, where=is_outside)
    return order, joins


def _checked(threshold: float) -> float:
    if not -1 <= threshold <= 1:
        raise InputError(f"The threshold must lie from -1 to 1, not {threshold:g}.")
    return threshold


def _by_gap(table: pd.DataFrame) -> pd.DataFrame:
    table = table.astype({"correlation": float, "next": float})
    table["gap"] = table["correlation"] - table["next"]
    return table.sort_values("gap", ascending=False, kind="stable", ignore_index=True)
