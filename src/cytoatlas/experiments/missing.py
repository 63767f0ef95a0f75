"""Test whether a type's density in a region could belong to one that the panel lacks.

This is the simulation of Grange et al.'s second paper, section 2, for any type and region.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from cytoatlas.arrays import Ints
from cytoatlas.data.annotation import RegionKeys
from cytoatlas.data.panel import Panel
from cytoatlas.density.regions import annotation_for
from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Progress, Runner
from cytoatlas.errors import InputError, some
from cytoatlas.experiments.comparison import Comparison
from cytoatlas.experiments.experiment import check_fit
from cytoatlas.experiments.panels import free_name, recorded, with_profile
from cytoatlas.experiments.refitting import refit

PHIS = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.75, 1.0)
MOST_PHIS, LARGEST_PHI = 200, 10
MOST_GENES = 200
_CURVE = ("phi", "type_inside", "added_inside", "type_outside", "added_share_outside")


class MissingType(Comparison):
    """The result of `missing_type`. `after` is the fit at `phi`."""

    @property
    def curve(self) -> pd.DataFrame:
        """One row per phi.

        ``type_inside`` and ``added_inside`` are the sums in the region over the type's original
        sum there. ``type_outside`` is the same for the rest of the brain, and
        ``added_share_outside`` the share of the added type that lies there.
        """
        return pd.DataFrame(self.details["curve"], columns=_CURVE, dtype=float).set_index("phi")

    @property
    def phi(self) -> float:
        """The first at which the type has lost half of its density in the region, or the last."""
        return float(self.details["phi"])

    @property
    def genes(self) -> list[str]:
        """The genes that were raised, from the highest at the type's peak."""
        return list(self.details["genes"])

    @property
    def leading_type(self) -> str:
        """The added type."""
        return self.after.types[-1]

    def describe(self) -> list[str]:
        """Return its findings in sentences."""
        at, name, region = (
            self.curve.loc[self.phi].to_dict(),
            self.details["type"],
            self.details["region"],
        )
        outside, strayed = at["type_outside"], at["added_share_outside"]
        lines = [
            f"{region} held {self.details['share']:.1%} of the density of {name}.",
            f"At phi = {self.phi:g} it keeps {at['type_inside']:.0%} of that"
            + ("." if np.isnan(outside) else f", and {outside:.0%} of what it had elsewhere."),
            f"The added type has {at['added_inside']:,.2f} times the original amount there"
            + ("." if np.isnan(strayed) else f", and {strayed:.0%} of it lies elsewhere."),
            "A takeover shows that a missing type could explain the density, not that one does.",
        ]
        return lines + super().describe()

    def named_tables(self) -> dict[str, pd.DataFrame]:
        """Return its tables, over the major divisions."""
        return super().named_tables() | {"curve": self.curve}


def missing_type(
    fit: Fit,
    cell_type: str | int,
    region: RegionKeys,
    phis: Iterable[float] = PHIS,
    *,
    runner: Runner | None = None,
) -> MissingType:
    """Add a made-up rival of a type in a region, and refit as the rival grows stronger.

    The rival is the panel's mean profile, but for the tenth of the genes (at most 200) that are
    highest at the type's peak in the region. Those are 1 + phi times the type's own.
    """
    check_fit(fit)
    runner, column, steps = runner or Runner(), fit.type_index(cell_type), _checked(phis)
    annotation, name = annotation_for(fit, None), fit.types[column]
    where = some(found.acronym for found in annotation.find_all(region))
    inside, original = annotation.region_mask(region)[fit.atlas.mask], fit.column(column)
    sums = [original[voxels].sum(dtype=float) for voxels in (inside, ~inside)]
    if not sums[0]:
        raise InputError(f"{name} has no density in {where}, so there is none to take over.")

    fit.problem.open(runner)
    peak = fit.problem.expression(np.array([(original * inside).argmax()]))[0]
    genes = np.argsort(-peak, kind="stable")[: np.clip(len(peak) // 10, 1, MOST_GENES)]
    rival = free_name(f"Missing in {where}", fit.types)
    curve, shown, at = list[list[float | None]](), fit, 0.0
    for done, phi in enumerate(steps):
        part = runner.part(Progress("Refitting along phi", 10 * done, 10 * len(steps)), 10)
        changed = refit(fit, _with_rival(fit, column, genes, phi, rival), runner=part)
        own, added = (changed.column(t).astype(float) for t in (column, len(fit.types)))
        if all(row[1] > 0.5 for row in curve):  # type: ignore[operator]
            shown, at = changed, phi
        parts = own @ inside, added @ inside, own @ ~inside, added @ ~inside
        wholes = sums[0], sums[0], sums[1], added.sum()
        curve.append([phi, *(p / w if w else None for p, w in zip(parts, wholes, strict=True))])
    details = {"type": name, "region": where, "phi": at, "curve": curve}
    details |= {"share": sums[0] / sum(sums), "genes": [fit.problem.genes[gene] for gene in genes]}
    title = f"A missing type in place of {name} in {where}"
    return MissingType("missing", f"{name} {where}", title, fit, shown, {}, details)


def _with_rival(fit: Fit, column: int, genes: Ints, phi: float, name: str) -> Panel:
    """Raise the type's values above the floor, as the paper does after its offset."""
    panel, calibration = fit.panel, fit.problem.calibration
    floor = calibration.floor if fit.problem.is_weighted else calibration.background
    profile, raised = panel.profiles.mean(axis=0), fit.problem.panel_columns[genes]
    profile[raised] = floor + (1 + phi) * (panel.profiles[column, raised] - floor)
    words = f"with a made-up rival of {panel.types[column]} at phi = {phi:g}"
    how = {"like": panel.types[column], "phi": phi, "genes": [panel.genes[g] for g in raised]}
    return recorded(with_profile(panel, name, profile), "missing", [name], words, **how)


def _checked(phis: Iterable[float]) -> list[float]:
    try:
        several = isinstance(phis, Iterable) and not isinstance(phis, str)
        steps = sorted({float(phi) for phi in (phis if several else [phis])})  # type: ignore[arg-type]
    except (TypeError, ValueError):
        steps = []
    if not 0 < len(steps) <= MOST_PHIS or not all(0 <= phi <= LARGEST_PHI for phi in steps):
        raise InputError(f"phi takes 1 to {MOST_PHIS} numbers, each from 0 to {LARGEST_PHI}.")
    return steps
