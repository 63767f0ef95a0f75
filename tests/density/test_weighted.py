import gc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear

import cytoatlas as ca
from cytoatlas.density.preparation import prepare
from cytoatlas.io.cache import cache_folder
from cytoatlas.io.chunked import read_chunked
from cytoatlas.simulation.anatomy import simulated_annotation
from cytoatlas.simulation.tissue import RARE, SHEET, simulate_tissue


@pytest.fixture(scope="module")
def fit(sample):
    return ca.fit(sample.atlas, sample.panel)


def with_free_offset(values, levels, weights):
    """SciPy's answer, with the offset as a column of its own and no centring."""
    columns = np.vstack([levels, np.ones(len(weights))]).T * np.sqrt(weights)[:, None]
    lower = [*np.zeros(len(levels)), -np.inf]
    found = lsq_linear(columns, values * np.sqrt(weights), (lower, np.inf), "bvls", 1e-14)
    return found.x[:-1], np.linalg.norm(found.fun)


def atlas_of(values, mask):
    return ca.Atlas.from_matrix(values, [f"g{g}" for g in range(values.shape[1])], mask)


def prepared(values, mask):
    atlas = atlas_of(values, mask)
    return prepare(atlas, atlas.expression, ca.Runner()).expression


def test_densities_and_residuals_equal_scipys_weighted_fit(fit):
    rows, design = np.flatnonzero(fit.fitted)[::701], fit.problem.design
    assert fit.settings.method == "weighted"
    assert np.ptp(design.weights) > 0.5
    for row, values in zip(rows, fit.problem.expression(rows).astype(float), strict=True):
        density, left = with_free_offset(values, design.levels, design.weights)
        np.testing.assert_allclose(fit.density[[row]].toarray()[0], density, atol=2e-5)
        spread = np.sqrt(np.cov(values, aweights=design.weights, ddof=0) * design.weights.sum())
        assert fit.residual[row] == pytest.approx(left / spread, abs=1e-5)


def test_trials_keep_the_weights_and_free_the_offset(phantom):
    fit = ca.fit(phantom.atlas(), phantom.panel())
    values, design = fit.problem.expression(np.arange(len(fit.fitted))), fit.problem.design

    def refit(levels, genes=slice(None)):
        solve = [
            with_free_offset(v[genes], levels[:, genes], design.weights[genes]) for v in values
        ]
        return np.array([density for density, _ in solve])

    sub, noise = ca.subsample(fit, 20, 1), ca.mix_noise(fit, 0.7, 1)
    mixed = noise.mixing(0) @ design.levels
    assert (mixed < 0).any()
    for result, expected in (
        (sub, refit(design.levels, sub.gene_sets[0])),
        (noise, refit(mixed.clip(min=0))),
    ):
        np.testing.assert_allclose(result.tallies["density_sum"].toarray(), expected, atol=1e-4)
    halves = ca.split_half(fit, 1)
    second = refit(design.levels, halves.halves(0)[1])
    np.testing.assert_allclose(halves.tallies["moments"][0, 2], second.sum(axis=0), rtol=1e-4)


def test_a_shuffle_is_treated_as_a_shuffled_panel_would_be(phantom):
    atlas, panel = phantom.atlas(), phantom.panel()
    chance = ca.shuffle_genes(ca.fit(atlas, panel), 1)
    shuffled = ca.fit(atlas, replace(panel, profiles=panel.profiles[:, chance.shuffle(0)]))
    np.testing.assert_allclose(chance.tallies["residual_sum"], shuffled.residual, atol=1e-4)


