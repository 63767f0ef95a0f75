"""Each statistic against a plain, slow version of the papers' equations on SciPy's NNLS."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import fit_arrays, scipy_density
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

import cytoatlas as ca

N_TRIALS = 30


@pytest.fixture(params=[("f8", False), ("f8", True), ("f4", False), ("f4", True)], ids=str)
def fit(request, phantom):
    """Eight types, one of them empty, on part of the phantom and some of its genes."""
    dtype, gaps = request.param
    rng = np.random.default_rng(3)
    profiles = np.r_[phantom.profiles, rng.exponential(3, (4, 60)), np.zeros((1, 60))] + 2
    expression = phantom.volumes[phantom.mask] * rng.lognormal(0, 0.3, (192, 60))
    if gaps:
        expression[rng.random(expression.shape) < 0.04] = np.nan
        expression[32:64, 10:30] = expression[65, 20:] = expression[66, 5:30] = np.nan
    annotation = phantom.atlas().annotation
    atlas = ca.Atlas.from_matrix(
        expression.astype(dtype), phantom.genes, phantom.mask, annotation=annotation
    )
    panel = ca.Panel.from_matrix(profiles, "abcdefgh", phantom.genes)
    return ca.fit(atlas, panel, method="paper", region=["CTX", "CB"], genes=phantom.genes[5:])


def plain_inputs(fit):
    profiles = fit.panel.profiles[:, 5:]
    return fit.atlas.expression[fit.fitted][:, 5:], profiles - profiles.min()


def close(found, expected, fit):
    tolerance = 1e-8 if fit.density.dtype == np.float64 else 2e-5
    np.testing.assert_allclose(np.asarray(found, float), expected, rtol=tolerance, atol=tolerance)


def inside(volume, fit):
    values = volume[fit.atlas.mask]
    assert np.isnan(values[~fit.fitted]).all()
    return values[fit.fitted]


def check_overlap_statistics(result, refits):
    fit, refits = result.fit, np.array(refits)
    support, totals = scipy_density(*plain_inputs(fit)) > 0, np.nansum(refits, axis=1)
    overlaps = np.nansum(refits * support, axis=1) / np.where(totals > 0, totals, 1)
    close(result.overlaps, overlaps, fit)

    table, detected, xi = (
        result.table(alpha=0.6, beta=0.75),
        support.any(axis=0),
        support.mean(axis=0),
    )
    mean = overlaps.mean(axis=0)
    assert detected.tolist() == [True] * 7 + [False]
    assert table.iloc[7][["mean_overlap", "rank", "p_above"]].isna().all()
    assert table["rank"].dropna().sort_values().index.tolist() == list(
        table["mean_overlap"].nlargest(7).index
    )
    assert table["empty_trials"].tolist() == (totals == 0).sum(axis=0).tolist()
    for column, expected in {
        "mean_overlap": mean,
        "p_above": (overlaps > 0.6).mean(axis=0),
        "overlap_quantile": np.sort(overlaps, axis=0)[int(np.ceil(0.75 * N_TRIALS)) - 1],
        "support": xi,
        "excess_overlap": mean - xi,
        "relative_excess": (mean - xi) / np.where(xi < 1, 1 - xi, np.nan),
    }.items():
        close(table[column][:7], expected[:7], fit)
    close(result.cdf(np.array([0, 0.6])), [(overlaps <= a).mean(axis=0) for a in (0, 0.6)], fit)

    labels = fit.atlas.annotation.labels[fit.atlas.mask][fit.fitted]
    for t in (0, 4):
        profile = np.nanmean(refits[:, :, t], axis=0)
        close(inside(result.mean_profile(t), fit), profile, fit)
        close(inside(result.mean_profile(t, "supported"), fit), profile * support[:, t], fit)
        close(inside(result.mean_profile(t, "unsupported"), fit), profile * ~support[:, t], fit)
        squares = np.nan_to_num(refits[totals[:, t] > 0, :, t]) ** 2
        shares = squares[:, np.isin(labels, [11, 12])].sum(axis=1) / squares.sum(axis=1)
        row = result.localization(t).set_index("acronym").loc["OLF"]
        close(
            row[["lower_quartile", "median", "upper_quartile"]],
            np.quantile(shares, [0.25, 0.5, 0.75]),
            fit,
        )


def test_subsampling(fit):
    result, (expression, profiles) = ca.subsample(fit, n_trials=N_TRIALS), plain_inputs(fit)
    assert result.gene_sets.shape == (N_TRIALS, 27)
    assert all(len(set(genes)) == 27 for genes in result.gene_sets)
    assert set(result.gene_sets.ravel()) == set(range(55))
    refits = [scipy_density(expression[:, g], profiles[:, g]) for g in result.gene_sets]
    check_overlap_statistics(result, refits)


@pytest.mark.parametrize(
    "sigma", [0.05, 0.4]
)  # more clips two rows to one gene, which has no one answer
def test_noise(fit, sigma):
    result, (expression, profiles) = ca.mix_noise(fit, sigma, N_TRIALS), plain_inputs(fit)
    mixings = np.array([result.mixing(trial) for trial in range(N_TRIALS)])
    assert (mixings - np.eye(8)).std() == pytest.approx(sigma, rel=0.06)
    refits = [scipy_density(expression, np.maximum(m @ profiles, 0)) for m in mixings]
    check_overlap_statistics(result, refits)


def test_split_halves(fit):
    result, (expression, profiles) = ca.split_half(fit, N_TRIALS), plain_inputs(fit)
    splits = [result.halves(trial) for trial in range(N_TRIALS)]
    assert all(len(a) == 27 and sorted([*a, *b]) == list(range(55)) for a, b in splits)
    pairs = np.array([[scipy_density(expression[:, g], profiles[:, g]) for g in s] for s in splits])
    usable = ~np.isnan(pairs).any(axis=1)
    first, second = ((pairs[:, half] > 0) & usable for half in (0, 1))
    both = (first & second).sum(axis=0)
    p12, p21 = both / np.maximum(second.sum(axis=0), 1), both / np.maximum(first.sum(axis=0), 1)
    density, table = scipy_density(expression, profiles), result.table()
    for t in range(7):
        smaller = np.minimum(p12, p21)[:, t]
        np.testing.assert_array_equal(inside(result.counts(t).both, fit), both[:, t])
        close(inside(result.probability(t), fit), smaller, fit)
        close(inside(result.probability(t, "12"), fit), p12[:, t], fit)
        close(inside(result.probability(t, "21"), fit), p21[:, t], fit)
        for threshold in (0.75, 0.99):
            kept = density[:, t] * (smaller >= threshold)
            close(inside(result.thresholded(t, threshold), fit), kept, fit)
            close(table[f"kept_{threshold}"].iloc[t], kept.sum() / density[:, t].sum(), fit)
    for t in (0, 1):
        close(table["correlation_12"].iloc[t], np.corrcoef(density[:, t], p12[:, t])[0, 1], fit)
        close(table["correlation_21"].iloc[t], np.corrcoef(density[:, t], p21[:, t])[0, 1], fit)
        r = [
            np.corrcoef(pair[:, ok[:, t], t])[0, 1] for pair, ok in zip(pairs, usable, strict=True)
        ]
        close(table["agreement"].iloc[t], np.mean(r), fit)


def test_chance_baseline(fit):
    result, (expression, profiles) = ca.shuffle_genes(fit, N_TRIALS), plain_inputs(fit)

    def residual(c):
        left = np.nan_to_num(expression - scipy_density(expression, c) @ c)
        return np.linalg.norm(left, axis=1) / np.linalg.norm(np.nan_to_num(expression), axis=1)

    real = residual(profiles)
    shuffled = np.array([residual(profiles[:, result.shuffle(trial)]) for trial in range(N_TRIALS)])
    np.testing.assert_allclose(result.median_residuals, np.median(shuffled, axis=1), atol=2e-3)
    assert result.median_residual == pytest.approx(np.median(real), abs=2e-3)
    close(inside(result.gain(), fit), shuffled.mean(axis=0) - real, fit)
    close(inside(result.p_value(), fit), (1 + (shuffled <= real).sum(axis=0)) / (1 + N_TRIALS), fit)
    weights = scipy_density(expression, profiles)[:, 0]
    by_trial, own = np.average(shuffled, 1, weights), np.average(real, 0, weights)
    row = result.table().iloc[0][["residual", "chance_residual", "above_chance"]]
    close(row, [own, by_trial.mean(), (by_trial.mean() - own) / by_trial.std()], fit)


@settings(max_examples=25)
@given(st.integers(0, 1000), st.integers(2, 20), st.integers(4, 60), st.sampled_from(["f4", "f8"]))
def test_shortcuts_hold_for_sparse_profiles_and_gaps(seed, n_types, n_genes, dtype):
    """Marker-like profiles are the worst case for products that are found by difference."""
    rng = np.random.default_rng(seed)
    n_genes += 4 * n_types
    profiles = rng.exponential(1, (n_types, n_genes)) ** 4 * (rng.random((n_types, n_genes)) < 0.6)
    expression = rng.exponential(1, (40, n_genes)).astype(dtype)
    expression[rng.random(expression.shape) < 0.03] = expression[5:30, 0] = np.nan
    fit = fit_arrays(expression, profiles)
    noise, halves = ca.mix_noise(fit, 0.3, 1, seed), ca.split_half(fit, 1, seed)
    expected = scipy_density(expression, np.maximum(noise.mixing(0) @ profiles, 0))
    np.testing.assert_allclose(
        noise.tallies["density_sum"].toarray(), expected, atol=1e-5 * expected.max()
    )
    second = halves.halves(0)[1]
    expected = scipy_density(expression[:, second], profiles[:, second]) > 0
    np.testing.assert_array_equal(halves.tallies["second"].toarray(), expected)


def test_the_error_bound(phantom):
    rng = np.random.default_rng(0)
    profiles = rng.uniform(0, 9, (5, 60))
    expression = np.r_[[3 * profiles[1], 5 * profiles[1]], rng.uniform(1, 2, (4, 5)) @ profiles]
    bound = ca.error_bound(fit_arrays(expression, profiles), eta=0.1)
    unit = profiles / np.linalg.norm(profiles, axis=1, keepdims=True)
    sigma_matrix = unit @ unit.T / 60

    def least(signs):
        form, on_simplex = (
            60 * sigma_matrix * np.outer(signs, signs),
            {"type": "eq", "fun": lambda b: b.sum() - 1},
        )
        found = minimize(
            lambda b: b @ form @ b,
            np.full(5, 0.2),
            bounds=[(0, 1)] * 5,
            constraints=on_simplex,
            tol=1e-14,
        )
        return found.fun / 60

    kappa = np.array([min(least(np.ones(5)), least(1 - 2 * row)) for row in np.eye(5)])
    constant = np.sqrt(2 * np.log(np.sqrt(2) * 5 / (np.sqrt(np.pi) * 0.1)))
    slope = 8 * constant / (kappa[1] * np.sqrt(60 * sigma_matrix.min()))
    np.testing.assert_allclose(bound.covariance, sigma_matrix)
    np.testing.assert_allclose(bound.kappa, kappa, rtol=1e-6)
    np.testing.assert_allclose(bound.single(1).ravel(), [3, 5, 0, 0, 0, 0])
    np.testing.assert_allclose(
        bound.relative(1, 0.01).ravel()[:3], [slope / 300, slope / 500, np.nan], rtol=1e-6
    )
    assert bound.table()["single_voxels"].tolist() == [0, 2, 0, 0, 0]
    assert bound.table()["largest_sigma"].iloc[1] == pytest.approx(4 / slope)

    twins = ca.error_bound(fit_arrays(expression, profiles[[0, 1, 2, 2]]))
    assert (
        (twins.kappa == 0).tolist() == np.isnan(twins.slopes).tolist() == [False, False, True, True]
    )


def test_matching_finds_the_sigma_that_gave_the_overlaps(fit):
    noise, subsampled = ca.mix_noise(fit, 0.2, 20), ca.subsample(fit, n_trials=20)
    differences = ca.match_sigma(replace(subsampled, tallies=noise.tallies), [0.02, 0.2, 1])
    assert (differences.idxmin(), differences.min()) == (0.2, 0)
