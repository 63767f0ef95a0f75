import json
from dataclasses import replace

import numpy as np
import pytest
from helpers import fit_arrays, scipy_density
from hypothesis import given, settings
from hypothesis import strategies as st
from planted import GENES, TYPES, planted
from scipy.stats import pearsonr

import cytoatlas as ca
from cytoatlas.experiments import refitting


def scipy_refit(fit, levels):
    """NNLS on changed levels, with the fit's own weights."""
    rows, weights = np.flatnonzero(fit.fitted), fit.problem.design.weights
    expression = fit.problem.expression(rows).astype(float)
    if weights is not None:
        centred = (m - np.average(m, 1, weights, keepdims=True) for m in (expression, levels))
        expression, levels = (m * np.sqrt(weights) for m in centred)
    return scipy_density(expression, levels)


def test_the_survivor_inherits_the_pairs_sum(fit):
    before, result = fit.to_numpy(), ca.drop(fit, "D2")
    expected = pearsonr(result.after.to_numpy()[1:, 1], before[1:, 1] + before[1:, 2])[0]
    row = result.sums.loc["D1"]
    assert row["r"] == pytest.approx(expected)
    assert row["r"] > 0.95
    assert row["r"] > row["r_alone"]
    assert (row["sum_of"], result.types.index[0]) == ("D1 + D2", "D1")
    assert result.types.loc["D2", ["status", "counterpart"]].tolist() == ["dropped", "D1"]
    assert result.flow().loc[0, ["type", "acronym"]].tolist() == ["D1", "STR"]
    assert result.regions().iloc[0][["name", "lost_by", "gained_by"]].tolist() == [
        "The STR",
        "D2",
        "D1",
    ]
    assert "D1 now has r" in " ".join(result.describe())
    np.testing.assert_array_equal(fit.to_numpy(), before)
    assert list(ca.drop(fit, "D2", survivor="Glia").sums.index) == ["Glia"]


def test_a_merged_type_matches_its_groups_sum(fit):
    result = ca.merge(fit, ["D2", "D1"], "Spiny")
    total = fit.volume("D1") + fit.volume("D2")
    expected = pearsonr(result.after.volume("Spiny").ravel()[1:], total.ravel()[1:])[0]
    assert result.sums.loc["Spiny", "r"] == pytest.approx(expected)
    assert expected > 0.95
    np.testing.assert_allclose(
        result.difference("Spiny"), result.after.volume("Spiny") - total, atol=1e-6
    )
    assert result.map_correlations().loc["Spiny"].idxmax() in ("D1", "D2")
    mean = replace(fit.panel, profiles=fit.panel.profiles[1:3].mean(axis=0)[None])
    merged = fit.problem.calibration.levels(mean, np.arange(200))
    levels = np.vstack([fit.problem.design.levels[[0, 3, 4, 5]], merged])
    np.testing.assert_allclose(result.after.to_numpy()[1:], scipy_refit(fit, levels), atol=1e-5)


def test_a_drop_solves_only_where_the_type_was_and_equals_a_whole_fit(fit, monkeypatch):
    solved, usual = [], refitting.solve_rows
    monkeypatch.setattr(
        refitting, "solve_rows", lambda p, rows, r: solved.append(rows) or usual(p, rows, r)
    )
    after = ca.drop(fit, "Purkinje").after
    np.testing.assert_array_equal(solved[0], np.flatnonzero(fit.to_numpy()[:, 4] > 0))
    whole = ca.refit(fit, ca.drop_types(fit.panel, "Purkinje"))
    assert (
        after.hash == whole.hash != ca.fit(fit.atlas, whole.panel, method=fit.settings.method).hash
    )
    np.testing.assert_allclose(after.to_numpy(), whole.to_numpy(), atol=1e-5)
    expected = scipy_refit(fit, np.delete(fit.problem.design.levels, 4, 0))
    np.testing.assert_allclose(after.to_numpy()[1:], expected, atol=1e-5)


@settings(max_examples=25)
@given(st.integers(0, 999), st.sets(st.integers(0, 6), min_size=1, max_size=6))
def test_any_drop_equals_a_whole_fit_even_among_twins(seed, gone):
    rng = np.random.default_rng(seed)
    profiles = rng.uniform(0, 5, (7, 30))
    profiles[3], profiles[5], profiles[6] = profiles[0], 2 * profiles[0], 0
    expression = (rng.random((40, 7)) * (rng.random((40, 7)) < 0.3)) @ profiles + rng.normal(
        0, 1, (40, 30)
    )
    expression[rng.random(expression.shape) < 0.1] = np.nan
    fit = fit_arrays(expression, profiles)
    result = ca.drop(fit, gone)
    whole = fit_arrays(expression, np.delete(profiles, sorted(gone), 0))
    np.testing.assert_allclose(result.after.to_numpy(), whole.to_numpy(), atol=1e-9)
    assert (result.after.residual >= fit.residual - 1e-9).all()
    assert result.describe()
    assert len(result.types) == 7


