from dataclasses import replace

import numpy as np
import pytest
from planted import GENES, THALAMIC_GENES, planted
from scipy.stats import pearsonr

import cytoatlas as ca


def test_the_added_type_takes_the_misplaced_density_and_leaves_the_home(fit):
    result, regions = ca.missing_type(fit, "Purkinje", "TH"), fit.atlas.annotation
    curve, thalamus, home = result.curve, regions.region_mask("TH"), regions.region_mask("CB")
    assert set(result.genes) == set(THALAMIC_GENES)
    assert ca.types_in_region(fit, "TH").index[0] == "Purkinje"
    assert curve["type_inside"].loc[:0.5].is_monotonic_decreasing
    assert curve["type_inside"][0.5] < min(0.3, curve["type_inside"][0.01] / 2)
    assert curve["type_outside"].between(0.9, 1.1).all()
    assert curve["added_share_outside"][0.3] < 0.15

    before, after = result.volumes("Purkinje")
    added = result.after.volume("Missing in TH")
    assert after[home].sum() / before[home].sum() == pytest.approx(1, abs=0.08)
    found = np.array([after[thalamus].sum(), added[thalamus].sum()]) / before[thalamus].sum()
    np.testing.assert_allclose(curve.loc[result.phi].iloc[:2], found, rtol=1e-4)
    assert result.phi == curve.index[curve["type_inside"] <= 0.5][0]


def test_the_added_profile_is_the_papers():
    fit = planted("paper")
    levels, result = fit.problem.design.levels, ca.missing_type(fit, "Purkinje", "TH", [0.25])
    expected = np.append(1.25 * levels[4, :20], levels.mean(axis=0)[20:])
    np.testing.assert_allclose(result.after.problem.design.levels[-1], expected)
    with pytest.raises(ca.InputError, match="no density in TH"):
        ca.missing_type(planted("paper", region="CB"), "Purkinje", "TH")


def test_lacking_finds_the_missing_type_and_its_genes(fit):
    without = ca.drop(fit, ["Pyramidal"]).after
    chance = ca.shuffle_genes(without, 5)
    result, cortex = ca.lacking(without, chance), fit.atlas.annotation.region_mask("CTX")
    regions = result.regions()
    assert regions.index[0] == "CTX"
    assert set(regions.loc["CTX", "genes"].split(", ")) <= set(GENES[50:80])
    residual = without.volume(quantity="residual")
    by_chance = chance.gain() + residual
    expected = np.nanmean(residual[cortex]) / np.nanmean(by_chance[cortex])
    assert regions.loc["CTX", "unexplained"] == pytest.approx(expected, rel=1e-5)
    np.testing.assert_allclose(result.volume(), residual / by_chance, rtol=1e-5)
    assert result.hash == ca.lacking(without, n_trials=5).hash

    design, rows = without.problem.design, np.flatnonzero(without.fitted)
    left = without.problem.expression(rows) - without.density[rows] @ design.levels
    left -= design.offset_of(left)[:, None]
    mean = np.nanmean(left[cortex.ravel()[rows]], axis=0)
    excess = (mean - np.nanmean(left, axis=0)) / np.nanstd(left, axis=0)
    np.testing.assert_allclose(result.genes("CTX").loc[GENES], np.c_[mean, excess], atol=1e-5)
    with pytest.raises(ca.InputError, match="another fit"):
        ca.lacking(fit, chance)


