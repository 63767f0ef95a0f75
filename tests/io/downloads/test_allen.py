import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from formats import allen_members, allen_phantom
from mirror import ALIASES, LABELS, ONTOLOGY, RELEASE, grid_address, zipped
from typer.testing import CliRunner

import cytoatlas as ca
from cytoatlas.cli.app import app
from cytoatlas.io.downloads.allen import allen_anatomy, allen_folder, fetch_allen, is_fetched

XML = {"data_set.xml": "<age>P4</age>"}


def grids_asked(mirror):
    asked = [address for address, _ in mirror.log if "grid_data" in address]
    mirror.log.clear()
    return asked


def save_study(atlas, folder):
    profiles = np.random.default_rng(0).random((2, len(atlas.genes)))
    panel = ca.Panel.from_matrix(profiles, ["a", "b"], atlas.genes)
    ca.save(ca.fit(atlas, panel, method="paper", min_genes=1), folder)


def test_the_atlas_arrives_from_a_bad_server_and_then_opens_offline(mirror, tmp_path, monkeypatch):
    labels, expected = mirror.add_allen(12)
    mirror.add_experiment(20, "NoFile", None)
    mirror.add_experiment(21, "NoGrid", zipped(XML))
    mirror.add_experiment(22, "Young", zipped(allen_members(allen_phantom()[1][:9]) | XML))
    mirror.add_experiment(23, None, None)
    mirror.faults["listing"] += [500, b"<html>", b'{"success": false, "msg": "busy"}', None, "drop"]
    whole = mirror.files[grid_address(1)]
    for number, fault in enumerate([whole[:-99], whole[:999] + bytes(9) + whole[1008:], 429], 1):
        mirror.faults[grid_address(number)] += [fault, b"<html>"]
    for address in (LABELS, ONTOLOGY, ALIASES):
        mirror.faults[address] += [b"{}", "drop"]
    with pytest.raises(ca.InputError, match="cytoatlas fetch"):
        ca.allen_atlas(download=False)
    assert (mirror.log, is_fetched()) == ([], False)

    atlas = ca.allen_atlas()
    np.testing.assert_array_equal(atlas.expression, expected)
    np.testing.assert_array_equal(atlas.annotation.labels, labels)
    assert atlas.annotation.regions[614454277].acronym == "CB"
    assert (atlas.source.gene_ids["Gene1"], atlas.aliases.symbol_of["101"]) == (("101",), "New1")
    assert "(3): NoFile (20), NoGrid (21), Young (22)." in atlas.source.notes[0]
    save_study(atlas, tmp_path / "study")

    mirror.log.clear()
    monkeypatch.setenv("CYTOATLAS_CACHE", str(allen_folder().parent.rename(tmp_path / "é moved")))
    assert is_fetched()
    part = ca.allen_atlas(["New1", "gene3", "NoGrid", "Other"], download=False)
    np.testing.assert_array_equal(part.expression, expected[:, [1, 3]])
    shutil.rmtree(allen_folder() / "grids")
    assert ca.allen_atlas().hash == ca.allen_atlas(download=False).hash == atlas.hash
    np.testing.assert_array_equal(ca.load(tmp_path / "study").fit.atlas.expression[:], expected)
    assert mirror.log == []
    shutil.rmtree(allen_folder())
    with pytest.raises(ca.InputError, match="cytoatlas fetch"):
        ca.load(tmp_path / "study").fit.atlas.expression[:]


def test_a_gene_list_never_passes_for_the_whole_atlas(mirror):
    mirror.add_allen(6)
    part = ca.allen_atlas(["Gene2", "Gene4", "Nowhere"])
    assert (part.genes, len(grids_asked(mirror))) == (("Gene2", "Gene4"), 2)
    assert "listed genes only" in part.source.label
    assert "(1): Nowhere" in part.source.notes[0]
    assert not is_fetched()
    for genes in (None, ["Gene2", "Gene3"]):
        with pytest.raises(ca.InputError, match="cytoatlas fetch"):
            ca.allen_atlas(genes, download=False)
    with pytest.raises(ca.InputError, match="no coronal experiment"):
        ca.allen_atlas(["Nowhere"])
    assert (len(ca.allen_atlas().genes), len(grids_asked(mirror))) == (6, 4)


