import json
import shutil
from pathlib import Path

import nibabel as nib
import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import AFFINE, fit_arrays, save_nifti

import cytoatlas as ca
from cytoatlas.io.export import save_with_tables
from cytoatlas.stability.packing import pack


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_a_moved_study_is_whole_with_nothing_else_at_hand(phantom, tmp_path):
    fit = phantom.fit(region="CTX", offset=False)
    ca.save(fit, tmp_path / "study")
    shutil.rmtree(phantom.folder)
    loaded = ca.load((tmp_path / "study").rename(tmp_path / "moved")).fit
    for name in ("types", "genes", "settings", "match", "hash"):
        assert getattr(loaded, name) == getattr(fit, name)
    np.testing.assert_array_equal(loaded.to_numpy(), fit.to_numpy())
    np.testing.assert_array_equal(loaded.panel.profiles, fit.panel.profiles)
    pd.testing.assert_frame_equal(ca.region_table(loaded), ca.region_table(fit))
    with np.load(tmp_path / "moved/fit.npz", allow_pickle=False) as arrays:
        assert all(array.dtype != object for array in arrays.values())
    ca.save(loaded, tmp_path / "copy")
    assert ca.load(tmp_path / "copy").fit.hash == fit.hash


def test_a_refit_finds_the_expression_or_asks_for_it(phantom, tmp_path):
    def refit(**options):
        saved = ca.load(tmp_path / "study", **options).fit
        return ca.fit(saved.atlas, saved.panel, method="paper").to_numpy()

    fit = phantom.fit()
    ca.save(fit, tmp_path / "study")
    np.testing.assert_array_equal(refit(), fit.to_numpy())
    moved = phantom.paths["expression"].rename(tmp_path / "moved.nii.gz")
    with pytest.raises(ca.InputError, match=r"no longer at .*expression\.nii\.gz"):
        refit()
    np.testing.assert_array_equal(refit(expression=moved), fit.to_numpy())
    np.testing.assert_array_equal(refit(expression=fit.atlas), fit.to_numpy())
    with pytest.raises(ca.InputError, match="does not hold the expression"):
        refit(expression=save_nifti(moved, phantom.volumes * 2))


def test_a_fit_of_arrays_is_saved_too(tmp_path):
    fit = fit_arrays(np.array([[1.0, 2], [3, 1]]), np.eye(2))
    ca.save(fit, tmp_path)
    assert ca.load(tmp_path).fit.to_numpy().tolist() == [[1, 2], [3, 1]]


def test_another_fit_keeps_the_earlier_one(phantom, tmp_path):
    first, second, folder = phantom.fit(), phantom.fit(hemisphere="left"), tmp_path / "study"
    assert ca.save(first, folder) is None
    (folder / "region_table.csv").write_text("of the first fit")
    (folder / "notes.txt").write_text("mine")
    assert ca.save(first, folder) is None
    earlier = ca.save(second, folder)
    assert (ca.load(folder).fit.hash, ca.load(earlier).fit.hash) == (second.hash, first.hash)
    assert (earlier / "region_table.csv").exists()
    assert sorted(p.name for p in folder.glob("[!.]*")) == [
        "earlier",
        "fit.npz",
        "notes.txt",
        "study.json",
    ]


def test_a_full_disk_leaves_the_study_as_it_was(phantom, tmp_path, monkeypatch):
    def fill_disk(stream, **_):
        stream.write(b"half")
        raise OSError(28, "No space left on device")

    ca.save(phantom.fit(), tmp_path / "study")
    before = contents(tmp_path / "study")
    monkeypatch.setattr(np, "savez", fill_disk)
    with pytest.raises(ca.InputError, match=r"fit\.npz: No space left"):
        ca.save(phantom.fit(hemisphere="left"), tmp_path / "study")
    assert contents(tmp_path / "study") == before


@pytest.mark.parametrize(
    ("name", "cause"),
    [("", "something other"), ("panel.csv", "is a file"), ("panel.csv/x", "is a file")],
)
def test_a_place_that_holds_something_else_is_refused(phantom, name, cause):
    before = contents(phantom.folder)
    with pytest.raises(ca.InputError, match=f"données du labo.*{cause}"):
        ca.save(phantom.fit(), phantom.folder / name)
    assert contents(phantom.folder) == before


def test_damaged_and_newer_studies_say_so(phantom, tmp_path):
    folder = tmp_path / "study"
    ca.save(phantom.fit(), folder)
    (folder / "fit.npz").write_bytes((folder / "fit.npz").read_bytes()[:5000])
    with pytest.raises(ca.InputError, match=r"fit\.npz is truncated or damaged"):
        ca.load(folder)
    (folder / "study.json").write_text(json.dumps({"format": "cytoatlas study", "version": 99}))
    with pytest.raises(ca.InputError, match=r"format 99.*Upgrade"):
        ca.load(folder)
    with pytest.raises(ca.InputError, match="is not a study"):
        ca.load(phantom.folder)


