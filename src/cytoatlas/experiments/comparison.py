"""Two fits of one atlas, side by side (Grange et al., arXiv:1303.0013, section 4)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cytoatlas.arrays import Bools, Floats
from cytoatlas.data.annotation import Annotation
from cytoatlas.data.panel import type_position
from cytoatlas.data.partition import Level
from cytoatlas.data.source import fingerprint
from cytoatlas.density.regions import shares
from cytoatlas.density.result import Fit
from cytoatlas.experiments import pearson
from cytoatlas.experiments.alignment import Alignment
from cytoatlas.experiments.description import describe_comparison
from cytoatlas.experiments.experiment import Experiment, Parts


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Experiment):
    """What differs between two fits, over the voxels where both have a result.

    Attributes
    ----------
    before, after
        The original fit, which stays as it is, and the changed one.
    heirs
        For each type that should inherit from dropped ones: those types.
    details
        What one kind of experiment adds, as plain values.
    """

    before: Fit
    after: Fit
    heirs: Mapping[str, Sequence[str]] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)

    @property
    def fits(self) -> tuple[Fit, ...]:
        """Both fits."""
        return self.before, self.after

    @cached_property
    def hash(self) -> str:
        """A fingerprint of both fits, and of what was asked."""
        return fingerprint(
            [self.action, self.before.hash, self.after.hash, self.heirs, self.details], []
        )

    @cached_property
    def aligned(self) -> Alignment:
        """Both fits' maps, on one list of types."""
        return Alignment(self.before, self.after)

    @property
    def voxels(self) -> Bools:
        """(voxels,): where both have a result."""
        return self.aligned.voxels

    @cached_property
    def types(self) -> pd.DataFrame:
        """One row per type of either fit, with the largest gain first. See docs/experiments.md."""
        maps = self.aligned
        before, after = (side.sum(axis=0) for side in (maps.before, maps.after))
        change, total = maps.change.sum(axis=0), before.sum() or 1
        table = pd.DataFrame(
            {
                "status": maps.status,
                "share_before": before / total,
                "share_after": after / (after.sum() or 1),
                "change": change / total,
                "share_of_gain": shares(change.clip(min=0)),
                "r": pearson.paired(maps.before[self.voxels], maps.after[self.voxels]),
            }
            | self._by_region()
            | maps.counterparts(),
            pd.Index(maps.names, name="type"),
        )
        return table.sort_values("change", ascending=False, kind="stable")

    @cached_property
    def sums(self) -> pd.DataFrame:
        """Each survivor or merged type against the sum of those it replaces (Eq. 29, 45).

        ``r_alone`` is against its own earlier map, and ``ratio`` is its total over the sum's.
        """
        maps, heirs = self.aligned, {k: [k, *gone] for k, gone in self.heirs.items()}
        groups = heirs | maps.merged
        expected = maps.summed(list(groups.values()))[self.voxels]
        found = maps.after[:, [maps.column[name] for name in groups]][self.voxels]
        totals = expected.sum(axis=0)
        columns = {
            "sum_of": [" + ".join(members) for members in groups.values()],
            "r": pearson.paired(found, expected),
            "r_alone": [self.types["r"][name] if name in heirs else np.nan for name in groups],
            "ratio": found.sum(axis=0) / np.where(totals > 0, totals, np.nan),
        }
        return pd.DataFrame(columns, pd.Index(list(groups), name="type"))

    def regions(self, annotation: Annotation | None = None, level: Level = "major") -> pd.DataFrame:
        """Return each region's residuals and main exchange, with the largest rise first."""
        parts, maps = Parts(self.before, self.voxels, annotation, level), self.aligned
        columns: dict[str, Any] = {}
        for name, rise in (("residual", "rise"), ("sum_residual", "sum_rise")):
            before, after = (parts.mean(getattr(fit, name)) for fit in self.fits)
            columns |= {f"{name}_before": before, f"{name}_after": after, rise: after - before}
        density = parts.members @ (maps.before.sum(axis=1) + maps.after.sum(axis=1))
        columns["moved"] = parts.members @ abs(maps.change).sum(axis=1) / density.clip(1e-300)
        change, names = (parts.members @ maps.change).toarray(), np.array(maps.names, object)
        for name, signed in (("lost_by", -change), ("gained_by", change)):
            columns[name] = np.where(signed.max(axis=1) > 0, names[signed.argmax(axis=1)], "")
        return parts.ranked(columns, "rise")

    def flow(self, annotation: Annotation | None = None, level: Level = "major") -> pd.DataFrame:
        """Return each type's density in each region where it changed, the largest gain first."""
        parts, maps = Parts(self.before, self.voxels, annotation, level), self.aligned
        change = (parts.members @ maps.change).tocoo()
        regions, types = change.coords
        table: pd.DataFrame = parts.table.iloc[regions, :3].reset_index(drop=True)
        table.insert(0, "type", np.array(maps.names, object)[types])
        for name, side in (("before", maps.before), ("after", maps.after)):
            table[name] = (parts.members @ side).toarray()[regions, types]
        table["change"] = change.data
        return table.sort_values("change", ascending=False, kind="stable", ignore_index=True)

    def map_correlations(self) -> pd.DataFrame:
        """Return r of each new map, in rows, with each old one, in columns (Eq. 28, 44-47)."""
        new, old = (fit.density[self.voxels].astype(float) for fit in (self.after, self.before))
        index = pd.Index(self.after.types, name="type")
        return pd.DataFrame(pearson.crossed(new, old), index, self.before.types)

    def volumes(self, cell_type: str) -> tuple[Floats, Floats]:
        """Return a type's (ap, dv, lr) maps before and after. A merged one's was a sum."""
        maps = self.aligned
        column = [type_position(cell_type, maps.names)]
        return self._volume(maps.before[:, column]), self._volume(maps.after[:, column])

    def difference(self, cell_type: str) -> Floats:
        """Return a type's density after, less its density before, as (ap, dv, lr)."""
        before, after = self.volumes(cell_type)
        return after - before

    def residual_change(self) -> Floats:
        """Return the residual after, less the residual before, as (ap, dv, lr)."""
        return self.before.atlas.to_volume(self.after.residual - self.before.residual)

    @property
    def leading_type(self) -> str:
        """The type that views show first: a merged one, or else the one that gained most."""
        return str(next(iter(self.aligned.merged), self.types.index[0]))

    def describe(self) -> list[str]:
        """Return its findings in sentences."""
        regions = self.regions() if self.has_regions else None
        return describe_comparison(self.aligned, self.types, self.sums, regions)

    def named_tables(self) -> dict[str, pd.DataFrame]:
        """Return its tables, over the major divisions."""
        tables = {"types": self.types} | ({"sums": self.sums} if len(self.sums) else {})
        return tables | (
            {"regions": self.regions(), "flow": self.flow()} if self.has_regions else {}
        )

    def _volume(self, column: csr_array) -> Floats:
        return self.before.atlas.to_volume(np.where(self.voxels, column.toarray()[:, 0], np.nan))

    def _by_region(self) -> dict[str, Any]:
        """Eq. 71, and each type's top region in either fit."""
        if not self.has_regions:
            return {}
        parts = Parts(self.before, self.voxels, None, "major")
        sums = [parts.members @ side for side in (self.aligned.before, self.aligned.after)]
        columns: dict[str, Any] = {"r_regions": pearson.paired(*sums)}
        acronyms = parts.table["acronym"].to_numpy(object)
        for name, side in zip(("top_before", "top_after"), sums, strict=True):
            ranked = side.toarray() * parts.is_ranked[:, None]
            columns[name] = np.where(ranked.any(axis=0), acronyms[ranked.argmax(axis=0)], "")
        return columns
