import numpy as np
import pytest
from helpers import fit_arrays

import cytoatlas as ca
from cytoatlas.simulation.collinear import simulate_matrices
from cytoatlas.stability.assessment import plan_tests
from cytoatlas.stability.packing import pack

TESTS = pytest.mark.parametrize(
    "run", [ca.subsample, ca.split_half, ca.mix_noise, ca.shuffle_genes]
)


@pytest.fixture(scope="module")
def fit():
    data = simulate_matrices(9000, 60, 6, missing=0.08)
    return fit_arrays(data.expression, data.profiles)


def by_trial(result):
    return {name: sums for name, sums in result.tallies.items() if sums.shape[0] == result.n_trials}


@TESTS
def test_threads_change_nothing_and_the_seed_does(fit, run):
    one, many = (run(fit, n_trials=40, seed=5, runner=ca.Runner(threads=n)) for n in (1, 4))
    np.testing.assert_equal(pack(one.tallies), pack(many.tallies))
    other = run(fit, n_trials=40, seed=6)
    assert not all(
        np.array_equal(sums, other.tallies[name]) for name, sums in by_trial(one).items()
    )


@TESTS
def test_a_longer_run_begins_with_the_shorter_and_keeps_no_volume_per_trial(fit, run):
    short, long = run(fit, n_trials=7), run(fit, n_trials=90)
    assert by_trial(short)
    np.testing.assert_equal(by_trial(short), {n: sums[:7] for n, sums in by_trial(long).items()})
    assert all(
        sums.shape == short.tallies[name].shape or name in by_trial(long)
        for name, sums in long.tallies.items()
    )
    growth = sum(sums.nbytes - short.tallies[name].nbytes for name, sums in by_trial(long).items())
    assert growth / 83 < 10_000 < fit.atlas.n_voxels * 4


@TESTS
def test_a_cancelled_run_is_a_shorter_run(fit, run):
    runner = ca.Runner(progress=lambda progress: progress.done > 40 and runner.cancel())
    stopped = run(fit, n_trials=500, runner=runner)
    assert 0 < stopped.n_trials <= 40
    assert f"{stopped.n_trials} of 500 trials" in stopped.summary()
    np.testing.assert_equal(
        pack(stopped.tallies), pack(run(fit, n_trials=stopped.n_trials).tallies)
    )
    with pytest.raises(ca.Cancelled):
        run(fit, runner=runner)


@pytest.mark.parametrize(
    ("run", "settings", "cause"),
    [
        (ca.subsample, {"n_genes": 61}, "genes per trial .* 1 to 60, all that the fit has, not 61"),
        (ca.subsample, {"n_genes": 0}, "genes per trial"),
        (ca.subsample, {"n_trials": 0}, "number of trials .* not 0"),
        (ca.split_half, {"n_trials": 2.5}, "whole number"),
        (ca.split_half, {"n_trials": 10**6}, "1 to 50,000"),
        (ca.mix_noise, {"sigma": -0.1}, "sigma must be .* not -0.1"),
        (ca.mix_noise, {"sigma": np.nan}, "sigma must be"),
        (ca.assess, {"seed": -1}, "seed"),
        (ca.error_bound, {"eta": 0.5}, "eta must lie"),
    ],
)
def test_bad_settings(fit, run, settings, cause):
    with pytest.raises(ca.InputError, match=cause):
        run(fit, **settings)


def test_the_default_sigma_shrinks_for_large_panels():
    data = simulate_matrices(10, 60, 256)
    sigmas = [
        ca.mix_noise(fit_arrays(data.expression, data.profiles[:n]), n_trials=1).sigma
        for n in (9, 256)
    ]
    assert sigmas == [0.05, 0.025]


def test_a_cancelled_rerun_leaves_the_finished_result(fit):
    before = ca.Assessment(fit, split_half=ca.split_half(fit, 30))
    plans = plan_tests(fit, ["split_half"], n_trials=200, seed=1)
    assert next(before.extended(plans, ca.Runner())).split_half.n_trials > 30
