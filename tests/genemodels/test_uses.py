import numpy as np
import pandas as pd
import pytest

import cytoatlas as ca
from cytoatlas.genemodels.atlas_gene import fit_atlas_gene


def confounded_study(seed, n_types=8, n_genes=150, n_cells=1200, n_voxels=300):
    """Return the errors of the densities from plain means, and from the corrected panel."""
    random = np.random.default_rng(seed)
    rates = np.exp(random.normal(0, 1, n_genes) + random.normal(0, 1, (n_types, n_genes)))
    types = random.integers(n_types, size=n_cells)
    batch = random.random(n_cells) < np.where(types % 2, 0.9, 0.1)
    depth = random.lognormal(batch * 0.7, 0.3)
    effect = np.exp(np.outer(batch - 0.5, random.normal(0, 1, n_genes)))
    drawn = random.poisson(random.gamma(3, rates[types] * effect * depth[:, None] / 3))
    genes, names = [f"G{n}" for n in range(n_genes)], [f"T{n}" for n in range(n_types)]
    counts = pd.DataFrame(drawn, columns=genes)
    table = pd.DataFrame({"type": np.array(names)[types], "batch": batch})

    def panel_of(means):
        return ca.read_panel(pd.DataFrame(means, names, genes).T, scale="counts", genes_in="rows")

    truth = random.random((n_voxels, n_types)) * (random.random((n_voxels, n_types)) < 0.4)
    expression = truth @ panel_of(rates).profiles + random.normal(0, 0.3, (n_voxels, n_genes))
    atlas = ca.Atlas.from_matrix(expression, genes, np.ones((n_voxels, 1, 1)))
    models = ca.fit_gene_models(counts, table, "type + batch + offset(log(total_counts))")
    panels = panel_of(counts.groupby(table["type"]).mean().to_numpy()), models.panel("type")
    fits = [ca.fit(atlas, panel, method="paper").to_numpy() for panel in panels]
    return [np.linalg.norm(fit - truth) / np.linalg.norm(truth) for fit in fits]


def test_the_corrected_panel_gives_truer_densities():
    plain, corrected = confounded_study(0)
    assert corrected < 0.7 * plain


def test_a_batch_without_counts_cannot_blow_a_type_up():
    table = pd.DataFrame({"type": list("aaaabbbb"), "batch": list("xxyyxxxx")})
    counts = pd.DataFrame({"odd": [0, 0, 3, 4, 1, 2, 1, 2], "usual": 1000, "none": 0})
    panel = ca.fit_gene_models(counts, table, "type + batch", "poisson").panel("type")
    linear = np.exp2(panel.profiles) - 1
    assert linear[1, 0] / linear[1, 1] == pytest.approx(20 * 1.5 / 1000, rel=1e-3)
    assert panel.genes == ("odd", "usual", "none")
    assert panel.cell_counts == (4, 4)
    with pytest.raises(ca.InputError, match="No cell has b with y"):
        ca.fit_gene_models(counts, table, "type * batch").panel("type")
    with pytest.raises(ca.InputError, match="not a factor"):
        ca.fit_gene_models(counts, table, "type").panel("batch")


def test_a_panel_of_modelled_logarithms_is_in_counts_again():
    table = pd.DataFrame({"type": list("aaabbb")})
    counts = pd.DataFrame({"one": [0, 3, 15, 1, 7, 31], "two": [7, 15, 31, 0, 1, 3]})
    panel = ca.fit_gene_models(counts, table, "type", "gaussian", log1p=True).panel("type")
    linear = np.exp2(panel.profiles) - 1
    np.testing.assert_allclose(linear[:, 0] / linear[:, 1], [3 / 15, 7 / 1])


def test_predictions_and_draws_at_new_covariates(counts, cells):
    models = ca.fit_gene_models(counts, cells, "cell_type + s(t) + offset(log(library))", "zinb")
    np.testing.assert_allclose(models.predict(cells[::7]).mean, models.mean[::7])
    np.testing.assert_allclose(models.predict(cells, parameter="zero").mean, models.zero)
    new = pd.DataFrame({"cell_type": "b", "t": [0.3] * 20_000, "library": 1000})
    expected = models.predict(new[:1]).mean * (1 - models.predict(new[:1], parameter="zero").mean)
    drawn = models.simulate(new, seed=1)
    np.testing.assert_allclose(drawn.mean(), expected.iloc[0], rtol=0.03)
    assert drawn["Vip"].equals(models.simulate(new, "Vip", seed=1)["Vip"])
    assert not drawn.equals(models.simulate(new, seed=2))
    with pytest.raises(ca.InputError, match="no level 'd'"):
        models.predict(new.assign(cell_type="d"))


