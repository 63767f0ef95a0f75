import gzip

import nibabel as nib
import numpy as np
import pytest
from helpers import AFFINE, save_nifti

import cytoatlas as ca


@pytest.mark.parametrize("axes", ["PIR", "RAS", "LPS", "ASL", "SRP", "IAL"])
def test_any_axis_order_reads_upright(phantom, axes):
    turned = save_nifti(phantom.folder / "turned.nii", phantom.volumes, axes)
    atlas = phantom.atlas(expression=turned)
    np.testing.assert_array_equal(atlas.expression, phantom.volumes[phantom.mask])
    np.testing.assert_allclose(atlas.grid.affine, AFFINE, atol=1e-6)
    labels = save_nifti(phantom.folder / "labels.nii", phantom.labels, axes)
    np.testing.assert_array_equal(ca.read_annotation(labels).labels, phantom.labels)


@pytest.mark.parametrize(("unit", "factor"), [("micron", 1e3), ("meter", 1e-3), ("unknown", 1e3)])
def test_units(phantom, unit, factor):
    affine = AFFINE * [[factor], [factor], [factor], [1]]
    save_nifti(phantom.paths["expression"], phantom.volumes, affine=affine, unit=unit)
    assert phantom.atlas().grid.voxel_size == (200, 200, 200)


def test_gaps_and_blank_sections(phantom):
    volumes, expected = phantom.volumes, phantom.volumes.copy()
    volumes[3, 2, 2, 1], volumes[3, 2, 3, 1] = -1, np.nan
    expected[3, 2, 2:4, 1] = np.nan
    volumes[4, ..., 2], expected[4, ..., 2] = 0, np.nan
    volumes[2:, ..., 3] = expected[2:, ..., 3] = 0  # a gene of one small region keeps its zeros
    volumes[4, :3, :, 4] = expected[4, :3, :, 4] = 0  # so does part of a section
    save_nifti(phantom.paths["expression"], volumes)
    atlas = phantom.atlas()
    np.testing.assert_array_equal(atlas.expression, expected[phantom.mask])
    assert "1 all-zero sections in 1 genes" in atlas.source.notes[1]


def test_gaps_survive_scaling_to_integers(phantom):
    phantom.volumes[3, 2, 2, 1], phantom.volumes[4, ..., 2] = -1, 0
    nib.save(nib.Nifti1Image(phantom.volumes, AFFINE, dtype=np.int16), phantom.paths["expression"])
    assert np.isnan(phantom.atlas().expression).sum() == 1 + phantom.mask[4].sum()


def test_repeated_experiments_are_averaged_over_what_was_measured(phantom):
    phantom.volumes[1, 1, 1, 0] = -1
    save_nifti(phantom.paths["expression"], phantom.volumes)
    atlas, values = (
        phantom.atlas(genes=["Gene1", *phantom.genes[1:]]),
        phantom.volumes[phantom.mask],
    )
    assert atlas.genes == tuple(phantom.genes[1:])
    np.testing.assert_allclose(atlas.expression[:, 0], [values[0, 1], *values[1:, :2].mean(axis=1)])


def test_without_an_annotation_the_brain_is_where_genes_are_expressed(phantom):
    save_nifti(phantom.paths["expression"], phantom.volumes * phantom.mask[..., None])
    np.testing.assert_array_equal(phantom.atlas(annotation=None, regions=None).mask, phantom.mask)


def test_large_and_unknown_ids(phantom):
    phantom.labels[1, 1, 1] = 614454278
    annotation = phantom.atlas(
        annotation=save_nifti(phantom.folder / "a.nii", phantom.labels)
    ).annotation
    assert [annotation.regions[i].name for i in (614454277, 614454278)] == [
        "Cerebellum",
        "Unknown region",
    ]
    assert "614454278" in annotation.source.notes[0]


@pytest.mark.parametrize("role", ["expression", "annotation"])
@pytest.mark.parametrize("compressed", [True, False])
@pytest.mark.parametrize("kept", [0, 0.3, 0.9, -3])
def test_truncated_volumes(phantom, role, compressed, kept):
    data = phantom.paths[role].read_bytes()
    data = data if compressed else gzip.decompress(data)
    cut = phantom.folder / ("cut.nii.gz" if compressed else "cut.nii")
    cut.write_bytes(data[: kept if kept < 0 else int(kept * len(data))])
    with pytest.raises(ca.InputError, match=r"cut\.nii.* is truncated"):
        phantom.atlas(**{role: cut})


def test_a_flipped_bit_is_noticed(phantom):
    data = bytearray(phantom.paths["expression"].read_bytes())
    data[len(data) // 2] ^= 1
    phantom.paths["expression"].write_bytes(data)
    with pytest.raises(ca.InputError, match=r"expression\.nii\.gz is (damaged|truncated)"):
        phantom.atlas()


SHIFTED = AFFINE + np.outer([1, 0, 0, 0], [0, 0, 0, 1])


@pytest.mark.parametrize(
    ("role", "change", "affine", "cause"),
    [
        (
            "annotation",
            lambda v: v[1:],
            AFFINE,
            r"grids differ: bad.nii has 7 x 6 x 10 .*expression",
        ),
        ("annotation", lambda v: v, AFFINE * [2, 2, 2, 1], "grids differ: .* 400 µm"),
        ("annotation", lambda v: v, SHIFTED, "grids differ: bad.nii is shifted by 1 mm"),
        ("annotation", lambda v: v.astype("f4"), AFFINE, "bad.nii stores ids .* as float32"),
        ("annotation", lambda v: v / 7, AFFINE, "bad.nii holds fractions"),
        ("annotation", lambda v: v * 0, AFFINE, "bad.nii labels no voxel"),
        (
            "annotation",
            lambda v: (v > 0).astype("u1"),
            AFFINE,
            "regions.csv lacks 1 of the 1 ids in bad.nii",
        ),
        ("expression", lambda v: v[..., :59], AFFINE, "genes.csv lists 60 .*bad.nii holds 59"),
        ("expression", lambda v: v[..., 0], AFFINE, "bad.nii holds one volume"),
        ("expression", lambda v: v + np.inf, AFFINE, "bad.nii holds infinite values for Gene0"),
    ],
)
def test_wrong_volumes(phantom, role, change, affine, cause):
    volume = change(phantom.labels if role == "annotation" else phantom.volumes)
    with pytest.raises(ca.InputError, match=cause):
        phantom.atlas(**{role: save_nifti(phantom.folder / "bad.nii", volume, affine=affine)})


def test_files_that_are_not_what_they_should_be(phantom):
    nib.save(nib.Nifti1Image(phantom.volumes, None), phantom.folder / "lost.nii")
    for name, cause in {
        "lost.nii": "does not state its orientation",
        "panel.csv": "is not a NIfTI file",
        "absent.nii": "does not exist",
    }.items():
        with pytest.raises(ca.InputError, match=f"{name} {cause}"):
            phantom.atlas(expression=phantom.folder / name)
