from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import scipy_density
from scipy.io import loadmat

import cytoatlas as ca


@pytest.fixture(scope="module")
def published(reference, real_fit):
    rows = loadmat(reference / "grange/fitVoxelsToTypes.mat")["fitVoxelsToTypes"]
    volumes = np.zeros((*real_fit.atlas.mask.T.shape, 64))
    volumes[real_fit.atlas.mask.T] = rows
    return volumes.transpose(2, 1, 0, 3)


def home_score(fit, reference, big12):
    homes = pd.read_csv(reference / "panels/zeisel2018_types.csv", index_col=0)["home_regions"]
    labelled, scores = big12.labels > 0, []
    for name, acronyms in homes.dropna().items():
        density = np.nan_to_num(fit.volume(name))[labelled]
        home = big12.region_mask(acronyms.split())[labelled]
        scores.append((density[home].sum() / density.sum(), np.corrcoef(density, home)[0, 1]))
    assert len(scores) == 9
    return np.mean(scores, axis=0)


def test_the_default_scores_higher_and_only_with_the_right_names(reference, real_fit, big12):
    atlas, panel = real_fit.atlas, real_fit.panel
    share, r = home_score(fit := ca.fit(atlas, panel), reference, big12)
    assert (share >= 0.76, r >= 0.68) == (True, True)
    shuffled = ca.fit(atlas, replace(panel, profiles=panel.profiles[:, ::-1]))
    assert home_score(shuffled, reference, big12)[1] < 0.1
    assert not ca.shuffle_genes(shuffled, 20).beats_chance
    verdicts = ca.Assessment(fit, ca.shuffle_genes(fit, 20), ca.split_half(fit, 20)).verdicts
    assert set(verdicts["verdict"][["Tpre", "Tpri", "Cbnn"]]) == {"reliable"}
    assert set(verdicts["verdict"][["Gast", "Goli", "Imgl", "Vend"]]) == {"unreliable"}


def test_a_cortical_panel_stays_in_the_cortex(reference, real_fit):
    panel = ca.read_panel(reference / "panels/tasic2016_30types_log2.csv.gz", tissue="CTX")
    fit, cortex = ca.fit(real_fit.atlas, panel), real_fit.atlas.annotation.region_mask("CTX")
    assert np.isnan(fit.to_numpy()[~cortex[fit.atlas.mask]]).all()
    assert set(ca.top_regions(fit)["acronym"].dropna()) <= {"CTX", "OLF", "HIP", "RHP"}


def test_home_region_score(reference, real_fit, big12):
    share, r = home_score(real_fit, reference, big12)
    assert len(real_fit.genes) == 186
    assert share >= 0.71
    assert r >= 0.57
    assert ca.top_regions(real_fit).loc[["Cbnn", "Tpri"], "acronym"].tolist() == ["CB", "STR"]


def test_real_densities_equal_scipys(real_fit):
    rows = np.arange(0, real_fit.atlas.n_voxels, 7)
    expected = scipy_density(real_fit.problem.expression(rows), real_fit.problem.profiles)
    found = real_fit.to_numpy()[rows]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5 * np.nanmax(expected))
    assert ((found == 0) == (expected == 0)).mean() >= 0.9999


@pytest.mark.parametrize(
    ("name", "percentages"),
    [
        (
            "big12",
            "1 CB 95.8; 20 CB 96.0; 16 STR 91.4; 40 CTX 76.6; 40 OLF 15.9; 46 CTX 93.6; "
            "49 HIP 71.5; 12 MY 62.3; 28 Brain 74.3",
        ),
        ("fine", "49 CA 48.7; 49 DG 25.4; 4 SNc 39.1; 12 MY 32.5"),
    ],
)
def test_the_papers_tables(reference, published, name, percentages):
    folder = reference / "ara200"
    annotation = ca.read_annotation(folder / f"{name}.nii.gz", regions=folder / f"{name}.csv")
    table = ca.region_table(published, annotation).set_index(["type", "acronym"])
    for cell_type, acronym, percent in map(str.split, percentages.split(";")):
        assert 100 * table.loc[(cell_type, acronym), "fraction"] == pytest.approx(
            float(percent), abs=0.1
        )
    assert set(table["hemisphere"]) == {"left hemisphere"}


def test_the_papers_table_of_olfactory_subregions(reference, published, real_fit):
    fine = ca.read_annotation(reference / "ara200/fine.nii.gz", reference / "ara200/standard.csv")
    table = ca.region_table(published, fine, within="OLF", types=["53"]).set_index("acronym")
    np.testing.assert_allclose(100 * table.loc[["COA", "PIR"], "fraction"], [59.9, 7.4], atol=0.1)
    # The paper's volumes count the olfactory voxels that are in no subregion, which `fine` lacks.
    whole = real_fit.atlas.annotation
    table = ca.region_table(published, whole, within="OLF", types=["53"]).set_index("acronym")
    volumes = 100 * table.loc[["COA", "PIR"], "volume_share"]
    np.testing.assert_allclose(volumes, [5.5, 28.4], atol=0.1)


def test_real_panels_get_their_scale(reference, real_fit):
    assert real_fit.panel.scale == "counts"
    assert ca.read_panel(reference / "panels/tasic2016_30types_log2.csv.gz").scale == "log"