def test_written_maps_lie_where_the_annotation_does(phantom, tmp_path):
    names = ["../x", "=1+1", "../X"]
    fit = ca.fit(phantom.atlas(), ca.Panel.from_matrix(phantom.profiles, names, phantom.genes))
    paths = ca.write_maps(fit, tmp_path / "maps")
    assert [p.name for p in paths] == [f"{s}_density.nii.gz" for s in ("1_x", "2_1+1", "3_X")]
    image = nib.load(paths[0])
    np.testing.assert_array_equal(image.get_fdata(), fit.volume("../x"))
    for form in (image.get_qform(coded=True)[0], image.get_sform(coded=True)[0]):
        np.testing.assert_allclose(form, AFFINE, atol=1e-6)
    assert image.header.get_xyzt_units()[0] == "mm"
    with pytest.raises(ca.InputError, match="exists already"):
        ca.write_maps(fit, tmp_path / "maps")


def test_text_in_a_table_never_becomes_a_formula(tmp_path):
    table = pd.DataFrame({"value": [-1.5, 2]}, pd.Index(["=1+1", "é"], name="type"))
    ca.write_table(table, tmp_path / "t.csv")
    assert pd.read_csv(tmp_path / "t.csv").to_numpy().tolist() == [["'=1+1", -1.5], ["é", 2]]
    with pytest.raises(ca.InputError, match="exists already"):
        ca.write_table(table, tmp_path / "t.csv")


def test_tests_are_added_reopened_and_never_lost(phantom, tmp_path):
    fit, folder = phantom.fit(), tmp_path / "study"
    assessment = ca.assess(fit, n_trials=20)
    assert [ca.save(part, folder) for part in (fit, assessment, fit)] == [None] * 3
    shutil.rmtree(phantom.folder)
    loaded = ca.load(folder).assessment
    pd.testing.assert_frame_equal(loaded.verdicts, assessment.verdicts)
    pd.testing.assert_frame_equal(loaded.noise.localization(), assessment.noise.localization())
    np.testing.assert_array_equal(loaded.subsample.gene_sets, assessment.subsample.gene_sets)
    np.testing.assert_equal(
        [pack(r.tallies) for r in loaded.results], [pack(r.tallies) for r in assessment.results]
    )

    earlier = ca.save(ca.split_half(fit, 3), folder)
    assert [ca.load(f).assessment.split_half.n_trials for f in (folder, earlier)] == [3, 20]
    earlier = ca.save(ca.fit(fit.atlas, fit.panel, hemisphere="left"), folder)
    assert [len(ca.load(f).assessment.results) for f in (folder, earlier)] == [0, 4]


def test_a_file_that_cannot_be_moved_leaves_the_study_as_it_was(phantom, tmp_path, monkeypatch):
    def rename(path, target, original=Path.rename):
        if path.name == "gene_match.csv":
            raise PermissionError(13, "In use by another program")
        return original(path, target)

    save_with_tables(phantom.fit(), tmp_path / "study", runner=ca.Runner())
    before = contents(tmp_path / "study")
    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises(ca.InputError, match="In use"):
        ca.save(phantom.fit(hemisphere="left"), tmp_path / "study")
    assert contents(tmp_path / "study") == before


def test_other_region_names_make_another_fit(phantom):
    before = phantom.fit().hash
    phantom.paths["regions"].write_text("id,name\n10,Isocortex\n")
    assert phantom.fit().hash != before


def test_tables_never_contradict_the_study(phantom, tmp_path):
    fit, folder, runner = phantom.fit(), tmp_path / "study", ca.Runner()
    save_with_tables(ca.assess(fit, n_trials=20), folder, runner=runner)
    save_with_tables(ca.subsample(fit, n_trials=5), folder, runner=runner)
    assert pd.read_csv(folder / "verdicts.csv")["verdict"][0] == "reliable"
    ca.save(ca.split_half(fit, 3), folder)
    assert not {"verdicts.csv", "split_half.csv"} & {path.name for path in folder.iterdir()}


def test_an_unchecked_place_for_the_expression_is_not_saved(phantom, tmp_path):
    ca.save(phantom.fit(), tmp_path / "study")
    ca.save(ca.load(tmp_path / "study", expression="typo.nii").fit, tmp_path / "study")
    assert ca.subsample(ca.load(tmp_path / "study").fit, n_trials=1).n_trials == 1


def test_workbooks_hold_text_as_text(tmp_path):
    names = ["=1+1", "{=1+1}", "http://x", "<i>x</i>", "007"]
    ca.write_table(
        pd.DataFrame({"=type": names, "value": [1.5, 2, 3, np.nan, 5]}), tmp_path / "t.xlsx"
    )
    texts, values = openpyxl.load_workbook(tmp_path / "t.xlsx").active.columns
    assert [(c.value, c.data_type, c.hyperlink) for c in texts] == [
        (n, "s", None) for n in ["=type", *names]
    ]
    assert [cell.value for cell in values] == ["value", 1.5, 2, 3, None, 5]
