import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import cytoatlas as ca
from cytoatlas.cli.app import main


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
