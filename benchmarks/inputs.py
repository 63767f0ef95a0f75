"""Write an atlas and cells in three sizes that nothing was tuned to: ``inputs.py SIZE FOLDER``."""

import sys
from dataclasses import replace
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from large_atlas import TIMES, Repeated
from scipy import sparse

import cytoatlas as ca
from cytoatlas.data.grid import Grid
from cytoatlas.data.regions import Ontology, Region
from cytoatlas.data.source import Source
from cytoatlas.simulation.collinear import simulate_matrices

# The box, genes, types and cells. Ten times repeats the usual voxels along AP.
SIZES = {
    "small": ((26, 14, 18), 150, 9, 400),
    "usual": ((62, 38, 48), 1800, 80, 12_000),
    "ten times": ((62, 38, 48), 1800, 80, 120_000),
}


def write(size: str, folder: Path) -> None:
    """Write the atlas, the one that cells are mapped on, and the cells."""
    box, n_genes, n_types, n_cells = SIZES[size]
    mask = sum(axis**2 for axis in np.ix_(*(np.linspace(-1, 1, n) for n in box))) <= 1
    data = simulate_matrices(int(mask.sum()), n_genes, n_types, missing=0.06, seed=7)
    atlas = ca.Atlas.from_matrix(data.expression, data.genes, mask)
    ca.write_atlas(atlas, folder / "for cells.zarr")  # their time is cells x voxels
    if size == "ten times":
        mask = np.tile(mask, (TIMES, 1, 1))
        atlas = replace(atlas, expression=Repeated(data.expression), mask=mask)
    grid, labels = Grid.regular(mask.shape, 200), mask * (1 + np.indices(mask.shape)[1] // 2)
    regions = Ontology(Region(i, f"R{i}", f"Region {i}") for i in range(1, labels.max() + 1))
    annotation = ca.Annotation(labels, grid, regions, Source("labels"))
    ca.write_atlas(replace(atlas, grid=grid, annotation=annotation), folder / "atlas.zarr")

    rng, means = np.random.default_rng(7), 2 ** (data.profiles / 2)
    means *= 0.4 / means.mean()
    kinds = rng.integers(0, n_types, n_cells)
    blocks = (rng.poisson(means[part]) for part in np.array_split(kinds, n_cells // 400))
    counts = sparse.vstack([sparse.csr_matrix(block, dtype=np.float32) for block in blocks])
    columns = {"cluster": pd.Categorical.from_codes(kinds, data.types), "time": rng.random(n_cells)}
    obs = pd.DataFrame(columns, [f"cell{c}" for c in range(n_cells)])
    anndata.AnnData(counts, obs, pd.DataFrame(index=data.genes)).write_h5ad(folder / "cells.h5ad")


if __name__ == "__main__":
    write(sys.argv[1], Path(sys.argv[2]))
