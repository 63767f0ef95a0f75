"""Write volumes as other programs do, from their formats' specifications."""

import zlib
from zipfile import ZIP_DEFLATED, ZipFile

import nrrd
import numpy as np
from helpers import AFFINE, save_nifti
from nibabel import orientations

ALLEN_SHAPE = (67, 41, 58)
ALLEN_AFFINE = np.diag([-200.0, -200, 200, 1])  # what Allen's headers claim
_ELEMENTS = {"f4": "MET_FLOAT", "f8": "MET_DOUBLE", "u4": "MET_UINT", "u2": "MET_USHORT"}


def as_stored(volume, axes, affine):
    """Return an upright volume in another axis order, with its affine into ITK's LPS world."""
    turn = orientations.ornt_transform(*map(orientations.axcodes2ornt, ("PIR", axes)))
    moved = affine @ orientations.inv_ornt_aff(turn, volume.shape[:3])
    return orientations.apply_orientation(volume, turn), np.diag([-1, -1, 1, 1]) @ moved


def save_nrrd(path, volume, axes="PIR", affine=AFFINE, genes_first=False, **header):
    stored, lps = as_stored(volume, axes, affine)
    steps = lps[:3, :3].T.tolist()
    if volume.ndim == 4:
        steps.insert(0 if genes_first else 3, [np.nan] * 3)
        stored = np.moveaxis(stored, 3, 0) if genes_first else stored
    place = {"space directions": np.array(steps), "space origin": lps[:3, 3]}
    nrrd.write(str(path), stored, {"space": "left-posterior-superior"} | place | header)
    return path


def metaimage(volume, data_file, axes="PIR", affine=AFFINE, compressed=False):
    stored, lps = as_stored(volume, axes, affine)
    spacing = np.linalg.norm(lps[:3, :3], axis=0)
    fields = {
        "ObjectType": ["Image"],
        "NDims": [3],
        "BinaryDataByteOrderMSB": [volume.dtype.str[0] == ">"],
        "CompressedData": [compressed],
        "TransformMatrix": (lps[:3, :3] / spacing).T.ravel(),
        "Offset": lps[:3, 3],
        "AnatomicalOrientation": ["RAI"],
        "ElementSpacing": spacing,
        "DimSize": stored.shape,
        "ElementType": [_ELEMENTS[volume.dtype.str[1:]]],
        "ElementDataFile": [data_file],
    }
    header = "".join(f"{key} = {' '.join(map(str, value))}\n" for key, value in fields.items())
    data = stored.tobytes("F")
    return header.encode(), zlib.compress(data) if compressed else data


def save_metaimage(path, volume, axes="PIR", affine=AFFINE):
    if path.suffix == ".mha":
        path.write_bytes(b"".join(metaimage(volume, "LOCAL", axes, affine, compressed=True)))
    else:
        header, data = metaimage(volume, f"{path.stem}.raw", axes, affine)
        path.write_bytes(header)
        path.with_suffix(".raw").write_bytes(data)
    return path


def allen_members(volume, name="energy"):
    header, _ = metaimage(volume, f"{name}.raw", affine=ALLEN_AFFINE)
    return {f"{name}.mhd": header, f"{name}.raw": volume.tobytes("F")}


def save_zip(path, members):
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def save_volume(path, volume, axes="PIR", affine=AFFINE):
    if path.suffix in (".mhd", ".mha"):
        return save_metaimage(path, volume, axes, affine)
    save = save_nrrd if path.suffix in (".nrrd", ".nhdr") else save_nifti
    return save(path, volume, axes, affine)


def allen_phantom(seed=0):
    """Return labels and one gene on Allen's grid, both lopsided on every axis."""
    labels = np.zeros(ALLEN_SHAPE, "<u4")
    labels[5:25, 4:14, 6:26] = 10
    labels[18:25, 9:14, 18:26] = 614454277
    energy = np.full(ALLEN_SHAPE, 3, "<f4")
    energy[labels > 0] = np.random.default_rng(seed).uniform(1, 9, np.count_nonzero(labels))
    energy[7] = -1
    return labels, energy