@given(st.integers(0, 999), st.floats(-12, 12))
def test_unrelated_neighbours_give_plain_cube_roots_above_the_floor(seed, exponent):
    mask = np.indices((14, 5, 5)).sum(axis=0) % 2 == 0  # no voxel adjoins another
    values = np.random.default_rng(seed).lognormal(exponent, 2, (mask.sum(), 35))
    roots = np.cbrt(values)
    expected = (roots - np.sort(roots, axis=0)[len(roots) // 20]).clip(min=0)
    np.testing.assert_allclose(prepared(values, mask), expected, atol=1e-6 * roots.max())


def test_gaps_are_interpolated_along_ap():
    mask = np.zeros((19, 1, 1), bool)
    mask[::2] = True
    roots = np.array([np.nan, np.nan, 1, np.nan, np.nan, np.nan, 5, 2, np.nan, np.nan])
    found = prepared(np.column_stack([roots**3, roots * np.nan]), mask)
    np.testing.assert_allclose(found.T, [[0, 0, 0, 1, 2, 3, 4, 1, 1, 1], np.zeros(10)], atol=1e-5)


def test_smoothing_removes_noise_and_keeps_a_sheet():
    rng, truth = np.random.default_rng(0), np.full((20, 20, 20, 40), 2.0)
    truth[:, 10, :, :20] = 3
    truth[10:, :, :, 20:] = 3
    roots = truth + rng.normal(0, 0.1, truth.shape)
    found = prepared(roots.reshape(-1, 40) ** 3, np.ones((20, 20, 20))).reshape(truth.shape)
    assert (found[:, 10, :, :20] - found[:, 9, :, :20]).mean() > 0.95
    assert found[12:, :8, :, 20:].std(axis=(0, 1, 2)).mean() < 0.03


def test_one_negative_voxel_counts_as_zero_and_a_centred_gene_keeps_its_lower_half():
    mask = np.indices((14, 5, 5)).sum(axis=0) % 2 == 0
    values = np.random.default_rng(0).lognormal(0, 1, (mask.sum(), 3))
    values[7] = 0
    expected, values[7] = prepared(values, mask), -100
    np.testing.assert_array_equal(prepared(values, mask), expected)
    assert (prepared(values - 2, mask) > 0).mean() > 0.9


def test_units_change_a_map_only_by_a_factor(sample, fit):
    louder = replace(sample.atlas, expression=sample.atlas.expression * np.float32(1000))
    found, expected = ca.fit(louder, sample.panel).to_numpy(), 10 * fit.to_numpy()
    np.testing.assert_allclose(found, expected, atol=1e-3 * np.nanmax(expected))


@pytest.mark.parametrize("logarithm", [np.log2, np.log, np.log10, lambda x: np.log2(x) + 5])
def test_any_usual_logarithm_gives_the_fit_of_the_counts(phantom, logarithm):
    counts = np.random.default_rng(0).lognormal(0, 2, (3, 6000))
    counts[:, :60], counts[:, -1] = 2**phantom.profiles, 0
    genes = [*phantom.genes, *map(str, range(5940))]
    atlas, cpm = phantom.atlas(), 1e6 * counts / counts.sum(axis=1, keepdims=True)
    of_counts = ca.Panel.from_means(counts * 1000, "abc", genes, "counts", atlas.source)
    of_logs = ca.Panel.from_matrix(logarithm(1 + cpm / 100), "abc", genes)
    found, expected = (ca.fit(atlas, panel).to_numpy() for panel in (of_logs, of_counts))
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_labels_and_threads_change_nothing(sample, fit):
    bare = ca.fit(replace(sample.atlas, annotation=None), sample.panel, runner=ca.Runner(threads=3))
    np.testing.assert_array_equal(bare.to_numpy(), fit.to_numpy())
    part = ca.fit(sample.atlas, sample.panel, region="CB")
    np.testing.assert_array_equal(part.to_numpy()[part.fitted], fit.to_numpy()[part.fitted])


def test_an_atlas_on_disk_is_prepared_on_disk(sample, fit, tmp_path):
    atlas = read_chunked(ca.write_atlas(sample.atlas, tmp_path / "a.zarr"), False, ca.Runner())
    (left := cache_folder() / "scratch/crashed.float32").parent.mkdir(parents=True)
    left.touch()
    np.testing.assert_array_equal(ca.fit(atlas, sample.panel).to_numpy(), fit.to_numpy())
    assert [f.stat().st_size for f in left.parent.glob("*32")] == [sample.atlas.expression.nbytes]
    del atlas
    gc.collect()
    assert sorted(f.suffix for f in left.parent.iterdir()) == [".kept", ".npz"]


def test_voxels_with_under_half_of_the_used_genes_have_no_result(phantom):
    values = phantom.volumes[phantom.mask]
    values[3, :31], values[4, :30], values[:, 59] = np.nan, np.nan, 0
    atlas = ca.Atlas.from_matrix(values, phantom.genes, phantom.mask)
    fit = ca.fit(atlas, phantom.panel())
    assert np.flatnonzero(~fit.fitted).tolist() == [3]
    assert ca.gene_table(fit)["weight"]["Gene59"] == 0
    assert ca.fit(atlas, phantom.panel(), genes=phantom.genes[10:]).fitted.all()


def test_bad_values_are_named(phantom):
    values = phantom.volumes[phantom.mask]
    values[3, 41] = np.inf
    atlas = ca.Atlas.from_matrix(values, phantom.genes, phantom.mask)
    with pytest.raises(ca.InputError, match="infinite value for Gene41"):
        ca.fit(atlas, phantom.panel())
    assert ca.fit(atlas, phantom.panel(), genes=phantom.genes[:40], min_genes=40).fitted.all()
    with pytest.raises(ca.InputError, match="No gene varies"):
        ca.fit(ca.Atlas.from_matrix(values[:1], phantom.genes, [[[1]]]), phantom.panel())
    with pytest.raises(ca.InputError, match="not logarithms"):
        ca.fit(phantom.atlas(), ca.Panel.from_matrix(phantom.profiles * 99, "abc", phantom.genes))


@pytest.mark.parametrize("method", ["weighted", "paper"])
def test_the_gene_table_and_the_voxel_agree_with_the_fit(phantom, method, tmp_path):
    fit = ca.fit(phantom.atlas(), phantom.panel(), method=method)
    voxels = [ca.inspect_voxel(fit, index) for index in np.argwhere(phantom.mask)[::1]]
    genes = [voxel.genes(0).loc[fit.genes] for voxel in voxels]
    measured, fitted = (np.array([g[column] for g in genes]) for column in ("measured", "fitted"))
    ca.save(fit, tmp_path / "study")
    table = ca.gene_table(ca.load(tmp_path / "study").fit)
    r = [np.corrcoef(pair)[0, 1] for pair in zip(measured.T, fitted.T, strict=True)]
    np.testing.assert_allclose(table["r"], r, atol=1e-4)
    np.testing.assert_allclose(table["left_over"], (measured - fitted).mean(axis=0), atol=1e-5)
    assert genes[0]["evidence"].sum() == pytest.approx(voxels[0].density[0], rel=1e-4)


def test_it_beats_the_papers_model_in_simulation(sample):
    study = simulate_tissue(simulated_annotation(), sample.panel, 200, 0)
    ours, theirs = (
        study.correlations(ca.fit(study.atlas, study.panel, method=m).to_numpy())
        for m in (None, "paper")
    )
    assert (1 - ours).mean() < (1 - theirs).mean() / 2
    assert (ours[[RARE, SHEET]] > np.minimum(theirs[[RARE, SHEET]], 0.9)).all()
