"""Turn volumes into a (voxels, genes) matrix with NaN for gaps, in memory or on disk."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import IO, Any

import numpy as np

from cytoatlas.arrays import Bools, Floats, Ints, read_only
from cytoatlas.data.atlas import Rows
from cytoatlas.data.genes import average_repeats, positions_by_name, repeat_agreement
from cytoatlas.data.source import Source
from cytoatlas.engine.runner import Runner, spans
from cytoatlas.errors import InputError, some
from cytoatlas.io.memory import require_memory
from cytoatlas.io.nifti import NOT_MEASURED
from cytoatlas.io.volume_file import Volumes
from cytoatlas.io.volumes import held_as

TO_ZARR = "Convert it to Zarr, which is read in chunks: cytoatlas convert, or ca.convert_atlas."


class _Spilled:
    """The matrix in a scratch file, one volume after another. Rows come with repeats averaged."""

    def __init__(self, file: IO[bytes], n_voxels: int, symbols: Sequence[str], dtype: type) -> None:
        self._file, self._n_voxels, self._symbols = file, n_voxels, symbols
        self._dtype: np.dtype[Any] = np.dtype(dtype)
        self._lock = threading.Lock()

    def take(self, rows: slice, volumes: Sequence[int]) -> Floats:
        start, stop, _ = rows.indices(self._n_voxels)
        by_gene = np.empty((len(volumes), stop - start), self._dtype)
        with self._lock:
            for values, volume in zip(by_gene, volumes, strict=True):
                self._file.seek((volume * self._n_voxels + start) * self._dtype.itemsize)
                self._file.readinto(values)  # type: ignore[attr-defined]
        return by_gene.T

    def __getitem__(self, rows: slice, /) -> Floats:
        return average_repeats(self.take(rows, range(len(self._symbols))), self._symbols)[0]


def read_expression(
    volumes: Volumes, source: Source, mask: Bools, runner: Runner, scratch: IO[bytes] | None = None
) -> tuple[Rows, tuple[str, ...], Source]:
    """Return the expression, its genes, and the source with what was found.

    Parameters
    ----------
    source
        Its `volume_genes` name the volumes.
    scratch
        A file to hold the values in place of memory. They can then be read by slices of rows.
    """
    symbols, n_voxels = source.volume_genes, int(np.count_nonzero(mask))
    groups, dtype = positions_by_name(symbols), held_as(volumes.dtype)
    cleaner = _Cleaner(volumes.label, mask, symbols, dtype)
    blocks = ((span, cleaner.clean(span, slab)) for span, slab in volumes.slabs(runner))
    expression: Rows
    if scratch is None:
        width = len(symbols) + (len(groups) if len(groups) < len(symbols) else 0)
        require_memory(n_voxels * width * np.dtype(dtype).itemsize, volumes.label, TO_ZARR)
        matrix: Floats = np.empty((n_voxels, len(symbols)), dtype)
        # Otherwise the first slab would touch every page, in one step too long for a Cancel.
        list(runner.map("Making room", lambda rows: matrix[rows].fill(0), spans(n_voxels, 4096)))
        for span, by_gene in blocks:
            matrix[:, span] = by_gene.T
        agreement = repeat_agreement(matrix, symbols)
        expression = read_only(average_repeats(matrix, symbols)[0])
    else:
        for _, by_gene in blocks:
            scratch.write(by_gene.data)
        expression = spilled = _Spilled(scratch, n_voxels, symbols, dtype)
        agreement = {}
        for gene, group in groups.items():
            if len(group) > 1:
                agreement |= repeat_agreement(spilled.take(slice(None), group), [gene] * len(group))
    _, genes, repeat_notes = average_repeats(np.zeros((1, len(symbols))), symbols)
    notes = (*cleaner.notes(), *repeat_notes, *source.notes)
    return expression, genes, replace(source, notes=notes, repeat_agreement=agreement)


def expressing_voxels(volumes: Volumes, runner: Runner) -> Bools:
    """Select the voxels in which some gene is above 0."""
    mask: Any = False  # no array yet, in case the header lies about the size
    for _, slab in volumes.slabs(runner):
        mask = mask | (slab > 0).any(axis=3)
    if not mask.any():
        raise InputError(f"{volumes.label} holds no expression: no value is above 0.")
    return np.ascontiguousarray(mask)


class _Cleaner:
    """Masks volumes, marks their gaps, and keeps count for the user."""

    def __init__(self, label: str, mask: Bools, symbols: Sequence[str], dtype: type) -> None:
        self._label, self._symbols, self._dtype = label, symbols, dtype
        sizes = mask.sum(axis=(1, 2))
        self._section_sizes = sizes[sizes > 0]
        # Each volume is gathered in the order in which it lies in memory.
        self._places = np.ravel_multi_index(np.nonzero(mask), mask.shape, order="F")
        self._blank_sections, self._n_missing = np.zeros(len(symbols), int), 0
        self._silent: list[str] = []

    def clean(self, span: slice, slab: np.ndarray) -> Floats:
        """Return a slab's brain as (volumes, voxels)."""
        gathered = slab.T.reshape(slab.shape[3], -1).take(self._places, axis=1)
        by_gene: Floats = gathered.astype(self._dtype, copy=False)
        for position, values in enumerate(by_gene, span.start):
            symbol = self._symbols[position]
            if np.isinf(values).any():
                raise InputError(f"{self._label} holds infinite values for {symbol}.")
            values[values == NOT_MEASURED] = np.nan
            self._blank_sections[position] = _mark_blank_sections(values, self._section_sizes)
            self._n_missing += int(np.count_nonzero(np.isnan(values)))
            if not (values > 0).any():
                self._silent.append(symbol)
        return by_gene

    def notes(self) -> list[str]:
        blank, silent = self._blank_sections, self._silent
        share = self._n_missing / (len(self._places) * len(self._symbols))
        notes = [f"{share:.1%} of the values are gaps."] if share else []
        if blank.any():
            notes.append(
                f"{blank.sum():,} all-zero sections in {np.count_nonzero(blank):,} "
                "genes were read as not measured."
            )
        if silent:
            notes.append(f"Genes with no signal anywhere ({len(silent)}): {some(silent)}.")
        return notes


def _mark_blank_sections(values: Floats, section_sizes: Ints) -> int:
    """Set a widespread gene's all-zero sections to NaN, and count them."""
    zero, measured = values == 0, ~np.isnan(values)
    if 2 * np.count_nonzero(zero) >= np.count_nonzero(measured):
        return 0
    starts = np.cumsum(section_sizes) - section_sizes
    blank = np.logical_or.reduceat(zero, starts) & ~np.logical_or.reduceat(measured & ~zero, starts)
    values[np.repeat(blank, section_sizes)] = np.nan
    return int(blank.sum())
