import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import interpolate, special, stats

import cytoatlas as ca
from cytoatlas.genemodels import products
from cytoatlas.genemodels.batch import Batch
from cytoatlas.genemodels.families import FAMILIES
from cytoatlas.genemodels.splines import cubic_columns


def draw(family, eta, sigma, zero, random):
    if family == "gaussian":
        return random.normal(eta, sigma)
    if family == "binomial":
        return random.binomial(1, special.expit(eta))
    size, mean = 1 / sigma, np.exp(eta)
    y = random.negative_binomial(size, size / (size + mean)) if "nb" in family else None
    y = random.poisson(mean) if y is None else y
    return y * (random.random(y.shape) >= zero * family.startswith("zi"))


def log_density(family, y, mean, sigma, zero):
    if family == "gaussian":
        return stats.norm.logpdf(y, mean, sigma)
    if family == "binomial":
        return stats.bernoulli.logpmf(y, mean)
    count = (
        stats.nbinom(1 / sigma, 1 / (1 + sigma * mean)) if "nb" in family else stats.poisson(mean)
    )
    counted = np.log1p(-zero) + count.logpmf(y)
    with np.errstate(divide="ignore"):
        return np.logaddexp(np.log(zero * (y == 0)), counted)


@pytest.mark.parametrize("family", FAMILIES)
def test_parameters_are_recovered_and_intervals_cover(family):
    random, n_genes = np.random.default_rng(0), 100
    table = pd.DataFrame({"t": np.tile(np.linspace(0, 1, 100), 10)})
    table["batch"] = random.choice(["one", "two"], len(table))
    eta = np.sin(6 * table["t"]) + 0.5 * (table["batch"] == "two") + 2 * (family != "binomial")
    etas = np.tile(eta.to_numpy()[:, None], n_genes)
    y = draw(family, etas, 0.4, 0.25, random)
    models = ca.fit_gene_models(y, table, "batch + s(t)", family, zero="1")

    assert models.converged.all()
    effect, error = models.coefficients["batch[two]"], models.standard_errors()["batch[two]"]
    assert effect.mean() == pytest.approx(0.5, abs=4 * error.mean() / np.sqrt(n_genes))
    assert error.mean() == pytest.approx(effect.std(), rel=0.2)
    for name, truth in (("sigma", 0.4), ("zero", 0.25)):
        if name in models.formulas:
            assert models.table()[name].mean() == pytest.approx(truth, rel=0.04)
    truth, fit = FAMILIES[family].unlink("mean", etas), models.predict(table)
    covered = ((fit.lower < truth) & (truth < fit.upper)).to_numpy().mean()
    assert 0.93 < covered < 0.985

    few = list(range(10))
    assert stats.kstest(models.residuals(few).to_numpy().ravel(), "norm").statistic < 0.015
    drawn = models.simulate(genes=few).to_numpy()
    assert stats.ks_2samp(drawn.ravel(), y[:, :10].ravel(), method="asymp").statistic < 0.025


