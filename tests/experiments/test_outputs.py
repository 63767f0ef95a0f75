import re
import shutil
import sys
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from helpers import fit_arrays
from planted import planted

import cytoatlas as ca
from cytoatlas.cli.app import main
from cytoatlas.plot.experiment_pages import drawings_of
from cytoatlas.plot.saving import render

ODD_NAMES = ("<b>$x^$</b>", "a/b", "a_b", "a_b_types", "=1+1", "é")


def test_every_experiment_reopens_whole_after_the_fit_is_replaced(tmp_path):
    first = planted("weighted")
    fit = ca.fit(first.atlas, replace(first.panel, types=ODD_NAMES, origins={}))
    made = [ca.drop(fit, name) for name in ODD_NAMES[1:]]
    made += [ca.merge(fit, ODD_NAMES[:2]), ca.compare(fit, first), ca.compare_offset(fit)]
    made += [ca.missing_type(fit, 4, "TH", [0.1]), ca.add_background(fit, first.panel, "D1")]
    made.append(ca.lacking(fit, n_trials=2))
    ca.save(fit, tmp_path)
    assert [ca.save(result, tmp_path) for result in made + made[:1]] == [None] * 12
    ca.save(planted("paper", seed=3), tmp_path)

    opened = ca.load(tmp_path).experiments
    assert len(opened) == len(made)
    assert all(re.fullmatch(r"experiment_[a-z]+_[A-Za-z0-9-]+", kind) for kind in opened)
    assert not any(a.startswith(f"{b}_") for a, b in permutations(opened, 2))
    for result in made:
        again = opened[result.kind]
        assert (type(again), again.hash, again.describe()) == (
            type(result),
            result.hash,
            result.describe(),
        )
        for name, table in result.tables().items():
            pd.testing.assert_frame_equal(again.tables()[name], table)
    changed = ca.load(tmp_path, expression=None).experiments[made[0].kind].after
    with pytest.raises(ca.InputError, match="needs the expression"):
        ca.drop(changed, 0)

    ca.save(fit, tmp_path)
    changed = ca.load(tmp_path, expression=fit.atlas).experiments[made[0].kind].after
    np.testing.assert_allclose(
        ca.drop(changed, 0).after.to_numpy(), ca.drop(fit, [0, 1]).after.to_numpy(), atol=1e-5
    )
    path = tmp_path / f"{made[0].kind}.npz"
    path.write_bytes(path.read_bytes()[:-99])
    with pytest.raises(ca.InputError, match="truncated or damaged"):
        _ = ca.load(tmp_path).experiments


def test_figures_show_the_tables_values_and_keep_names_as_text():
    first = planted("paper")
    fit = ca.fit(first.atlas, replace(first.panel, types=ODD_NAMES), method="paper")
    missing, alike = ca.missing_type(fit, 0, "CTX", [0.1, 0.5]), ca.look_alikes(fit)
    figures = [drawing.draw() for drawing in drawings_of(missing).values()]
    np.testing.assert_array_equal(
        figures[0].axes[0].lines[1].get_ydata(), missing.curve["added_inside"]
    )
    widths = [bar.get_width() for bar in figures[2].axes[0].patches]
    np.testing.assert_allclose(widths, missing.regions()["rise"])
    for figure in (*figures, ca.plot.look_alikes(alike), ca.plot.telling_genes(alike, 0, 1)):
        assert b"&lt;b&gt;$x^$&lt;/b&gt;" in render(figure, "svg", None, None, 50)


def test_an_atlas_without_regions(tmp_path):
    rng = np.random.default_rng(0)
    fit = fit_arrays(rng.random((30, 12)), rng.random((3, 12)))
    for result in (ca.drop(fit, "t0"), ca.lacking(fit, n_trials=2), ca.compare_offset(fit)):
        ca.save(result, tmp_path)
        assert ca.load(tmp_path).experiments[result.kind].describe() == result.describe()
        assert not any("regions" in name for name in [*result.tables(), *drawings_of(result)])
        with pytest.raises(ca.InputError, match="need an annotation"):
            result.regions()


def test_the_commands(phantom, tmp_path, monkeypatch, capsys):
    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["cytoatlas", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        said = "".join(capsys.readouterr())
        assert ended.value.code == status, said
        return said

    study, changed, figures = (tmp_path / name for name in ("study", "changed", "figures"))
    ca.save(fit := phantom.fit(), study)
    pair = "--pair=Left front", "--pair=Everywhere"
    assert "higher_in" in run("experiment", study, "--threshold=-1", *pair, "--figures", figures)
    assert len(pd.read_csv(figures / "look_alikes_-1.csv")) == 3
    assert "most in Cerebellum" in run("experiment", study, "--drop=Right back", "--out", changed)
    expected = ca.drop(fit, "Right back")
    assert (ca.load(study).fit.hash, ca.load(changed).fit.hash) == (fit.hash, expected.after.hash)
    table = pd.read_csv(study / f"{expected.kind}_regions.csv")
    np.testing.assert_allclose(table["rise"], expected.regions()["rise"], atol=1e-8)
    assert "explains nothing" in run("experiment", study, "--lacking", "--figures", figures)
    assert len(list(figures.glob("experiment_lacking_*.png"))) == 2

    shutil.copytree(study, more := tmp_path / "more")
    run("experiment", more, "--merge=Left front", "--merge=Right back", "--name=Both")
    run("experiment", more, "--offset")
    run("experiment", more, "--missing=Everywhere", "--region=CB", "--phi=0.1")
    run(
        "experiment",
        more,
        "--background",
        phantom.paths["panel"],
        "--scale=log",
        "--add=Left front",
    )
    for options, message in {
        ("--offset", "--lacking"): "one experiment at a time",
        ("--offset", "--region=CB"): "--region goes with --missing",
        ("--missing=Everywhere",): "needs a --region",
        ("--merge=Everywhere",): "at least two",
        ("--offset", "--out", more): "another folder",
    }.items():
        assert message in run("experiment", more, *options, status=2)
    phantom.paths["expression"].unlink()
    assert "Right back held" in run("compare", more, changed)
    assert len(ca.load(more).experiments) == 7

    run("report", study, "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "<h3>Without Right back</h3>" in page
    assert "Genes left over" in page
    assert "another fit than" not in page
