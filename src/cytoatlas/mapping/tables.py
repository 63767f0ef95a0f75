"""A mapping as tables and sentences."""

import re
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cytoatlas.arrays import Ints
from cytoatlas.data.atlas import Atlas
from cytoatlas.data.cells import Cells
from cytoatlas.data.groups import groupings
from cytoatlas.data.partition import Level, partition
from cytoatlas.errors import InputError, some
from cytoatlas.mapping.levels import LABELS, UNMAPPED

if TYPE_CHECKING:
    from cytoatlas.mapping.result import CellMapping

NO_VALUE = "(none)"
MOST_GROUPS = 10_000
_MOST_NUMBERED_GROUPS = 100
_PREFIX, _RESULTS = "mapped_", ("confidence", "division", "region", "score", "spread")
_GROUP_TITLE = re.compile(r"cluster|type|class|leiden|louvain|annot|^ident", re.I)


def cell_table(mapping: "CellMapping") -> pd.DataFrame:
    """Return a row per cell, under its name."""
    placed = mapping.placed
    positions = np.where(placed.voxel[:, None] < 0, np.nan, mapping.space.positions[placed.voxel])
    columns: dict[str, object] = {"voxel": placed.voxel}
    columns |= dict(zip(mapping.space.axes, positions.T, strict=True))
    if mapping.atlas.annotation is not None:
        columns["region"], columns["region_name"] = _regions(mapping, None)
        columns["division"] = _regions(mapping, "major")[0]
    columns |= {
        "score": placed.score,
        "spread": placed.spread,
        "confidence": pd.Categorical.from_codes(placed.level, pd.Index(LABELS), ordered=True),
        "n_voxels": placed.n_voxels,
    }
    return pd.DataFrame(columns, pd.Index(mapping.cells.names, name="cell"))


def joined(table: pd.DataFrame, obs: pd.DataFrame) -> pd.DataFrame:
    """Add a table's columns to a copy of `obs`: by position if the names are all the same."""
    if not isinstance(obs, pd.DataFrame):
        raise InputError(f"Join onto a table such as adata.obs, not a {type(obs).__name__}.")
    names = obs.index.map(str)
    if not names.equals(table.index):
        if not table.index.is_unique:
            raise InputError(
                "Cell names repeat, so the table must hold the mapped cells in their own order."
            )
        if not names.isin(table.index).any():
            raise InputError(f"None of the table's cells ({some(names, 3)}) was mapped.")
        table = table.reindex(names)
    return obs.assign(**{name: table[name].array for name in table.columns})


def annotation_names(mapping: "CellMapping") -> list[str]:
    """Return what cells can be grouped or coloured by: their annotations, then the results."""
    absent = ("division", "region") if mapping.atlas.annotation is None else ()
    results = [_PREFIX + name for name in _RESULTS if name not in absent]
    return list(dict.fromkeys([*map(str, mapping.cells.annotations.columns), *results]))


def check_annotation(cells: Cells, atlas: Atlas, name: str) -> None:
    """Refuse, ahead of the mapping, a name that its cells could not be coloured by."""
    column = _own_column(cells, atlas, name)
    if column is not None and not _measures(column):
        _as_groups(column, name)


def annotation_of(mapping: "CellMapping", name: str) -> "pd.Series[float]":
    """Return one of `annotation_names`.

    A result needs its prefix only if its name is taken. It comes before a column that an earlier
    mapping left in the cells' file.
    """
    own = _own_column(mapping.cells, mapping.atlas, name)
    return mapping.table()[name.removeprefix(_PREFIX)] if own is None else own


def usual_annotation(mapping: "CellMapping") -> str:
    """Return the annotation that looks most like cell types, or else the confidence."""
    own = mapping.cells.annotations
    ranked = groupings(own.loc[:, [bool(_GROUP_TITLE.search(str(name))) for name in own.columns]])
    usable = (name for name, sizes in ranked.items() if len(sizes) <= MOST_GROUPS)
    return next((name for name in usable if not is_measure(mapping, name)), "mapped_confidence")


def is_measure(mapping: "CellMapping", name: str) -> bool:
    """Tell an annotation that measures cells from one that names or numbers their groups."""
    return _measures(annotation_of(mapping, name))


def groups_of(mapping: "CellMapping", by: str) -> "pd.Categorical[str]":
    """Return an annotation as text."""
    return _as_groups(annotation_of(mapping, by), by)


def group_table(mapping: "CellMapping", by: str) -> pd.DataFrame:
    """Return each group's size, its shares by confidence, and its mapped cells' usual place."""
    table = mapping.table().reset_index(drop=True).assign(group=groups_of(mapping, by))
    counts = pd.crosstab(table["group"], table["confidence"], dropna=False)
    sizes, mapped = counts.sum(axis=1), table[mapping.placed.level != UNMAPPED]
    result = pd.DataFrame({"cells": sizes} | {name: counts[name] / sizes for name in LABELS})
    result["median_spread"] = mapped.groupby("group", observed=False)["spread"].median()
    for column in ("division", "region"):
        if column in table:
            tally = mapped.groupby(["group", column], observed=True).size()
            top = tally.sort_values(kind="stable").groupby(level=0, observed=True).tail(1)
            result[column] = top.reset_index(level=1)[column].astype(object)
            result[f"{column}_share"] = top.droplevel(1) / (sizes - counts["unmapped"])
    return result.set_axis(pd.Index(list(result.index), name="group" if by in result else by))


