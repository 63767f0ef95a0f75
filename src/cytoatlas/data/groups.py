"""Groups of cells: which columns name them, and which columns are coarser levels of them."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cytoatlas.arrays import Ints
from cytoatlas.data.panel import MAX_TYPES
from cytoatlas.errors import InputError, some

# Titles of columns that hold types, the likeliest first.
_TYPE_TITLES = [
    re.compile(pattern, re.I)
    for pattern in (
        r"^(cell[\W_]?types?|cluster[\W_]?(name|label)?|annotation)$",
        r"^(?!.*(_id|colou?r|score|prob|order))(.*(cell.?type|class|supertype|annot|clusters?$))",
        r"leiden|louvain|cluster|type|label|^ident",
    )
]
_LEVEL = re.compile(
    r"class|supertype|supercluster|taxonomy|level|division|family|lineage|neighbou?rhood"
    r"|cell.?type|broad|coarse|major",
    re.I,
)
_NOT_A_LEVEL = re.compile(r"[\W_]id$|colou?r|order", re.I)


class Groups(NamedTuple):
    """Each cell's position in `names`, or -1 for a cell with no group. No group is empty."""

    codes: Ints
    names: list[str]
    sizes: list[int]


def groups_of(column: "pd.Series[Any]") -> Groups:
    """Group by a column, in the order of its categories or else sorted. "NA" is a name."""
    if column.dtype == object:
        column = column.map(str, na_action="ignore")
    codes, values = pd.factorize(column, sort=True)
    names = [_name(value) for value in values]
    kept = [name for name in dict.fromkeys(names) if name not in ("", "nan")]
    position = {name: i for i, name in enumerate(kept)}
    codes = np.array([position.get(name, -1) for name in names] + [-1])[codes]
    return Groups(codes, kept, np.bincount(codes + 1, minlength=1)[1:].tolist())


def groupings(annotations: pd.DataFrame) -> dict[str, dict[str, int]]:
    """Return the cells per group for each column that may hold types, the likeliest first."""
    found = {}
    for title, column in annotations.items():
        if column.dtype.kind == "f" and (column.dropna() % 1 != 0).any():
            continue
        if not 0 < (count := column.nunique()) <= MAX_TYPES:
            continue
        rank = next((i for i, t in enumerate(_TYPE_TITLES) if t.search(str(title))), None)
        is_number = column.dtype.kind in "fiub"
        if rank is None and count > (100 if is_number else max(100, len(column) // 2)):
            continue
        groups = groups_of(column)
        order = (count == 1, len(_TYPE_TITLES) if rank is None else rank, is_number)
        found[str(title)] = order, dict(zip(groups.names, groups.sizes, strict=True))
    return {title: found[title][1] for title in sorted(found, key=lambda title: found[title][0])}


def find_column(annotations: pd.DataFrame, title: str | None, label: str) -> "pd.Series[Any]":
    """Return a column, or say which ones there are."""
    titles = [str(column) for column in annotations.columns]
    if title in titles:
        return annotations.iloc[:, titles.index(title)]
    offered = [f"{name} ({len(sizes):,} groups)" for name, sizes in groupings(annotations).items()]
    columns = f"Its columns are: {some(offered or titles, 20)}." if titles else "It has no columns."
    if title is None:
        raise InputError(
            f"{label} holds cells, so set groupby to the column of their types. {columns}"
        )
    close = [f"Did you mean {name!r}? " for name in get_close_matches(title, titles, 1)]
    raise InputError(f"{label} has no column {title!r}. {''.join(close)}{columns}")


def coarser_levels(
    annotations: pd.DataFrame, groups: Groups, titles: Sequence[str] | None, label: str
) -> dict[str, tuple[str, ...]]:
    """Return each group's name at the levels in `titles`, which must hold whole groups.

    By default these are the columns that do so and are titled like a class, coarsest first.
    A tenth of the groups may straddle, as "unassigned" does. Those stand alone at that level.
    """
    likely = [
        str(title)
        for title, column in annotations.items()
        if _LEVEL.search(str(title)) and not _NOT_A_LEVEL.search(str(title))
        if column.dtype.kind not in "fiub"
    ]
    levels = {}
    for title in likely if titles is None else titles:
        level = groups_of(find_column(annotations, title, label))
        known = (groups.codes >= 0) & (level.codes >= 0)
        parents = np.full(len(groups.names), -1)
        parents[groups.codes[known]] = level.codes[known]
        is_stray = parents[groups.codes[known]] != level.codes[known]
        strays = np.unique(groups.codes[known][is_stray])
        parents[strays] = -1
        nests = len(strays) <= len(groups.names) // 10
        if titles is not None and not nests:
            raise InputError(
                f"{label}: {title!r} is not a coarser level, since the cells of "
                f"{groups.names[strays[0]]!r} fall in several of its groups."
            )
        if titles is not None or (nests and 1 < len(level.names) < len(groups.names)):
            pairs = zip(parents, groups.names, strict=True)
            levels[title] = tuple(level.names[p] if p >= 0 else name for p, name in pairs)
    return levels if titles else dict(sorted(levels.items(), key=lambda item: len(set(item[1]))))


def _name(value: object) -> str:
    is_whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(value).removesuffix(".0") if is_whole else str(value).strip()
