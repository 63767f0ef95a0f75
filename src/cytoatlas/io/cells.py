"""Read the counts of single cells: .h5ad, loom, a table, an AnnData or a DataFrame."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from cytoatlas.data.scale import Scale
from cytoatlas.data.source import Source
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, check_choice
from cytoatlas.io.files import PathLike, as_path, reading, source_of
from cytoatlas.io.sides import GenesIn

if TYPE_CHECKING:
    import pandas as pd

    from cytoatlas.data.cells import Cells
    from cytoatlas.io.cell_files import Layout

_HDF5 = b"\x89HDF\r\n\x1a\n"
_SUFFIXES = (".h5ad", ".loom", ".h5")


def read_cells(
    cells: Any,
    *,
    layer: str | None = None,
    scale: Scale = "auto",
    genes_in: GenesIn = "auto",
    runner: Runner | None = None,
) -> "Cells":
    """Open cells from an .h5ad, loom or table file, an AnnData or a DataFrame.

    Counts are found by their values among X, the layers and raw. Without counts, logarithms
    are undone cell by cell. ``cells.source.notes`` says what was used.

    Parameters
    ----------
    layer
        The matrix to use: "X", "raw" or the name of a layer.
    scale
        "counts", "log", or with its base "log2", "ln" or "log10", where "auto" judges wrongly.
    genes_in
        For a table: whether each gene is a row or a column.
    """
    return open_cells(cells, layer, scale, genes_in, runner or Runner())


def open_cells(
    cells: Any,
    layer: str | None,
    scale: Scale,
    genes_in: GenesIn,
    runner: Runner,
    keep: Sequence[str] = (),
    *,
    for_means: bool = False,
) -> "Cells":
    """Do what `read_cells` does.

    Parameters
    ----------
    keep
        A table's columns that are annotations, even if they hold numbers.
    for_means
        Whether only means are needed, for which many genes matter more than whole counts.
    """
    import pandas as pd

    from cytoatlas.data.cells import Cells
    from cytoatlas.io import cell_files, cell_tables, hdf5

    check_choice("scale", scale, get_args(Scale))
    check_choice("genes_in", genes_in, get_args(GenesIn))
    options = {"layer": layer, "scale": scale, "genes_in": genes_in}
    if isinstance(cells, Cells):
        if layer is not None or scale != "auto":
            raise InputError("These cells are read already. Give layer and scale to read_cells.")
        return cells
    if isinstance(cells, pd.DataFrame):
        source = Source("the DataFrame", options=options)
        return _assemble(*cell_tables.from_frame(cells, genes_in, source, keep), runner)
    if is_anndata(cells):
        source = Source("the AnnData", options=options)
        layout = cell_files.layout_of_anndata(cells, source.label)
        return _assemble(layout, cells.obs.copy(), source, runner, for_means)
    if not isinstance(cells, str | os.PathLike):
        raise InputError(
            f"Cells come from a file, an AnnData or a DataFrame, not a {type(cells).__name__}. "
            "For arrays, use ca.Cells.from_matrix."
        )
    path = as_path(cells)
    source = replace(source_of(cells=path), options=options)
    if not is_cell_file(path):
        return _assemble(*cell_tables.from_file(path, genes_in, source, runner, keep), runner)
    with hdf5.opened(_hdf5_path(path)) as file:
        annotations = cell_files.read_annotations(file, path.name)
        layout = cell_files.layout_of_file(file, path)
        return _assemble(layout, annotations, source, runner, for_means)


def is_cell_file(path: PathLike) -> bool:
    """Tell an .h5ad or loom file from a table, by its name or its first bytes."""
    return Path(path).suffix.lower() in _SUFFIXES or _starts_as_hdf5(as_path(path))


def is_anndata(value: object) -> bool:
    """Recognise an AnnData, without the slow import of its package."""
    return any(kind.__name__ == "AnnData" for kind in type(value).__mro__)


def read_groupings(path: PathLike) -> dict[str, dict[str, int]]:
    """Return the cells per group for each column that may hold types, the likeliest first.

    It reads no matrix, so it is quick on any .h5ad or loom file.
    """
    from cytoatlas.data.groups import groupings
    from cytoatlas.io import cell_files, hdf5

    path = as_path(path)
    with hdf5.opened(_hdf5_path(path)) as file:
        return groupings(cell_files.read_annotations(file, path.name))


def _starts_as_hdf5(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as stream:
            return stream.read(len(_HDF5)) == _HDF5
    except OSError:
        return False


def _hdf5_path(path: Path) -> Path:
    if not _starts_as_hdf5(path):
        with reading(path):
            raise InputError(
                f"{path.name} is not HDF5, as .h5ad and loom files are. It may be compressed, or "
                "a download that failed."
            )
    return path


def _assemble(
    layout: "Layout",
    annotations: "pd.DataFrame",
    source: Source,
    runner: Runner,
    for_means: bool = False,
) -> "Cells":
    from cytoatlas.data.cells import Cells
    from cytoatlas.io.cell_matrices import choose_matrix

    best, notes = choose_matrix(layout, source, runner, for_means=for_means)
    genes = layout.slots[best.name].genes()
    source = replace(source, notes=(*notes, *source.notes), gene_ids=genes.ids)
    names, base = annotations.index.tolist(), best.judgement.base
    cells = Cells.checked(best.matrix, names, genes.symbols, annotations, source)
    return replace(cells, log_base=base, seemed_whole=best.judgement.kind == "counts")
