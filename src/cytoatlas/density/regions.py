"""Sum maps over the regions of a partition."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from cytoatlas.arrays import Bools, Floats, Ints
from cytoatlas.data.annotation import Annotation, RegionKeys
from cytoatlas.data.grid import Hemisphere
from cytoatlas.data.panel import type_position
from cytoatlas.data.partition import Level, partition
from cytoatlas.density.result import Fit
from cytoatlas.errors import InputError, check_kind

_EXTENTS = {"left": "left hemisphere", "right": "right hemisphere", "both": "both hemispheres"}


def region_table(
    maps: Fit | ArrayLike,
    annotation: Annotation | None = None,
    *,
    level: Level = None,
    names: Sequence[str] | None = None,
    types: Sequence[str] | None = None,
    within: RegionKeys | None = None,
    hemisphere: Hemisphere | None = None,
) -> pd.DataFrame:
    """Tabulate where each type lives: one row per type and region of a partition.

    Parameters
    ----------
    maps
        A fit, or densities as (ap, dv, lr, n), with NaN where there is no result.
    annotation
        By default the fit's own.
    level
        None for the annotation's own labels, "major", a depth, or a list of acronyms.
    names
        For an array: its n types. By default they are numbered from 1.
    types
        Tabulate only these.
    within, hemisphere
        Keep to these voxels, so that shares are taken within them.

    Returns
    -------
    DataFrame
        ``fraction`` is the region's share of the type's sum (Grange et al., Eq. 13), and
        ``localization`` its share of the sum of squares. Both favour large regions, so see
        also ``mean`` and ``volume_share``. docs/results.md lists every column.

    Examples
    --------
    >>> import cytoatlas as ca
    >>> sample = ca.read_sample()
    >>> table = ca.region_table(ca.fit(sample.atlas, sample.panel), level="major")
    >>> table.query("type == 'Medium spiny neurons' and rank == 1")["acronym"].item()
    'STR'
    """
    annotation = annotation_for(maps, annotation)
    if isinstance(maps, Fit):
        annotation.grid.require_same(maps.atlas.grid, annotation.source.label, "the fit")
        voxels = _Voxels(maps.types, maps.atlas.mask, maps.density, maps.fitted)
    else:
        voxels = _from_volumes(np.asarray(maps), names, annotation)

    annotation.require_side(hemisphere or "both")
    cut = partition(annotation, level)
    selected = annotation.grid.hemisphere_mask(hemisphere or "both") & (cut.index >= 0)
    if within is not None:
        selected &= annotation.region_mask(within)
    sizes = np.bincount(cut.index[selected], minlength=len(cut.parts))
    if not sizes.any():
        raise InputError(f"{annotation.source.label} has no voxel in that region and hemisphere.")
    parts = [part for part, size in zip(cut.parts, sizes, strict=True) if size]
    counted = selected[voxels.mask] & voxels.fitted
    members = membership(cut.index[voxels.mask], counted, len(sizes))[np.flatnonzero(sizes)]

    wanted = list(voxels.types if types is None else types)
    picked: Any = slice(None) if types is None else [type_position(t, voxels.types) for t in types]
    density = voxels.density[:, picked].astype(np.float64)
    sums, squares = (members @ density).toarray(), (members @ density.power(2)).toarray()
    fitted_sizes = members.sum(axis=1)[:, None]
    columns = {
        "region_id": np.array([[part.id] for part in parts]),
        "acronym": np.array([[part.acronym] for part in parts], object),
        "name": np.array([[part.name] for part in parts], object),
        "voxels": sizes[sizes > 0, None],
        "fitted_voxels": fitted_sizes.astype(int),
        "volume_share": shares(fitted_sizes),
        "sum": sums,
        "mean": _ratio(sums, fitted_sizes),
        "fraction": shares(sums),
        "localization": shares(squares),
    }
    if isinstance(maps, Fit):
        columns["correlation"] = _means(members, maps.correlation[:, picked])
        columns["residual"] = _means(members, maps.residual[:, None])
        columns["sum_residual"] = _means(members, maps.sum_residual[:, None])

    table = pd.DataFrame(
        {"type": np.repeat(np.array(wanted, object), len(parts))}
        | {name: np.broadcast_to(values, sums.shape).T.ravel() for name, values in columns.items()}
    )
    table["rank"] = rank_regions(table, annotation, "fraction")
    fit_side = maps.settings.hemisphere if isinstance(maps, Fit) else None
    sides = (hemisphere, fit_side, annotation.hemisphere)
    table["hemisphere"] = _EXTENTS[next((s for s in sides if s in ("left", "right")), "both")]
    return table


def rank_regions(table: pd.DataFrame, annotation: Annotation, by: str) -> "pd.Series[int]":
    """Rank each type's regions from 1, leaving out the root and those with nothing to rank."""
    root = annotation.regions.root
    ranked = table["region_id"] != (-1 if root is None else root.id)
    if by != "correlation":
        ranked &= table["sum"] > 0
    ranks = table[by].where(ranked).groupby(table["type"]).rank(ascending=False, method="first")
    return ranks.astype("Int64")


def annotation_for(maps: Fit | ArrayLike, annotation: Annotation | None) -> Annotation:
    """Return the given annotation, or else the fit's own."""
    if annotation is None and isinstance(maps, Fit):
        annotation = maps.atlas.annotation
    if annotation is None:
        raise InputError("Region statistics need an annotation, and none was given.")
    check_kind("annotation", annotation, Annotation, "read_annotation")
    return annotation


def membership(parts: Ints, counted: Bools, n_parts: int) -> csr_array:
    """Return the (parts, voxels) matrix that sums the counted voxels by part."""
    rows = np.flatnonzero(counted)
    return csr_array((np.ones(len(rows)), (parts[rows], rows)), shape=(n_parts, len(parts)))


def shares(values: Floats) -> Floats:
    """Divide each column by its sum. A column of zeros stays so."""
    totals = values.sum(axis=0)
    result: Floats = values / np.where(totals > 0, totals, 1)
    return result


@dataclass(frozen=True)
class _Voxels:
    types: Sequence[str]
    mask: Bools
    density: csr_array
    fitted: Bools


def _from_volumes(volumes: Floats, names: Sequence[str] | None, annotation: Annotation) -> _Voxels:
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
    return _Voxels(types, mask, csr_array(values.clip(min=0)), fitted)


def _ratio(sums: Floats, counts: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return sums / counts


def _means(members: csr_array, values: Floats) -> Floats:
    known = ~np.isnan(values)
    return _ratio(members @ np.where(known, values, 0), members @ known)
