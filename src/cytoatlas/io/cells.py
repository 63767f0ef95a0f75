"""Read the counts of single cells: .h5ad, loom, a table, an AnnData or a DataFrame."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from cytoatlas.data.scale import Scale
from cytoatlas.data.source import Source
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, check_choice, some
from cytoatlas.io.files import PathLike, as_path, reading, source_of
from cytoatlas.io.sides import GenesIn

if TYPE_CHECKING:
    import pandas as pd

    from cytoatlas.data.cell_scale import Judgement
    from cytoatlas.data.cells import Cells
    from cytoatlas.data.matrices import Matrix
    from cytoatlas.io.cell_files import Layout

_HDF5 = b"\x89HDF\r\n\x1a\n"
_SUFFIXES = (".h5ad", ".loom", ".h5")
_USABLE = ("counts", "scaled counts", "logarithms")
# Layers that may hold integers, and yet are not a cell's expression.
_PARTIAL = re.compile(r"unspliced|ambiguous|intron|nascent|mask|binar|trinar|detect|velocity", re.I)
_LIKELY = re.compile(r"count|raw|umi|^X$", re.I)


class _Candidate(NamedTuple):
    name: str
    matrix: "Matrix"
    judgement: "Judgement"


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
        Whether the values are "counts" or "log", where "auto" judges wrongly.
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
) -> "Cells":
    """Do what `read_cells` does. A table's columns in `keep` are annotations, even if numbers."""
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
        return _assemble(layout, cells.obs.copy(), source, runner)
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
        return _assemble(cell_files.layout_of_file(file, path), annotations, source, runner)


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
    layout: "Layout", annotations: "pd.DataFrame", source: Source, runner: Runner
) -> "Cells":
    from cytoatlas.data.cells import Cells

    best, notes = _choose(layout, source, runner)
    genes = layout.slots[best.name].genes()
    source = replace(source, notes=(*notes, *source.notes), gene_ids=genes.ids)
    names, base = annotations.index.tolist(), best.judgement.base
    cells = Cells.checked(best.matrix, names, genes.symbols, annotations, source)
    return replace(cells, log_base=base, seemed_whole=best.judgement.kind == "counts")


def _choose(layout: "Layout", source: Source, runner: Runner) -> tuple[_Candidate, list[str]]:
    """Take counts before logarithms, and among equals the matrix with most genes."""
    from cytoatlas.data.cell_scale import judge

    layer, scale = source.options["layer"], source.options["scale"]
    if not layout.slots or (layer is not None and layer not in layout.slots):
        wanted = "matrix" if layer is None else f"layer {layer!r}"
        has = some(layout.slots, 20) or "none"
        raise InputError(f"{source.label} has no {wanted}. Its matrices are: {has}.")
    names = [layer] if layer else [name for name in layout.slots if not _PARTIAL.search(name)]
    found = []
    for name in runner.each(f"Opening {source.label}", names or list(layout.slots)):
        matrix = layout.slots[name].matrix()
        found.append(_Candidate(name, matrix, judge(matrix, layout.base, scale)))
    usable = [candidate for candidate in found if candidate.judgement.kind in _USABLE]
    if not usable:
        held = "; ".join(f"{c.name} holds {c.judgement.kind} ({c.judgement.reason})" for c in found)
        raise InputError(
            f"{source.label} has no counts: {held}. Z-scores and mixed scales cannot be used. Keep "
            "the counts in a layer or in .raw, or use the file from before scaling."
        )
    best = min(usable, key=_rank)
    kind, reason, base, _ = best.judgement
    undone = "" if base is None else ", which were undone cell by cell"
    notes = [f"Read {best.name} as {kind} ({reason}){undone}."]
    rivals = [c.name for c in usable if c is not best and c.judgement.kind == kind]
    if rivals:
        notes.append(f"Others of that kind: {some(rivals)}. Choose one with layer.")
    widest = max(usable, key=lambda candidate: candidate.matrix.shape[1])
    if (count := widest.matrix.shape[1]) > best.matrix.shape[1]:
        notes.append(f'For all {count:,} genes, set layer to "{widest.name}".')
    return best, notes


def _rank(candidate: _Candidate) -> tuple[int, ...]:
    """Without counts, a layer of some other name is more likely imputed than measured."""
    name, matrix, judgement = candidate
    is_counts, is_likely = judgement.kind == "counts", bool(_LIKELY.search(name))
    doubts = (not is_counts, not (is_counts or is_likely), name in ("spliced", "mature"))
    return *doubts, -matrix.shape[1], judgement.is_assumed, not is_likely, bool(judgement.base)
