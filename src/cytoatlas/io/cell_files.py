"""The layout of .h5ad and loom files, and of an AnnData in memory."""

import html
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import pandas as pd

from cytoatlas.data.matrices import InMemory, Matrix
from cytoatlas.errors import InputError
from cytoatlas.io.frames import as_texts
from cytoatlas.io.genes import SYMBOL_TITLES, GeneList, name_genes
from cytoatlas.io.hdf5 import DenseOnDisk, SparseOnDisk, check_shape, member, read_column
from cytoatlas.io.tables import plain_title

_CELL_TITLES = ("cellid", "obsnames", "barcode", "cell", "cellname", "cellnames", "clustername")


class Slot(NamedTuple):
    """One of a file's matrices. Its parts are read when they are asked for."""

    matrix: Callable[[], Matrix]
    genes: Callable[[], GeneList]


class Layout(NamedTuple):
    """The matrices by name, the main one first, and the base of logarithms if it is stated."""

    slots: dict[str, Slot]
    base: float | None = None


def read_annotations(file: h5py.File, label: str) -> pd.DataFrame:
    """Read what is known of each cell, with their names as the index."""
    if _is_loom(file, label):
        return _loom_frame(member(file, "col_attrs"), _loom_shape(file, label)[0], _CELL_TITLES)
    return _h5ad_frame(file, "obs")


def layout_of_file(file: h5py.File, path: Path) -> Layout:
    """Find the matrices of an .h5ad or loom file."""
    layers = member(file, "layers") if "layers" in file else {}
    if _is_loom(file, path.name):
        count, titles = _loom_shape(file, path.name)[1], (*SYMBOL_TITLES, "varnames", "accession")

        def genes() -> GeneList:
            return _genes(_loom_frame(member(file, "row_attrs"), count, titles))

        def matrix(group: h5py.Group, key: str) -> Matrix:
            return DenseOnDisk.of(path, member(group, key), transposed=True)

        places = {"X": (file, "matrix")} | {key: (layers, key) for key in layers if key != "X"}
        return Layout({name: Slot(partial(matrix, *at), genes) for name, at in places.items()})

    def slot(group: h5py.Group, key: str, described_in: h5py.Group, var: str = "var") -> Slot:
        matrix = partial(_h5ad_matrix, path, group, key)
        return Slot(matrix, lambda: _genes(_h5ad_frame(described_in, var)))

    slots = {"X": slot(file, "X", file)} if "X" in file else {}
    if isinstance(raw := "raw" in file and member(file, "raw"), h5py.Group) and "X" in raw:
        slots["raw"] = slot(raw, "X", raw)
    elif "raw.X" in file:
        slots["raw"] = slot(file, "raw.X", file, "raw.var")
    slots |= {_layer_name(key): slot(layers, key, file) for key in layers}
    base: Any = file
    for key in ("uns", "log1p", "base"):
        base = member(base, key) if isinstance(base, h5py.Group) and key in base else None
        if isinstance(base, h5py.Dataset) and base.shape != ():
            base = None
    return Layout(slots, _as_base(base[()] if isinstance(base, h5py.Dataset) else None))


def layout_of_anndata(data: Any, label: str) -> Layout:
    """Find the matrices of an AnnData. Those that are backed by a file stay there."""

    def slot(values: Any, var: pd.DataFrame) -> Slot:
        node = values if isinstance(values, h5py.Dataset) else getattr(values, "group", None)
        if isinstance(node, h5py.HLObject) and not data.is_view:
            place = Path(node.file.filename).absolute(), node.parent, node.name.split("/")[-1]
            return Slot(partial(_h5ad_matrix, *place), partial(_genes, var))
        return Slot(partial(InMemory.of, values, label), partial(_genes, var))

    slots = {} if data.X is None else {"X": slot(data.X, data.var)}
    if data.raw is not None:
        slots["raw"] = slot(data.raw.X, data.raw.var)
    for key in filter(None, data.layers):
        slots[_layer_name(key)] = slot(data.layers[key], data.var)
    logged = data.uns.get("log1p")
    return Layout(slots, _as_base(logged.get("base") if isinstance(logged, Mapping) else None))


