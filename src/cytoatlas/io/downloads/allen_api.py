"""The Allen Institute's addresses, and its list of coronal experiments."""

import json
import shutil
from pathlib import Path
from typing import Any, NamedTuple

from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.io.aliases import read_aliases
from cytoatlas.io.allen_files import GRID, NoAdultGridError, ZippedVolume
from cytoatlas.io.annotation import read_annotation
from cytoatlas.io.downloads.client import AbsentError, Client, DownloadError, Remote
from cytoatlas.io.files import reading, writing
from cytoatlas.io.regions import read_regions
from cytoatlas.io.volumes import open_volumes

PAGE_ROWS = 2000
MAX_EXPERIMENTS = 100_000
_API = "https://api.brain-map.org"
_RELEASE = "https://download.alleninstitute.org/informatics-archive/current-release"
_QUERY = (
    f"{_API}/api/v2/data/query.json?q=model::SectionDataSet,rma::criteria,[failed$eq'false'],"
    "products[id$eq1],plane_of_section[name$eq'coronal'],treatments[name$eq'ISH'],"
    "rma::include,genes,rma::options[num_rows$eq{rows}][start_row$eq{start}][order$eq'id']"
)


def _read_through(path: Path) -> None:
    open_volumes(path).read_one(Runner())


LABELS = Remote(
    f"{_RELEASE}/mouse_annotation/P56_Mouse_gridAnnotation.zip",
    "P56_Mouse_gridAnnotation.zip",
    lambda path: read_annotation(path).grid.require_same(GRID, path.name, "Allen's grid"),
)
ONTOLOGY = Remote(
    f"{_API}/api/v2/structure_graph_download/1.json", "structure_graph_1.json", read_regions
)
ALIASES = Remote(
    "https://ftp.ncbi.nlm.nih.gov/gene/DATA/GENE_INFO/Mammalia/Mus_musculus.gene_info.gz",
    "Mus_musculus.gene_info.gz",
    read_aliases,
)
ANATOMY = [
    Remote(f"{_RELEASE}/mouse_ccf/{folder}/{name}", name, _read_through)
    for folder, name in (
        ("annotation/ccf_2017", "annotation_25.nrrd"),
        ("average_template", "average_template_100.nrrd"),
    )
]


class Experiment(NamedTuple):
    """One brain's sections, stained for one gene. An `entrez` of 0 is no id."""

    id: int
    gene: str
    entrez: int

    @property
    def remote(self) -> Remote:
        """Its grid of expression energy."""
        address = f"{_API}/grid_data/download/{self.id}?include=energy"
        return Remote(address, f"{self.id}.zip", _check_grid, 20_000_000)


def listed_experiments(folder: Path) -> list[Experiment] | None:
    """Return the list that was downloaded, if there is one."""
    try:
        return [Experiment(*row) for row in json.loads((folder / "experiments.json").read_bytes())]
    except (OSError, TypeError, ValueError):
        return None


def list_experiments(folder: Path, client: Client) -> list[Experiment]:
    """Return the coronal experiments by id, asking the server page by page only once."""
    if listed := listed_experiments(folder):
        return listed
    rows: dict[int, Experiment] = {}
    start, total = 0, 1
    try:
        while start < total:
            address = _QUERY.format(rows=PAGE_ROWS, start=start)
            path = client.get(Remote(address, f"{start}.json", _read_page), folder / "pages")
            page, total = _read_page(path)
            if not page or total > MAX_EXPERIMENTS or any(row.id in rows for row in page):
                raise DownloadError(
                    f"Allen's list of {total:,} experiments breaks off after {start:,}. "
                    "Try again later."
                )
            rows |= {row.id: row for row in page}
            start += len(page)
    finally:
        shutil.rmtree(folder / "pages", ignore_errors=True)
    listed = sorted(row for row in rows.values() if row.gene)
    with writing(folder / "experiments.json") as stream:
        stream.write(json.dumps(listed).encode())
    return listed


def _read_page(path: Path) -> tuple[list[Experiment], int]:
    try:
        with reading(path) as stream:
            answer = json.load(stream)
        if answer["success"]:
            return [_experiment(row) for row in answer["msg"]], int(answer["total_rows"])
        cause = str(answer["msg"])[:200]
    except (LookupError, TypeError, ValueError) as error:
        cause = repr(error)
    raise InputError(f"the answer is not a list of experiments ({cause}).")


def _experiment(row: dict[str, Any]) -> Experiment:
    gene = (row["genes"] or [{}])[0]
    return Experiment(
        int(row["id"]), str(gene.get("acronym") or ""), int(gene.get("entrez_id") or 0)
    )


def _check_grid(path: Path) -> None:
    try:
        volume = ZippedVolume(path)
        if volume.grid.shape != GRID.shape:
            raise NoAdultGridError(f"{path.name} has {volume.grid}, and not {GRID}.")
    except NoAdultGridError as error:
        raise AbsentError(str(error)) from None
    volume.read_one(Runner())
