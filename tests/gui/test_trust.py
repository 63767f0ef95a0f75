import threading

import numpy as np
import pandas as pd
import pytest

import cytoatlas as ca
from cytoatlas.stability.chance import Chance


@pytest.fixture
def trust(app, phantom):
    app.fit(phantom)
    app.workspace.select_type("Left front")
    app.dock.trust.trials.value = 20
    return app.dock.trust


def verdicts(trust):
    return dict(zip(*map(trust.ranking.texts, ("type", "verdict")), strict=True))


def test_one_button_gives_pythons_verdicts_and_a_new_fit_drops_them(app, trust):
    assert set(verdicts(trust).values()) == {"not tested"}
    assert not trust.threshold.isEnabled()
    app.click(trust.assess_button)
    expected = ca.assess(app.workspace.fit, n_trials=20).verdicts
    pd.testing.assert_frame_equal(app.workspace.assessment.verdicts, expected)
    assert verdicts(trust) == expected["verdict"].to_dict()
    assert expected.loc["Left front", "reason"] in trust.reason.text()

    trust.ranking.sort_by("type")
    trust.ranking.selectRow(0)
    assert app.workspace.selected_type == "Right back"
    trust.maps.setCurrentText("Conditional probability")
    app.dock.data.options.hemisphere.value = "right"
    app.click(app.dock.data.fit_button)
    assert set(verdicts(trust).values()) == {"not tested"}
    assert app.names[-1] == "Right back density"


def test_layers_show_the_tests_maps(app, trust):
    def shown(role="map"):
        app.settle()
        return app.layer(role).data

    app.click(trust.assess_button)
    tested, name = app.workspace.assessment, "Left front"
    trust.maps.setCurrentText("Conditional probability")
    np.testing.assert_allclose(shown(), np.nan_to_num(tested.split_half.probability(name)))
    assert list(app.layer("map").contrast_limits) == [0, 1]
    for percent in (10, 99):
        trust.threshold.setValue(percent)
        expected = np.nan_to_num(tested.split_half.thresholded(name, percent / 100))
        np.testing.assert_allclose(shown(), expected)
        assert f"at {percent / 100:.2f}" in app.viewer.canvas.overlays.text.text
    trust.maps.setCurrentText("Supported and unsupported parts")
    whole = np.nan_to_num(tested.subsample.mean_profile(name))
    np.testing.assert_allclose(shown() + shown("unsupported"), whole, rtol=1e-6)
    assert not (shown() * shown("unsupported")).any()
    for row in range(trust.maps.count()):
        trust.maps.setCurrentIndex(row)
        assert shown().shape == whole.shape
    assert len(app.names) == 3


def test_every_plot_draws(app, trust):
    trust.plots.plot.draw()
    assert trust.plots.plot.figure.texts[0].get_text() == "Not tested yet."
    app.click(trust.assess_button)
    app.click(trust.bound_button)
    labels = set()
    for row in range(trust.plots.choice.count()):
        trust.plots.choice.setCurrentIndex(row)
        trust.plots.plot.draw()
        trust.plots.plot.canvas.draw()
        labels.add(
            (
                trust.plots.plot.figure.axes[0].get_xlabel(),
                trust.plots.plot.figure.axes[0].get_ylabel(),
            )
        )
    assert len(labels) == 6


def test_the_viewer_works_during_a_run_and_cancel_keeps_its_trials(app, trust, monkeypatch):
    reached, release = threading.Event(), threading.Event()

    def shuffle(result, trial, original=Chance.shuffle):
        if trial == 30:
            reached.set()
            assert release.wait(20)
        return original(result, trial)

    monkeypatch.setattr(Chance, "shuffle", shuffle)
    trust.trials.value = 500
    app.click(trust.assess_button, settle=False)
    app.qtbot.waitUntil(reached.is_set, timeout=60_000)
    app.workspace.select_type("Right back")
    app.qtbot.waitUntil(lambda: app.names[-1] == "Right back density")
    app.click(app.dock.jobs.cancel_button)
    release.set()
    assert app.message.startswith("Cancelled.")
    assert "24 of 500 trials kept" in app.message
    assert app.workspace.assessment.chance.n_trials == 24


def test_a_bad_setting_shows_in_place(app, trust):
    trust.genes.value = 61
    app.click(trust.assess_button)
    assert "from 1 to 60" in app.message
    assert not app.workspace.assessment.results


def test_saved_tests_reopen_in_the_viewer(app, trust, tmp_path):
    app.click(trust.assess_button)
    before, app.dock.export.study.folder.value = verdicts(trust), tmp_path / "study"
    app.click(app.dock.export.study.save_button)
    app.click(app.dock.data.fit_button)
    app.viewer.open(tmp_path / "study", plugin="napari-cytoatlas")
    app.settle()
    assert verdicts(trust) == before
    assert trust.threshold.isEnabled()
