"""The cluster means of Zeisel et al. 2018, a panel of the whole adolescent mouse brain."""

import html
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cytoatlas.arrays import Floats
from cytoatlas.data.panel import Panel
from cytoatlas.data.source import Source
from cytoatlas.density.posing import WHOLE_BRAIN
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.io.cache import cache_folder
from cytoatlas.io.downloads.client import Remote, require
from cytoatlas.io.genes import name_genes

MAX_VALUES = 100_000_000
# Model-labelled from the authors' names: spinal cord, enteric, sympathetic and peripheral sensory
# neurons, enteric glia and fibroblasts, satellite glia, Schwann cells, and spinal ependyma.
_OUTSIDE_THE_BRAIN = re.compile(r"SCINH|SCGLU|ENT|ENMFB|SYNOR|SYCHO|PS(PEP|NF|NP)|SATG|SCHW|EPSC")
_RANKS = {f"rank{rank}": f"TaxonomyRank{rank}" for rank in (1, 2, 3, 4)}
_OF_CLUSTERS = ("ClusterName", "Description", "NCells", *_RANKS.values())


def _read_loom(path: Path) -> tuple[Floats, dict[str, list[str]], dict[str, list[str]]]:
    """Return (clusters, genes) means, and the genes' and clusters' attributes as text."""
    import h5py

    try:
        with h5py.File(path, "r") as loom:
            genes, clusters = loom["row_attrs"], loom["col_attrs"]
            shape = len(genes["Gene"]), len(clusters["ClusterName"])
            if loom["matrix"].shape != shape or loom["matrix"].size > MAX_VALUES:
                raise ValueError(f"its matrix is {loom['matrix'].shape}")
            return (
                loom["matrix"][:].T,
                {key: _texts(genes[key]) for key in ("Gene", "Accession") if key in genes},
                {key: _texts(clusters[key]) for key in _OF_CLUSTERS if key in clusters},
            )
    except (KeyError, OSError, ValueError) as error:
        raise InputError(f"{path} is not a loom file of cluster means: {error}") from None


def _texts(column: Any) -> list[str]:
    # Loom keeps text as ASCII, with XML's escapes for the rest.
    texts = column.asstr()[:] if column.dtype.kind in "SO" else column[:].astype(str)
    return [html.unescape(text).strip() for text in texts]


LOOM = Remote(
    "https://storage.googleapis.com/linnarsson-lab-loom/l5_all.agg.loom",
    "l5_all.agg.loom",
    _read_loom,
    1_000_000_000,
)


def zeisel_panel(
    *, brain_only: bool = True, download: bool = True, runner: Runner | None = None
) -> Panel:
    """Open the mean counts of Zeisel et al.'s clusters, with the four ranks of their `taxonomy`.

    Parameters
    ----------
    brain_only
        Leave out the types of the spinal cord and the periphery, which a fit would have to put
        somewhere in the brain.
    """
    folder, runner = cache_folder() / "zeisel", runner or Runner()
    (path,) = require(folder, [LOOM], "zeisel", download=download, runner=runner)
    means, of_genes, of_all = _read_loom(path)
    outside = [brain_only and _OUTSIDE_THE_BRAIN.match(code) for code in of_all["ClusterName"]]
    kept = [position for position, left_out in enumerate(outside) if not left_out]
    about = {key: [texts[position] for position in kept] for key, texts in of_all.items()}
    codes = about["ClusterName"]
    names = [
        f"{code}: {text}" if _is_given(text) else code
        for code, text in zip(codes, about.get("Description", [""] * len(codes)), strict=True)
    ]
    genes = name_genes(of_genes.pop("Gene"), of_genes)
    n_outside = len(outside) - len(kept)
    notes = (f"{n_outside} spinal and peripheral types were left out.",) if n_outside else ()
    named = {"panel": "zeisel"} if brain_only else {}  # as forms and commands call it
    source = Source("Zeisel et al. 2018", named, notes=notes, gene_ids=genes.ids)
    panel = Panel.from_means(means[kept], names, genes.symbols, "counts", source)

    taxonomy, finer = {}, codes
    for level, key in reversed(_RANKS.items()):
        if key in about:  # a branch that skips a rank is its own group there
            pairs = zip(about[key], finer, strict=True)
            taxonomy[level] = finer = [ours if _is_given(ours) else below for ours, below in pairs]
    counts = np.array(about.get("NCells", []), np.float64).astype(int).tolist()
    ranks = {level: tuple(groups) for level, groups in reversed(taxonomy.items())}
    return replace(panel, tissue=(WHOLE_BRAIN,), taxonomy=ranks, cell_counts=tuple(counts))


def _is_given(text: str) -> bool:
    return text not in ("", "nan")
