"""Read a panel: a table of cell-type means, or cells with their groups."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

from cytoatlas.data.panel import Panel, Tissue, as_taxonomy, as_tissue
from cytoatlas.data.scale import Scale, row_of_ids
from cytoatlas.data.source import Source
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, check_choice, some
from cytoatlas.io.cells import is_cell_file, open_cells
from cytoatlas.io.files import as_path, source_of
from cytoatlas.io.genes import name_genes
from cytoatlas.io.headers import counts_cells
from cytoatlas.io.numbers import NumberTable, read_numbers
from cytoatlas.io.sides import GenesIn as GenesIn
from cytoatlas.io.sides import genes_are_rows, holds_cells
from cytoatlas.io.taxonomy import levels_of_table, read_taxonomy

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".gz")


def read_panel(
    path: Any,
    *,
    groupby: str | None = None,
    layer: str | None = None,
    scale: Scale = "auto",
    genes_in: GenesIn = "auto",
    tissue: Tissue = None,
    taxonomy: Any = None,
    runner: Runner | None = None,
) -> Panel:
    """Read each type's mean expression from a table, or average it from cells.

    Parameters
    ----------
    path
        Means as CSV, TSV, xlsx or a DataFrame; or cells as anything that `read_cells` takes.
    groupby
        For cells: the column that holds their types.
    layer
        For cells: "X", "raw" or the name of a layer. By default the values decide.
    scale
        "counts" become log2(1 + CPM). Means that are "log2", "ln", "log10" or just "log" stay as
        they are. "auto" judges by the values, and says how in ``panel.source.notes``.
    genes_in
        For a table: whether each gene is a row or a column. "auto" judges by labels and shape.
    tissue
        The regions that the cells came from: one, a list, or text with commas.
    taxonomy
        Coarser levels of the types: a table or DataFrame with a row per type and a column per
        level, or for cells the names of columns. By default, columns such as class and subclass.
    """
    check_choice("scale", scale, get_args(Scale))
    check_choice("genes_in", genes_in, get_args(GenesIn))
    runner, regions, levels = runner or Runner(), as_tissue(tissue), _column_names(taxonomy)
    is_path = isinstance(path, str | os.PathLike)
    source = source_of(panel=path) if is_path else Source("the DataFrame")
    groupby = None if groupby is None else str(groupby)
    if groupby is None and (not is_cell_file(path) if is_path else _is_frame(path)):
        if layer is not None or levels:
            option = "layer" if layer is not None else "taxonomy"
            raise InputError(
                f"{source.label} is read as a table of means, so {option} cannot name a part of "
                "it. For a table of cells, set groupby."
            )
        panel = _panel_of_table(_read_table(path, runner), scale, genes_in, source)
    else:
        from cytoatlas.io.cell_panel import panel_of_cells

        keep = [title for title in (groupby, *(levels or ())) if title is not None]
        cells = open_cells(path, layer, scale, genes_in, runner, keep, for_means=True)
        columns = levels if levels is not None or taxonomy is None else []
        panel = panel_of_cells(cells, groupby, columns, scale, runner)

    recorded: Any = levels
    if levels is None and taxonomy is not None:
        panel = replace(panel, taxonomy=_read_levels(taxonomy, panel.types))
        is_file = isinstance(taxonomy, str | os.PathLike)
        listed = {level: list(groups) for level, groups in panel.taxonomy.items()}
        recorded = str(as_path(taxonomy)) if is_file else listed
    options = {"groupby": groupby, "layer": layer, "scale": scale, "genes_in": genes_in}
    origin = {"files": source.files, "stamps": source.stamps} if is_path else {}
    changes: dict[str, Any] = {"options": options | {"taxonomy": recorded}, **origin}
    return replace(panel, tissue=regions, source=replace(panel.source, **changes))


def _is_frame(value: object) -> bool:
    import pandas as pd

    return isinstance(value, pd.DataFrame)


def _read_table(path: Any, runner: Runner) -> NumberTable:
    if isinstance(path, str | os.PathLike):
        return read_numbers(as_path(path), runner)
    from cytoatlas.io.frames import numbers_of_frame

    return numbers_of_frame(path)


def _panel_of_table(table: NumberTable, scale: Scale, genes_in: GenesIn, source: Source) -> Panel:
    if genes_in == "auto" and holds_cells(table):
        raise InputError(
            f"{source.label} holds cells, so set groupby to the column of their types. Its columns "
            f"beside the genes are: {some(table.remarks, 20) or 'none'}."
        )
    rows, columns, sizes = table.row_labels, table.column_labels, list[str]()
    if genes_in == "rows" or (genes_in == "auto" and genes_are_rows(rows, columns, table.corner)):
        means, types, genes = table.values.T, columns, name_genes(rows, table.remarks)
    else:
        means, types, genes = table.values, rows, name_genes(columns, {})
        sizes = next((texts for title, texts in table.remarks.items() if counts_cells(title)), [])
    if "" in types:
        raise InputError(f"{source.label}: type number {types.index('') + 1} has no name.")
    if (row := row_of_ids(means)) is not None:
        raise InputError(
            f"{source.label}: {types[row]!r} has another whole number for each gene, so it seems "
            "to hold ids or positions. Remove it, or title it entrez_id."
        )
    source = replace(source, notes=table.notes, gene_ids=genes.ids)
    panel = Panel.from_means(means, types, genes.symbols, scale, source)
    return panel.with_cell_counts(list(map(int, sizes)) if all(map(str.isdecimal, sizes)) else [])


def _column_names(taxonomy: Any) -> list[str] | None:
    """Return the columns that `taxonomy` names, or None if it is a table or not given."""
    if isinstance(taxonomy, str):
        if taxonomy.lower().endswith(_TABLE_SUFFIXES) or os.path.isfile(taxonomy):  # noqa: PTH113
            return None
        return [name.strip() for name in taxonomy.split(",") if name.strip()]
    return [str(name) for name in taxonomy] if isinstance(taxonomy, list | tuple) else None


def _read_levels(taxonomy: Any, types: Sequence[str]) -> Mapping[str, Sequence[str]]:
    if isinstance(taxonomy, str | os.PathLike):
        return read_taxonomy(as_path(taxonomy), types)
    if not _is_frame(taxonomy):
        return as_taxonomy(taxonomy, types)
    from cytoatlas.io.frames import as_texts

    columns = [(str(title), as_texts(column)) for title, column in taxonomy.items()]
    return levels_of_table([*columns, ("", as_texts(taxonomy.index))], types, "The taxonomy")
