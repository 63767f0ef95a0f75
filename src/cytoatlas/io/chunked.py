"""A whole atlas as a Zarr folder. docs/inputs.md describes the format."""

import json
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cytoatlas.arrays import Floats, read_only
from cytoatlas.data.atlas import Atlas
from cytoatlas.data.grid import Grid
from cytoatlas.data.source import Source
from cytoatlas.density.problem import open_expression
from cytoatlas.engine.runner import Runner, spans
from cytoatlas.errors import InputError, check_kind
from cytoatlas.io import chunked_rows as layout
from cytoatlas.io.chunked_rows import ChunkedRows, damaged, open_group
from cytoatlas.io.files import (
    PARTIAL_SUFFIX,
    PathLike,
    as_path,
    naming_write_faults,
    refuse_existing,
    source_of,
)
from cytoatlas.io.memory import require_memory, spare_memory
from cytoatlas.io.stored_values import (
    describe_regions,
    packed_aliases,
    saved_aliases,
    saved_annotation,
)
from cytoatlas.io.volume_file import MAX_VOXELS

FORMAT = 1
MOST_HELD = 2_000_000_000  # bytes; and at most a quarter of the free memory
_ABOUT = ("notes", "simulated", "gene_ids", "repeat_agreement")


def is_chunked(path: Path) -> bool:
    """Tell whether this is a Zarr folder, or is named as one."""
    return path.suffix.lower() == ".zarr" or (path / "zarr.json").is_file()


def holds_atlas(path: Path) -> bool:
    """Tell whether this is a Zarr folder from `write_atlas`, without loading Zarr."""
    try:
        return "cytoatlas" in json.loads((path / "zarr.json").read_bytes())["attributes"]
    except (LookupError, OSError, TypeError, ValueError):
        return False


def check_destination(path: Path, *, overwrite: bool) -> None:
    """Refuse to replace anything unasked, and anything but an atlas at all."""
    refuse_existing([] if overwrite and holds_atlas(path) else [path])


def write_atlas(
    atlas: Atlas, path: PathLike, *, overwrite: bool = False, runner: Runner | None = None
) -> Path:
    """Write an atlas with its genes, annotation and aliases as a Zarr folder, for `read_atlas`.

    The folder appears only once it is whole. `overwrite` replaces an earlier atlas, and never
    any other folder.
    """
    import zarr

    check_kind("atlas", atlas, Atlas, "read_atlas")
    runner, path = runner or Runner(), as_path(path)
    check_destination(path, overwrite=overwrite)
    open_expression(atlas, runner)
    with _replacing(path) as draft:
        group = zarr.open_group(draft, mode="w", zarr_format=3)
        _write_expression(group, atlas, f"Writing {path.name}", runner)
        group.create_array("mask", data=atlas.mask)
        about = _description(atlas)
        if atlas.annotation is not None:
            group.create_array("labels", data=atlas.annotation.labels)
        if atlas.aliases is not None:
            group.create_array("aliases", data=packed_aliases(atlas.aliases))
        group.attrs["cytoatlas"] = about
        written = _Watched(ChunkedRows(draft), f"Checking {path.name}", runner)
        known = replace(atlas, expression=written, known_hash=None).hash
        group.attrs["cytoatlas"] = about | {"hash": known}
    return path


def read_chunked(path: Path, in_memory: bool | None, runner: Runner) -> Atlas:
    """Open an atlas. Unless `in_memory` says otherwise, one that fits easily is read at once."""
    if not holds_atlas(path):
        cause = "is not an atlas that cytoatlas wrote" if path.exists() else "does not exist"
        raise InputError(f"{path} {cause}.")
    runner.report(f"Opening {path.name}")
    try:
        atlas, rows = _open(path)
    except InputError:
        raise
    except (AttributeError, LookupError, OSError, RuntimeError, TypeError, ValueError) as error:
        raise damaged(path, error) from None
    size = rows.shape[0] * rows.shape[1] * rows.dtype.itemsize
    if not (size <= min(MOST_HELD, spare_memory() / 4) if in_memory is None else in_memory):
        return atlas
    require_memory(size, path.name, "Leave it on disk.")
    matrix, genes = np.empty(rows.shape, rows.dtype), np.arange(rows.shape[1])

    def fill(span: slice) -> None:
        rows.read_into(matrix[span], np.arange(span.start, span.stop), genes)

    list(runner.map(f"Reading {path.name}", fill, rows.row_spans()))
    return replace(atlas, expression=read_only(matrix))


