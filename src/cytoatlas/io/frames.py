"""Take a DataFrame as a table of numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cytoatlas.errors import InputError
from cytoatlas.io.genes import SYMBOL_TITLES
from cytoatlas.io.headers import CELL_TITLES, TYPE_TITLES, describes_rows, is_total
from cytoatlas.io.numbers import NumberTable, left_out_notes
from cytoatlas.io.tables import plain_title


def numbers_of_frame(
    frame: pd.DataFrame, *, cells: bool = False, keep: Sequence[str] = ()
) -> NumberTable:
    """Split the columns as `read_numbers` does. Row numbers give way to a column of names."""
    titles = [str(title) for title in frame.columns]
    is_numeric = {kind: getattr(kind, "subtype", kind).kind in "fiub" for kind in set(frame.dtypes)}
    columns, remarks = [], {}
    for position, (title, kind) in enumerate(zip(titles, frame.dtypes, strict=True)):
        if is_numeric[kind] and title not in keep and not describes_rows(title, cells=cells):
            columns.append(position)
        else:
            remarks[title] = as_texts(frame.iloc[:, position])
            if pd.api.types.is_string_dtype(kind) and not describes_rows(title, cells=cells):
                _refuse_stray_text(title, remarks[title], keep)
    if not columns or not len(frame):
        raise InputError("The DataFrame has no column of numbers.")
    labels, corner = as_texts(frame.index), str(frame.index.name or "")
    if isinstance(frame.index, pd.RangeIndex):
        usual = (*(CELL_TITLES if cells else TYPE_TITLES), *SYMBOL_TITLES, "unnamed0")
        if named := [t for plain in usual for t in remarks if plain_title(t) == plain]:
            corner, labels = named[0], remarks[named[0]]
        elif not cells and titles[0] in remarks:
            corner, labels = titles[0], remarks[titles[0]]
    rows = [row for row, label in enumerate(labels) if not is_total(label)]
    left_out = [title for title in remarks if title != corner] + list(filter(is_total, labels))
    return NumberTable(
        frame.iloc[rows, columns].to_numpy(np.float64, copy=True, na_value=np.nan),
        [labels[row] for row in rows],
        [titles[column] for column in columns],
        corner,
        left_out_notes(left_out),
        {title: [texts[row] for row in rows] for title, texts in remarks.items()},
    )


def as_texts(values: "pd.Series[Any] | pd.Index[Any]") -> list[str]:
    """Return a column as text, with "" for what is missing."""
    pairs = zip(values.tolist(), pd.isna(values.to_numpy()).tolist(), strict=True)
    return ["" if missing else str(value).strip() for value, missing in pairs]


def _refuse_stray_text(title: str, texts: list[str], keep: Sequence[str]) -> None:
    """A column of numbers that pandas took for text would be lost without a word."""
    numbers = pd.to_numeric(pd.Series(texts[:1000]), errors="coerce").notna()
    named = plain_title(title) in (*SYMBOL_TITLES, *TYPE_TITLES, *CELL_TITLES) or title in keep
    if numbers.mean() > 0.5 and not named:
        raise InputError(f"The DataFrame's column {title!r} holds numbers as text. Convert it.")
