"""Read an expression atlas: a 4D NIfTI, its gene list and its annotation."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike as OsPath

import numpy as np

from cytoatlas.arrays import Bools, Floats, read_only
from cytoatlas.data.annotation import Annotation
from cytoatlas.data.atlas import Atlas
from cytoatlas.data.genes import average_repeats
from cytoatlas.engine.runner import Runner, spans
from cytoatlas.errors import InputError, some
from cytoatlas.io.annotation import read_annotation
from cytoatlas.io.files import PathLike, as_path, source_of
from cytoatlas.io.genes import read_genes
from cytoatlas.io.nifti import NiftiFile

NOT_MEASURED = -1
MAX_VALUES = 4_000_000_000


def read_atlas(
    expression: PathLike,
    genes: PathLike | Iterable[str],
    annotation: PathLike | Annotation | None = None,
    regions: PathLike | None = None,
    *,
    runner: Runner | None = None,
) -> Atlas:
    """Read gene expression on the voxels of a brain.

    NaN and -1 are gaps. So is a whole coronal section of zeros, for a gene that is non-zero in
    most of the brain. ``atlas.source.notes`` says what was found.

    Parameters
    ----------
    expression
        A 4D NIfTI in any axis order, with one volume per gene.
    genes
        The volumes' symbols in order: a file, or the symbols themselves.
    annotation, regions
        See `read_annotation`. The labelled voxels are the brain. With no annotation, the brain
        is wherever some gene is above 0.
    """
    runner, path = runner or Runner(), as_path(expression)
    gene_file = genes if isinstance(genes, str | OsPath) else None
    source, file = source_of(expression=path, genes=gene_file), NiftiFile(path)
    symbols = read_genes(genes) if isinstance(genes, str | OsPath) else list(map(str, genes))
    list_name = as_path(gene_file).name if gene_file else "The gene list"
    if file.count == 1 < len(symbols):
        raise InputError(f"{path.name} holds one volume, but an atlas is 4D, with one per gene.")
    if len(symbols) != file.count:
        raise InputError(
            f"{list_name} lists {len(symbols):,} genes ({some(symbols, 3)}), but {path.name} "
            f"holds {file.count:,} volumes. It must name each volume, in order."
        )

    if isinstance(annotation, str | OsPath):
        annotation = read_annotation(annotation, regions, runner=runner)
    elif regions is not None:
        raise InputError(f"{as_path(regions).name} needs the annotation file that it describes.")
    if annotation is None:
        mask = _expressing_voxels(file, runner)
    else:
        annotation.grid.require_same(file.grid, annotation.source.label, path.name)
        mask = annotation.labels != 0

    values, unique, notes = read_expression(file, symbols, mask, runner)
    source = replace(source, notes=notes, simulated=file.simulated, volume_genes=tuple(symbols))
    return Atlas(values, unique, read_only(mask), file.grid, annotation, source)


def read_expression(
    file: NiftiFile, symbols: Sequence[str], mask: Bools, runner: Runner
) -> tuple[Floats, tuple[str, ...], tuple[str, ...]]:
    """Return (voxels, genes) with NaN for gaps, the genes, and notes for the user."""
    n_voxels = int(np.count_nonzero(mask))
    if n_voxels * file.count > MAX_VALUES:
        raise InputError(f"{file.path.name} is too large: the limit is {MAX_VALUES:,} values.")
    dtype = np.float64 if file.dtype.kind == "f" and file.dtype.itemsize > 4 else np.float32
    matrix: Floats = np.empty((n_voxels, file.count), dtype)
    # Otherwise the first slab would touch every page, in one step too long for a Cancel.
    list(runner.map("Making room", lambda rows: matrix[rows].fill(0), spans(n_voxels, 4096)))
    section_sizes = mask.sum(axis=(1, 2))
    section_sizes = section_sizes[section_sizes > 0]
    # Each volume is gathered in the order in which it lies in memory.
    in_fortran_order = np.ravel_multi_index(np.nonzero(mask), mask.shape, order="F")
    blank_sections, silent, n_missing = np.zeros(file.count, int), [], 0

    for span, slab in file.slabs(runner):
        by_gene = slab.T.reshape(slab.shape[3], -1).take(in_fortran_order, axis=1).astype(dtype)
        for position, values in enumerate(by_gene, span.start):
            if np.isinf(values).any():
                raise InputError(f"{file.path.name} holds infinite values for {symbols[position]}.")
            if file.step:
                values[np.abs(values - NOT_MEASURED) <= file.step / 2] = NOT_MEASURED
                values[np.abs(values) <= file.step / 2] = 0
            values[values == NOT_MEASURED] = np.nan
            blank_sections[position] = _mark_blank_sections(values, section_sizes)
            n_missing += int(np.count_nonzero(np.isnan(values)))
            if not (values > 0).any():
                silent.append(symbols[position])
        matrix[:, span] = by_gene.T

    notes = [f"{n_missing / matrix.size:.1%} of the values are gaps."] if n_missing else []
    if blank_sections.any():
        notes.append(
            f"{blank_sections.sum():,} all-zero sections in {np.count_nonzero(blank_sections):,} "
            "genes were read as not measured."
        )
    if silent:
        notes.append(f"Genes with no signal anywhere ({len(silent)}): {some(silent)}.")
    merged, unique, repeat_notes = average_repeats(matrix, symbols)
    return read_only(merged), unique, (*notes, *repeat_notes)


def _mark_blank_sections(values: Floats, section_sizes: np.ndarray) -> int:
    """Set a widespread gene's all-zero sections to NaN, and count them."""
    zero, measured = values == 0, ~np.isnan(values)
    if 2 * np.count_nonzero(zero) >= np.count_nonzero(measured):
        return 0
    starts = np.cumsum(section_sizes) - section_sizes
    blank = np.logical_or.reduceat(zero, starts) & ~np.logical_or.reduceat(measured & ~zero, starts)
    values[np.repeat(blank, section_sizes)] = np.nan
    return int(blank.sum())


def _expressing_voxels(file: NiftiFile, runner: Runner) -> Bools:
    mask = np.zeros(file.grid.shape, np.bool_)
    for _, slab in file.slabs(runner):
        mask |= (slab > file.step / 2).any(axis=3)
    if not mask.any():
        raise InputError(f"{file.path.name} holds no expression: no value is above 0.")
    return mask
