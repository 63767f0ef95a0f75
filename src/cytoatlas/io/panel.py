"""Read a table of cell-type means."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, get_args

import numpy as np

from cytoatlas.data.panel import Panel
from cytoatlas.data.scale import Scale
from cytoatlas.density.problem import MIN_GENES
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, check_choice
from cytoatlas.io.files import PathLike, as_path, source_of
from cytoatlas.io.genes import SYMBOL_TITLES
from cytoatlas.io.numbers import TYPE_TITLES, NumberTable, read_numbers
from cytoatlas.io.tables import plain_title

GenesIn = Literal["auto", "rows", "columns"]

_SYMBOL = re.compile(r"(?=.*[A-Za-z])[A-Za-z0-9][A-Za-z0-9.-]{0,19}")


def read_panel(
    path: PathLike,
    *,
    scale: Scale = "auto",
    genes_in: GenesIn = "auto",
    runner: Runner | None = None,
) -> Panel:
    """Read each type's mean expression from CSV or TSV, plain or gzipped.

    Parameters
    ----------
    scale
        "counts" become log2(1 + CPM), and "log" values stay as they are. "auto" judges by
        the whole table. The choice is in ``panel.scale`` and ``panel.source.notes``.
    genes_in
        Whether each gene is a row or a column. "auto" judges by the labels and the shape.
    """
    check_choice("genes_in", genes_in, get_args(GenesIn))
    path = as_path(path)
    source = replace(source_of(panel=path), options={"scale": scale, "genes_in": genes_in})
    table = read_numbers(path, runner or Runner())
    if genes_in == "rows" or (genes_in == "auto" and _genes_are_rows(table)):
        means, types, genes = table.values.T, table.column_labels, table.row_labels
    else:
        means, types, genes = table.values, table.row_labels, table.column_labels
    if "" in types:
        raise InputError(f"{path.name}: type number {types.index('') + 1} has no name.")
    # Genes with no symbol match nothing, but their counts belong to the total.
    genes = [gene or f"(unnamed {position + 1})" for position, gene in enumerate(genes)]
    return Panel.from_means(means, types, genes, scale, replace(source, notes=table.notes))


def _genes_are_rows(table: NumberTable) -> bool:
    """The longer side holds the genes, unless either side could and the labels say otherwise."""
    rows, columns = table.row_labels, table.column_labels
    shorter, longer = sorted((len(rows), len(columns)))
    if shorter >= MIN_GENES and longer < 10_000:
        lead = _share_of_symbols(rows) - _share_of_symbols(columns)
        if abs(lead) > 0.5:
            return lead > 0
        if (corner := plain_title(table.corner)) in TYPE_TITLES + SYMBOL_TITLES:
            return corner in SYMBOL_TITLES
    return len(rows) >= len(columns)


def _share_of_symbols(labels: Sequence[str]) -> float:
    return float(np.mean([bool(_SYMBOL.fullmatch(label)) for label in labels[:1000]]))
