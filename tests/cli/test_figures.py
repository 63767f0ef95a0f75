import pytest
from PIL import Image
from typer.testing import CliRunner

import cytoatlas as ca
from cytoatlas.cli.app import app
from cytoatlas.plot.catalogue import FIGURES


@pytest.fixture
def run_on_study(phantom, tmp_path):
    ca.save(phantom.fit(), tmp_path / "study")
    phantom.paths["expression"].unlink()  # neither command needs it

    def invoke(command, *options):
        arguments = [command, str(tmp_path / "study"), *map(str, options)]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).output

    return invoke


def test_figure_writes_the_kinds_and_types_asked_for(run_on_study, phantom, tmp_path):
    out = tmp_path / "out"
    options = ["--kind=top-section,heat-map", "--type=Right back", "--width=127", "--dpi=100"]
    options += ["--outlines", phantom.paths["annotation"]]
    assert "Wrote 2 files" in run_on_study("figure", "--out", out, *options)
    assert {path.name for path in out.iterdir()} == {"2_Right_back_top_section.png", "heat_map.png"}
    for path in out.iterdir():
        with Image.open(path) as image:
            assert image.width == 500


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--kind=pie", "no figure 'pie'"),
        ("--kind=density,probability", "needs the test 'Split halves'"),
        ("--type=Left", "no type 'Left'"),
        ("--template=absent.nrrd", "does not exist"),
    ],
)
def test_figure_refuses_before_it_writes(run_on_study, tmp_path, option, cause):
    with pytest.raises(ca.InputError, match=cause):
        run_on_study("figure", "--out", tmp_path / "out", option)
    assert not (tmp_path / "out").exists()


def test_help_names_every_kind():
    text = CliRunner().invoke(app, ["figure", "--help"], env={"COLUMNS": "400"}).output
    assert all(key.replace("_", "-") in text for key in FIGURES)


def test_report_replaces_a_page_only_when_told_to(run_on_study, tmp_path):
    page = tmp_path / "report.html"
    page.write_text("mine")
    with pytest.raises(ca.InputError, match="exists already"):
        run_on_study("report", "--out", page)
    assert page.read_text() == "mine"
    run_on_study("report", "--out", page, "--overwrite")
    assert "<h3>Right back</h3>" in page.read_text("utf-8")
