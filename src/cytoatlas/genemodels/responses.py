"""The values to be modelled, kept compactly and by gene."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cytoatlas.arrays import Floats, Ints
from cytoatlas.errors import InputError, some
from cytoatlas.genemodels.families import Family

LARGEST_COUNT = 2**32 - 1
Genes = str | int | Sequence[str | int] | None


@dataclass(frozen=True, eq=False)
class Responses:
    """A copy of the counts, in the narrowest type that holds them.

    Attributes
    ----------
    blocks
        Each is (genes, a run of cells), dense or sparse.
    log1p
        Whether the model sees log(1 + value).
    """

    blocks: tuple[Any, ...]
    genes: tuple[str, ...]
    log1p: bool = False

    def values(self, genes: slice | Ints) -> Floats:
        """Return (genes, cells), as the model sees them."""
        parts = [block[genes] for block in self.blocks]
        dense = [part.toarray() if is_sparse(part) else part for part in parts]
        values: Floats = np.concatenate(dense, axis=1, dtype=np.float64)
        return np.log1p(values) if self.log1p else values

    def arrays(self) -> Iterator[Any]:
        """Yield all that a fingerprint needs."""
        for block in self.blocks:
            yield from ((block.data, block.indices, block.indptr) if is_sparse(block) else [block])

    def positions(self, genes: Genes) -> Ints:
        """Find genes by name, position or mask. None is all of them."""
        return find_genes(genes, self.genes, self._lookup)

    @cached_property
    def _lookup(self) -> dict[str, int]:
        return name_lookup(self.genes)


def is_sparse(matrix: object) -> bool:
    """Tell a sparse matrix of any format from a dense one."""
    return sparse.issparse(matrix)


def name_lookup(names: Sequence[str]) -> dict[str, int]:
    """Give each name its first position: as it is written, and else in any case."""
    backwards = list(enumerate(names))[::-1]
    return {name.casefold(): i for i, name in backwards} | {name: i for i, name in backwards}


def find_genes(genes: Genes, names: Sequence[str], lookup: dict[str, int]) -> Ints:
    """Return the positions of some genes among `names`, from names, positions or a mask."""

    def find(gene: str | int) -> int:
        is_position = isinstance(gene, int | np.integer) and not isinstance(gene, bool)
        if is_position and str(gene) not in lookup and not numbered and 0 <= int(gene) < len(names):
            return int(gene)
        if (position := lookup.get(str(gene), lookup.get(str(gene).casefold()))) is None:
            close = get_close_matches(str(gene), names) or names
            raise InputError(f"There is no gene {gene!r}. Try {some(close)}")
        return position

    if genes is None:
        return np.arange(len(names))
    numbered = all(name.isdecimal() for name in names)  # as by Entrez ids: a number is a name
    listed: Any = list(genes) if isinstance(genes, Iterable) else [genes]
    listed = [genes] if isinstance(genes, str) else listed
    if listed and all(isinstance(gene, bool | np.bool_) for gene in listed):
        if len(listed) != len(names):
            raise InputError(f"The mask has {len(listed):,} values for {len(names):,} genes.")
        labels: list[str] = [*map(str, genes.index)] if isinstance(genes, pd.Series) else []
        if labels != list(names) and set(labels) == set(names):  # a mask in another order
            listed = list(compress(labels, listed))
        elif any(listed):
            return np.flatnonzero(listed)
        else:
            listed = []
    if not listed:
        raise InputError("No gene is chosen: the list of genes is empty, or the mask all false.")
    return np.array([find(gene) for gene in listed])


def compact(block: Any, family: Family, log1p: bool, where: Callable[[int, int], str]) -> Any:
    """Check that (cells, genes) values suit a family, and return them as (genes, cells).

    Parameters
    ----------
    where
        Names a cell and a gene of the block.
    """
    thin = is_sparse(block)
    block = sparse.csr_array(block.T, copy=block.format == "csc") if thin else block.T
    if thin:
        block.sum_duplicates()
    values = block.data if thin else block
    low, high = values.min(initial=0), values.max(initial=0)
    whole = 0 <= low <= high <= LARGEST_COUNT
    if whole:
        narrow = values.astype(np.min_scalar_type(int(high)), order="C")
        whole = values.dtype.kind != "f" or bool((narrow == values).all())
    if not whole or family.base == "binomial":
        faulty, demand = _faults(values, family, log1p)
        if faulty.any():
            first = int(faulty.argmax())
            gene, cell = divmod(first, block.shape[1])
            if thin:
                gene, cell = np.searchsorted(block.indptr, first, "right") - 1, block.indices[first]
            raise InputError(f"{where(cell, gene)} is {values.flat[first]:.6g}, but {demand}")
    values = narrow if whole else np.array(values, np.result_type(values, np.float32), order="C")
    if thin:
        return sparse.csr_array((values, block.indices, block.indptr), block.shape)
    return values


def _faults(values: Any, family: Family, log1p: bool) -> tuple[Any, str]:
    if not (finite := np.isfinite(values)).all():
        return ~finite, "values cannot be missing or infinite. Remove that cell or gene."
    if family.base == "binomial":
        return (values != 0) & (values != 1), "the binomial family takes only 0 and 1."
    if family.counts:
        return (values < 0) | (values > LARGEST_COUNT) | (values != np.rint(values)), (
            f"the {family.name} family needs counts: non-negative integers. Give the raw counts "
            '(layer= names them in an AnnData), or use the family "gaussian".'
        )
    return (values < 0) & log1p, "log1p needs values of 0 or more."
