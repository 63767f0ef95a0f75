"""What sub-sampling and noise both measure: how much of a refit lies on the fit's support."""

from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from cytoatlas.arrays import Floats, Ints, ratio, read_only
from cytoatlas.data.partition import Level, Partition, partition
from cytoatlas.data.regions import Region
from cytoatlas.density.label_sums import membership
from cytoatlas.density.regions import shares
from cytoatlas.density.result import Fit, dense_column
from cytoatlas.errors import InputError, check_choice
from cytoatlas.stability.trials import TrialResult

Part = Literal["all", "supported", "unsupported"]


class Overlaps(TrialResult):
    """Refits compared with the fit. Equations are those of paper II."""

    @cached_property
    def overlaps(self) -> Floats:
        """(trials, types): the share of a trial's density on the fit's support (Eq. 24).

        It is 0 for a trial in which the type has no density.
        """
        return read_only(ratio(self.tallies["supported"], self.tallies["total"]))

    def cdf(self, thresholds: Floats) -> Floats:
        """Return (thresholds, types): the share of trials with at most that overlap (Eq. 30)."""
        ordered = np.sort(self.overlaps, axis=0).T
        counts = [np.searchsorted(column, thresholds, side="right") for column in ordered]
        return np.transpose(counts) / self.n_trials

    def table(self, alpha: float = 0.75, beta: float = 0.75) -> pd.DataFrame:
        """Sum up each type. One that the fit does not detect has no statistics and no rank.

        Parameters
        ----------
        alpha
            ``p_above`` is the share of trials whose overlap exceeds it (Eq. 29).
        beta
            ``overlap_quantile`` is the overlap at or below which this share lies (Eq. 32).
        """
        if not (0 <= alpha <= 1 and 0 <= beta <= 1):
            raise InputError(f"alpha and beta must lie from 0 to 1, not {alpha} and {beta}.")
        mean, support = self.overlaps.mean(axis=0), self.fit.voxel_counts / self.fit.fitted.sum()
        table = pd.DataFrame(
            {
                "mean_overlap": mean,
                "p_above": (self.overlaps > alpha).mean(axis=0),
                "overlap_quantile": np.quantile(self.overlaps, beta, 0, method="inverted_cdf"),
                "excess_overlap": mean - support,
                "relative_excess": ratio(mean - support, 1 - support),
            },
            index=pd.Index(self.fit.types, name="type"),
        )
        table[support == 0] = np.nan
        table.loc[support == 1, "relative_excess"] = np.nan
        ranks = table["mean_overlap"].rank(ascending=False, method="first")
        table.insert(1, "rank", ranks.astype("Int64"))
        return table.assign(support=support, empty_trials=(self.tallies["total"] == 0).sum(axis=0))

    def mean_profile(self, cell_type: str | int, part: Part = "all") -> Floats:
        """Return the trials' mean density as (ap, dv, lr) (Eq. 21 and 53).

        Parameters
        ----------
        part
            "supported" keeps what lies on the fit's support, and "unsupported" the rest
            (Eq. 27-28).
        """
        check_choice("part", part, get_args(Part))
        column, n_fitted = self.fit.type_index(cell_type), self.tallies["n_fitted"]
        mean = ratio(dense_column(self.tallies["density_sum"], column), n_fitted)
        if part != "all":
            mean *= (self.fit.column(column) > 0) == (part == "supported")
        return self.volume_of(np.where(n_fitted > 0, mean, np.nan))

    def localization(self, cell_type: str | int | None = None) -> pd.DataFrame:
        """Give each region's localization in the fit, and its quartiles over trials (II 3.3).

        Trials in which the type has no density in any region are left out.
        """
        if not self.parts:
            raise InputError("Localization needs an annotation, and the atlas has none.")
        fit = self.fit
        chosen = np.arange(len(fit.types))
        chosen = chosen if cell_type is None else chosen[[fit.type_index(cell_type)]]
        counted = fit.fitted & (self.part_of_voxel >= 0)
        members = membership(self.part_of_voxel, counted, len(self.parts))
        by_trial = self.tallies["squares"][:, :, chosen]
        quartiles = np.full((3, *by_trial.shape[1:]), np.nan)
        for position, squares in enumerate(by_trial.transpose(2, 0, 1)):
            if (trials := shares(squares[squares.any(axis=1)].T)).size:
                quartiles[:, :, position] = np.quantile(trials, [0.25, 0.5, 0.75], axis=1)
        per_trial = members.multiply(1 / self.tallies["n_fitted"].clip(min=1) ** 2.0)
        density, sums = fit.density[:, chosen].astype(float), self.tallies["density_sum"][:, chosen]
        columns = {
            "type": np.array(fit.types, object)[None, chosen],
            "region_id": np.array([[part.id] for part in self.parts]),
            "acronym": np.array([[part.acronym] for part in self.parts], object),
            "name": np.array([[part.name] for part in self.parts], object),
            "localization": shares((members @ density.power(2)).toarray()),
            "of_mean_profile": shares((per_trial @ sums.power(2)).toarray()),
        } | dict(zip(("lower_quartile", "median", "upper_quartile"), quartiles, strict=True))
        occupied, shape = members.sum(axis=1) > 0, quartiles.shape[1:]
        return pd.DataFrame(
            {name: np.broadcast_to(v, shape)[occupied].T.ravel() for name, v in columns.items()}
        )

    @property
    def parts(self) -> tuple[Region, ...]:
        """The regions over which localization was tallied."""
        return () if self._partition is None else self._partition.parts

    @cached_property
    def part_of_voxel(self) -> Ints:
        """(voxels,): each one's position in `parts`, or -1."""
        if self._partition is None:
            return np.full(self.fit.atlas.n_voxels, -1, np.int32)
        return self._partition.index[self.fit.atlas.mask]

    @cached_property
    def _partition(self) -> Partition | None:
        annotation = self.fit.atlas.annotation
        return None if annotation is None else partition(annotation, self.parameters["level"])


def stored_level(fit: Fit, level: Level) -> Any:
    """Check a level, and return it as region ids, which JSON can hold."""
    annotation = fit.atlas.annotation
    return None if annotation is None else [part.id for part in partition(annotation, level).parts]
