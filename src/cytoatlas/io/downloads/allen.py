"""The Allen Mouse Brain Atlas: download its coronal grids, and keep them as one Zarr folder.

A record for each request (the whole atlas, or one gene list) names its folder, so that a part is
never taken for the whole. A folder is named after its experiments and never changes, so that a
study still finds its expression after a later download has added to the atlas.
"""

import json
import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cytoatlas.data.aliases import Aliases
from cytoatlas.data.atlas import Atlas
from cytoatlas.data.source import Source, fingerprint
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, some
from cytoatlas.io.aliases import read_aliases
from cytoatlas.io.anatomy import Anatomy, read_anatomy
from cytoatlas.io.annotation import read_annotation
from cytoatlas.io.atlas import assemble, scratch_beside
from cytoatlas.io.cache import cache_folder
from cytoatlas.io.chunked import read_chunked, write_atlas
from cytoatlas.io.downloads import allen_api as api
from cytoatlas.io.downloads.allen_api import Experiment
from cytoatlas.io.downloads.allen_grids import Missing, choose_experiments, fetch_grids
from cytoatlas.io.downloads.client import Client, DownloadError, require
from cytoatlas.io.downloads.terms import describe, of_allen_atlas
from cytoatlas.io.files import PathLike, writing
from cytoatlas.io.genes import read_genes
from cytoatlas.io.locks import only_writer
from cytoatlas.io.volumes import Series

LABEL = "The Allen atlas"
Genes = PathLike | Iterable[str] | None


class Fetched(NamedTuple):
    """What a request gave: its Zarr folder's name, what it lacks and why, and notes."""

    name: str
    missing: Sequence[Missing]
    notes: Sequence[str]


def allen_folder() -> Path:
    """Return the Allen atlas's place in the cache."""
    return cache_folder() / "allen"


def is_fetched() -> bool:
    """Tell quickly whether the whole atlas opens without a download."""
    return _recall(None) is not None


def allen_atlas(
    genes: Genes = None, *, download: bool = True, runner: Runner | None = None
) -> Atlas:
    """Open the coronal Allen Mouse Brain Atlas, with its annotation and NCBI's gene aliases.

    The first call prints the size and the Allen Institute's terms, downloads 1.7 GB, and resumes
    if it was stopped. Later ones work offline. See docs/downloads.md.

    Parameters
    ----------
    genes
        Only these: symbols, or a file that lists them. They never stand in for the whole atlas.
    download
        If false, what has not been fetched raises `InputError`.
    """
    runner, symbols = runner or Runner(), _symbols(genes)
    if (fetched := _recall(symbols)) is None:
        if download:
            print(describe(*of_allen_atlas(symbols)), file=sys.stderr)
        fetched = fetch_allen(symbols, download=download, runner=runner)
    atlas = read_chunked(allen_folder() / fetched.name, None, runner)
    source = replace(
        atlas.source,
        label=LABEL if symbols is None else f"{LABEL} (listed genes only)",
        notes=(*fetched.notes, *atlas.source.notes),
        options={"fetched": f"{allen_folder().name}/{fetched.name}"},
    )
    if symbols is None:  # no file stands for the whole atlas, in forms and in studies
        source = replace(source, files={}, stamps={})
    return replace(atlas, source=source, aliases=atlas.aliases or _aliases())


def allen_anatomy(*, download: bool = True, runner: Runner | None = None) -> Anatomy:
    """Open the CCF's outlines at 25 µm and its template, for figures. They take 5 MB."""
    runner = runner or Runner()
    paths = require(allen_folder(), api.ANATOMY, "anatomy", download=download, runner=runner)
    return read_anatomy(*paths, runner=runner)