def _open(path: Path) -> tuple[Atlas, ChunkedRows]:
    group = open_group(path)
    about = group.attrs["cytoatlas"]
    if about["format"] > FORMAT:
        raise InputError(f"{path.name} was written by a newer cytoatlas. Upgrade to open it.")
    if max(array.size for name, array in group.arrays() if name != "expression") > MAX_VOXELS:
        raise InputError(f"{path.name} is too large: the limit is {MAX_VOXELS:,} voxels.")
    rows, mask, genes = ChunkedRows(path), read_only(group["mask"][:] != 0), tuple(about["genes"])
    if rows.shape != (np.count_nonzero(mask), len(genes)) or rows.dtype.kind != "f":
        raise damaged(path, "its expression does not fit its mask and genes")
    grid = Grid(mask.shape, np.array(about["affine"], np.float64), about.get("placed"))
    annotation = aliases = None
    if labelled := about.get("annotation"):
        source = _source(Source(labelled["label"]), labelled)
        annotation = saved_annotation(labelled, group["labels"][:], grid, source)
    if "aliases" in group:
        aliases = saved_aliases(group["aliases"][:])
    source = _source(source_of(expression=path), about)
    return Atlas(rows, genes, mask, grid, annotation, source, rows.known_hash, aliases), rows


def _description(atlas: Atlas) -> dict[str, Any]:
    about = {
        "format": FORMAT,
        "genes": atlas.genes,
        "affine": atlas.grid.affine.tolist(),
        "placed": atlas.grid.placed,
        **{name: getattr(atlas.source, name) for name in _ABOUT},
    }
    if (annotation := atlas.annotation) is not None:
        about["annotation"] = {
            "label": annotation.source.label,
            **describe_regions(annotation),
            **{name: getattr(annotation.source, name) for name in _ABOUT},
        }
    return about


def _source(place: Source, about: dict[str, Any]) -> Source:
    found = {name: about[name] for name in _ABOUT if name in about}
    ids = {gene: tuple(keys) for gene, keys in found.get("gene_ids", {}).items()}
    found |= {"notes": tuple(found.get("notes", ())), "gene_ids": ids}
    return replace(place, **found)


def _write_expression(group: Any, atlas: Atlas, stage: str, runner: Runner) -> None:
    """Have Zarr describe the array, and write its plain chunks, padded as Zarr pads them."""
    shape, tiles = (atlas.n_voxels, len(atlas.genes)), -(-atlas.n_voxels // layout.TILE_ROWS)
    height = min(layout.CHUNK_ROWS, tiles * layout.TILE_ROWS)
    dtype = atlas.expression[:1].dtype.newbyteorder("<")
    array = group.create_array(
        "expression",
        shape=shape,
        chunks=(height, layout.CHUNK_GENES),
        dtype=dtype,
        compressors=None,
        fill_value=np.nan,
        dimension_names=("voxel", "gene"),
    )
    sums = []
    for down, rows in enumerate(runner.each(stage, spans(shape[0], height))):
        block, folder = atlas.expression[rows], Path(array.store.root, "expression", "c", str(down))
        folder.mkdir(parents=True)
        for across, genes in enumerate(spans(shape[1], layout.CHUNK_GENES)):
            chunk = np.full((height, layout.CHUNK_GENES), np.nan, dtype)
            chunk[: len(block), : genes.stop - genes.start] = block[:, genes]
            (folder / str(across)).write_bytes(chunk.data)
            sums.append(layout.tile_sums(chunk))
    by_genes = np.reshape(sums, (*array.cdata_shape, -1)).swapaxes(0, 1)
    group.create_array("checksums", data=by_genes.reshape(len(by_genes), -1))


@dataclass(frozen=True)
class _Watched:
    """Rows that are read from first to last, with progress and Cancel."""

    rows: ChunkedRows
    stage: str
    runner: Runner

    def __getitem__(self, span: slice, /) -> Floats:
        self.runner.report(self.stage, span.start, self.rows.shape[0])
        return self.rows[span]


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    draft, old = (path.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}") for _ in range(2))
    with naming_write_faults(path):
        try:
            yield draft
            if holds_atlas(path):
                path.rename(old)
            draft.rename(path)
        finally:
            if old.exists() and not path.exists():
                old.rename(path)
            for folder in (draft, old):
                shutil.rmtree(folder, ignore_errors=True)
