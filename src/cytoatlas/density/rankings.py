"""Rankings drawn from the region table: top regions, and regions of origin."""

from collections.abc import Mapping
from typing import Literal, get_args

import numpy as np
import pandas as pd

from cytoatlas.data.annotation import Annotation
from cytoatlas.data.partition import Level
from cytoatlas.density.regions import annotation_for, rank_regions, region_table, shares
from cytoatlas.density.result import Fit
from cytoatlas.errors import InputError, check_choice

Measure = Literal["fraction", "mean", "localization", "correlation"]


def top_regions(
    fit: Fit,
    annotation: Annotation | None = None,
    *,
    level: Level = "major",
    by: Measure = "fraction",
) -> pd.DataFrame:
    """Return each type's first row of the region table, indexed by type.

    The root is never a top region, and a type with no density has a row of missing values.
    """
    annotation = annotation_for(fit, annotation)
    return _top(region_table(fit, annotation, level=level), annotation, by)


def types_by_region(
    fit: Fit,
    annotation: Annotation | None = None,
    *,
    level: Level = "major",
    by: Measure = "localization",
) -> dict[str, list[str]]:
    """Group the types by the acronym of their top region (paper II, Eq. 38)."""
    top = top_regions(fit, annotation, level=level, by=by)
    return {str(acronym): list(rows.index) for acronym, rows in top.groupby("acronym", sort=False)}


def type_table(
    fit: Fit, annotation: Annotation | None = None, *, level: Level = "major"
) -> pd.DataFrame:
    """Sum each type up in one row, indexed by type.

    ``share`` is the type's share of all density (Eq. 36), and ``voxels`` counts where it has
    any. The top regions are added where there is an annotation.
    """
    twins = twins_by_type(fit)
    table = pd.DataFrame(
        {
            "share": shares(fit.density.astype(np.float64).sum(axis=0)),
            "voxels": fit.voxel_counts,
            "indistinguishable_from": [twins.get(name, "") for name in fit.types],
        },
        index=pd.Index(fit.types, name="type"),
    )
    if annotation := annotation or fit.atlas.annotation:
        regions = region_table(fit, annotation, level=level)
        top = _top(regions, annotation, "fraction")
        table["top_region"], table["top_region_name"] = top["acronym"], top["name"]
        table["top_fraction"] = top["fraction"]
        table["top_region_by_correlation"] = _top(regions, annotation, "correlation")["acronym"]
        table["hemisphere"] = regions["hemisphere"].iloc[0]
    return table


def twins_by_type(fit: Fit) -> dict[str, str]:
    """For each type that cannot be told from others, name those others."""
    return {
        name: "; ".join(other for other in group if other != name)
        for group in fit.indistinguishable
        for name in group
    }


def origin_ranks(
    fit: Fit,
    origins: Mapping[str, str | int],
    annotation: Annotation | None = None,
    *,
    level: Level = "major",
) -> pd.DataFrame:
    """Rank the region that each type was taken from, by density and by correlation (I 3.3).

    Parameters
    ----------
    origins
        A region for each type of interest. One below the level counts as the part it lies in.
    """
    annotation = annotation_for(fit, annotation)
    table = region_table(fit, annotation, level=level)
    table["rank_by_correlation"] = rank_regions(table, annotation, "correlation")
    table = table.rename(columns={"rank": "rank_by_density"}).set_index(["type", "region_id"])
    rows = []
    for cell_type, key in origins.items():
        name, origin = fit.types[fit.type_index(cell_type)], annotation.regions.find(key)
        lineage = annotation.regions.lineage(origin.id)
        found = [(name, i) for i in lineage[1:] or lineage if (name, i) in table.index]
        if not found:
            raise InputError(f"{origin.acronym}, the origin of {name}, is in no part of the level.")
        rows.append(found[-1])
    columns = ["acronym", "name", "fraction", "rank_by_density", "correlation"]
    return table.loc[rows][[*columns, "rank_by_correlation"]].reset_index("region_id")


def known_origins(fit: Fit) -> dict[str, str]:
    """Return the panel's own regions of origin, as far as the fit's annotation has them."""
    if (annotation := fit.atlas.annotation) is None:
        return {}
    labelled = {
        i for label in annotation.label_ids.tolist() for i in annotation.regions.lineage(label)
    }
    acronyms = {annotation.regions[i].acronym for i in labelled}
    return {name: origin for name, origin in fit.panel.origins.items() if origin in acronyms}


def _top(table: pd.DataFrame, annotation: Annotation, by: Measure) -> pd.DataFrame:
    check_choice("by", by, get_args(Measure))
    first = rank_regions(table, annotation, by).eq(1).fillna(False)
    top = table[first].drop(columns="rank").astype({"region_id": "Int64"}).set_index("type")
    return top.reindex(pd.Index(table["type"].unique(), name="type"))