def test_a_surface_lies_where_the_gene_is(cells):
    table = cells[cells["x"] + cells["y"] < 1.3]
    table = table.assign(x=1000 + 2000 * table["x"], y=1000 * table["y"])
    mean = 1 + 40 * np.exp(-((table["x"] - 2400) ** 2 + (table["y"] - 200) ** 2) / 200**2)
    y = np.random.default_rng(0).poisson(mean)[:, None]
    surface = ca.fit_gene_models(y, table, "batch + s(x, y, k=60)").surface(0, size=50)
    peak = np.unravel_index(np.nanargmax(surface.values), surface.values.shape)
    np.testing.assert_allclose(
        surface.origin + np.multiply(peak, surface.step), (2400, 200), atol=60
    )
    assert np.isnan(surface.values[-1, -1])


def test_an_atlas_gene_is_smoothed_and_its_gap_filled():
    mask = np.ones((10, 6, 8), bool)
    mask[0, 0] = False
    ap, dv, lr = np.argwhere(mask).T
    truth = np.sin(ap / 3) + dv / 5 - np.cos(lr / 3)
    noisy = np.where(ap == 5, np.nan, np.random.default_rng(0).normal(truth, 0.3))
    atlas = ca.Atlas.from_matrix(np.column_stack([ap, noisy]), ["Ap", "Sst"], mask, (200, 100, 150))
    models = fit_atlas_gene(atlas, "sst", k=40)
    volume = models.volume("Sst", atlas)
    assert np.sqrt(np.mean((volume[mask] - truth) ** 2)) < 0.1
    assert np.isnan(volume[~mask]).all()
    with pytest.raises(ca.InputError, match="Check the unit"):
        models.volume("Sst", atlas, unit="um")


def test_a_table_atlas_is_smoothed_over_its_coordinates():
    table = pd.DataFrame(np.random.default_rng(0).random((200, 2)) * 50, columns=["x", "y"])
    table["eve"] = np.sin(table["x"] / 10) + table["y"] / 25 + 1
    atlas = ca.read_atlas_table(table)
    models = fit_atlas_gene(atlas, "eve", k=30)
    np.testing.assert_allclose(models.predict(table).mean["eve"], table["eve"], atol=0.05)
    with pytest.raises(ca.InputError, match="has no grid"):
        models.volume("eve", atlas)


@pytest.mark.parametrize(
    "formula",
    [
        "cell_type + batch/donor",
        "cell_type + batch:donor",
        "0 + cell_type + batch:donor",
        "batch/cell_type + batch/donor",
        "cell_type + s(age, k=3)",
    ],
)
def test_no_panel_comes_from_a_confounded_design(formula, counts, cells):
    codes = pd.factorize(cells["cell_type"])[0]
    with pytest.raises(ca.InputError, match="confounded"):
        ca.fit_gene_models(
            counts, cells.assign(donor="d" + cells["cell_type"], age=codes), formula
        ).panel("cell_type")


def test_donors_nested_in_batches_are_not_confounded(counts, cells):
    table = cells.assign(donor=cells["batch"] + (cells["x"] > 0.5).astype(str))
    expected = ca.fit_gene_models(counts, table, "cell_type + donor + s(t)").panel("cell_type")
    for nested in ("batch/donor", "batch:donor", "donor + t", "0 + batch:donor"):
        panel = ca.fit_gene_models(counts, table, f"cell_type + {nested} + s(t)").panel("cell_type")
        np.testing.assert_allclose(panel.profiles, expected.profiles, 1e-3)


def test_a_number_names_a_level_and_wrong_arguments_are_named(counts, cells):
    table = cells.assign(leiden=(np.arange(600) % 3).astype(str))
    models = ca.fit_gene_models(counts, table, "leiden * batch")
    number, text = (models.predict({"leiden": one, "batch": "two"}).mean for one in (1, "1"))
    pd.testing.assert_frame_equal(number, text)
    for call, message in [
        (lambda: models.simulate(seed=None), "seed must be"),
        (lambda: models.volume("Sst", None), "atlas must come"),
        (lambda: ca.plot.gene_model(None, "Sst"), "models must come"),
    ]:
        with pytest.raises(ca.InputError, match=message):
            call()
