import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cytoatlas as ca
from cytoatlas.io.export import save_with_tables
from cytoatlas.io.study_folder import VERSION
from cytoatlas.io.transaction import locked

STUDIES = Path(__file__).parent / "studies"


def state(folder):
    tested = ca.load(folder).assessment
    tables = {path.name: path.read_bytes() for path in folder.glob("*.csv")}
    return tested.fit.hash, [result.hash for result in tested.results], tables


@pytest.mark.parametrize("replaced", ["fit", "test"])
def test_a_crash_at_any_step_leaves_the_old_study_or_the_new(
    phantom, tmp_path, monkeypatch, replaced
):
    fit, runner = phantom.fit(), ca.Runner()
    new = phantom.fit(hemisphere="left") if replaced == "fit" else ca.split_half(fit, 3)
    save_with_tables(ca.split_half(fit, 2), tmp_path / "study", runner=runner)
    old_state, steps = state(tmp_path / "study"), count()

    def photographing(move):
        def moved(*arguments):  # what is on disk here is what a crash would leave
            shutil.copytree(tmp_path / "study", tmp_path / f"crash {next(steps):03}")
            return move(*arguments)

        return moved

    with monkeypatch.context() as patched:
        for name in ("rename", "replace"):
            patched.setattr(os, name, photographing(getattr(os, name)))
        save_with_tables(new, tmp_path / "study", runner=runner)
    crashes, new_state = sorted(tmp_path.glob("crash *")), state(tmp_path / "study")
    outcomes = [[old_state, new_state].index(state(folder)) for folder in crashes]
    assert outcomes == sorted(outcomes)
    assert set(outcomes) == {0, 1}
    for folder in crashes[outcomes.index(1) :]:
        assert state(folder / "earlier/1")[:2] == old_state[:2]
    save_with_tables(new, crashes[1], runner=runner)
    assert state(crashes[1]) == new_state


def test_writers_take_turns_and_lose_nothing(phantom, tmp_path):
    fits = [phantom.fit(genes=phantom.genes[n:]) for n in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda fit: ca.save(ca.split_half(fit, 2), tmp_path / "study"), fits))
    studies = [ca.load(path.parent) for path in (tmp_path / "study").rglob("study.json")]
    assert sorted(study.fit.hash for study in studies) == sorted(fit.hash for fit in fits)
    assert all(study.assessment.split_half.n_trials == 2 for study in studies)


def test_another_program_waits_for_the_lock(phantom, tmp_path):
    ca.save(phantom.fit(), folder := tmp_path / "study")
    script = (
        "import sys, filelock; lock = filelock.FileLock(sys.argv[1] + '/.lock'); lock.acquire();"
        "print(flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, folder], **pipes) as other:
        other.stdout.readline()
        runner = ca.Runner(progress=lambda p: "Waiting" in p.stage and runner.cancel())
        with pytest.raises(ca.Cancelled):
            ca.save(phantom.fit(hemisphere="left"), folder, runner=runner)
        other.kill()
    with locked(folder, ca.Runner()):  # a dead program's lock is free
        assert not (folder / "earlier").exists()


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_study_of_each_format_opens_whole(version, tmp_path):
    folder = shutil.copytree(STUDIES / f"format{version}", tmp_path / "study")
    study = ca.load(folder)
    assert [result.n_trials for result in study.assessment.results] == [20] * 4
    (experiment,) = study.experiments.values()
    for name, table in {
        **experiment.tables(),
        **study.cell_mapping.tables(),
        **study.gene_models.tables(),
        "verdicts.csv": study.assessment.verdicts,
        "type_table.csv": ca.type_table(study.fit),
        "gene_table.csv": ca.gene_table(study.fit),
    }.items():
        saved = pd.read_csv(folder / name).select_dtypes("number").dropna(axis=1, how="all")
        found = table.reset_index()[saved.columns].astype(float)
        np.testing.assert_allclose(found, saved, rtol=1e-5, atol=1e-9, err_msg=name)
    assert study.cell_mapping.scores("c0").shape == (48,)
    assert study.gene_models.mean.shape == (24, 3)
    assert study.assessment.rolled_up("class").verdicts.index.tolist() == ["Ends", "Side"]


def test_the_report_sums_up_a_study_with_or_without_a_fit(tmp_path):
    folder = shutil.copytree(STUDIES / "format1", tmp_path / "study")
    titles = ("Overview", "Experiments", "Single cells", "Gene models")
    whole = ca.write_report(ca.load(folder), tmp_path / "whole.html").read_text("utf-8")
    (folder / "fit.npz").unlink()
    rest = ca.write_report(ca.load(folder), tmp_path / "rest.html").read_text("utf-8")
    found = [
        [title.lower() + "</h2>" in page.lower() for title in titles] for page in (whole, rest)
    ]
    assert found == [[True] * 4, [False, True, True, True]]


def test_a_first_fit_leaves_the_users_files_alone(phantom, tmp_path):
    ca.save(ca.drop(phantom.fit(), 0), folder := tmp_path / "study")
    mine = [folder / "maps/mine.txt", folder / "type_table.csv"]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    assert ca.save(ca.split_half(phantom.fit(), 2), folder) is None
    assert all(path.exists() for path in mine)