def test_it_resumes_after_a_cancel_and_an_outage_on_few_connections(mirror):
    _, expected = mirror.add_allen(40)
    runner = ca.Runner(
        threads=32, progress=lambda p: "grids" in p.stage and p.done and runner.cancel()
    )
    with pytest.raises(ca.Cancelled):
        ca.allen_atlas(runner=runner)
    assert len(mirror.ports) <= 5
    for number in range(10, 41):
        mirror.faults[grid_address(number)] += [500] * 5
    with pytest.raises(ca.InputError, match=r"31 of 40 experiments .*Gene9 \(10\).* 500 .*resume"):
        ca.allen_atlas()
    assert grid_address(40) not in grids_asked(mirror)
    assert not is_fetched()
    mirror.faults.clear()
    with ThreadPoolExecutor(2) as pool:  # and two programs at once download each file once
        for atlas in pool.map(ca.allen_atlas, [None, None]):
            np.testing.assert_array_equal(atlas.expression, expected)
    assert len(grids_asked(mirror)) == 31


def test_a_later_fetch_fills_in_and_leaves_earlier_studies_their_expression(mirror, tmp_path):
    _, expected = mirror.add_allen(4)
    mirror.faults[grid_address(4)] += [500] * 10
    mirror.faults[ALIASES] += [404] * 2
    with pytest.raises(ca.InputError, match="1 of 4 experiments"):
        ca.allen_atlas()
    output = CliRunner().invoke(app, ["fetch"], catch_exceptions=False).output
    said = ["1.7 GB", "terms-of-use", "is ready", "match by id only", "Gene3 (4)", "retry"]
    assert sorted(said, key=output.index) == said
    atlas = ca.allen_atlas()
    assert (len(atlas.genes), atlas.aliases) == (3, None)
    save_study(atlas, tmp_path / "study")
    assert "Gene3" not in CliRunner().invoke(app, ["fetch"], catch_exceptions=False).output
    atlas = ca.allen_atlas()
    assert (len(atlas.genes), len(atlas.aliases)) == (4, 1)
    earlier = ca.load(tmp_path / "study").fit.atlas.expression[:]
    np.testing.assert_array_equal(earlier, expected[:, :3])


def test_allens_real_files(mirror, reference):
    allen = reference / "allen"
    mirror.files[LABELS] = (allen / "P56_Mouse_gridAnnotation.zip").read_bytes()
    mirror.files[ONTOLOGY] = (allen / "structure_graph_1.json").read_bytes()
    listed = pd.read_csv(allen / "coronal_experiments.csv", index_col="experiment_id")
    files = sorted((allen / "grids").glob("*.zip"))
    for path in files:
        number = next(int(word) for word in path.stem.split("_") if word.isdigit())
        mirror.add_experiment(number, listed.gene[number], path.read_bytes())
    for number, path in enumerate(sorted((allen / "grids/odd").iterdir())):
        mirror.add_experiment(number, "Odd", path.read_bytes())
    atlas = ca.allen_atlas()
    direct = ca.read_atlas(files, annotation=atlas.annotation)
    columns = [direct.genes.index(gene) for gene in atlas.genes]
    np.testing.assert_array_equal(atlas.expression, direct.expression[:, columns])
    assert len(columns) == 5
    assert atlas.source.repeat_agreement["Gad1"] > 0.5

    for place in ("annotation/ccf_2017/annotation_25", "average_template/average_template_100"):
        name = f"{place.rpartition('/')[2]}.nrrd"
        mirror.files[f"{RELEASE}/mouse_ccf/{place}.nrrd"] = (allen / name).read_bytes()
    allen_anatomy().require_over(atlas)


def test_a_list_gains_its_renamed_genes_once_the_aliases_arrive(mirror, tmp_path, monkeypatch):
    mirror.add_allen(4)
    aliases, listed = mirror.files.pop(ALIASES), ["New1", "Gene2"]
    assert "fetch again" in " ".join(fetch_allen(listed, runner=ca.Runner()).notes)
    mirror.files[ALIASES] = aliases
    name = fetch_allen(listed, runner=ca.Runner()).name
    atlas = ca.read_atlas(allen_folder() / name)
    assert atlas.genes == ("Gene1", "Gene2")

    save_study(atlas, tmp_path / "study")
    monkeypatch.setenv("CYTOATLAS_CACHE", str(allen_folder().parent.rename(tmp_path / "moved")))
    found = ca.load(tmp_path / "study").fit.atlas.expression[:]
    np.testing.assert_array_equal(found, atlas.expression)
