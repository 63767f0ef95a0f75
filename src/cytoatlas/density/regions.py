"""Sum maps over the regions of a partition."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cytoatlas.arrays import Floats
from cytoatlas.data.annotation import Annotation, RegionKeys
from cytoatlas.data.grid import Hemisphere
from cytoatlas.data.panel import type_position
from cytoatlas.data.partition import Level, partition
from cytoatlas.data.resample import on_grid
from cytoatlas.density.label_sums import sums_of_fit, sums_of_volumes
from cytoatlas.density.result import Fit
from cytoatlas.errors import InputError, check_choice, check_kind

_on_grid = lru_cache(maxsize=2)(on_grid)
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
    annotation.require_side(hemisphere or "both")
    check_choice("hemisphere", hemisphere or "both", _EXTENTS)
    if isinstance(maps, Fit):
        by_label = sums_of_fit(maps, annotation)
    else:
        by_label = sums_of_volumes(np.asarray(maps), names, annotation)
    cut = partition(annotation, level)
    groups = cut.of_label
    if within is not None:
        groups = np.where(
            np.isin(annotation.label_ids, annotation.labels_under(within)), groups, -1
        )
    picked = None if types is None else [type_position(t, by_label.types) for t in types]
    sums = by_label.by_group(groups, len(cut.parts), hemisphere or "both", picked)
    occupied = np.flatnonzero(sums["voxels"])
    if not occupied.size:
        raise InputError(f"{annotation.source.label} has no voxel in that region and hemisphere.")

    parts = [cut.parts[position] for position in occupied]
    columns = {
        "region_id": np.array([[part.id] for part in parts]),
        "acronym": np.array([[part.acronym] for part in parts], object),
        "name": np.array([[part.name] for part in parts], object),
    } | _statistics({name: values[occupied] for name, values in sums.items()})
    listed = np.array(by_label.types, object)[slice(None) if picked is None else picked]
    shape = len(parts), len(listed)
    table = pd.DataFrame(
        {"type": np.repeat(listed, len(parts))}
        | {name: np.broadcast_to(values, shape).T.ravel() for name, values in columns.items()}
    )
    table["rank"] = rank_regions(table, annotation, "fraction")
    fit_side = maps.settings.hemisphere if isinstance(maps, Fit) else None
    sides = (hemisphere, fit_side, annotation.hemisphere)
    table["hemisphere"] = _EXTENTS[next((s for s in sides if s in ("left", "right")), "both")]
    return table


def types_in_region(
    fit: Fit,
    region: RegionKeys,
    annotation: Annotation | None = None,
    *,
    hemisphere: Hemisphere | None = None,
) -> pd.DataFrame:
    """Rank the types in a region with its subregions, by their ``proportion`` of its density.

    The other columns are as in `region_table`.
    """
    annotation = annotation_for(fit, annotation)
    check_choice("hemisphere", hemisphere or "both", _EXTENTS)
    table = types_in_labels(fit, annotation, annotation.labels_under(region), hemisphere or "both")
    return table.sort_values("proportion", ascending=False, kind="stable")


def types_in_labels(
    fit: Fit, annotation: Annotation, label_ids: Sequence[int], hemisphere: Hemisphere
) -> pd.DataFrame:
    """Give each type's statistics in the voxels with these labels, in the order of the types."""
    groups = np.where(np.isin(annotation.label_ids, label_ids), 1, 0)
    sums = sums_of_fit(fit, annotation).by_group(groups, 2, hemisphere)
    here = {name: values[1] for name, values in _statistics(sums).items()}
    columns = {"proportion": shares(here["sum"])} | here
    if not here["fitted_voxels"].any():  # which is not zero
        columns |= dict.fromkeys(
            ("proportion", "sum", "fraction", "localization"), np.full(1, np.nan)
        )
    index = pd.Index(fit.types, name="type")
    return pd.DataFrame({n: np.broadcast_to(v, len(index)) for n, v in columns.items()}, index)


def rank_regions(table: pd.DataFrame, annotation: Annotation, by: str) -> "pd.Series[int]":
    """Rank each type's regions from 1, leaving out the root and those with nothing to rank."""
    root = annotation.regions.root
    ranked = table["region_id"] != (-1 if root is None else root.id)
    if by != "correlation":
        ranked &= table["sum"] > 0
    ranks = table[by].where(ranked).groupby(table["type"]).rank(ascending=False, method="first")
    return ranks.astype("Int64")


def annotation_for(maps: Fit | ArrayLike, annotation: Annotation | None) -> Annotation:
    """Return the given annotation, on the fit's grid, or else the fit's own."""
    if annotation is None and isinstance(maps, Fit):
        annotation = maps.atlas.annotation
    if annotation is None:
        raise InputError("Region statistics need an annotation, and none was given.")
    check_kind("annotation", annotation, Annotation, "read_annotation")
    return _on_grid(annotation, maps.atlas.grid, "the fit") if isinstance(maps, Fit) else annotation


def shares(values: Floats) -> Floats:
    """Divide each column by its sum. A column of zeros stays so."""
    totals = values.sum(axis=0)
    result: Floats = values / np.where(totals > 0, totals, 1)
    return result


def _statistics(sums: dict[str, Floats]) -> dict[str, NDArray[Any]]:
    """Turn sums by (region, type) into the table's columns."""
    with np.errstate(invalid="ignore"):
        return {
            "voxels": sums["voxels"].astype(int),
            "fitted_voxels": sums["fitted_voxels"].astype(int),
            "volume_share": shares(sums["fitted_voxels"]),
            "sum": sums["sum"],
            "mean": sums["sum"] / sums["fitted_voxels"],
            "fraction": shares(sums["sum"]),
            "localization": shares(sums["squares"]),
        } | {name: sums[name] / sums[f"{name} count"] for name in sums if f"{name} count" in sums}
