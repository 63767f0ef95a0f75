"""Cells from a table or a DataFrame, with cells in rows or in columns."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cytoatlas.arrays import Bools, Floats
from cytoatlas.data.matrices import InMemory
from cytoatlas.data.source import Source
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import some
from cytoatlas.io.cell_files import Layout, Slot
from cytoatlas.io.frames import numbers_of_frame
from cytoatlas.io.genes import name_genes
from cytoatlas.io.headers import are_codes, name_covariates
from cytoatlas.io.numbers import NumberTable, read_numbers
from cytoatlas.io.sides import GenesIn, cells_are_columns

Parts = tuple[Layout, pd.DataFrame, Source]


def from_file(
    path: Path, genes_in: GenesIn, source: Source, runner: Runner, keep: Sequence[str] = ()
) -> Parts:
    """Read a table. Columns of words, those such as total_umi, and `keep` become annotations."""
    return _parts(read_numbers(path, runner, cells=True, keep=keep), genes_in, source, path.name)


def from_frame(
    frame: pd.DataFrame, genes_in: GenesIn, source: Source, keep: Sequence[str] = ()
) -> Parts:
    """Take a DataFrame as `from_file` takes a table."""
    return _parts(numbers_of_frame(frame, cells=True, keep=keep), genes_in, source, None)


def _parts(table: NumberTable, genes_in: GenesIn, source: Source, label: str | None) -> Parts:
    rows, columns, notes = table.row_labels, table.column_labels, table.notes
    if genes_in == "rows" or (
        genes_in == "auto" and cells_are_columns(rows, columns, table.corner, label)
    ):
        values, genes = table.values.T, partial(name_genes, rows, table.remarks)
        annotations = pd.DataFrame(index=columns)
    else:
        values, facts = table.values, {t: _typed(c) for t, c in table.remarks.items()}
        if (apart := _covariates_among(values, columns)).any():
            moved = {columns[i]: values[:, i].copy() for i in np.flatnonzero(apart)}
            values, columns = values.compress(~apart, axis=1), list(compress(columns, ~apart))
            notes += (f"Read as covariates, not genes: {some(moved, 20)}.",)
            facts |= moved
        genes, annotations = partial(name_genes, columns, {}), pd.DataFrame(facts, rows)
    layout = Layout({"X": Slot(partial(InMemory.of, values, source.label), genes)})
    return layout, annotations, replace(source, notes=notes)


def _covariates_among(values: Floats, titles: list[str]) -> Bools:
    """Find columns by their titles, and the few that hold measurements where all else is counts."""
    apart, sample = np.array(name_covariates(titles)), values[:: len(values) // 500 + 1]
    odd = ((sample < 0) | (sample > np.floor(sample))).mean(axis=0)
    measured = (odd > 0.25) & ~apart
    counts = ~(apart | measured)
    if not odd[counts].any() and np.count_nonzero(sample[:, counts].any(axis=0)) > measured.sum():
        apart |= measured
    return np.zeros_like(apart) if apart.all() else apart


def _typed(texts: list[str]) -> Any:
    column = pd.Series([text or None for text in texts], dtype=object)
    try:
        return (column if are_codes(texts) else pd.to_numeric(column)).to_numpy()
    except ValueError:
        return column.to_numpy()
