from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cytoatlas as ca
from cytoatlas.density.selection import select_mrx3


def inputs(expression, profiles, genes=None):
    genes = genes or [f"g{g}" for g in range(profiles.shape[1])]
    atlas = ca.Atlas.from_matrix(expression, genes, np.ones((len(expression), 1, 1)))
    return atlas, ca.Panel.from_matrix(profiles, map(str, range(len(profiles))), genes)


def plain_mrx3(expression, profiles, count):
    expression = np.where(np.isnan(expression), np.nanmean(expression, axis=0), expression)
    profiles = profiles - profiles.min()
    c, e = (profiles / profiles.sum(axis=0)).T, (expression / expression.sum(axis=0)).T
    hat = c @ np.linalg.pinv(c)
    errors = [
        np.sum((e[g] - hat[g] @ e) ** 2) / (1 - h) ** 2 + h * np.sum(e[g] ** 2) / (1 - h)
        for g, h in enumerate(np.diag(hat))
    ]
    left = sorted(np.argsort(errors)[: len(errors) - len(errors) // 10])
    scaled = profiles / profiles.mean(axis=1, keepdims=True)
    scaled[scaled < 0.1 * scaled[scaled > 0].std()] = 0
    chosen, alike = [], np.abs(np.corrcoef(scaled.T))
    while len(chosen) < count:
        merit = {g: scaled[:, g].var() / (alike[g, chosen].mean() if chosen else 1) for g in left}
        chosen.append(max(merit, key=merit.get))
        left.remove(chosen[-1])
    return [f"g{g}" for g in chosen]


@settings(max_examples=15)
@given(st.integers(0, 10_000))
def test_mrx3_picks_what_its_formulas_pick(seed):
    rng = np.random.default_rng(seed)
    profiles = rng.gamma(1, 2, (7, 60))
    expression = rng.gamma(1, 1, (90, 7)) @ profiles * rng.lognormal(0, 0.4, (90, 60))
    expression[rng.random(expression.shape) < 0.05] = np.nan
    problem = ca.fit(*inputs(expression, profiles)).problem
    assert select_mrx3(problem, 25, 1, ca.Runner()) == plain_mrx3(expression, profiles, 25)


def test_held_out_error_is_low_only_for_the_right_panel(sample):
    right = ca.fit(sample.atlas, sample.panel, hemisphere="left")
    shuffled = replace(sample.panel, profiles=sample.panel.profiles[:, ::-1])
    wrong = ca.fit(sample.atlas, shuffled, hemisphere="left")
    assert ca.held_out_errors(right).item() < 0.6 < 0.9 < ca.held_out_errors(wrong).item()


def test_fewer_genes_are_chosen_only_if_they_predict_better():
    rng = np.random.default_rng(0)
    profiles = np.hstack([rng.gamma(1, 3, (6, 100)), rng.normal(3, 0.3, (6, 200))])
    expression = rng.gamma(0.5, 1, (400, 6)) @ profiles * rng.lognormal(0, 0.3, (400, 300))
    options = {"method": "paper", "select": "mrx3"}
    assert len(ca.fit(*inputs(expression, profiles), **options).genes) == 300
    expression[:, 100:] = rng.lognormal(2, 1.5, (400, 200))
    fit = ca.fit(*inputs(expression, profiles), **options)
    assert len(fit.genes) <= 150
    assert f"MRx3's first {len(fit.genes)}" in fit.settings.selection


def test_the_default_drops_the_quarter_of_repeats_that_agree_least(phantom):
    atlas, agreement = phantom.atlas(), {f"Gene{g}": 1 - g / 10 for g in range(8)}
    atlas = replace(atlas, source=replace(atlas.source, repeat_agreement=agreement))

    def dropped(**options):
        return set(phantom.genes) - set(ca.fit(atlas, phantom.panel(), **options).genes)

    assert dropped() == dropped(method="paper", select="repeats") == {"Gene6", "Gene7"}
    assert dropped(method="paper") == dropped(select="all") == dropped(genes=phantom.genes) == set()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n_genes": 50}, "needs the selection"),
        ({"select": "mrx3", "n_genes": 55}, "from 50 .* to 54 of these 60 genes, not 55"),
        ({"select": "best"}, "select must be"),
    ],
)
def test_bad_selections(phantom, options, cause):
    with pytest.raises(ca.InputError, match=cause):
        phantom.fit(**options)
