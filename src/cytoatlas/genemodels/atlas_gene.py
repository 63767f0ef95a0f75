"""Smooth one of an atlas's own genes over its voxels."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cytoatlas.data.atlas import Atlas
from cytoatlas.data.source import Source
from cytoatlas.density.problem import open_expression
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import check_kind
from cytoatlas.genemodels.fitting import fit_gene_models
from cytoatlas.genemodels.responses import find_genes, name_lookup
from cytoatlas.genemodels.result import GeneModels


def fit_atlas_gene(
    atlas: Atlas, gene: str, *, k: int = 400, runner: Runner | None = None
) -> GeneModels:
    """Fit a 3D Gaussian process to the voxels where a gene was measured.

    ``.volume(gene, atlas)`` then gives it smoothed, with its gaps filled in.
    """
    check_kind("atlas", atlas, Atlas, "read_atlas")
    runner, column = runner or Runner(), find_genes(gene, atlas.genes, name_lookup(atlas.genes))[0]
    measured = open_expression(atlas, runner)[:, column : column + 1]
    values = pd.Series(measured[:, 0], name=atlas.genes[column]).dropna()
    places = np.argwhere(atlas.mask)[values.index] * np.array(atlas.grid.voxel_size) / 1000
    table = pd.DataFrame(places, values.index, ["ap", "dv", "lr"])
    models = fit_gene_models(values, table, f"s(ap, dv, lr, k={k})", "gaussian", runner=runner)
    source = Source(atlas.source.label, options={"unit": "mm"}, simulated=atlas.source.simulated)
    return replace(models, source=source)
