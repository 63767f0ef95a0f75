"""Cells from a table or a DataFrame, with cells in rows or in columns."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from cytoatlas.data.matrices import InMemory
from cytoatlas.data.source import Source
from cytoatlas.engine.runner import Runner
from cytoatlas.io.cell_files import Layout, Slot
from cytoatlas.io.frames import numbers_of_frame
from cytoatlas.io.genes import name_genes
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
    rows, columns = table.row_labels, table.column_labels
    if genes_in == "rows" or (
        genes_in == "auto" and cells_are_columns(rows, columns, table.corner, label)
    ):
        values, genes = table.values.T, partial(name_genes, rows, table.remarks)
        annotations = pd.DataFrame(index=columns)
    else:
        values, genes = table.values, partial(name_genes, columns, {})
        annotations = pd.DataFrame({t: _typed(c) for t, c in table.remarks.items()}, rows)
    layout = Layout({"X": Slot(partial(InMemory.of, values, source.label), genes)})
    return layout, annotations, replace(source, notes=table.notes)


def _typed(texts: list[str]) -> Any:
    column = pd.Series([text or None for text in texts], dtype=object)
    try:
        return pd.to_numeric(column).to_numpy()
    except ValueError:
        return column.to_numpy()
