import sys

import numpy as np
import pandas as pd
import pytest

import cytoatlas as ca
from cytoatlas.cli.app import main


def test_the_command_saves_what_python_computes(tmp_path, monkeypatch, capsys):
    random, names = np.random.default_rng(0), pd.Index([f"c{n}" for n in range(90)], name="cell")
    counts = pd.DataFrame(random.poisson([5, 50, 0], (90, 3)), names, ["Gad1", "Sst", "Vip"])
    table = pd.DataFrame({"type": ["a", "b"] * 45, "day": [1, 2, 3] * 30}, names)
    counts.to_csv(tmp_path / "counts.csv")
    table[::-1].to_csv(tmp_path / "cells.csv")
    monkeypatch.chdir(tmp_path)

    def run(*options):
        given = [
            "gene-models",
            "--cells=counts.csv",
            "--covariates=cells.csv",
            "--out=study",
            *options,
        ]
        monkeypatch.setattr(sys, "argv", ["cytoatlas", *given])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, "".join(capsys.readouterr())

    status, said = run("--mean=__import__('os')")
    assert (status, "not allowed" in said, (tmp_path / "study").exists()) == (2, True, False)
    status, said = run("--mean=type + day", "--panel=type")
    assert status == 0
    assert "Too few values (1): Vip" in said
    assert "write factor(day)" in said
    expected = ca.fit_gene_models(counts, table, "type + day")
    np.testing.assert_allclose(ca.load("study").gene_models.mean, expected.mean)
    np.testing.assert_allclose(pd.read_csv("study/gene_models.csv")["aic"], expected.aic)
    panel = ca.read_panel("study/gene_models_panel.csv")
    np.testing.assert_allclose(panel.profiles, expected.panel("type").profiles, atol=1e-6)
