"""The data of Grange et al. (arXiv:1303.0013): annotations, the 64-type panel, and their fit."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
from scipy.sparse import csr_array

from cytoatlas.arrays import Floats, read_only
from cytoatlas.data.annotation import Annotation
from cytoatlas.data.atlas import Atlas
from cytoatlas.data.panel import Panel
from cytoatlas.data.regions import Ontology, Region
from cytoatlas.data.source import Source, fingerprint
from cytoatlas.density.posing import WHOLE_BRAIN, Options, pose
from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, check_choice
from cytoatlas.io.allen_files import GRID
from cytoatlas.io.cache import cache_folder
from cytoatlas.io.downloads.client import Remote, require
from cytoatlas.io.stored_expression import StoredExpression

AnnotationName = Literal["standard", "big12", "fine", "cortex", "standard+cortex", "cortexLayers"]

N_TYPES, N_PANEL_GENES = 64, 14_580
_TOOLBOX = (
    "https://raw.githubusercontent.com/pjgrange/toolBoxCoronal/"
    "991c6868cc7eeec8a39768d91b1ddddcfdf86c91"
)
# The types, from 1, that were not taken from the cerebral cortex (the paper's Tables 2, 64 and 65).
_ORIGINS = {
    "HIP": (49, 57),
    "STR": (13, 15, 16),
    "PAL": (11,),
    "TH": (59,),
    "MB": (4, 5, 10),
    "P": (51,),
    "MY": (12,),
    "CB": (1, 17, 18, 19, 20, 21, 23, 25, 27, 28, 52),
}


def _matlab(variable: str, path: Path) -> Any:
    from scipy.io import loadmat

    try:
        return loadmat(path, simplify_cells=True)[variable]
    except Exception as error:  # SciPy has no one error for a garbled file
        raise InputError(f"{path} is damaged ({error!r}).") from None


def _read_means(path: Path) -> Floats:
    try:
        with warnings.catch_warnings(action="ignore"):  # of an empty file
            means = np.loadtxt(path.read_text("ascii").replace(",", " ").splitlines(), ndmin=2)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}).") from None
    if means.shape != (N_TYPES, N_PANEL_GENES):
        raise InputError(f"{path} has the shape {means.shape}, not {(N_TYPES, N_PANEL_GENES)}.")
    return means


def _remote(place: str, read: Callable[[Path], Any] | None = None) -> Remote:
    path = Path(place)
    return Remote(f"{_TOOLBOX}/{place}", path.name, read or partial(_matlab, path.stem))


_REFERENCE = _remote("atlasData/refAtlas.mat", partial(_matlab, "Ref"))
_PANEL = (
    _remote("cellTypeSpecific/cellTypesDescription.mat"),
    _remote("cellTypeSpecific/colsToUseInAllen.mat"),
    _remote("cellTypeSpecific/colsToUseInTypes.mat"),
    _remote("cellTypeSpecific/G_t_means.txt", _read_means),
)
_FIT = _remote("cellTypeSpecific/savedResults/fitVoxelsToTypes.mat")
FILES = (_REFERENCE, _FIT, *_PANEL)


def papers_annotation(
    name: AnnotationName = "standard", *, download: bool = True, runner: Runner | None = None
) -> Annotation:
    """Open one of the papers' annotations, on Allen's grid. Its ids are not the CCF's.

    "standard" covers the brain. "big12" and "fine" cover the left hemisphere.
    """
    check_choice("name", name, get_args(AnnotationName))
    (reference,) = _read([_REFERENCE], download, runner)
    return _annotation(reference["Coronal"], name)


def papers_panel(*, download: bool = True, runner: Runner | None = None) -> Panel:
    """Open the papers' 64 microarray profiles on their 2,131 genes, with their `origins`."""
    reference, *parts = _read([_REFERENCE, *_PANEL], download, runner)
    return _panel(reference["Coronal"], *parts)


