import numpy as np
import pytest
from helpers import TYPES, fit_arrays, scipy_density

import cytoatlas as ca
from cytoatlas.simulation.collinear import simulate_matrices


def test_maps_recover_the_phantom_on_the_right_side(phantom):
    fit = phantom.fit()
    assert (fit.types, fit.genes) == (TYPES, phantom.genes)
    for column, name in enumerate(TYPES):
        volume = fit.volume(name)
        np.testing.assert_array_equal(np.isnan(volume), ~phantom.mask)
        np.testing.assert_array_equal(volume[phantom.mask], fit.to_numpy()[:, column])
        np.testing.assert_allclose(
            volume[phantom.mask], phantom.truth[phantom.mask, column], atol=0.15
        )
    proportions = sum(fit.volume(name, "proportion") for name in TYPES)
    np.testing.assert_allclose(proportions[phantom.mask], 1, rtol=1e-6)


@pytest.mark.parametrize("offset", [True, False])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_offset_is_one_minimum_over_the_matched_genes(offset, dtype):
    data = simulate_matrices(100, 90, 6, missing=0.05, dtype=dtype)
    profiles, order = data.profiles + 3, np.random.default_rng(0).permutation(80)
    data.expression[:, 85] = np.nan  # a gap in a gene that is not used
    names = [data.genes[g].upper() for g in order] + ["Unmatched"]
    panel = ca.Panel.from_matrix(np.c_[profiles[:, order], np.zeros(6)], data.types, names)
    atlas = ca.Atlas.from_matrix(data.expression, data.genes, data.mask)
    fit = ca.fit(atlas, panel, method="paper", offset=offset)
    used = profiles[:, :80] - offset * profiles[:, :80].min()
    assert fit.genes == data.genes[:80]
    np.testing.assert_allclose(
        fit.to_numpy(), scipy_density(data.expression[:, :80], used), atol=1e-5
    )


@pytest.mark.parametrize("missing", [0, 0.2])
def test_correlation_and_residuals_follow_the_equations(missing):
    data = simulate_matrices(900, 70, 5, missing=missing, dtype=np.float64)
    expression, profiles = data.expression, data.profiles
    expression[4, :50], expression[9] = np.nan, 0
    fit = fit_arrays(expression, profiles)
    deviations, centred = (
        expression - np.nanmean(expression, axis=0),
        profiles - profiles.mean(axis=0),
    )
    for voxel in (0, 1, 500, 899):
        known = ~np.isnan(expression[voxel])
        e, c = deviations[voxel, known], centred[:, known]
        cosines = c @ e / np.linalg.norm(c, axis=1) / np.linalg.norm(e)
        np.testing.assert_allclose(fit.correlation[voxel], cosines, atol=1e-12)
        measured = expression[voxel, known]
        model = scipy_density(expression[[voxel]], profiles)[0] @ profiles[:, known]
        assert fit.residual[voxel] == pytest.approx(
            np.linalg.norm(measured - model) / np.linalg.norm(measured)
        )
        assert fit.sum_residual[voxel] == pytest.approx(abs(1 - model.sum() / measured.sum()))
    assert np.isnan([*fit.correlation[4], fit.residual[4], fit.sum_residual[4]]).all()
    assert fit.residual[9] == fit.sum_residual[9] == 0


def test_region_and_hemisphere_leave_the_rest_unfitted(phantom):
    whole, part = phantom.fit(), phantom.fit(region="OLF", hemisphere="left")
    inside = np.isin(phantom.labels, [11, 12]) & (np.arange(10) < 5)
    np.testing.assert_array_equal(~np.isnan(part.volume("Left front")), inside)
    np.testing.assert_allclose(part.volume(0)[inside], whole.volume(0)[inside], atol=1e-6)
    np.testing.assert_allclose(
        part.correlation[part.fitted], whole.correlation[part.fitted], atol=1e-6
    )
    assert set(ca.region_table(part)["hemisphere"]) == {"left hemisphere"}


def test_a_gene_list_keeps_to_its_shared_genes(phantom):
    fit = phantom.fit(genes=[g.lower() for g in phantom.genes[:4:-1]] + ["Absent"])
    profiles = phantom.profiles[:, 5:]
    expected = scipy_density(phantom.volumes[phantom.mask][:, 5:], profiles - profiles.min())
    assert fit.genes == phantom.genes[5:]
    np.testing.assert_allclose(fit.to_numpy(), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"genes": ["Gene1", "Gene2"]}, r"expression.nii.gz and panel.csv share 2 .* needs 50"),
        ({"region": "CBX"}, r"regions.csv has no region 'CBX'. Did you mean CB"),
        ({"region": []}, "empty"),
        ({"genes": "list.csv"}, "list of symbols"),
        ({"hemisphere": "L"}, "hemisphere must be one of 'left'"),
        ({"method": "best"}, "method must be one of"),
    ],
)
def test_bad_options_are_refused(phantom, options, cause):
    with pytest.raises(ca.InputError, match=cause):
        phantom.fit(**options)


def test_an_unknown_type_gets_a_suggestion(phantom):
    with pytest.raises(ca.InputError, match="Try Everywhere"):
        phantom.fit().volume("everywhere")


def test_the_dominant_type(phantom):
    fit = phantom.fit(hemisphere="left")
    expected = np.where(phantom.mask & (np.arange(10) < 5), phantom.truth.argmax(axis=3), -1)
    np.testing.assert_array_equal(fit.dominant(), expected)


def test_a_voxels_genes_add_up_to_its_types(phantom):
    phantom.volumes[1, 1, 1, 7] = np.nan
    atlas = ca.Atlas.from_matrix(phantom.volumes[phantom.mask], phantom.genes, phantom.mask)
    fit = ca.fit(atlas, phantom.panel(), method="paper")
    for index in np.argwhere(phantom.mask)[:40]:
        voxel = ca.inspect_voxel(fit, index)
        density = np.array([fit.volume(name)[tuple(index)] for name in TYPES])
        assert voxel.types()["proportion"].iloc[0] == pytest.approx(density.max() / density.sum())
        for name, amount in zip(TYPES, density, strict=True):
            assert max(voxel.genes(name)["evidence"].sum(), 0) == pytest.approx(amount, abs=1e-5)
    voxel = ca.inspect_voxel(fit, (1, 1, 1))
    genes = voxel.genes("Left front").reindex(phantom.genes)
    np.testing.assert_array_equal(genes["measured"], phantom.volumes[1, 1, 1])
    np.testing.assert_allclose(genes["fitted"][:7], voxel.density @ phantom.profiles[:, :7])
    assert genes.loc["Gene9", "evidence"] > 0
    phantom.volumes[1, 1, 1, 9] = 0  # the type expresses this gene strongly
    atlas = ca.Atlas.from_matrix(phantom.volumes[phantom.mask], phantom.genes, phantom.mask)
    genes = ca.inspect_voxel(ca.fit(atlas, phantom.panel()), (1, 1, 1)).genes("Left front")
    assert genes.index[-1] == "Gene9"
    with pytest.raises(ca.InputError, match="no result"):
        ca.inspect_voxel(fit, (0, 0, 0))
