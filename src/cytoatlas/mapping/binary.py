"""An atlas as bits: in each voxel a gene is on, off or not measured."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cytoatlas.arrays import Bools, Floats, Ints, read_only, take_columns
from cytoatlas.data.atlas import Atlas
from cytoatlas.data.genes import match_genes
from cytoatlas.data.source import fingerprint
from cytoatlas.engine.runner import Runner, spans
from cytoatlas.errors import InputError, check_kind, some
from cytoatlas.mapping.cutoffs import find_cutoffs
from cytoatlas.mapping.levels import is_finite

Bytes = NDArray[np.uint8]

_CHUNK_VALUES = 1 << 19
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")


@dataclass(frozen=True, eq=False, repr=False)
class BinaryAtlas:
    """Where each gene is expressed.

    Attributes
    ----------
    cutoffs
        (genes,): a gene is on where its expression is above this.
    are_given
        (genes,): which held only 0 and 1.
    on, gaps
        (voxels, bytes): eight genes to a byte, the first in the lowest bit.
    """

    genes: tuple[str, ...]
    cutoffs: Floats
    are_given: Bools
    on: Bytes
    gaps: Bytes

    def __repr__(self) -> str:
        return f"<BinaryAtlas: {len(self.on):,} voxels x {len(self.genes):,} genes>"

    @cached_property
    def hash(self) -> str:
        """A fingerprint of the genes and the bits."""
        return fingerprint(self.genes, [self.on, self.gaps])

    @cached_property
    def n_measured(self) -> Ints:
        """(genes,): the number of voxels in which each was measured."""
        return len(self.gaps) - self._count(self.gaps)

    @cached_property
    def shares(self) -> Floats:
        """(genes,): the share of those in which it is on."""
        return np.asarray(self._count(self.on) / self.n_measured.clip(min=1))

    @cached_property
    def eligible(self) -> Bools:
        """(voxels,): where cells may be placed, which needs half of the genes measured."""
        never = np.count_nonzero(self.n_measured == 0)
        missing = _BITS.sum(axis=1, dtype=np.uint8)[self.gaps].sum(axis=1, dtype=np.int32) - never
        return np.asarray(2 * missing <= len(self.genes) - never)

    def table(self) -> pd.DataFrame:
        """Return each gene's cutoff, and the shares of voxels that are on and measured."""
        columns = {
            "cutoff": self.cutoffs,
            "given_as_binary": self.are_given,
            "share_on": self.shares,
            "share_measured": self.n_measured / len(self.on),
        }
        return pd.DataFrame(columns, pd.Index(self.genes, name="gene"))

    def pattern(self, gene: str) -> Floats:
        """Return (voxels,): 1 where a gene is on, 0 where it is off, and NaN in gaps."""
        byte, bit = divmod(_positions([gene], self.genes)[0], 8)
        on, gaps = (_BITS[bits[:, byte], bit] for bits in (self.on, self.gaps))
        return np.where(gaps, np.nan, on.astype(np.float64))

    def scores(self, on: Floats, off: Floats) -> Floats:
        """Return (voxels,): the sum of one cell's weights for each gene being on or off."""
        return float(off.sum()) + _look_up(self.on, on - off) - _look_up(self.gaps, off)

    def scores_at(self, voxels: Ints, on: Floats, off: Floats) -> Floats:
        """Return each of some cells' score in a voxel of its own, from (cells, genes) weights."""
        is_on, is_gap = (self._unpacked(bits[voxels]) for bits in (self.on, self.gaps))
        return np.asarray((is_on * on + (1 - is_on - is_gap) * off).sum(axis=1))

    def _unpacked(self, bits: Bytes) -> Bytes:
        return np.unpackbits(bits, axis=1, count=len(self.genes), bitorder="little")

    def _count(self, bits: Bytes) -> Ints:
        tallies = np.array([np.bincount(column, minlength=256) for column in bits.T])
        return np.asarray(tallies @ _BITS).ravel()[: len(self.genes)]


