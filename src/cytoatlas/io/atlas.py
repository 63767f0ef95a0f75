"""Read an expression atlas: its volumes, their genes and its annotation."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from cytoatlas.arrays import read_only
from cytoatlas.data.aliases import Aliases
from cytoatlas.data.annotation import Annotation
from cytoatlas.data.atlas import Atlas
from cytoatlas.data.resample import on_grid
from cytoatlas.data.source import Source
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, some
from cytoatlas.io.aliases import read_aliases
from cytoatlas.io.annotation import read_annotation
from cytoatlas.io.brainglobe import BrainGlobeAtlas
from cytoatlas.io.chunked import check_destination, is_chunked, read_chunked, write_atlas
from cytoatlas.io.expression import expressing_voxels, read_expression
from cytoatlas.io.files import PathLike, as_path, naming_write_faults, source_of
from cytoatlas.io.genes import GeneList, read_gene_list
from cytoatlas.io.volume_file import Volumes
from cytoatlas.io.volume_genes import name_volumes, require_energy
from cytoatlas.io.volumes import Series, open_volumes, volumes_in

Expression = PathLike | Sequence[PathLike]
Genes = PathLike | Iterable[str] | None
Labels = PathLike | Annotation | BrainGlobeAtlas | None


def read_atlas(
    expression: Expression,
    genes: Genes = None,
    annotation: Labels = None,
    regions: PathLike | None = None,
    *,
    aliases: PathLike | Aliases | None = None,
    in_memory: bool | None = None,
    runner: Runner | None = None,
) -> Atlas:
    """Read gene expression on the voxels of a brain.

    NaN and -1 are gaps. So is a whole coronal section of zeros, for a gene that is non-zero in
    most of the brain. ``atlas.source.notes`` says what was found.

    Parameters
    ----------
    expression
        A 4D NIfTI or NRRD with one volume per gene; a folder or list of 3D volumes (also Allen's
        zips, ``.mhd`` and ``.raw``); or a Zarr folder from `write_atlas`.
    genes
        The volumes' symbols in order: a file, or the symbols themselves. Separate files may
        start with their genes' names instead.
    annotation, regions
        See `read_annotation`; a finer one is resampled. The labelled voxels are the brain. With
        no annotation, the brain is wherever some gene is above 0.
    aliases
        NCBI's gene_info table, for matching genes that have been renamed.
    in_memory
        For Zarr: read all of it now, or in chunks as needed. By default, by its size.
    """
    runner = runner or Runner()
    if isinstance(expression, str | os.PathLike) and is_chunked(path := as_path(expression)):
        if genes is not None:
            raise InputError(f"{path.name} names its own genes, so leave the gene list out.")
        atlas = read_chunked(path, in_memory, runner)
        labels = _annotation(annotation, regions, atlas, atlas.source.label, runner)
        return _with_aliases(replace(atlas, annotation=labels or atlas.annotation), aliases)
    return _with_aliases(_read(expression, genes, annotation, regions, runner), aliases)


def convert_atlas(
    expression: Expression,
    genes: Genes = None,
    annotation: Labels = None,
    regions: PathLike | None = None,
    *,
    out: PathLike,
    aliases: PathLike | Aliases | None = None,
    overwrite: bool = False,
    runner: Runner | None = None,
) -> Path:
    """Stream what `read_atlas` reads into a Zarr folder, without holding it in memory.

    While it runs, it needs twice the result's size on the disk of `out`.
    """
    runner, target = runner or Runner(), as_path(out)
    check_destination(target, overwrite=overwrite)
    with scratch_beside(target) as scratch:
        if isinstance(expression, str | os.PathLike) and is_chunked(as_path(expression)):
            atlas = read_atlas(expression, genes, annotation, regions, runner=runner)
        else:
            atlas = _read(expression, genes, annotation, regions, runner, scratch)
        return write_atlas(
            _with_aliases(atlas, aliases), target, overwrite=overwrite, runner=runner
        )


@contextmanager
def scratch_beside(path: Path) -> Iterator[IO[bytes]]:
    """Give a file that vanishes afterwards. The temporary folder may be too small, or be memory."""
    with naming_write_faults(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryFile(dir=path.parent) as scratch:
            yield scratch


def assemble(
    volumes: Volumes,
    source: Source,
    annotation: Annotation | None,
    runner: Runner,
    scratch: IO[bytes] | None = None,
) -> Atlas:
    """Read volumes whose genes the source names, with an annotation on their grid."""
    mask = expressing_voxels(volumes, runner) if annotation is None else annotation.labels != 0
    notes = source.notes
    if annotation is None and volumes.grid.is_allens and mask.mean() > 0.5:
        notes += (
            "With no annotation, signal from outside the brain is kept. Give one to mask it.",
        )
    source = replace(source, notes=notes, simulated=volumes.simulated)
    values, genes, source = read_expression(volumes, source, mask, runner, scratch)
    return Atlas(values, genes, read_only(mask), volumes.grid, annotation, source)


def _read(
    expression: Expression,
    genes: Genes,
    annotation: Labels,
    regions: PathLike | None,
    runner: Runner,
    scratch: IO[bytes] | None = None,
) -> Atlas:
    table = as_path(genes) if isinstance(genes, str | os.PathLike) else None
    listed = None if table is None else read_gene_list(table)
    if genes is not None and not isinstance(genes, str | os.PathLike):
        listed = GeneList([str(gene) for gene in genes], {})
    place, paths = _locate(expression, annotation)
    source = source_of(expression=place, genes=table)
    volumes: Volumes
    if not place.is_dir() and (volumes := open_volumes(place)).count > 1:
        symbols = _one_per_volume(volumes, listed, table)
    elif not place.is_dir() and listed and len(listed.symbols) > 1 and ".nii" in place.name.lower():
        raise InputError(f"{place.name} holds one volume, but an atlas is 4D, with one per gene.")
    else:
        require_energy(paths)
        in_order = not isinstance(expression, str | os.PathLike) or not place.is_dir()
        named, notes = name_volumes(paths, listed, table, in_order=in_order)
        volumes, symbols = Series(list(named), source.label, runner), list(named.values())
        names = [path.relative_to(place).as_posix() for path in named] if place.is_dir() else None
        source = replace(source, notes=notes, options={"volumes": names})
    ids = {gene: listed.ids[gene] for gene in symbols if listed and gene in listed.ids}
    source = replace(source, volume_genes=tuple(symbols), gene_ids=ids)
    labels = _annotation(annotation, regions, volumes, volumes.label, runner)
    return assemble(volumes, source, labels, runner, scratch)


def _locate(expression: Expression, annotation: Labels) -> tuple[Path, list[Path]]:
    """Return the file or folder that a study is to remember, and the files that it stands for."""
    if not isinstance(expression, str | os.PathLike):
        given = list(expression)
        if not given or not all(isinstance(path, str | os.PathLike) for path in given):
            raise InputError("The expression must be a file, a folder, or a list of files.")
        paths = [as_path(path) for path in given]
        if len(set(paths)) < len(paths):
            raise InputError("The list of volumes names a file twice.")
        return Path(os.path.commonpath(paths)), paths
    place = as_path(expression)
    if not place.is_dir():
        return place, [place]
    labels = as_path(annotation) if isinstance(annotation, str | os.PathLike) else None
    paths = [path for path in volumes_in(place) if path != labels]
    if not paths:
        raise InputError(f"{place} holds no volumes (.nii, .nrrd, .mhd, .raw or Allen's .zip).")
    return place, paths


def _one_per_volume(volumes: Volumes, listed: GeneList | None, table: Path | None) -> list[str]:
    if listed is None:
        raise InputError(
            f"{volumes.label} holds {volumes.count:,} volumes, so it needs a gene list."
        )
    if len(symbols := listed.symbols) != volumes.count:
        raise InputError(
            f"{table.name if table else 'The gene list'} lists {len(symbols):,} genes "
            f"({some(symbols, 3)}), but {volumes.label} holds {volumes.count:,} volumes. It must "
            "name each volume, in order."
        )
    return symbols


def _annotation(
    given: Labels, regions: PathLike | None, like: Atlas | Volumes, label: str, runner: Runner
) -> Annotation | None:
    if given is not None and not isinstance(given, Annotation):
        return read_annotation(given, regions, like=like, runner=runner)
    if regions is not None:
        raise InputError(f"{as_path(regions).name} needs the annotation file that it describes.")
    return None if given is None else on_grid(given, like.grid, label)


def _with_aliases(atlas: Atlas, aliases: PathLike | Aliases | None) -> Atlas:
    if aliases is None or isinstance(aliases, Aliases):
        return atlas if aliases is None else replace(atlas, aliases=aliases)
    ours, theirs = atlas.source, source_of(aliases=aliases)
    files, stamps = {**ours.files, **theirs.files}, {**ours.stamps, **theirs.stamps}
    source = replace(ours, files=files, stamps=stamps)
    return replace(atlas, aliases=read_aliases(aliases), source=source)
