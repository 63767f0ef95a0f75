"""Maps summed by label and hemisphere, once. Every region statistic is a small sum of these."""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import csr_array

from cytoatlas.arrays import Bools, Floats, Ints
from cytoatlas.data.annotation import Annotation
from cytoatlas.data.grid import Hemisphere
from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import spans
from cytoatlas.errors import InputError

_KEPT_PER_FIT = 4
_known: WeakKeyDictionary[Fit, dict[Annotation, "LabelSums"]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class LabelSums:
    """Sums by name, each as (2 x labels, types or 1): the left side's labels, then the right's.

    Quantities that are averaged have their count of known values under "NAME count".
    """

    types: Sequence[str]
    sums: dict[str, Floats]

    def by_group(
        self,
        groups: Ints,
        n_groups: int,
        hemisphere: Hemisphere,
        columns: Sequence[int] | None = None,
    ) -> dict[str, Floats]:
        """Add up the labels by group, leaving out group -1, as (groups, chosen types or 1)."""
        sides = [groups if hemisphere != other else groups * 0 - 1 for other in ("right", "left")]
        both = np.concatenate(sides)
        members = membership(both, both >= 0, n_groups)
        return {
            name: members @ (sums if columns is None or sums.shape[1] == 1 else sums[:, columns])
            for name, sums in self.sums.items()
        }


def sums_of_fit(fit: Fit, annotation: Annotation) -> LabelSums:
    """Sum a fit's maps, or recall their sums."""
    known = _known.setdefault(fit, {})
    if annotation not in known:
        annotation.grid.require_same(fit.atlas.grid, annotation.source.label, "the fit")
        unknown = np.full((len(fit.fitted), 1), np.nan)
        averaged = {"correlation": fit.correlation if fit.holds_correlation else unknown}
        averaged["residual"] = fit.residual[:, None]
        averaged["sum_residual"] = fit.sum_residual[:, None]
        sums = _sum_up(annotation, fit.atlas.mask, fit.density, fit.fitted, averaged)
        known = _known[fit] = dict(list(known.items())[1 - _KEPT_PER_FIT :])
        known[annotation] = LabelSums(fit.panel.types, sums)
    return known[annotation]


def sums_of_volumes(
    volumes: Floats, names: Sequence[str] | None, annotation: Annotation
) -> LabelSums:
    """Sum densities that are given as (ap, dv, lr, n)."""
    if volumes.ndim not in (3, 4) or volumes.shape[:3] != annotation.grid.shape:
        raise InputError(
            f"The grids differ: the maps' shape is {volumes.shape}, but "
            f"{annotation.source.label} has {annotation.grid}."
        )
    mask = annotation.labels != 0
    values = volumes[mask].reshape(np.count_nonzero(mask), -1).astype(np.float64)
    types = [str(t + 1) for t in range(values.shape[1])] if names is None else list(names)
    if len(types) != values.shape[1] or len(set(types)) != len(types):
        raise InputError(f"The {values.shape[1]} maps need as many different names.")
    fitted = ~np.isnan(values).all(axis=1)
    values[np.isnan(values)] = 0
    if np.isinf(values).any() or values.min() < -1e-6 * values.max():
        raise InputError("The maps hold negative or infinite values, so they are not densities.")
    return LabelSums(types, _sum_up(annotation, mask, csr_array(values.clip(min=0)), fitted, {}))


def membership(parts: Ints, counted: Bools, n_parts: int) -> csr_array:
    """Return the (parts, voxels) matrix that sums the counted voxels by part."""
    rows = np.flatnonzero(counted)
    return csr_array((np.ones(len(rows)), (parts[rows], rows)), shape=(n_parts, len(parts)))


def _sum_up(
    annotation: Annotation,
    mask: Bools,
    density: csr_array,
    fitted: Bools,
    averaged: dict[str, Floats],
) -> dict[str, Floats]:
    n_labels, labelled = annotation.label_ids.size, annotation.labels != 0
    cells = annotation.label_index + n_labels * annotation.grid.hemisphere_mask("right")
    members, density = (
        membership(cells[mask], labelled[mask] & fitted, 2 * n_labels),
        density.astype(float),
    )
    sums = {
        "voxels": np.bincount(cells[labelled], minlength=2 * n_labels)[:, None] * 1.0,
        "fitted_voxels": members.sum(axis=1)[:, None],
        "sum": (members @ density).toarray(),
        "squares": (members @ density.power(2)).toarray(),
    }
    for name, values in averaged.items():
        blocks = [values[:, span] for span in spans(values.shape[1], 128)]  # bounds the copies
        sums[name] = np.hstack([members @ np.where(np.isnan(b), 0, b) for b in blocks])
        sums[f"{name} count"] = np.hstack([members @ ~np.isnan(b) for b in blocks])
    return sums
