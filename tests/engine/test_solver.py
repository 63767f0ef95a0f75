import numpy as np
import pytest
from helpers import fit_arrays, scipy_density
from hypothesis import given
from hypothesis import strategies as st

import cytoatlas as ca
from cytoatlas.engine import solver
from cytoatlas.simulation.collinear import simulate_matrices

TOLERANCE = {np.float32: 1e-5, np.float64: 1e-8}
DTYPES = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@pytest.fixture(autouse=True, scope="module", params=["all types", "working sets"])
def _route(request):
    """Every promise holds on both routes, whatever the number of types."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "working sets":
            patch.setattr(solver, "WIDE_TYPES", 1)
        yield


def assert_like_scipy(expression, profiles):
    ours, theirs = fit_arrays(expression, profiles).to_numpy(), scipy_density(expression, profiles)
    tolerance = TOLERANCE[expression.dtype.type] * np.nanmax(theirs)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance)
    assert ((ours == 0) == (theirs == 0)).mean() >= 0.9999


def assert_optimal(expression, profiles):
    """Where the answer is not unique: SciPy's residual, and the Kuhn-Tucker conditions."""
    ours = fit_arrays(expression, profiles).to_numpy().astype(float)
    theirs, tolerance = scipy_density(expression, profiles), TOLERANCE[expression.dtype.type]
    fitted = ~np.isnan(theirs[:, 0])
    np.testing.assert_array_equal(~np.isnan(ours[:, 0]), fitted)
    expression, ours, theirs = expression[fitted].astype(float), ours[fitted], theirs[fitted]
    left, best = (np.nan_to_num(expression - rho @ profiles) for rho in (ours, theirs))
    size = np.linalg.norm(np.nan_to_num(expression), axis=1)
    excess = np.linalg.norm(left, axis=1) - np.linalg.norm(best, axis=1)
    assert (excess <= tolerance * size).all()
    gradient, slack = (
        left @ profiles.T,
        np.outer(size, np.linalg.norm(profiles, axis=1)) * tolerance,
    )
    assert (ours >= 0).all()
    assert (gradient <= slack).all()
    assert (np.abs(gradient) <= slack)[ours > 0].all()


@DTYPES
@pytest.mark.parametrize("missing", [0, 0.08])
@pytest.mark.parametrize(("n_voxels", "n_genes", "n_types"), [(1000, 2131, 64), (5000, 90, 19)])
def test_agrees_with_scipy(dtype, missing, n_voxels, n_genes, n_types):
    data = simulate_matrices(n_voxels, n_genes, n_types, missing=missing, dtype=dtype)
    assert_like_scipy(data.expression, data.profiles)


@DTYPES
@pytest.mark.parametrize("difference", [1e-2, 1e-3, 1e-4])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_nearly_identical_profiles_that_share_voxels_stay_exact(dtype, difference, missing):
    rng = np.random.default_rng(1)
    profiles = rng.uniform(2, 8, 300) + difference * rng.standard_normal((12, 300))
    expression = rng.uniform(0, 1, (400, 12)) @ profiles
    expression += 4 * difference * rng.standard_normal(expression.shape)
    expression[rng.random(expression.shape) < missing] = np.nan
    assert_like_scipy(expression.astype(dtype), profiles)


