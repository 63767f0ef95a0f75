"""Take counts and covariates as users hold them, and line them up."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, cast

import numpy as np
import pandas as pd

from cytoatlas.arrays import Floats
from cytoatlas.data.cells import Cells
from cytoatlas.data.source import Source
from cytoatlas.engine.runner import Runner, spans
from cytoatlas.errors import InputError, some
from cytoatlas.genemodels.families import Family
from cytoatlas.genemodels.pairing import pair_rows
from cytoatlas.genemodels.responses import (
    Genes,
    Responses,
    compact,
    find_genes,
    is_sparse,
    name_lookup,
)
from cytoatlas.genemodels.variables import holds_numbers, level_name

TOTAL = "total_counts"
_BLOCK_VALUES = 1 << 20


@dataclass(frozen=True, eq=False)
class Counts:
    """A matrix that is read in runs of cells.

    Attributes
    ----------
    cells
        Their names, if they have any.
    rows
        Returns (cells, genes) for one of the `spans`, dense or sparse.
    """

    cells: "pd.Index[Any] | None"
    genes: Sequence[str]
    spans: Sequence[slice]
    rows: Callable[[slice], Any]
    annotations: pd.DataFrame | None
    source: Source

    @classmethod
    def of(cls, counts: Any, layer: str | None, *, counts_wanted: bool) -> "Counts":
        """Take a DataFrame, an array, an AnnData or `Cells`."""
        if hasattr(counts, "obs") and hasattr(counts, "layers"):
            if layer is None and counts_wanted and "counts" in counts.layers:
                layer = "counts"
            holder = counts.raw if layer == "raw" and counts.raw is not None else counts
            if layer not in (None, "X", *counts.layers) and holder is counts:
                raise InputError(f"There is no layer {layer!r}. Try {some(['X', *counts.layers])}")
            matrix = counts.layers[layer] if layer and layer in counts.layers else holder.X
            source = Source("the AnnData", notes=(f"The values are from {layer or 'X'}.",))
            table = spatial_table(counts.obsm, counts.obs)
            return cls._of_matrix(matrix, counts.obs_names, holder.var_names, table, source)
        if layer is not None:
            raise InputError("layer is for an AnnData.")
        if isinstance(counts, Cells):
            table = counts.annotations
            return cls(table.index, counts.genes, counts.spans(), counts.rows, table, counts.source)
        source = Source("the counts")
        if isinstance(counts, pd.Series):
            counts = counts.to_frame()
        if isinstance(counts, pd.DataFrame):
            return cls._of_matrix(_matrix_of(counts), counts.index, counts.columns, None, source)
        return cls._of_matrix(counts, None, None, None, source)

    @classmethod
    def _of_matrix(
        cls, matrix: Any, cells: Any, genes: Any, annotations: Any, source: Source
    ) -> "Counts":
        shape: Any = getattr(matrix, "shape", ())
        if len(shape) != 2 or matrix.dtype.kind not in "fiub":
            raise InputError(
                "The counts must be (cells, genes) numbers: a DataFrame, an array, an AnnData, or "
                f"what ca.read_cells makes of a file. This is a {type(matrix).__name__}."
            )
        if not all(shape):
            raise InputError(f"There are {shape[0]:,} cells and {shape[1]:,} genes.")
        if is_sparse(matrix) and matrix.format not in ("csr", "csc"):
            matrix = matrix.tocsr()
        per_cell = -(-matrix.nnz // shape[0]) if is_sparse(matrix) else shape[1]
        runs = spans(shape[0], max(_BLOCK_VALUES // max(per_cell, 1), 1))
        names = [str(gene) for gene in (range(shape[1]) if genes is None else genes)]

        def rows(span: slice) -> Any:
            return block if is_sparse(block := matrix[span]) else np.asarray(block)

        return cls(cells, names, runs, rows, annotations, source)

    def __len__(self) -> int:
        return int(self.spans[-1].stop)

    def read(
        self, genes: Genes, family: Family, log1p: bool, runner: Runner
    ) -> tuple[Responses, Floats]:
        """Return the chosen genes, and each cell's total over all genes."""
        chosen = pd.unique(find_genes(genes, self.genes, name_lookup(self.genes)))
        names = tuple(self.genes[position] for position in chosen.tolist())

        def read(span: slice) -> tuple[Any, Floats]:
            def where(cell: int, gene: int) -> str:
                name = span.start + cell if self.cells is None else self.cells[span.start + cell]
                return f"{names[gene]} in cell {name}"

            block = self.rows(span)
            totals = np.asarray(block.sum(axis=1, dtype=np.float64)).ravel()
            return compact(
                block if genes is None else block[:, chosen], family, log1p, where
            ), totals

        blocks, totals = zip(*runner.map("Reading counts", read, self.spans), strict=True)
        return Responses(blocks, names, log1p), np.concatenate(totals)

    def covariates(self, given: Any) -> tuple[pd.DataFrame, Source]:
        """Return a row for each cell, and the source with a note on how the rows were paired."""
        own = self.annotations
        cells = pd.RangeIndex(len(self)) if self.cells is None else self.cells
        if given is None:
            table = pd.DataFrame(index=cells) if own is None else own.rename(columns=str)
            return table, self.source
        # As in pandas, a default index labels cells only beside an index of integers.
        table = as_table(given)
        has_index = not isinstance(given, dict) and pd.api.types.is_integer_dtype(cells)
        rows, note = pair_rows(table, self.cells, len(self), has_index=has_index)
        table = table.iloc[rows].set_axis(cells)
        if own is not None:
            others = [name for name in own.columns if name not in table.columns]
            table = table.assign(**{str(name): own[name].array for name in others})
        return table, replace(self.source, notes=(*self.source.notes, note))