def test_a_changed_panel_records_how_it_was_made(fit):
    panel = ca.drop_types(ca.merge_types(fit.panel, ["D1", "D2"]), "Pyramidal")
    assert panel.types == ("Peptidergic", "Purkinje", "Glia", "D1 + D2")
    assert panel.cell_counts == (4, 5, 6, 5)
    assert panel.taxonomy == {"class": ("Other", "Other", "Glia", "Spiny")}
    assert panel.origins == {"Purkinje": "CB", "D1 + D2": "STR"}
    assert json.loads(json.dumps(panel.source.options["changes"])) == [
        {"action": "merge", "types": ["D1", "D2"], "name": "D1 + D2"},
        {"action": "drop", "types": ["Pyramidal"]},
    ]
    assert panel.source.label == "the panel, with D1 and D2 merged, without Pyramidal"
    assert (fit.types, fit.panel.source.options) == (TYPES, {})
    mixed = ca.merge_types(panel, ["Purkinje", "D1 + D2"], "Purkinje")
    assert (mixed.origins, mixed.taxonomy["class"][-1]) == ({}, "Purkinje")
    assert ca.compare(fit, ca.refit(fit, mixed)).sums["sum_of"].to_dict() == {
        "Purkinje": "Purkinje + D1 + D2"
    }


def test_a_refit_keeps_to_the_genes_and_tissue_of_the_new_panel(fit):
    panel = ca.Panel.from_matrix(
        fit.panel.profiles[:, 50:], TYPES, map(str.upper, GENES[50:]), tissue="STR"
    )
    other = ca.refit(fit, panel)
    assert (other.genes, other.fitted.sum()) == (GENES[50:], 288)
    np.testing.assert_allclose(other.problem.design.levels, fit.problem.design.levels[:, 50:])
    with pytest.raises(ca.InputError, match="has 10 of the fit's 200"):
        ca.refit(fit, ca.Panel.from_matrix(fit.panel.profiles[:, :10], TYPES, GENES[:10]))


def test_any_two_fits_are_compared_where_both_have_a_result():
    first = planted("paper")
    second = ca.fit(first.atlas, first.panel, region=["STR", "CB"], genes=GENES[::2])
    result, both = ca.compare(first, second), second.fitted
    old, new = (f.to_numpy()[both] for f in (first, second))
    assert result.types.loc["D1", "r"] == pytest.approx(pearsonr(old[:, 1], new[:, 1])[0])
    assert result.types["change"].sum() == pytest.approx(0, abs=1e-4)
    assert result.map_correlations().loc["D2", "Purkinje"] == pytest.approx(
        pearsonr(new[:, 2], old[:, 4])[0]
    )
    regions = result.regions()
    assert set(regions.index) == {"STR", "CB"}
    rise = result.residual_change()[first.atlas.annotation.region_mask("CB")]
    assert regions.loc["CB", "rise"] == pytest.approx(rise.mean(), abs=1e-6)
    assert result.title == (
        "From the paper method, 200 genes, the whole brain "
        "to the weighted method, 100 genes, The STR, The CB"
    )
    for caution in ("methods or genes differ", "units differ", "863 voxels"):
        assert caution in " ".join(result.describe())

    renamed = ca.fit(first.atlas, replace(first.panel, types=tuple("abcdef")), method="paper")
    assert ca.compare(first, renamed).types.loc[TYPES, "counterpart"].tolist() == list("abcdef")
    assert ca.compare(first, first).describe() == ["No map changed."]
    with pytest.raises(ca.InputError, match="different atlases"):
        ca.compare(first, planted("paper", seed=1))
    with pytest.raises(ca.InputError, match="no voxel in common"):
        ca.compare(second, ca.fit(first.atlas, first.panel, region="TH"))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda fit: ca.drop(fit, TYPES), "Dropping every type"),
        (lambda fit: ca.drop(fit, []), "at least one type"),
        (lambda fit: ca.drop(fit, "Purkinjee"), "Try Purkinje"),
        (lambda fit: ca.drop(fit, "D1", survivor="D1"), "cannot both"),
        (lambda fit: ca.drop(fit.panel, "D1"), "must come from ca.fit"),
        (lambda fit: ca.drop(fit.rolled_up("class"), "Spiny"), "fit.whole"),
        (lambda fit: ca.merge(fit, ["D1", "D1"]), "at least two types, and only D1 is"),
        (lambda fit: ca.merge(fit, ["D1", "D2"], "Glia"), "'Glia' already"),
        (lambda fit: ca.missing_type(fit, "D1", "STR", [-1]), "each from 0"),
        (lambda fit: ca.missing_type(fit, "D1", "STR", [np.nan]), "each from 0"),
        (lambda fit: ca.missing_type(fit, "D1", "STR", "15"), "each from 0"),
        (lambda fit: ca.add_background(fit, fit.panel, []), "at least one type"),
        (lambda fit: ca.look_alikes(fit).groups(2), "from -1 to 1"),
    ],
)
def test_refusals(fit, attempt, message):
    with pytest.raises(ca.InputError, match=message):
        attempt(fit)