def binarize(
    atlas: Atlas,
    *,
    genes: Sequence[str] | None = None,
    strictness: float = 1.0,
    cutoffs: Mapping[str, float] | None = None,
    runner: Runner | None = None,
) -> BinaryAtlas:
    """Decide where each gene is on, as `map_cells` does. Use it to preview the cutoffs.

    A gene that holds only 0 and 1 is used as given. Any other is on above Otsu's threshold of
    the square roots of its measured values.

    Parameters
    ----------
    genes
        By default all of the atlas's.
    strictness
        Multiplies the automatic cutoffs: above 1, fewer voxels are on.
    cutoffs
        The cutoffs of single genes, in the atlas's units.
    """
    check_kind("atlas", atlas, Atlas, "read_atlas")
    if not (is_finite(strictness) and strictness > 0):
        raise InputError(f"strictness must be a positive number, not {strictness!r}.")
    runner, chosen = runner or Runner(), _checked({} if cutoffs is None else cutoffs, atlas.genes)
    genes = atlas.genes if genes is None else genes
    wanted = [genes] if isinstance(genes, str) or not np.iterable(genes) else list(genes)
    if not len(columns := np.unique(_positions(list(map(str, wanted)), atlas.genes))):
        raise InputError("genes must name at least one gene.")
    chunks = spans(atlas.n_voxels, max(256, _CHUNK_VALUES // len(atlas.genes)))

    def read(rows: slice) -> Floats:
        return take_columns(np.asarray(atlas.expression[rows]), columns)

    levels, are_given = find_cutoffs(read, chunks, runner)
    levels = np.where(are_given, levels, levels * strictness ** np.sign(levels))
    levels = np.array([chosen.get(c, own) for c, own in zip(columns, levels, strict=True)])

    def pack(rows: slice) -> Bytes:
        values = read(rows)
        return np.packbits([values > levels, np.isnan(values)], axis=2, bitorder="little")

    on, gaps = np.concatenate(list(runner.map("Binarising the atlas", pack, chunks)), axis=1)
    names = tuple(atlas.genes[column] for column in columns)
    return BinaryAtlas(names, levels, are_given, read_only(on), read_only(gaps))


def parse_cutoffs(entries: Sequence[str]) -> dict[str, float]:
    """Read cutoffs as they are typed: ``Gad1=2.5``."""
    cutoffs = {}
    for entry in filter(str.strip, entries):
        gene, _, number = entry.rpartition("=")
        try:
            cutoffs[gene.strip()] = float(number)
        except ValueError:
            gene = ""
        if not gene.strip():
            raise InputError(f"A cutoff is written as Gad1=2.5, not as {entry.strip()!r}.")
    return cutoffs


def _checked(cutoffs: Mapping[str, Any], genes: Sequence[str]) -> dict[int, float]:
    if not isinstance(cutoffs, Mapping | pd.Series):
        raise InputError(f'cutoffs must be given by gene, as {{"Gad1": 2.5}}, not as {cutoffs!r}.')
    given = {str(gene): value for gene, value in cutoffs.items()}
    if wrong := [gene for gene, value in given.items() if not is_finite(value)]:
        raise InputError(f"The cutoff of {some(wrong)} is not a finite number.")
    return dict(zip(_positions(list(given), genes), map(float, given.values()), strict=True))


def _positions(wanted: Sequence[str], genes: Sequence[str]) -> list[int]:
    pairs, places = match_genes(wanted, genes).pairs, {gene: i for i, gene in enumerate(genes)}
    if unknown := [gene for gene in wanted if gene not in pairs]:
        raise InputError(f"These are not among the atlas's genes: {some(unknown)}.")
    return [places[pairs[gene]] for gene in wanted]


def _look_up(bits: Bytes, weights: Floats) -> Floats:
    """Sum the weights of each voxel's set bits."""
    tables = np.pad(weights, (0, -len(weights) % 8)).reshape(-1, 8) @ _BITS.T
    total = np.zeros(len(bits))
    for table, column in zip(tables, bits.T, strict=True):
        total += table.take(column)
    return total
