import nrrd
import numpy as np
import pytest
from helpers import save_nifti

import cytoatlas as ca

LPS = {"space": "left-posterior-superior"}


def test_nrrd_is_turned_upright_by_its_header(phantom, tmp_path):
    upright = phantom.truth[..., 0] + phantom.mask
    stored = upright.transpose(2, 0, 1)[::-1, :, ::-1]  # towards left, posterior and superior
    place = {"space directions": 200 * np.eye(3), "space origin": [-800, -2000, -500]}
    nrrd.write(str(tmp_path / "a.nrrd"), stored, LPS | place)
    template = ca.read_anatomy(template=tmp_path / "a.nrrd").template
    np.testing.assert_array_equal(template.values, upright)
    np.testing.assert_allclose(template.grid.affine, phantom.atlas().grid.affine, atol=1e-6)


def test_allens_box_is_upright_whatever_its_header_says(tmp_path):
    values = np.random.default_rng(0).integers(0, 9, (66, 40, 57), np.uint32)
    nrrd.write(str(tmp_path / "a.nrrd"), values, LPS | {"space directions": 200 * np.eye(3)})
    outlines = ca.read_anatomy(tmp_path / "a.nrrd").outlines
    np.testing.assert_array_equal(outlines.values, values)
    assert outlines.grid.voxel_size == (200, 200, 200)


@pytest.mark.parametrize(
    ("header", "spoil", "cause"),
    [
        ({}, bytes, "does not state its orientation"),
        (LPS, lambda data: data[:-100], "truncated"),
        (LPS, lambda data: data[:-100] + bytes(100), "damaged|truncated"),
        (LPS, lambda _: b"<html>", "not a NRRD"),
        (LPS, lambda _: b"", "not a NRRD"),
        (LPS, bytes, "holds fractions"),
    ],
)
def test_faulty_outlines_are_refused(tmp_path, header, spoil, cause):
    path, values = tmp_path / "a.nrrd", np.random.default_rng(0).random((4, 5, 6))
    nrrd.write(str(path), values, header | {"space directions": np.eye(3)})
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(ca.InputError, match=cause):
        ca.read_anatomy(path)


@pytest.mark.parametrize(
    ("move", "cause"),
    [
        ([[1, 0, 0, 30], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]], "covers only 0%"),
        ([[0.96, 0.28, 0, 0], [-0.28, 0.96, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]], "rotated"),
    ],
)
def test_a_volume_in_another_space_is_refused(phantom, tmp_path, move, cause):
    fit = phantom.fit()
    path = save_nifti(tmp_path / "a.nii", phantom.labels, affine=fit.atlas.grid.affine @ move)
    with pytest.raises(ca.InputError, match=cause):
        ca.plot.sections(fit, 0, anatomy=ca.read_anatomy(path))


def test_allens_volumes_lie_over_the_real_atlas(reference, real_fit):
    files = (reference / "allen" / n for n in ("annotation_25.nrrd", "average_template_100.nrrd"))
    anatomy, brain = ca.read_anatomy(*files), real_fit.atlas.mask[:66, :40, :57]
    assert (anatomy.outlines.values[::8, ::8, ::8][brain] > 0).mean() > 0.95
    assert (anatomy.template.values[::2, ::2, ::2][brain] > 30).mean() > 0.9
    caudoputamen = anatomy.outlines.values[::8, ::8, ::8] == 672
    assert real_fit.atlas.annotation.region_mask("STR")[:66, :40, :57][caudoputamen].mean() > 0.6
