import numpy as np
import pandas as pd
import pytest

import cytoatlas as ca
from cytoatlas.simulation.mixtures import simulate_study
from cytoatlas.stability.description import describe_assessment


def judge(fit, n_trials):
    return ca.Assessment(fit, ca.shuffle_genes(fit, n_trials), ca.split_half(fit, n_trials))


def test_each_kind_of_verdict(phantom):
    rng = np.random.default_rng(0)
    profiles = np.r_[phantom.profiles[[0, 1, 2, 1]], np.zeros((1, 60)), rng.uniform(0, 9, (1, 60))]
    panel = ca.Panel.from_matrix(profiles, ["A", "B", "C", "Twin", "Zero", "Absent"], phantom.genes)
    fit = ca.fit(phantom.atlas(), panel, method="paper")
    certain = {"B": "indistinguishable from Twin", "Zero": "not detected"}
    for untested in (ca.Assessment(fit), ca.assess(fit, n_trials=19)):
        assert (
            untested.verdicts["verdict"][["A", "B", "Zero"]].to_dict()
            == {"A": "not tested"} | certain
        )
    verdicts = ca.assess(fit, n_trials=30).verdicts
    expected = {"A": "reliable", "Absent": "unreliable"} | certain
    assert verdicts["verdict"][list(expected)].to_dict() == expected
    assert f"r = {verdicts.loc['A', 'agreement']:.2f}" in verdicts.loc["A", "reason"]


def test_verdicts_follow_the_truth_in_simulations_that_the_rule_has_not_seen():
    tables = []
    for seed in range(500, 504):
        study = simulate_study(seed)
        fit = ca.fit(study.atlas, study.panel, method="paper")
        tables.append(judge(fit, 24).verdicts.assign(r=study.correlations(fit.to_numpy())))
    medians = pd.concat(tables).groupby("verdict")["r"].median()
    assert medians["reliable"] > max(0.85, medians["partly reliable"])
    assert medians["partly reliable"] > 0.6 > 0.4 > medians["unreliable"]


def test_real_verdicts(real_fit):
    assessment = judge(real_fit, 50)
    verdicts = assessment.verdicts["verdict"]
    assert verdicts[["Tpre", "Cbnn", "Tpri", "Hpep"]].tolist() == ["reliable"] * 3 + ["unreliable"]
    assert assessment.chance.beats_chance


@pytest.mark.parametrize("seed", range(5))
def test_a_real_panel_with_shuffled_names_is_flagged(real_fit, seed):
    panel = real_fit.panel
    shuffled = ca.Panel.from_matrix(
        panel.profiles, panel.types, np.random.default_rng(seed).permutation(panel.genes)
    )
    assessment = judge(ca.fit(real_fit.atlas, shuffled, method="paper"), 30)
    assert set(assessment.verdicts["verdict"]) <= {"unreliable", "not detected"}
    assert "DOES NOT BEAT CHANCE" in describe_assessment(assessment)[1]