def is_logged(counts: Any) -> bool:
    """Tell whether scanpy took the logarithm of an AnnData that has no layer of counts."""
    return hasattr(counts, "obs") and "log1p" in counts.uns and "counts" not in counts.layers


def spatial_table(obsm: Any, table: pd.DataFrame) -> pd.DataFrame:
    """Add the positions in ``obsm["spatial"]`` as spatial1, spatial2 and so on."""
    shape: Any = getattr(positions := obsm.get("spatial"), "shape", ())
    if len(shape) != 2 or shape[0] != len(table) or shape[1] > 3 or "spatial1" in table:
        return table
    return table.assign(**{f"spatial{n}": x for n, x in enumerate(np.asarray(positions).T, 1)})


def as_table(covariates: Any) -> pd.DataFrame:
    """Take a DataFrame, a Series, or a dict of columns."""
    if isinstance(covariates, dict):
        scalars = all(np.ndim(value) == 0 for value in covariates.values())
        try:
            covariates = pd.DataFrame(covariates, index=[0] if scalars else None)
        except ValueError as error:
            raise InputError(f"The covariates are not a table: {error}.") from None
    if not isinstance(covariates, pd.DataFrame | pd.Series):
        raise InputError(f"The covariates must be a DataFrame, not a {type(covariates).__name__}.")
    return pd.DataFrame(covariates).rename(columns=str)


def require_columns(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Return a copy of some columns, which must be there and have no gaps."""
    present = list(table.columns)
    for name in names:
        if name not in present:
            close = get_close_matches(name, present) or present
            hint = f"Try {some(close, 8)}" if close else "There are no covariates at all."
            raise InputError(f"The covariates have no column {name!r}. {hint}")
        if present.count(name) > 1:
            raise InputError(f"The covariates have two columns named {name!r}.")
        if (missing := table[name].isna().to_numpy()).any():
            raise InputError(
                f"{name} is missing for {missing.sum():,} of {len(table):,} cells: "
                f"{some(table.index[missing], 3)}. Fill it in, or remove those cells."
            )
    return pd.DataFrame({name: _plain(table[name]) for name in names}, index=table.index)


def _plain(column: "pd.Series[Any]") -> Any:
    """Return floats, or categories of text."""
    if holds_numbers(column):
        return column.to_numpy(np.float64, copy=True)
    found = pd.Categorical(column).remove_unused_categories()
    codes, levels = pd.factorize(pd.Index([level_name(level) for level in found.categories]))
    return pd.Categorical.from_codes(codes[found.codes], levels)


def _matrix_of(frame: pd.DataFrame) -> Any:
    kinds = set(frame.dtypes)
    if kinds and all(isinstance(kind, pd.SparseDtype) and kind.fill_value == 0 for kind in kinds):
        return cast("Any", frame).sparse.to_coo()
    if len(kinds) == 1 and isinstance(kind := kinds.pop(), np.dtype) and kind.kind in "fiub":
        return frame.to_numpy()
    try:
        return frame.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError):
        texts = [name for name, column in frame.items() if not holds_numbers(column)]
        raise InputError(
            f"The counts hold columns that are not numbers: {some(texts)}. Make them covariates."
        ) from None
