"""Gene expression on the voxels of a brain."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from cytoatlas.arrays import Bools, Floats, Ints, as_float_matrix, read_only
from cytoatlas.data.aliases import Aliases
from cytoatlas.data.annotation import Annotation
from cytoatlas.data.genes import average_repeats
from cytoatlas.data.grid import Grid
from cytoatlas.data.source import Source, fingerprint
from cytoatlas.errors import InputError


class Rows(Protocol):
    """A (voxels, genes) array of floats, wherever it lives, that can be read by rows.

    The index is a slice, rising row numbers, or a pair of slices of rows and columns.
    """

    def __getitem__(self, rows: Any, /) -> Floats: ...


@dataclass(frozen=True, eq=False, repr=False)
class Atlas:
    """Expression of many genes in each voxel of a brain.

    Attributes
    ----------
    expression
        (voxels, genes), with rows in C order of `mask`. NaN is not measured.
    mask
        (ap, dv, lr): the voxels of the brain.
    known_hash
        Stands in for `hash`, so that expression on disk need not be read for it.
    aliases
        Other names of genes, for matching them with a panel's.
    """

    expression: Rows
    genes: tuple[str, ...]
    mask: Bools
    grid: Grid
    annotation: Annotation | None
    source: Source
    known_hash: str | None = None
    aliases: Aliases | None = None

    @classmethod
    def from_matrix(
        cls,
        matrix: ArrayLike,
        genes: Iterable[str],
        mask: ArrayLike,
        voxel_size: float | Sequence[float] = 200,
        *,
        annotation: Annotation | None = None,
    ) -> "Atlas":
        """Wrap an array as it is. It is not copied, so do not change it afterwards.

        Parameters
        ----------
        matrix
            (voxels, genes), with rows in C order of `mask`. NaN is not measured.
        mask
            (ap, dv, lr), true or non-zero inside the brain.
        voxel_size
            In µm: one number, or (ap, dv, lr).
        """
        label = "the expression matrix"
        values, inside = as_float_matrix(matrix, label), np.asarray(mask).astype(np.bool_)
        symbols = [str(gene) for gene in genes]
        if inside.ndim != 3:
            raise InputError(f"The mask must be (ap, dv, lr), but its shape is {inside.shape}.")
        if values.shape != (np.count_nonzero(inside), len(symbols)):
            raise InputError(
                f"The expression matrix is {values.shape[0]:,} x {values.shape[1]:,}, but the mask "
                f"has {np.count_nonzero(inside):,} voxels and {len(symbols):,} genes are named."
            )
        grid = Grid.regular(inside.shape, voxel_size)
        if annotation is not None:
            annotation.grid.require_same(grid, annotation.source.label, "the mask")
            grid = annotation.grid
        values, unique, notes = average_repeats(values, symbols)
        source = Source(label, notes=notes)
        return cls(read_only(values), unique, read_only(inside), grid, annotation, source)

    def __repr__(self) -> str:
        return f"<Atlas {self.source.label}: {self.n_voxels:,} voxels x {len(self.genes):,} genes>"

    @cached_property
    def n_voxels(self) -> int:
        """The number of voxels in the mask."""
        return int(np.count_nonzero(self.mask))

    @cached_property
    def hash(self) -> str:
        """A fingerprint of the genes, the mask and the expression."""
        blocks = (self.expression[start : start + 1024] for start in range(0, self.n_voxels, 1024))
        return self.known_hash or fingerprint([self.genes, fingerprint(None, [self.mask])], blocks)

    def row_at(self, index: Sequence[int]) -> int | None:
        """Return the row of the voxel at (ap, dv, lr), or None outside the brain."""
        inside = len(index) == 3 and all(
            0 <= i < n for i, n in zip(index, self.mask.shape, strict=True)
        )
        return int(self._rows[tuple(index)]) if inside and self.mask[tuple(index)] else None

    @cached_property
    def _rows(self) -> Ints:
        return np.asarray(self.mask.cumsum(dtype=np.int32) - 1).reshape(self.mask.shape)

    def to_volume(self, values: Floats) -> Floats:
        """Put (voxels, ...) values on the (ap, dv, lr, ...) grid, with NaN outside the mask."""
        volume = np.full(self.mask.shape + values.shape[1:], np.nan, values.dtype)
        volume[self.mask] = values
        return volume
