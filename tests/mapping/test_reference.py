"""Against the results of the authors' R code, and of DistMap."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata

import cytoatlas as ca

METHODS = {"printed_formula": "paper", "asymmetric": "asymmetric", "symmetric": "symmetric"}


def read(folder):
    table = pd.read_csv(next(folder.glob("atlas.csv*")))
    atlas = ca.Atlas.from_matrix(table, table.columns, np.ones((len(table), 1, 1)))
    return atlas, ca.read_cells(next(folder.glob("counts.csv*")))


@pytest.mark.parametrize(("name", "n_tables"), [("toy", 3), ("edge", 3), ("drosophila", 4)])
def test_every_score_table(reference, name, n_tables):
    folder = reference / "cell_mapping" / name
    inputs, paths = read(folder), sorted(folder.glob("scores_*"))
    assert len(paths) == n_tables
    for path in paths:
        method = next(ours for theirs, ours in METHODS.items() if f"_{theirs}." in path.name)
        mapping = ca.map_cells(*inputs, method=method, threshold=0 if "thr0" in path.name else None)
        for cell, expected in pd.read_csv(path).items():
            np.testing.assert_allclose(mapping.scores(cell), expected, atol=1e-9, rtol=0)


def test_the_toys_summary(reference):
    folder = reference / "cell_mapping/toy"
    levels = {"high": (2, 11), "medium": (1, 6), "low": (0, 6)}
    mapping = ca.map_cells(*read(folder), method="asymmetric", levels=levels)
    expected, table = pd.read_csv(folder / "summary.csv"), mapping.table()
    labels = expected["confidence"].replace({"hypothesis": "low", "not_mapped": "unmapped"})
    assert table["confidence"].tolist() == labels.tolist()
    assert table["n_voxels"].tolist() == expected["n_voxels"].tolist()
    for cell, scaled in pd.read_csv(folder / "scaled.csv.gz").items():
        np.testing.assert_array_equal(mapping.confident(cell), scaled != 100)


def test_the_default_agrees_with_distmap(reference):
    folder = reference / "cell_mapping/drosophila"
    atlas = ca.read_atlas_table(folder / "atlas.csv.gz", folder / "coordinates.csv.gz")
    mapping = ca.map_cells(atlas, ca.read_cells(folder / "counts.csv.gz"))
    theirs = pd.read_csv(folder / "distmap_positions.csv.gz", index_col=0).query("n_tied == 1")
    ranks = [rankdata(-mapping.scores(cell))[voxel] for cell, voxel in theirs["best_voxel"].items()]
    assert np.mean(np.less_equal(ranks, 30)) >= 0.9
