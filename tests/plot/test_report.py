import re
from html import unescape

import numpy as np
import pytest

import cytoatlas as ca


def test_the_report_keeps_names_as_text_and_refers_to_nothing_outside(awkward_fit, tmp_path):
    page = ca.write_report(awkward_fit, tmp_path / "r.html").read_text("utf-8")
    assert [unescape(name) for name in re.findall("<h3>([^<]*)</h3>", page)] == awkward_fit.types
    assert "<i>x" not in page
    assert "<b>" not in page
    assert "&lt;b&gt;$r^$" in page
    links = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert sum(link.startswith("data:image/png") for link in links) == 7
    assert all(link.startswith("data:") or f'id="{link[1:]}"' in page for link in links)
    assert "not tested" in page
    assert "Stability was tested" not in page


def test_the_report_has_the_tables_numbers_and_says_what_was_run(phantom, tmp_path):
    fit, stages = phantom.fit(region="CTX", offset=False), []
    tested = ca.assess(fit, seed=7, n_trials=21)
    runner = ca.Runner(progress=stages.append)
    page = unescape(ca.write_report(tested, tmp_path / "r.html", runner=runner).read_text("utf-8"))
    drawing = [(s.done, s.total) for s in stages if s.stage == "Drawing the report"]
    assert drawing == [(done, 3) for done in range(4)]
    section = page.split("<section")[1]
    assert tested.verdicts.loc["Left front", "reason"] in section
    table = ca.region_table(fit, level="major", types=["Left front"]).dropna().sort_values("rank")
    cells = np.array(re.findall(r'<td class="number">([^<%]*)', section), float).reshape(-1, 4)
    shares = 100 * table[["fraction", "volume_share", "localization"]]
    np.testing.assert_allclose(cells[:, :3], shares, atol=0.05)
    np.testing.assert_allclose(cells[:, 3], table["mean"], rtol=0.005)
    for words in ("restricted to Cortex", "21 random splits of the genes (seed 7)", "1303.0013"):
        assert words in page
    for words in ("smallest entry", "Lein", "simulated"):
        assert words not in re.sub('src="[^"]*"', "", page)


def test_a_fit_with_no_annotation_has_a_report_and_some_figures(phantom, tmp_path):
    atlas = ca.Atlas.from_matrix(phantom.volumes[phantom.mask], phantom.genes, phantom.mask)
    fit = ca.fit(atlas, phantom.panel())
    assert "Top region" not in ca.write_report(fit, tmp_path / "r.html").read_text("utf-8")
    names = [path.stem for path in ca.plot.write_figures(fit, tmp_path, types=[2], dpi=30)]
    assert names == ["3_Everywhere_density", "3_Everywhere_sections", "sheet"]


def test_a_cancelled_report_leaves_no_file(phantom, tmp_path):
    runner = ca.Runner(progress=lambda p: "report" in p.stage and p.done and runner.cancel())
    with pytest.raises(ca.Cancelled):
        ca.write_report(phantom.fit(), tmp_path / "out/r.html", runner=runner)
    assert not list(tmp_path.glob("out/*"))
