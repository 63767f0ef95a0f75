"""Put two fits' maps on one list of types, and in one unit."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array

from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import spans
from cytoatlas.experiments import pearson
from cytoatlas.experiments.panels import merged_since

# Of a voxel's density. Less is the rounding of float32, and no change.
_ROUNDING = 1e-5


class Alignment:
    """Types are matched by name. A merged type stands against the sum of its members.

    Attributes
    ----------
    names
        The second fit's types, and then those that only the first has.
    before, after
        Sparse (voxels, names), empty wherever either fit has no result.
    same_unit
        Whether the fits share their genes, offset and weights. If not, `after` is multiplied by
        `scale`, which gives both the same total.
    """

    def __init__(self, before: Fit, after: Fit) -> None:
        self.fits, self.voxels = (before, after), before.fitted & after.fitted
        self.merged = merged_since(before.panel, after.panel)
        heir = {member: name for name, members in self.merged.items() for member in members}
        becomes = [heir.get(name, name) for name in before.types]
        self.names = list(dict.fromkeys([*after.types, *becomes]))
        self.column = {name: column for column, name in enumerate(self.names)}
        old, new = set(becomes), set(after.types)
        self.status = [self._status(name, name in old, name in new) for name in self.names]

        in_both = diags_array(self.voxels * 1.0, format="csr")
        self._original = in_both @ before.density
        self.before = self._original @ self._onto_names(becomes)
        self.after = in_both @ after.density @ self._onto_names(after.types)
        self.same_unit = _have_same_unit(before, after)
        totals = self.before.sum(), self.after.sum()
        self.scale = 1.0 if self.same_unit or not all(totals) else float(totals[0] / totals[1])
        self.after *= self.scale

    @cached_property
    def change(self) -> csr_array:
        """Sparse (voxels, names): after less before."""
        change: csr_array = self.after - self.before
        noise = _ROUNDING * self.before.sum(axis=1).repeat(np.diff(change.indptr))
        change.data[np.abs(change.data) <= noise] = 0
        change.eliminate_zeros()
        return change

    def summed(self, groups: Sequence[Sequence[str]]) -> csr_array:
        """Return (voxels, groups): sums of the first fit's maps."""
        row = {name: i for i, name in enumerate(self.fits[0].types)}
        cells = [(row[name], i) for i, members in enumerate(groups) for name in members]
        rows, columns = np.array(cells, int).reshape(-1, 2).T
        members = csr_array((np.ones(len(cells)), (rows, columns)), (len(row), len(groups)))
        return csr_array(self._original @ members)

    def counterparts(self) -> dict[str, Any]:
        """For each type that one fit lacks: the type there whose map is most like its own."""
        found, best = np.full(len(self.names), "", object), np.full(len(self.names), np.nan)
        before, after = self.before[self.voxels], self.after[self.voxels]
        for status, own, other in (("dropped", before, after), ("added", after, before)):
            alone = np.flatnonzero(np.array(self.status) == status)
            for columns in (alone[span] for span in spans(len(alone), 1024)):
                r = np.nan_to_num(pearson.crossed(own[:, columns], other), nan=-2)
                known = r.max(axis=1) > -2
                found[columns[known]] = np.array(self.names, object)[r.argmax(axis=1)[known]]
                best[columns[known]] = r.max(axis=1)[known]
        return {"counterpart": found, "r_counterpart": best}

    def _status(self, name: str, is_old: bool, is_new: bool) -> str:
        if name in self.merged:
            return "merged"
        return "kept" if is_old and is_new else "dropped" if is_old else "added"

    def _onto_names(self, types: Sequence[str]) -> csr_array:
        columns, count = [self.column[name] for name in types], len(types)
        return csr_array((np.ones(count), columns, range(count + 1)), (count, len(self.names)))


def _have_same_unit(before: Fit, after: Fit) -> bool:
    if (before.settings.method, before.genes) != (after.settings.method, after.genes):
        return False
    first, second = before.problem.calibration, after.problem.calibration
    return all(np.array_equal(value, vars(second)[name]) for name, value in vars(first).items())
