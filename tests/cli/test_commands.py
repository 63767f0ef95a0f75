import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import cytoatlas as ca
from cytoatlas.cli.app import main
from cytoatlas.stability.halves import SplitHalves


@pytest.fixture
def run(monkeypatch, capsys):
    def invoke(*arguments):
        monkeypatch.setattr(sys, "argv", ["cytoatlas", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return invoke


def test_fit_saves_what_python_computes(run, phantom, tmp_path):
    (tmp_path / "origins.csv").write_text("type,region\nRight back,CB\n")
    options = ["--region=CTX,CB", "--hemisphere=right", "--no-offset", "--level=major", "--nifti"]
    options += ["--origins", tmp_path / "origins.csv", "--out", tmp_path / "study"]
    status, out, _ = run("fit", *phantom.arguments(), *options)
    fit = phantom.fit(region=["CTX", "CB"], hemisphere="right", offset=False)
    assert status == 0
    assert "60 of the atlas's 60 genes" in out
    np.testing.assert_array_equal(ca.load(tmp_path / "study").fit.to_numpy(), fit.to_numpy())
    table = pd.read_csv(tmp_path / "study/region_table.csv")
    np.testing.assert_allclose(table["fraction"], ca.region_table(fit, level="major")["fraction"])
    assert pd.read_csv(tmp_path / "study/origin_ranks.csv")["rank_by_density"].tolist() == [1]
    assert len(list((tmp_path / "study/maps").iterdir())) == 3


def test_the_shell_gives_pythons_maps_on_the_real_data(run, real_paths, real_fit, tmp_path):
    files = [f"--{role}={path}" for role, path in real_paths.items()]
    assert run("fit", *files, "--method=paper", "--out", tmp_path)[0] == 0
    np.testing.assert_array_equal(ca.load(tmp_path).fit.to_numpy(), real_fit.to_numpy())


@pytest.mark.parametrize(
    ("role", "spoil", "cause"),
    [
        ("expression", lambda data: data[:9000], "truncated"),
        ("genes", lambda data: data + b"Extra\n", "lists 61 genes"),
        ("panel", lambda data: data.replace(b"Gene", b"Other"), "Too few shared genes"),
        ("panel", lambda data: data + b"Last,1,inf,2\n", "infinite"),
    ],
)
def test_a_fault_is_one_line_and_loses_nothing(run, phantom, tmp_path, role, spoil, cause):
    fit, path = phantom.fit(), phantom.paths[role]
    ca.save(fit, tmp_path / "study")
    path.write_bytes(spoil(path.read_bytes()))
    status, out, error = run("fit", *phantom.arguments(), "--out", tmp_path / "study")
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert path.name in error
    assert cause in error
    assert ca.load(tmp_path / "study").fit.hash == fit.hash


def test_demo_without_a_display_writes_maps_and_a_picture(tmp_path):
    blind = {k: v for k, v in os.environ.items() if "DISPLAY" not in k}
    command = [sys.executable, "-m", "cytoatlas", "demo"]
    environment = blind | {"QT_QPA_PLATFORM": "offscreen"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    folder = tmp_path / "cytoatlas-demo"
    assert (done.returncode, done.stderr) == (0, "")
    assert str(folder / "simulated_density.png") in done.stdout
    assert (folder / "simulated_density.png").read_bytes().startswith(b"\x89PNG")
    assert len(list((folder / "maps").iterdir())) == 18
    assert set(pd.read_csv(folder / "region_table.csv")["data"]) == {"simulated"}


def test_importing_loads_nothing_heavy():
    code = "import sys, cytoatlas.cli.app; print({'numba', 'qtpy', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_stability_adds_pythons_results_to_the_study(run, phantom, tmp_path):
    folder = tmp_path / "study"
    run("fit", *phantom.arguments(), "--level=0", "--out", folder)
    moved = phantom.paths["expression"].rename(tmp_path / "moved.nii.gz")
    assert "no longer at" in run("stability", folder)[2]
    assert run("stability", folder, "--sigma=-1")[::2] == (
        2,
        "Error: sigma must be a number from 0 to 100, not -1.0.\n",
    )
    status, out, _ = run("stability", folder, "--trials=20", "--seed=3", "--expression", moved)
    fit = ca.fit(phantom.atlas(expression=moved), phantom.panel(), method="paper")
    expected = ca.assess(fit, seed=3, n_trials=20).verdicts
    assert (status, out.splitlines()[0].split()[-1]) == (0, "reliable")
    pd.testing.assert_frame_equal(ca.load(folder).assessment.verdicts, expected)
    assert pd.read_csv(folder / "verdicts.csv")["reason"].tolist() == expected["reason"].tolist()
    assert len(pd.read_csv(folder / "region_table.csv")) == 3

    assert "Noise of sigma" in run("stability", folder, "--test=bound,sigma")[1]
    assert len(pd.read_csv(folder / "error_bound.csv")) == 3


def test_a_failed_save_leaves_the_checkpoint(run, phantom, tmp_path, monkeypatch):
    def full_disk(*_, **__):
        raise ca.InputError("The disk is full.")

    run("fit", *phantom.arguments(), "--out", tmp_path / "study")
    monkeypatch.setattr("cytoatlas.cli.progress.Checkpoint", lambda at: ca.Checkpoint(at, every=0))
    monkeypatch.setattr("cytoatlas.io.export.save_with_tables", full_disk)
    kept = tmp_path / "kept"
    assert run("stability", tmp_path / "study", "--trials=5", "--checkpoint", kept)[0] == 2
    assert any(kept.rglob("*.npz"))


def test_ctrl_c_saves_the_finished_trials(run, phantom, tmp_path, monkeypatch):
    def halves(result, trial, original=SplitHalves.halves):
        if trial == 30:
            signal.raise_signal(signal.SIGINT)
        return original(result, trial)

    ca.save(phantom.fit(), tmp_path / "study")
    monkeypatch.setattr(SplitHalves, "halves", halves)
    status, out, _ = run("stability", tmp_path / "study")
    assert (status, "Split halves: 24 of 100 trials" in out) == (130, True)
    assert [r.n_trials for r in ca.load(tmp_path / "study").assessment.results] == [100, 24]