def _layer_name(key: str) -> str:
    return f"layers/{key}" if key in ("X", "raw") else key


def _as_base(value: Any) -> float | None:
    return float(value) if isinstance(value, int | float | np.number) and 1 < value <= 10 else None


def _genes(frame: pd.DataFrame) -> GeneList:
    texts = {str(title): as_texts(column) for title, column in frame.items()}
    return name_genes(as_texts(frame.index), texts)


def _is_loom(file: h5py.File, label: str) -> bool:
    if "obs" not in file and not ("matrix" in file and "col_attrs" in file):
        raise InputError(
            f"{label} is HDF5, but neither .h5ad nor loom. Convert it, for example with scanpy's "
            "read_10x_h5 and write_h5ad."
        )
    return "obs" not in file


def _loom_shape(file: h5py.File, label: str) -> tuple[int, int]:
    return check_shape(label, member(file, "matrix").shape[::-1])


def _loom_frame(group: h5py.Group, count: int, index_titles: Iterable[str]) -> pd.DataFrame:
    columns: dict[str, Any] = {}
    for title in group:
        if getattr(node := member(group, title), "shape", None) in ((count,), (count, 1)):
            values = read_column(node).ravel()
            if values.dtype == object:  # loom writes other letters than ASCII as XML does
                values[:] = [html.unescape(text) if "&#" in text else text for text in values]
            columns[title] = values
    plain = {plain_title(title): title for title in columns}
    titled = [columns[plain[title]] for title in index_titles if title in plain]
    return pd.DataFrame(columns, titled[0] if titled else pd.RangeIndex(count))


def _h5ad_matrix(path: Path, group: h5py.Group, key: str) -> Matrix:
    node = member(group, key)
    if isinstance(node, h5py.Dataset):
        return DenseOnDisk.of(path, node)
    form = node.attrs.get("encoding-type", node.attrs.get("h5sparse_format"))
    shape = node.attrs.get("shape", node.attrs.get("h5sparse_shape"))
    return SparseOnDisk.of(path, node, shape, by_gene="csc" in str(form))


def _h5ad_frame(parent: h5py.Group, key: str) -> pd.DataFrame:
    node = member(parent, key)
    if isinstance(node, h5py.Dataset):
        return _record_frame(node)
    index = _h5ad_column(node, node.attrs["_index"])
    titles = np.atleast_1d(node.attrs.get("column-order", ())).astype(str).tolist()
    columns = {title: _h5ad_column(node, title) for title in titles}
    return pd.DataFrame({t: c for t, c in columns.items() if c.ndim == 1}, pd.Index(index))


def _h5ad_column(frame: h5py.Group, title: str) -> Any:
    node = member(frame, title)
    if isinstance(node, h5py.Dataset):
        if "categories" not in node.attrs:
            return read_column(node)
        codes, categories = node, _h5ad_column(member(frame, "__categories"), title)  # anndata 0.7
    elif "codes" in node:
        codes, categories = member(node, "codes"), _h5ad_column(node, "categories")
    else:
        values = pd.array(read_column(member(node, "values")))
        values[read_column(member(node, "mask")).astype(bool)] = None
        return values
    return pd.Categorical.from_codes(read_column(codes), categories)


def _record_frame(dataset: h5py.Dataset) -> pd.DataFrame:
    """Read a table as anndata wrote it before 0.7."""
    records, columns = read_column(dataset), dict[str, Any]()
    uns = member(dataset.file, "uns") if "uns" in dataset.file else {}
    for title in records.dtype.names or ():
        values: Any = records[title]
        if values.dtype.kind in "SO":
            values = np.char.decode(values.astype(bytes), "utf-8", "replace")
        elif (key := f"{title}_categories") in uns:
            categories = pd.Index(read_column(member(uns, key)).ravel())
            values = pd.Categorical.from_codes(values, categories)
        columns[title] = values
    index = columns.pop(next(iter(columns), ""))
    return pd.DataFrame(columns, index)
