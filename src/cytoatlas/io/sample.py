"""The simulated sample that ships with the package."""

from dataclasses import dataclass, replace
from functools import cached_property
from importlib.resources import files
from pathlib import Path

import numpy as np

from cytoatlas.arrays import Floats
from cytoatlas.data.atlas import Atlas
from cytoatlas.data.cells import Cells
from cytoatlas.data.panel import Panel
from cytoatlas.density.posing import WHOLE_BRAIN
from cytoatlas.engine.runner import Runner
from cytoatlas.io.atlas import read_atlas
from cytoatlas.io.cells import read_cells
from cytoatlas.io.nifti import NiftiFile
from cytoatlas.io.panel import read_panel

SHOWN_FIRST = "Medium spiny neurons"
FILES = {
    "expression": "simulated_expression.nii.gz",
    "genes": "simulated_genes.csv",
    "annotation": "simulated_annotation.nii.gz",
    "regions": "simulated_regions.csv",
    "panel": "simulated_panel.csv",
    "truth": "simulated_true_density.nii.gz",
    "cells": "simulated_cells.h5ad",
}


@dataclass(frozen=True, eq=False)
class Sample:
    """A simulated atlas and panel. `true_density` is (voxels, types), like `Fit.to_numpy`."""

    atlas: Atlas
    panel: Panel
    true_density: Floats

    @cached_property
    def cells(self) -> Cells:
        """Single cells of these types. Their annotations hold "cluster" and the true positions."""
        cells = read_cells(sample_paths()["cells"])
        return replace(cells, source=replace(cells.source, simulated=True))


def sample_paths() -> dict[str, Path]:
    """Return where the installed sample's files are."""
    folder = files("cytoatlas_assets") / "sample_data"
    return {role: Path(str(folder / name)) for role, name in FILES.items()}


def read_sample(*, runner: Runner | None = None) -> Sample:
    """Read the simulated sample: 18 made-up cell types in a made-up mouse brain."""
    runner, paths = runner or Runner(), sample_paths()
    atlas_files = (paths[role] for role in ("expression", "genes", "annotation", "regions"))
    atlas = read_atlas(*atlas_files, runner=runner)
    panel = read_panel(paths["panel"], tissue=WHOLE_BRAIN, runner=runner)
    panel = replace(panel, source=replace(panel.source, simulated=True))
    truth = NiftiFile(paths["truth"]).read(runner)[atlas.mask].astype(np.float32)
    return Sample(atlas, panel, truth)