def test_background_types_take_the_panels_quantiles(fit):
    own = ca.fit(
        fit.atlas, ca.drop_types(fit.panel, ["Purkinje", "D1", "D2"]), method=fit.settings.method
    )
    values = fit.panel.profiles[:, :190] ** 1.5  # another platform's scale
    values[4, 180:] = 0
    other = ca.Panel.from_matrix(values[:, ::-1], fit.types, [g.upper() for g in GENES[189::-1]])
    result = ca.add_background(own, other, ["Purkinje", "D1", "Glia"])
    panel, quantiles = result.after.panel, np.sort(own.panel.profiles[:, :190]).mean(axis=0)
    assert panel.types[3:] == ("D1", "Purkinje", "Glia (2)")
    assert (panel.cell_counts, len(panel.taxonomy["class"])) == ((), 6)
    np.testing.assert_allclose(panel.profiles[3], quantiles[values[1].argsort().argsort()])
    np.testing.assert_allclose(panel.profiles[4, 180:], quantiles[:10].mean())
    assert result.before.genes == result.after.genes == GENES[:190]
    assert result.regions().loc[["STR", "CB"], "gained_by"].tolist() == ["D1", "Purkinje"]
    assert "lacks 10 of the fit's genes" in " ".join(result.describe())
    assert ca.with_background(own.panel, other, ["Purkinje", "D1", "Glia"]).hash == panel.hash

    cortical = ca.fit(fit.atlas, replace(own.panel, tissue=("CTX",)))
    assert ca.add_background(cortical, other).after.fitted.sum() == 287
    assert ca.add_background(cortical, other, tissue="whole brain").after.fitted.sum() == 1439


def test_the_offset_is_compared_by_the_papers_method(fit):
    values = fit.atlas.expression.copy()
    values[5:25, ::2] = 0
    atlas, profiles = replace(fit.atlas, expression=values), fit.panel.profiles + 5
    panel = replace(fit.panel, profiles=profiles)
    result = ca.compare_offset(ca.fit(atlas, panel, method=fit.settings.method))
    off, on = (ca.fit(atlas, panel, method="paper", offset=offset) for offset in (False, True))
    assert [f.hash for f in result.fits] == [off.hash, on.hash]
    assert result.describe()[0] == "Both fits use the paper method."
    assert result.diagnostics["minimum_over_mean"] == pytest.approx(
        profiles.min() / profiles.mean()
    )
    assert result.diagnostics["zero_share"] == pytest.approx(2000 / np.isfinite(values).sum())
    tables = [ca.region_table(f, level="major", types=["Purkinje"]) for f in (off, on)]
    expected = pearsonr(*(table["fraction"] for table in tables))[0]
    assert result.types.loc["Purkinje", "r_regions"] == pytest.approx(expected)
    by_region = result.regions()["sum_residual_after"][tables[1]["acronym"]]
    np.testing.assert_allclose(by_region, tables[1]["sum_residual"], rtol=1e-5)
    assert ca.compare_offset(fit, method="weighted").after.settings.method == "weighted"


@pytest.mark.parametrize("method", ["weighted", "paper"])
def test_on_real_data_a_dropped_types_home_suffers_most(real_fit, method):
    fit = ca.fit(real_fit.atlas, real_fit.panel, method=method)
    for name, home in (("Tpri", "STR"), ("Cbnn", "CB")):
        result = ca.drop(fit, name)
        assert result.regions().index[0] == home
        gains = {t: np.nansum(result.after.volume(t) - fit.volume(t)) for t in result.after.types}
        assert f"most went to {max(gains, key=gains.get)} (" in " ".join(result.describe())
        assert home in ca.lacking(result.after, n_trials=3).regions().index[:2]


def test_on_real_data_background_types_send_cortical_neurons_home(reference, real_fit):
    tasic = ca.read_panel(reference / "panels/tasic2016_30types_log2.csv.gz")
    added = ["Cbnn", "Chmn", "Dime", "Dimi", "Gcho", "Gepe", "Hind", "Hpep", "Obin", "Tpri"]
    result = ca.add_background(ca.fit(real_fit.atlas, tasic, method="paper"), real_fit.panel, added)
    home = real_fit.atlas.annotation.region_mask(["CTX", "OLF", "HIP", "RHP"])[real_fit.atlas.mask]
    neurons = [t for t, name in enumerate(tasic.types) if name[0] in "LPSV"]
    before, after = (f.density[:, neurons].sum(axis=1) for f in result.fits)
    assert before[home].sum() / before.sum() == pytest.approx(0.63, abs=0.02)
    assert after[home].sum() / after.sum() == pytest.approx(0.85, abs=0.02)