def fetch_allen(genes: Genes, *, download: bool = True, runner: Runner) -> Fetched:
    """Download what the cache lacks, also what failed before, and assemble the atlas."""
    folder, symbols = allen_folder(), _symbols(genes)
    listed = api.listed_experiments(folder)
    if not download and (symbols is None or listed is None):
        raise _not_fetched(symbols)
    with only_writer(folder, runner), Client(runner) as client:
        notes = []
        if download:
            listed = api.list_experiments(folder, client)
            for remote in (api.LABELS, api.ONTOLOGY):
                client.get(remote, folder)
            try:
                client.get(api.ALIASES, folder)
            except DownloadError as error:
                notes.append(f"Renamed genes will match by id only. {error}")
        aliases = _aliases()
        wanted, unknown = choose_experiments(listed or [], symbols, aliases)
        if unknown:
            notes.append(f"Genes with no coronal experiment ({len(unknown):,}): {some(unknown)}.")
            notes += ["They may have other names there, so fetch again."] * (aliases is None)
        missing = _get_grids(wanted, symbols, client if download else None)
        kept, name = _what_arrived(wanted, missing)
        if not (folder / name).is_dir():
            _assemble(kept, folder / name, aliases, runner)
        if missing:
            names = some(f"{entry.gene} ({entry.id})" for entry in missing)
            notes.append(f"Experiments that could not be had ({len(missing):,}): {names}.")
        fetched = Fetched(name, missing, notes)
        with writing(record_path(symbols)) as stream:
            stream.write(json.dumps(fetched._asdict()).encode())
    return fetched


def record_path(symbols: Sequence[str] | None) -> Path:
    """Return the file that says what a request gave, and lists all that it lacks."""
    name = "whole" if symbols is None else f"genes-{fingerprint(sorted(set(symbols)), [])[:12]}"
    return allen_folder() / f"{name}.json"


def _what_arrived(
    wanted: Sequence[Experiment], missing: Sequence[Missing]
) -> tuple[list[Experiment], str]:
    """Return those experiments, and the name of their Zarr folder."""
    lacking = {entry.id for entry in missing}
    kept = [experiment for experiment in wanted if experiment.id not in lacking]
    return kept, f"atlas-{fingerprint(kept, [])[:12]}.zarr"


def _get_grids(
    wanted: Sequence[Experiment], symbols: Sequence[str] | None, client: Client | None
) -> list[Missing]:
    grids = allen_folder() / "grids"
    earlier = _recall(symbols)
    is_same = earlier and earlier.name == _what_arrived(wanted, earlier.missing)[1]
    if earlier and is_same and not any(entry.may_return for entry in earlier.missing):
        return list(earlier.missing)
    if client is not None:
        return fetch_grids(wanted, grids, client)
    whole = _recall(None)
    known = {entry.id: entry for entry in whole.missing} if whole else {}
    absent = [entry.id for entry in wanted if not (grids / entry.remote.name).is_file()]
    if not known.keys() >= set(absent) or len(absent) == len(wanted):
        raise _not_fetched(symbols)
    return [known[number] for number in absent]


def _assemble(
    experiments: Sequence[Experiment], path: Path, aliases: Aliases | None, runner: Runner
) -> None:
    folder = path.parent
    for leftover in folder.glob(".*?.partial"):  # of a crash
        shutil.rmtree(leftover, ignore_errors=True)
    paths = [folder / "grids" / experiment.remote.name for experiment in experiments]
    volumes = Series(paths, "Allen's grids", runner)
    labels = read_annotation(folder / api.LABELS.name, folder / api.ONTOLOGY.name, like=volumes)
    source = Source(
        LABEL,
        volume_genes=tuple(experiment.gene for experiment in experiments),
        gene_ids={entry.gene: (str(entry.entrez),) for entry in experiments if entry.entrez},
    )
    with scratch_beside(path) as scratch:
        atlas = assemble(volumes, source, labels, runner, scratch)
        write_atlas(replace(atlas, aliases=aliases), path, runner=runner)


def _recall(symbols: Sequence[str] | None) -> Fetched | None:
    with suppress(LookupError, OSError, TypeError, ValueError):
        saved = json.loads(record_path(symbols).read_bytes())
        if (allen_folder() / saved["name"]).is_dir():
            missing = [Missing(*entry) for entry in saved["missing"]]
            return Fetched(saved["name"], missing, saved["notes"])
    return None


def _symbols(genes: Genes) -> list[str] | None:
    if isinstance(genes, str | os.PathLike):
        return read_genes(genes)
    return None if genes is None else [str(gene) for gene in genes]


def _aliases() -> Aliases | None:
    path = allen_folder() / api.ALIASES.name
    return read_aliases(path) if path.is_file() else None


def _not_fetched(symbols: Sequence[str] | None) -> InputError:
    if symbols is not None:
        return InputError("These genes have not been downloaded. Run: cytoatlas fetch --genes FILE")
    begun = "only in part" if (allen_folder() / "grids").is_dir() else "not yet"
    return InputError(
        f"{LABEL} is {begun} downloaded. Get it once with cytoatlas fetch (1.7 GB) or the Data "
        "tab's Download button, or name your own expression."
    )
