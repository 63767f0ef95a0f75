"""Find each cell's row in a table of covariates: by its name where the table has that."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype, is_integer_dtype

from cytoatlas.arrays import Ints
from cytoatlas.data.numbering import counts_up
from cytoatlas.errors import InputError, some
from cytoatlas.genemodels.variables import holds_numbers, level_name

_INDEX = "their row names"
_ID_TITLE = re.compile(
    r"(cell|spot|nucleus|object|obs|roi|sample)?(name|label|index|number)?s?|.*(id|barcode)s?|cb"
    r"|unnamed0"
)
_NEARLY_ALL = 0.9


def pair_rows(
    table: pd.DataFrame, cells: "pd.Index[Any] | None", count: int, *, has_index: bool
) -> tuple[Ints, str]:
    """Return the row of each of `count` cells, and a sentence on how it was found.

    Without `has_index`, a default index was made up for the table and so names no cell.
    """
    if cells is not None and cells.equals(pd.RangeIndex(count)) and cells.equals(table.index):
        cells = cells if any(_names_ids(str(title)) for title in table.columns) else None
    if cells is not None:
        names, in_order = _texts(cells), np.arange(count)
        unnamed = counts_up(names.tolist(), (0,))
        keys = [
            (float(names.isin(ids).mean()), title, ids) for title, ids in _keys(table, has_index)
        ]
        keys = [key for key in keys if _may_name(*key, names, table)]
        for _, title, ids in sorted(keys, key=lambda key: -key[0])[:1]:
            if ids.equals(names):
                return in_order, _paired("in order" if unnamed else f"by {title or _INDEX}")
            if not unnamed or len(table) == count:
                # Row numbers on one side may be older or newer than the other side's order.
                numbered = title in table.columns if unnamed else not title and _numbered(table)
                rows = _find(names, ids, title or _INDEX, numbered and len(table) == count)
                return rows, _paired(f"by {title or _INDEX}")
    if len(table) != count:
        raise InputError(
            f"The counts have {count:,} rows and the covariates {len(table):,}. Both need one row "
            "for each cell."
        )
    return np.arange(count), _paired("in order, as they share no names")


def _paired(how: str) -> str:
    return f"The covariates were paired with the cells {how}."


def _keys(table: pd.DataFrame, has_index: bool) -> Iterator[tuple[str, "pd.Index[str]"]]:
    """Yield the index and each column of ids, with its title. Row numbers come last."""
    index, numbered = (str(table.index.name or ""), _texts(table.index)), _numbered(table)
    if not numbered:
        yield index
    for title, column in table.items():
        whole = not is_float_dtype(column) or not (column.dropna() % 1).any()
        if whole and column.nunique() > _NEARLY_ALL * len(column):
            yield str(title), _texts(column)
    if numbered and (has_index or not isinstance(table.index, pd.RangeIndex)):
        yield index


def _may_name(
    share: float, title: str, ids: "pd.Index[str]", names: "pd.Index[str]", table: pd.DataFrame
) -> bool:
    """Tell ids, of which a `share` of the cells has one, from values that only resemble ids."""
    is_column = title in table.columns
    numbers = holds_numbers(table[[title]].iloc[:, 0] if is_column else table.index.to_series())
    titled = not is_column or _names_ids(title)
    if counts_up(names.tolist(), (0,)):  # the cells have no names, or their positions as names
        ascending = numbers and pd.to_numeric(ids.to_series(), "coerce").is_monotonic_increasing
        return titled and not ascending and (share >= _NEARLY_ALL if title else share == 1)
    if not titled:  # a column of ranks holds all small numbers
        return share >= _NEARLY_ALL and not _are_ranks(names) if numbers else share > 0
    if not title and numbers:
        return share == 1 if _numbered(table) else share > 0
    return share > 0 or not counts_up(ids.tolist())


def _names_ids(title: str) -> bool:
    return bool(_ID_TITLE.fullmatch(re.sub(r"[\W_]", "", title.casefold())))


def _find(names: "pd.Index[str]", ids: "pd.Index[str]", title: str, in_doubt: bool) -> Ints:
    if not ids.is_unique:
        raise InputError(
            f"Cells' names repeat in the covariates, so they cannot be matched by {title}: "
            f"{some(ids[ids.duplicated()], 3)}"
        )
    rows: Ints = ids.get_indexer(names)
    if (rows < 0).any():
        raise InputError(
            f"The covariates have no row for {(rows < 0).sum():,} of the {len(names):,} cells: "
            f"{some(names[rows < 0], 3)}. By {title}, their rows are {some(ids, 3)} Correct the "
            "names, or remove them to pair the rows in order."
        )
    if in_doubt:
        raise InputError(
            f"The cells are numbered {some(names, 3)} and the covariates {some(ids, 3)} (by "
            f"{title}), so rows could pair by number or in order. Give both the same order and "
            "numbers, or names that are not row numbers."
        )
    return rows


def _texts(values: Any) -> "pd.Index[str]":
    name = str if is_integer_dtype(values) else level_name
    return pd.Index(list(map(name, values.tolist())), dtype=object)


def _numbered(table: pd.DataFrame) -> bool:
    """Tell whether an index has no title, and only counts the rows."""
    index = table.index
    return not index.name and is_integer_dtype(index) and counts_up(_texts(index).tolist())


def _are_ranks(texts: "pd.Index[str]") -> bool:
    return all(text.isdecimal() and int(text) <= len(texts) for text in texts)
