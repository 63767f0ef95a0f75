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
from cytoatlas.genemodels.surfaces import table_coordinates


def fit_atlas_gene(
    atlas: Atlas, gene: str, *, k: int = 400, runner: Runner | None = None
) -> GeneModels:
    """Fit a 3D Gaussian process to the voxels where a gene was measured.

    ``.volume(gene, atlas)`` then gives it smoothed, with its gaps filled in. For an atlas from
    a table, ``.surface(gene)`` does, over its x, y and z.
    """
    check_kind("atlas", atlas, Atlas, "read_atlas")
    runner, column = runner or Runner(), find_genes(gene, atlas.genes, name_lookup(atlas.genes))[0]
    measured = open_expression(atlas, runner)[:, column : column + 1]
    values = pd.Series(measured[:, 0], name=atlas.genes[column]).dropna()
    if (points := table_coordinates(atlas)) is None:
        places = np.argwhere(atlas.mask) * np.array(atlas.grid.voxel_size) / 1000
        table, unit = pd.DataFrame(places, columns=["ap", "dv", "lr"]), "mm"
    else:
        table, unit = pd.DataFrame(points, columns=["x", "y", "z"]), ""
        table = table.loc[:, table.nunique() > 1]
    formula = f"s({', '.join(table.columns)}, k={k})"
    models = fit_gene_models(values, table.loc[values.index], formula, "gaussian", runner=runner)
    source = Source(atlas.source.label, options={"unit": unit}, simulated=atlas.source.simulated)
    return replace(models, source=source)