def papers_fit(*, download: bool = True, runner: Runner | None = None) -> Fit:
    """Open the published densities, to view, tabulate and save.

    Their expression is not published with them, so the correlation and residuals are NaN, and
    nothing can be refitted.
    """
    reference, rows, *parts = _read(list(FILES), download, runner)
    panel, annotation = _panel(reference["Coronal"], *parts), _annotation(reference["Coronal"])
    mask = read_only(annotation.labels != 0)
    # MATLAB counts the voxels in Fortran order.
    order = np.argsort(np.argsort(np.ravel_multi_index(np.nonzero(mask), mask.shape, order="F")))
    density = np.where(rows > 1e-12 * rows.max(), rows, 0)[order]  # the rest is rounding
    note = "This is the published fit, which comes without its expression."
    source = Source("The papers' atlas", options={"published": True}, notes=(note,))
    known = fingerprint(source.label, [density])
    atlas = Atlas(np.empty((0, 0)), panel.genes, mask, GRID, annotation, source, known)
    atlas = replace(atlas, expression=StoredExpression(atlas))
    problem = pose(atlas, panel, Options(method="paper", offset=False))
    derived = {
        "correlation": read_only(np.full(density.shape, np.nan, np.float32)),
        "residuals": read_only(np.full((2, len(density)), np.nan, np.float32)),
    }
    return Fit(problem, csr_array(density), np.ones(len(density), np.bool_), derived)


def _read(remotes: list[Remote], download: bool, runner: Runner | None) -> list[Any]:
    folder = cache_folder() / "papers"
    paths = require(folder, remotes, "papers", download=download, runner=runner or Runner())
    return [remote.check(path) for remote, path in zip(remotes, paths, strict=True)]


def _text(cell: object) -> str:
    return cell.strip() if isinstance(cell, str) else ""  # MATLAB's empty text is an array


def _filter(holder: dict[str, Any], name: str) -> np.ndarray:
    """Return the positions, from 0, that one of the toolbox's named filters selects."""
    filters = holder["Filters"]
    return np.asarray(filters["idxArray"][list(filters["identifier"]).index(name)], np.intp) - 1


def _annotation(coronal: dict[str, Any], name: str = "standard") -> Annotation:
    every = coronal["Annotations"]
    position = list(every["identifier"]).index(name)
    labels = np.zeros(np.prod(GRID.shape), np.uint16)
    labels[_filter(coronal, every["filter"][position])] = every["classification"][position]
    ids = every["ids"][position].tolist()
    # Only this one's parents form a tree. They are positions, from 1.
    parents = every["parentIdx"][position] if name == "standard" else [0] * len(ids)
    columns = ids, every["symbols"][position], every["labels"][position], parents
    regions = [
        Region(number, _text(acronym), _text(title), ids[parent - 1] if parent else None)
        for number, acronym, title, parent in zip(*columns, strict=True)
        if _text(acronym)
    ]
    label = f"The papers' {name} annotation"
    volume = np.ascontiguousarray(labels.reshape(GRID.shape, order="F"))
    return Annotation(volume, GRID, Ontology(regions, label), Source(label))


def _panel(
    coronal: dict[str, Any], names: Any, in_atlas: Any, in_panel: Any, means: Floats
) -> Panel:
    genes = coronal["Genes"]
    chosen = _filter(genes, "top75corrNoDup")[in_atlas - 1]
    symbols = [
        _text(official) or allens
        for official, allens in zip(
            genes["officialSymbols"][chosen], genes["allenNames"][chosen], strict=True
        )
    ]
    entrez = genes["entrezIds"][chosen].tolist()
    ids = {symbol: (str(key),) for symbol, key in zip(symbols, entrez, strict=True) if key > 0}
    source = Source("The papers' panel", {"panel": "papers"}, gene_ids=ids)
    panel = Panel.from_means(means[:, in_panel - 1], list(names), symbols, "log", source)
    elsewhere = {number: region for region, numbers in _ORIGINS.items() for number in numbers}
    origins = {name: elsewhere.get(number, "CTX") for number, name in enumerate(panel.types, 1)}
    return replace(panel, tissue=(WHOLE_BRAIN,), origins=origins)