@given(
    seed=st.integers(0, 10_000),
    n_types=st.integers(1, 70),
    n_genes=st.integers(1, 50),
    dtype=st.sampled_from([np.float32, np.float64]),
    missing=st.sampled_from([0, 0.05, 0.4]),
    noise=st.sampled_from([0, 0.01, 1]),
    magnitude=st.sampled_from([1e-12, 1, 1e12]),
    oddity=st.sampled_from(["none", "twin", "multiple", "mixture", "zero", "sparse", "signed"]),
)
def test_any_problem_is_solved_optimally(
    seed, n_types, n_genes, dtype, missing, noise, magnitude, oddity
):
    rng = np.random.default_rng(seed)
    profiles = rng.uniform(2, 8, n_genes) + rng.uniform(0, 2, (n_types, n_genes))
    first, middle = profiles[0], profiles[n_types // 2]
    odd_rows = {"twin": first, "multiple": 3 * first, "mixture": first + middle, "zero": 0 * first}
    profiles[-1] = odd_rows.get(oddity, profiles[-1])
    if oddity == "sparse":
        profiles *= rng.random(profiles.shape) < 0.15
    if oddity == "signed":
        profiles -= 6
    expression = (rng.random((50, n_types)) * (rng.random((50, n_types)) < 0.3)) @ profiles
    expression += noise * rng.standard_normal(expression.shape)
    expression[1:][rng.random((49, n_genes)) < missing / 2] = np.nan
    expression[10:40, rng.random(n_genes) < missing / 2] = np.nan
    assert_optimal((expression * magnitude).astype(dtype), profiles)


def test_exact_mixtures_are_recovered_with_exact_zeros():
    data = simulate_matrices(500, 300, 40)
    found = fit_arrays(data.density @ data.profiles, data.profiles).to_numpy()
    np.testing.assert_allclose(found, data.density, atol=1e-10)
    np.testing.assert_array_equal(found == 0, data.density == 0)


@DTYPES
def test_zero_voxels_and_zero_profiles_give_zeros(dtype):
    data = simulate_matrices(20, 60, 5, dtype=dtype)
    data.expression[3], data.profiles[2] = 0, 0
    found = fit_arrays(data.expression, data.profiles).to_numpy()
    assert not found[3].any()
    assert not found[:, 2].any()
    assert found[4].any()
    assert not fit_arrays(data.expression, 0 * data.profiles).to_numpy().any()


@DTYPES
def test_a_type_whose_genes_are_all_missing_gets_no_density(dtype):
    profiles = np.kron(np.eye(4), np.arange(1.0, 6))
    expression = np.tile(profiles.sum(axis=0), (40, 1)).astype(dtype)
    expression[5:35, :5] = expression[38, :5] = np.nan
    expected = np.where(np.isnan(expression[:, ::5]), 0, 1)
    np.testing.assert_allclose(fit_arrays(expression, profiles).to_numpy(), expected, rtol=1e-6)


def test_identical_profiles_share_and_are_flagged():
    data = simulate_matrices(200, 80, 6)
    alone = fit_arrays(data.expression, data.profiles).to_numpy()
    fit = fit_arrays(data.expression, data.profiles[[0, 1, 2, 3, 4, 5, 1]])
    assert alone[:, 1].any()
    np.testing.assert_allclose(fit.to_numpy()[:, [1, 6]], alone[:, [1, 1]] / 2, atol=1e-6)
    assert fit.indistinguishable == [["t1", "t6"]]
    assert ca.type_table(fit).loc["t6", "indistinguishable_from"] == "t1"


def test_half_of_the_genes_is_just_enough():
    data = simulate_matrices(3, 60, 4)
    data.expression[0, :30] = data.expression[1, :31] = np.nan
    fit = fit_arrays(data.expression, data.profiles)
    assert np.isnan(fit.to_numpy()).all(axis=1).tolist() == [False, True, False]


@pytest.mark.parametrize(
    "convert", [np.asfortranarray, lambda m: m[::-1][::-1], np.ma.masked_invalid]
)
def test_the_arrays_layout_does_not_matter_and_it_is_left_alone(convert):
    data = simulate_matrices(300, 70, 8, missing=0.1)
    before = data.expression.copy()
    found = fit_arrays(convert(data.expression), data.profiles).to_numpy()
    np.testing.assert_array_equal(found, fit_arrays(before.copy(), data.profiles).to_numpy())
    np.testing.assert_array_equal(data.expression, before)
    assert data.expression.flags.writeable


def test_threads_do_not_change_the_result():
    data = simulate_matrices(20_000, 60, 20, missing=0.08)
    one, many = (
        fit_arrays(data.expression, data.profiles, runner=ca.Runner(threads=n)) for n in (1, 5)
    )
    np.testing.assert_array_equal(one.to_numpy(), many.to_numpy())


@DTYPES
def test_an_infinity_is_named(dtype):
    data = simulate_matrices(30, 60, 4, dtype=dtype)
    data.expression[7, 11] = -np.inf
    with pytest.raises(ca.InputError, match="infinite value for g11"):
        fit_arrays(data.expression, data.profiles)
