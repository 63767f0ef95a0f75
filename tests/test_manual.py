import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cytoatlas as ca
from cytoatlas.io.sample import sample_paths
from cytoatlas.stability.assessment import KINDS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
USERS_FILES = {
    "expression.nii.gz": "expression",
    "genes.csv": "genes",
    "labels.nii.gz": "annotation",
    "regions.csv": "regions",
    "means.csv": "panel",
    "cells.h5ad": "cells",
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


@pytest.mark.parametrize(
    "page", [p for p in PAGES[1:] if blocks(p, "python")], ids=lambda p: p.stem
)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    """Blocks marked ``py`` need the network or a cluster, and are left out."""
    for name, role in USERS_FILES.items():
        shutil.copyfile(sample_paths()[role], tmp_path / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("cytoatlas.stability.assessment.USUAL_TRIALS", dict.fromkeys(KINDS, 3))
    names = {}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    assert names["ca"] is ca


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_the_readmes_way_from_cells_to_a_study(tmp_path, monkeypatch):
    (tmp_path / "sample_data").symlink_to(ROOT / "sample_data")
    monkeypatch.chdir(tmp_path)
    command = f'cytoatlas() {{ "{sys.executable}" -m cytoatlas "$@"; }}\n'
    subprocess.run(["bash", "-ec", command + blocks(PAGES[0], "bash")[-1]], check=True)
    exec(blocks(PAGES[0], "python")[0], names := {})
    assert "Purkinje cells" in names["study"].fit.types


def test_the_reference_lists_every_public_name_and_no_other():
    listed = set(re.findall(r"`ca\.([\w.]+)`", (ROOT / "docs/api.md").read_text("utf-8")))
    public = {*ca.__all__, *(f"plot.{name}" for name in ca.plot.__all__)} - {"plot"}
    assert listed == public


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(
            r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
        ):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M) if anchor else [""]
            slugs = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert anchor in slugs, (page.name, target, anchor)