def saved_tables(mapping: "CellMapping") -> dict[str, pd.DataFrame]:
    """Return the cells, the levels and the genes, by file name."""
    genes = mapping.match.table().rename(columns={"panel_gene": "cell_gene"}).set_index("gene")
    used = mapping.binary.table().assign(mean_count=mapping.scoring.means)
    tables = {"": mapping.table(), "_levels": mapping.levels, "_genes": genes.join(used)}
    marks = {"data": "simulated"} if mapping.simulated else {}
    return {f"{mapping.kind}{end}.csv": table.assign(**marks) for end, table in tables.items()}


def summary(mapping: "CellMapping") -> str:
    """Say how many cells reached each level."""
    counts = np.bincount(mapping.placed.level, minlength=len(LABELS))
    reached = ", ".join(f"{count:,} {label}" for count, label in zip(counts, LABELS, strict=True))
    return (
        f"{len(mapping.cells):,} cells on {mapping.atlas.n_voxels:,} voxels, by "
        f"{len(mapping.genes):,} genes ({mapping.settings.method}"
        f"{', simulated data' * mapping.simulated}): {reached}"
    )


def describe(mapping: "CellMapping") -> list[str]:
    """Return sentences on the outcome, and on what was assumed or left out."""
    binary, rates = mapping.binary, mapping.levels["null_rate"]
    lines = [
        f"{summary(mapping)}.",
        f"Of {len(mapping.null):,} shuffled cells, {rates['high']:.0%} reach high, "
        f"{rates['medium']:.0%} at least medium and {rates['low']:.0%} at least low.",
        str(mapping.match).replace("in the panel", "in the cells"),
    ]
    if mapping.settings.method == "likelihood":
        lines.append("Cells much like the mean of all get less confidence, whatever their score.")
    if graded := np.count_nonzero(~binary.are_given):
        lines.append(
            f"{graded:,} genes were binarised; the median one is on in "
            f"{np.median(binary.shares[~binary.are_given]):.0%} of the voxels."
        )
    if empty := np.count_nonzero(mapping.placed.voxel < 0):
        lines.append(
            f"Cells with no count above {mapping.settings.threshold:g} in any shared gene have "
            f"no position ({empty:,})."
        )
    if left_out := np.count_nonzero(~binary.eligible):
        lines.append(f"Voxels with under half of the genes measured take no cell ({left_out:,}).")
    if len(set(mapping.cells.names)) < len(mapping.cells):
        lines.append("Some cell names repeat. Every cell has its own row, in the file's order.")
    return [*lines, *mapping.cells.source.notes, *mapping.atlas.source.notes]


def _own_column(cells: Cells, atlas: Atlas, name: str) -> "pd.Series[float] | None":
    """Return the cells' annotation of this name, or None if it names a result."""
    own, result = list(map(str, cells.annotations.columns)), str(name).removeprefix(_PREFIX)
    if name in own and (result == name or result not in _RESULTS):
        return cells.annotations.iloc[:, own.index(name)]
    if result not in _RESULTS:
        raise InputError(
            f"The cells have no annotation {name!r}. Choose from: {some([*own, *_RESULTS], 30)}."
        )
    if result in ("division", "region") and atlas.annotation is None:
        raise InputError(f"The atlas has no annotation, so cells have no {result}.")
    return None


def _measures(column: "pd.Series[float]") -> bool:
    if not pd.api.types.is_numeric_dtype(column) or pd.api.types.is_bool_dtype(column):
        return False
    return column.nunique() > _MOST_NUMBERED_GROUPS or bool((column.dropna() % 1).any())


def _as_groups(column: "pd.Series[float]", by: str) -> "pd.Categorical[str]":
    groups = pd.Categorical(column).remove_unused_categories()
    if len(groups.categories) > MOST_GROUPS:
        raise InputError(f"{by} has over {MOST_GROUPS:,} different values, too many for groups.")
    names = np.array([*map(str, groups.categories), NO_VALUE], object)
    order = dict.fromkeys(names if groups.isna().any() else names[:-1])
    return pd.Categorical(names[groups.codes], list(order))


def _regions(mapping: "CellMapping", level: Level) -> list["pd.Categorical[str]"]:
    """Return the acronym and the name of each cell's region."""
    assert mapping.atlas.annotation is not None
    cut, voxels = partition(mapping.atlas.annotation, level), mapping.placed.voxel
    parts: Ints = np.where(voxels < 0, -1, cut.index[mapping.atlas.mask][voxels])
    texts = [part.acronym for part in cut.parts], [part.name for part in cut.parts]
    return [pd.Categorical(np.array([*names, None], object)[parts]) for names in texts]