def test_sigma_and_zero_follow_their_own_formulas():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"t": random.random(3000), "group": random.choice(["a", "b"], 3000)})
    sigma = np.exp(np.sin(5 * table["t"]) - 1.5).to_numpy()[:, None]
    zero = np.where(table["group"] == "a", 0.1, 0.4)[:, None]
    y = draw("zinb", np.full((3000, 10), 3.0), sigma, zero, random)
    models = ca.fit_gene_models(y, table, "1", "zinb", sigma="s(t, k=6)", zero="group")
    np.testing.assert_allclose(models.sigma.mean(axis=1), sigma[:, 0], rtol=0.2)
    np.testing.assert_allclose(models.zero.mean(axis=1), zero[:, 0], atol=0.015)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_likelihood_is_scipys_and_its_slopes_are_right(family, cells, counts):
    y = (counts > 2).astype(int) if family == "binomial" else counts * [1, 1, 20]
    extra = dict.fromkeys(FAMILIES[family].parameters[1:], "batch")
    models = ca.fit_gene_models(y, cells, "t + offset(log(library / 1000))", family, **extra)
    at = [models.fitted(p) if p in models.formulas else 0 for p in ("mean", "sigma", "zero")]
    loglik = np.asarray(log_density(family, y.to_numpy(), *map(np.asarray, at))).sum(axis=0)
    np.testing.assert_allclose(models.loglik, loglik, rtol=1e-9)
    np.testing.assert_allclose(models.aic, 2 * models.model.size - 2 * loglik)
    np.testing.assert_allclose(models.bic, np.log(600) * models.model.size - 2 * loglik)

    batch, genes = Batch(models.model, y.to_numpy(float).T), np.arange(3)
    start, way = np.random.default_rng(0).normal(0, 0.3, (2, 3, models.model.size))
    ends = [(batch.loss(genes, start + s * way), *batch.slopes(genes)) for s in (-1e-5, 0, 1e-5)]
    (low, low_slope, _), (_, slope, bend), (high, high_slope, _) = ends
    np.testing.assert_allclose((high - low) / 2e-5, np.vecdot(slope, way), rtol=1e-5)
    np.testing.assert_allclose((high_slope - low_slope) / 2e-5, np.matvec(bend, way), 1e-5, 1e-4)


def test_least_squares_are_the_textbooks(cells, counts):
    table = cells.assign(year=2020 + cells["t"])
    models = ca.fit_gene_models(counts + 1e6, table, "year", "gaussian")
    line = stats.linregress(table["year"], counts["Vip"] + 1e6)
    np.testing.assert_allclose(models.coefficients.iloc[2, :2], [line.intercept, line.slope], 1e-7)
    errors = models.standard_errors("Vip").iloc[0]
    np.testing.assert_allclose(errors.iloc[:2], [line.intercept_stderr, line.stderr], 1e-6)


def test_a_lineage_has_its_own_curve_and_noise_gets_a_line(cells):
    random, is_two = np.random.default_rng(0), (cells["batch"] == "two").to_numpy()
    truth = np.where(is_two, np.sin(7 * cells["t"]), 1)
    y = random.normal(truth[:, None], 0.1, (600, 2))
    table = cells.assign(two=is_two * 1.0)
    for formula in ("batch + s(t, by=batch)", "s(t, by=two)", "s(t) + batch + s(t, by=batch)"):
        assert (
            ca.fit_gene_models(y, table, formula, "gaussian").mean.T - truth
        ).abs().max().max() < 0.1
    flat = ca.fit_gene_models(random.poisson(3, (600, 20)), cells, "s(t)")
    assert flat.converged.all()
    assert flat.edf.median() < 2.1


@given(st.integers(3, 12), st.integers(0, 1000))
def test_the_cubic_basis_is_scipys_natural_spline(k, seed):
    random = np.random.default_rng(seed)
    knots, values = np.cumsum(random.uniform(0.1, 1, k)), random.normal(size=k)
    spline = interpolate.CubicSpline(knots, values, bc_type="natural")
    x = random.uniform(knots[0] - 1, knots[-1] + 1, 50)
    inside = x.clip(knots[0], knots[-1])
    expected = spline(inside) + spline(inside, 1) * (x - inside)
    np.testing.assert_allclose(cubic_columns(x, knots) @ values, expected, atol=1e-10)


@given(st.sampled_from([1, 5, 100]), st.sampled_from([0.02, 1]), st.booleans(), st.integers(0, 99))
def test_each_way_to_multiply_agrees(width, filled, signed, seed):
    random = np.random.default_rng(seed)
    design = random.normal(size=(30, width)) * (random.random((30, width)) < filled)
    weights, matrices = random.random((2, 30)) - signed / 2, random.random((2, width, width))
    product, matrices = products.product_of(design, design), matrices + matrices.mT
    np.testing.assert_allclose(product.gram(weights), design.T * weights[:, None] @ design, 0, 1e-9)
    expected = np.vecdot(design @ matrices, design)
    np.testing.assert_allclose(product.leverages(matrices), expected, atol=1e-9)
