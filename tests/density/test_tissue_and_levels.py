from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cytoatlas as ca
from cytoatlas.io.export import save_with_tables

CLASSES = {"side": ["Patch", "Patch", "Rest"], "all": ["Any"] * 3}


@pytest.fixture
def fit(phantom):
    return ca.fit(phantom.atlas(), replace(phantom.panel(), taxonomy=CLASSES), method="paper")


def test_a_fit_keeps_to_the_tissue_and_says_so(phantom):
    atlas, cortex = phantom.atlas(), np.isin(phantom.labels, (10, 11, 12))
    fit = ca.fit(atlas, ca.read_panel(phantom.paths["panel"], scale="log", tissue="ctx"))
    np.testing.assert_array_equal(~np.isnan(fit.volume(2)), cortex)
    np.testing.assert_array_equal(~np.isnan(ca.split_half(fit, 2).probability(2)), cortex)
    assert ca.fit(atlas, fit.panel, region="OLF").fitted.sum() == np.sum(phantom.labels[1] > 0)
    with pytest.raises(ca.InputError, match="within the panel's tissue"):
        ca.fit(atlas, fit.panel, region="CB")
    whole = ca.fit(atlas, replace(fit.panel, tissue=("Whole brain",)))
    notes = [f.tissue_note for f in (fit, whole, phantom.fit())]
    assert notes == ["tissue: CTX", "", "whole-brain panel assumed"]
    texts = ca.plot.density(phantom.fit(), 0).findobj(lambda artist: hasattr(artist, "get_text"))
    assert any(notes[2] in text.get_text() for text in texts)


def test_groups_sum_their_types(fit):
    coarse, density = fit.rolled_up("side"), fit.to_numpy()
    assert coarse.types == ["Patch", "Rest"]
    np.testing.assert_allclose(coarse.to_numpy(), density @ [[1, 0], [1, 0], [0, 1]], rtol=1e-6)
    np.testing.assert_allclose(coarse.correlation[:, 0], fit.correlation[:, :2].mean(1), atol=1e-6)
    np.testing.assert_array_equal(coarse.residual, fit.residual)
    ours, theirs = (ca.inspect_voxel(f, (1, 1, 1)).genes(0).sort_index() for f in (coarse, fit))
    np.testing.assert_allclose(ours["fitted"], theirs["fitted"], rtol=1e-6)
    with pytest.raises(ca.InputError, match="rolled up to side"):
        ca.subsample(coarse)
    with pytest.raises(ca.InputError, match="'side', 'all', not 'class'"):
        fit.rolled_up("class")


def test_stability_of_groups_is_that_of_summed_refits(fit, tmp_path):
    tested = ca.assess(fit, n_trials=20)
    coarse = tested.rolled_up("side")

    def patch(genes):
        chosen = np.array(fit.genes)[genes]
        panel = replace(fit.panel, profiles=fit.panel.profiles - fit.problem.calibration.background)
        refit = ca.fit(fit.atlas, panel, method="paper", offset=False, genes=chosen, min_genes=1)
        return refit.to_numpy()[:, :2].sum(axis=1)

    trial, support = patch(coarse.subsample.gene_sets[7]), coarse.fit.to_numpy()[:, 0] > 0
    assert coarse.subsample.overlaps[7, 0] == pytest.approx(trial[support].sum() / trial.sum())
    halves = [[patch(genes) for genes in coarse.split_half.halves(n)] for n in range(20)]
    both = sum((first > 0) & (second > 0) for first, second in halves)
    np.testing.assert_array_equal(coarse.split_half.counts("Patch").both[fit.atlas.mask], both)
    assert coarse.split_half.agreements[3, 0] == pytest.approx(np.corrcoef(halves[3])[0, 1])

    save_with_tables(coarse, tmp_path / "study", runner=ca.Runner())
    opened = ca.load(tmp_path / "study").assessment
    pd.testing.assert_frame_equal(opened.verdicts, tested.verdicts)
    pd.testing.assert_frame_equal(opened.rolled_up("side").verdicts, coarse.verdicts)
    assert pd.read_csv(tmp_path / "study/taxonomy_level_1_side.csv")["verdict"][0] == "reliable"


def test_a_large_panel_correlates_on_request_and_reports_its_largest(fit, monkeypatch, tmp_path):
    monkeypatch.setattr("cytoatlas.density.result.MOST_CORRELATED", 2)
    monkeypatch.setattr("cytoatlas.plot.report.MOST_DRAWN", 1)
    ca.save(fit, tmp_path / "study")
    opened = ca.load(tmp_path / "study").fit
    assert "correlation" not in opened.derived
    assert ca.region_table(opened)["correlation"].isna().all()
    expected = fit.atlas.to_volume(fit.correlation[:, 1])
    np.testing.assert_allclose(opened.volume(1, "correlation"), expected, atol=1e-6)
    page = ca.write_report(opened, tmp_path / "report.html").read_text()
    assert (page.count("<section"), page.count("Right back")) == (1, 1)
