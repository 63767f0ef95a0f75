import gzip
import json
import shutil
import subprocess
import sys
from functools import partial
from io import StringIO
from zipfile import ZIP_DEFLATED, ZipFile

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from formats import (
    ALLEN_AFFINE,
    allen_members,
    allen_phantom,
    metaimage,
    save_metaimage,
    save_nrrd,
    save_volume,
    save_zip,
)
from helpers import AFFINE, REGIONS

import cytoatlas as ca
from cytoatlas.io.regions import read_regions
from cytoatlas.io.volume_genes import genes_in_names


def write_folder(phantom, ending, names, axes="PIR"):
    folder = phantom.folder / "gènes"
    folder.mkdir()
    for gene, name in enumerate(names):
        save_volume(folder / f"{name}{ending}", phantom.volumes[..., gene], axes)
    return folder


@pytest.mark.parametrize("axes", ["PIR", "LPS", "SRA"])
@pytest.mark.parametrize("ending", [".nii.gz", ".nrrd", ".nhdr", ".mhd", ".mha"])
def test_every_format_reads_upright(phantom, ending, axes):
    folder = write_folder(phantom, ending, ["Gene0", "Gene1_coronal_7", "Gene2"], axes)
    labels = save_volume(folder / f"labels{ending}", phantom.labels, axes)
    (folder / f"._Gene0{ending}").write_bytes(b"from a Mac")
    atlas = phantom.atlas(expression=folder, genes=None, annotation=labels)
    assert atlas.genes == ("Gene0", "Gene1", "Gene2")
    np.testing.assert_array_equal(atlas.expression, phantom.volumes[phantom.mask][:, :3])
    np.testing.assert_array_equal(atlas.annotation.labels, phantom.labels)
    np.testing.assert_allclose(atlas.grid.affine, AFFINE, atol=1e-6)


@pytest.mark.parametrize("encoding", ["raw", "gzip", "bzip2"])
@pytest.mark.parametrize("genes_first", [False, True])
def test_a_4d_nrrd_equals_the_nifti(phantom, genes_first, encoding):
    path, volumes = phantom.folder / "a.nrrd", phantom.volumes.astype(">f4")
    save_nrrd(path, volumes, "RAS", genes_first=genes_first, encoding=encoding)
    assert phantom.atlas(expression=path).hash == phantom.atlas().hash


@pytest.mark.parametrize(
    ("spelling", "dtype"),
    [
        *[("unsigned char", "u1"), ("signed char", "i1"), ("uint8_t", "u1"), ("short int", "i2")],
        *[("ushort", "u2"), ("int", "i4"), ("uint", "u4"), ("unsigned int", "u4")],
        *[("signed long long int", "i8"), ("ulonglong", "u8"), ("float", "f4"), ("double", "f8")],
    ],
)
def test_nrrds_type_names(tmp_path, spelling, dtype):
    values = (np.arange(24) - 3).astype(dtype).reshape(2, 3, 4)
    lines = save_nrrd(tmp_path / "a.nrrd", values).read_bytes().split(b"\n")
    typed = [f"type: {spelling}".encode() if line.startswith(b"type:") else line for line in lines]
    (tmp_path / "a.nrrd").write_bytes(b"\n".join(typed))
    found = ca.read_anatomy(template=tmp_path / "a.nrrd").template.values
    np.testing.assert_array_equal(found, values, strict=True)


def test_allens_files_are_upright_masked_and_averaged(tmp_path):
    labels, _ = allen_phantom()
    energies = [allen_phantom(seed)[1] for seed in range(6)]
    energies[1][9] = -1
    save_zip(tmp_path / "Gad1_coronal_479.zip", allen_members(energies[0]))
    (tmp_path / "Gad1_P56_79556706").mkdir()
    for name, data in allen_members(energies[1]).items():
        (tmp_path / "Gad1_P56_79556706" / name).write_bytes(data)
    (tmp_path / "Slc17a7_energy.raw").write_bytes(energies[2].tobytes("F"))
    for name, data in allen_members(energies[3]).items():  # renamed, with the header untouched
        (tmp_path / name.replace("energy", "Th")).write_bytes(data)
    nib.save(nib.Nifti1Image(energies[4], ALLEN_AFFINE), tmp_path / "Vip.nii")  # ITK's copy
    annotation = save_zip(tmp_path / "labels.zip", allen_members(labels, "gridAnnotation"))

    atlas = ca.read_atlas(tmp_path, annotation=annotation)
    measured = np.stack([np.where(e == -1, np.nan, e)[labels > 0] for e in energies[:5]], axis=1)
    gad1 = pd.DataFrame(measured[:, :2]).mean(axis=1)
    assert atlas.genes == ("Gad1", "Slc17a7", "Th", "Vip")
    np.testing.assert_array_equal(atlas.annotation.labels, labels)
    np.testing.assert_allclose(atlas.expression, np.c_[gad1, measured[:, 2:]], rtol=1e-6)
    expected = pd.DataFrame(measured[:, :2]).corr().iloc[0, 1]
    assert atlas.source.repeat_agreement == {"Gad1": pytest.approx(expected)}
    assert "Repeated genes were averaged (1): Gad1." in atlas.source.notes
    assert "outside the brain" in ca.read_atlas(tmp_path / "Th.raw").source.notes[-1]


@pytest.mark.parametrize(
    ("names", "genes"),
    [
        (["energy_Gad1.nii", "Nkx2.1.nii.gz", "H2-K1 (2).nrrd"], ["Gad1", "Nkx2.1", "H2-K1"]),
        (["brain7_Gad1.nii", "brain7_Th.nii"], ["Gad1", "Th"]),
        (["Gad1_rep1.nii", "Gad1_rep2.nii"], ["Gad1", "Gad1"]),
        (["0610007P14Rik_70927828.zip", "479.zip"], ["0610007P14Rik", None]),
        (["Nkx2-1-72109410.zip", "1056-Th.zip", "Vip.479.zip"], ["Nkx2-1", "Th", "Vip"]),
        (["Gad1-energy.zip", "coronal-Th.zip"], ["Gad1", "Th"]),
    ],
)
def test_genes_in_file_names(tmp_path, names, genes):
    assert genes_in_names([tmp_path / name for name in names]) == genes


def test_a_gene_list_never_pairs_a_folder_with_the_wrong_genes(phantom):
    folder, table = write_folder(phantom, ".nii", ["Th", "Gad1", "Vip"]), phantom.folder / "t.csv"
    values = phantom.volumes[phantom.mask]

    def read(expression, genes):
        atlas = phantom.atlas(expression=expression, genes=genes)
        columns = [np.abs(values.T - found).sum(axis=1).argmin() for found in atlas.expression.T]
        return dict(zip(atlas.genes, columns, strict=True))

    assert read(folder, ["VIP", "Th", "Gad1"]) == {"Th": 0, "Gad1": 1, "VIP": 2}
    assert read(folder, ["Vip", "Sst"]) == {"Vip": 2}
    assert read([folder / "Vip.nii", folder / "Th.nii"], ["a", "b"]) == {"a": 2, "b": 0}
    table.write_text("n,gene\n1,Vip\n2,Th\n")
    numbered = [
        (folder / f"{gene}.nii").rename(folder / f"{gene}_{n}.nii")
        for n, gene in enumerate(["Th", "Vip"], 1)
    ]
    assert read(folder, table) == {"Th": 0, "Vip": 2}  # names go before an untitled key
    for path in numbered:
        path.rename(folder / f"{path.stem[:-2]}.nii")
    for old, new in {"Th": 9, "Gad1": 10, "Vip": 100}.items():
        (folder / f"{old}.nii").rename(folder / f"{new}.nii")
    assert read(folder, ["a", "b", "c"]) == {"a": 0, "b": 1, "c": 2}
    table.write_text(
        "experiment_id,gene,entrez_id\n100,Vip,22353\n5,Sst,1\n9,Th,0\n10,Gad1,14415\n"
    )
    assert read(folder, table) == {"Th": 0, "Gad1": 1, "Vip": 2}
    (other := phantom.folder / "o.csv").write_text("n,id,gene\n1,100,Vip\n2,9,Th\n3,10,Gad1\n")
    assert read(folder, other) == {"Th": 0, "Gad1": 1, "Vip": 2}
    ids = phantom.atlas(expression=folder, genes=table).source.gene_ids
    assert ids == {"Gad1": ("14415",), "Vip": ("22353",)}
    for genes, cause in ((None, "No gene can be told"), (["a", "b"], "2 genes, but there are 3")):
        with pytest.raises(ca.InputError, match=cause):
            read(folder, genes)
    (folder / "9.nii").rename(folder / "9-Th.nii")
    with pytest.raises(ca.InputError, match="seems to hold Th, but by the list's order it is Vip"):
        read(folder, ["Vip", "Th", "Gad1"])


@pytest.mark.parametrize("step", [1, 0.2, 200])
def test_allens_array_saved_with_a_plain_affine_is_upright(tmp_path, step):
    energy = allen_phantom()[1].clip(min=0)
    nib.save(nib.Nifti1Image(energy, np.diag([step] * 3 + [1])), tmp_path / "Th.nii")
    atlas = ca.read_atlas(tmp_path / "Th.nii")
    np.testing.assert_array_equal(np.nan_to_num(atlas.to_volume(atlas.expression[:, 0])), energy)
    np.testing.assert_allclose(atlas.grid.voxel_size, 200, rtol=1e-6)


@pytest.mark.parametrize("kind", ["folder", "list", "nrrd", "zarr"])
def test_a_study_finds_its_expression_again(phantom, tmp_path, kind):
    expression = place = write_folder(phantom, ".mhd", phantom.genes)
    if kind == "list":
        expression = sorted(place.glob("*.mhd"), reverse=True)[:55]
    elif kind == "nrrd":
        expression = place = save_nrrd(tmp_path / "a.nrrd", phantom.volumes)
    elif kind == "zarr":
        expression = place = ca.write_atlas(phantom.atlas(), tmp_path / "a.zarr")
    atlas = phantom.atlas(expression=expression, **{} if kind == "nrrd" else {"genes": None})
    ca.save(ca.fit(atlas, phantom.panel(), method="paper"), tmp_path / "study")
    save_metaimage(phantom.folder / "gènes/Added.mhd", phantom.volumes[..., 0])
    np.testing.assert_array_equal(
        ca.load(tmp_path / "study").fit.atlas.expression[:], atlas.expression
    )
    moved = place.rename(tmp_path / f"moved{place.suffix}")
    with pytest.raises(ca.InputError, match="no longer at"):
        ca.load(tmp_path / "study").fit.atlas.expression[:]
    found = ca.load(tmp_path / "study", expression=moved).fit.atlas.expression[:]
    np.testing.assert_array_equal(found, atlas.expression)
    if kind in ("folder", "list"):
        save_metaimage(moved / "Gene9.mhd", phantom.volumes[..., 0])
        with pytest.raises(ca.InputError, match="does not hold the expression"):
            ca.load(tmp_path / "study", expression=moved).fit.atlas.expression[:]


def test_faulty_volumes_are_refused_by_their_cause(phantom, tmp_path):
    _, energy = allen_phantom()
    members, xml = allen_members(energy), {"data_set.xml": "<age>E15.5</age>"}
    header, data = metaimage(phantom.volumes[..., 0], "gone.raw")
    whole = save_zip(tmp_path / "whole.zip", members).read_bytes()
    for name, (content, cause) in {
        "Th_intensity.zip": (allen_members(energy, "intensity"), "no energy volume, only intens"),
        "Th_embryo.zip": (allen_members(energy[:9]) | xml, "not of the adult .* age E15.5"),
        "Th_half.zip": ({"energy.mhd": members["energy.mhd"]}, "lacks energy.raw"),
        "Th_short.zip": (members | {"energy.raw": bytes(99)}, "is truncated"),
        "Th_long.zip": (members | {"energy.raw": bytes(700_000)}, "describes 637,304 bytes"),
        "Th_cut.zip": (whole[:-50], "is damaged"),
        "Th_flipped.zip": (whole[:900] + bytes(9) + whole[909:], "is (damaged|truncated)"),
        "Th_page.zip": (b"<html>", "is damaged"),
        "Th_alone.mhd": (header, "gone.raw, are missing"),
        "Th_text.mhd": (b"hello", "not a usable MetaImage header: no 'DimSize'"),
        "Th_bare.raw": (data, "no .mhd header"),
        "Th_density.raw": (members["energy.raw"], "holds density"),
    }.items():
        path = tmp_path / name
        save_zip(path, content) if isinstance(content, dict) else path.write_bytes(content)
        with pytest.raises(ca.InputError, match=f"{name}.*{cause}"):
            ca.read_atlas(path)
    with pytest.raises(ca.InputError, match=r"grids differ: Vip\.nii has 8 x 6 x 10"):
        ca.read_atlas([tmp_path / "whole.zip", save_volume(tmp_path / "Vip.nii", phantom.labels)])
    with pytest.raises(ca.InputError, match="holds 60 volumes, so it needs a gene list"):
        phantom.atlas(genes=None)


def test_no_member_of_an_archive_is_written(tmp_path, monkeypatch):
    folder = tmp_path / "a" / "b"
    folder.mkdir(parents=True)
    monkeypatch.chdir(folder)
    strays = {"../up.txt": "x", str(tmp_path / "absolute.txt"): "x"}
    path = save_zip(folder / "Th.zip", allen_members(allen_phantom()[1]) | strays)
    assert ca.read_atlas(path).genes == ("Th",)
    assert [found for found in tmp_path.rglob("*") if found.is_file()] == [path]


CAPPED = """
import resource, sys
import cytoatlas as ca, psutil
read = ca.read_atlas
resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + (100 << 20),) * 2)
for path in sys.argv[1:]:
    try:
        read(path)
    except ca.InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
def test_absurd_sizes_are_refused_under_a_cap_on_memory(phantom, tmp_path):
    volume, causes = phantom.volumes[..., 0], {}
    with (
        ZipFile(tmp_path / "Bomb.zip", "w", ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("energy.raw", "w") as member,
    ):
        for _ in range(51):
            member.write(bytes(10_000_000))
    causes["Bomb.zip"] = "unpacks to 510,000,000 bytes"
    for side, cause in ((30_000, "limit is 2,000,000,000 voxels"), (1000, "is truncated")):
        header = nib.Nifti1Image(volume, AFFINE).header
        header.set_data_shape((side,) * 3)
        (tmp_path / f"A{side}.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(99)))
        for name in (f"B{side}.nrrd", f"C{side}.mha"):
            data = save_volume(tmp_path / name, volume).read_bytes()
            (tmp_path / name).write_bytes(data.replace(b"8 6 10", b"%d %d %d" % ((side,) * 3)))
        causes |= dict.fromkeys([f"A{side}.nii.gz", f"B{side}.nrrd", f"C{side}.mha"], cause)
    data = save_nrrd(tmp_path / "D.nrrd", volume, encoding="bzip2").read_bytes()
    (tmp_path / "D.nrrd").write_bytes(data.replace(b"8 6 10", b"1000 1000 1000"))
    causes["D.nrrd"] = "too large for memory"
    command = [sys.executable, "-c", CAPPED, *causes]
    lines = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    for line, (name, cause) in zip(lines.splitlines(), causes.items(), strict=True):
        assert line.startswith(name)
        assert cause in line


def test_ontologies_in_json(tmp_path):
    def region(number, acronym, **more):
        return {"id": number, "acronym": acronym, "name": f"The {acronym}"} | more

    children = [region(614454277, "CM", color_hex_triplet="FF90A0"), region(967, "cm/x")]
    flat = [
        region(997, "root", structure_id_path=[997]),
        region(614454277, "CM", structure_id_path=[997, 614454277], rgb_triplet=[255, 144, 160]),
        region(967, "cm/x", structure_id_path="/997/967/"),
    ]
    path = tmp_path / "tree.json"
    for content in ({"msg": [region(997, "root", children=children)]}, flat):
        path.write_text(json.dumps(content))
        found = [(r.id, r.acronym, r.parent_id, r.color) for r in read_regions(path).values()]
        assert found == [
            (997, "root", None, None),
            (614454277, "CM", 997, "#ff90a0"),
            (967, "cm/x", 997, None),
        ]
    for text in ("<html>", '{"success": false, "msg": "No such graph"}', "[" * 10**5, "[]", "7"):
        path.write_text(text)
        with pytest.raises(ca.InputError, match=r"tree\.json (is damaged|names no region)"):
            read_regions(path)


def save_brainglobe(home, labels, size):
    """Lay out an atlas as BrainGlobe 3 keeps one that it has downloaded."""
    ngff, root = pytest.importorskip("ngff_zarr"), home / "brainglobe-atlasapi"
    image = ngff.to_ngff_image(labels, dims=list("zyx"), scale=dict.fromkeys("zyx", size / 1000))
    for name in ("template.ome.zarr", "annotations_compressed.ome.zarr"):
        ngff.to_ngff_zarr(root / "toy" / name, ngff.to_multiscales(image, []), version="0.5")
    table = pd.read_csv(StringIO(REGIONS), dtype=str, keep_default_na=False)
    table.columns = ["identifier", "abbreviation", "name", "parent_identifier"]
    table["root_identifier_path"] = (table.parent_identifier + "," + table.identifier).str.strip(
        ","
    )
    table.assign(color_hex_triplet="#ff0080").to_csv(root / "toy/terminology.csv", index=False)
    place = {"location": "/toy"}
    manifest = root / f"atlases/toy_mouse_{size}um/3_0/manifest.json"
    manifest.parent.mkdir(parents=True)
    about = {"name": "toy_mouse", "shape": labels.shape, "resolution": [size] * 3}
    parts = {"terminology": place, "annotation_set": place | {"template": place}}
    manifest.write_text(json.dumps(about | parts))


def test_brainglobe_runs_from_right_to_left(phantom, tmp_path, monkeypatch):
    monkeypatch.setenv("BRAINGLOBE_CONFIG_DIR", str(tmp_path))
    brainglobe = pytest.importorskip("brainglobe_atlasapi")
    phantom.labels[2, 1, 1:3] = 614454277
    save_brainglobe(tmp_path, np.kron(phantom.labels, np.ones((2, 2, 2), "u4"))[..., ::-1], 100)
    local = partial(brainglobe.BrainGlobeAtlas, brainglobe_dir=tmp_path, config_dir=tmp_path)
    monkeypatch.setattr(brainglobe, "BrainGlobeAtlas", local)
    theirs = local("toy_mouse_100um", check_latest=False)
    for given in (theirs, "toy_mouse_100um"):
        annotation = phantom.atlas(annotation=given, regions=None).annotation
        np.testing.assert_array_equal(annotation.labels, phantom.labels)
        assert annotation.regions.lineage(12) == (997, 10, 11, 12)
        assert annotation.regions[614454277].color == "#ff0080"
    monkeypatch.setitem(sys.modules, "brainglobe_atlasapi", None)
    with pytest.raises(ca.InputError, match=r"napari-cytoatlas\[brainglobe\]"):
        ca.read_annotation("toy_mouse_100um")


def test_allens_real_files(reference, tmp_path):
    allen = reference / "allen"
    graph, tree = allen / "structure_graph_1.json", allen / "allen_structure_tree.csv"
    atlas = ca.read_atlas(allen / "grids", None, allen / "P56_Mouse_gridAnnotation.zip", graph)
    assert atlas.genes == ("Adora2a", "Gad1", "Nrp1", "Pdyn", "Slc17a7", "Th")
    assert (np.nanmin(atlas.expression), atlas.n_voxels) == (0, 62_529)
    regions = atlas.annotation.regions
    assert (len(regions), regions.find("CM").id, regions.find("cm").id) == (1327, 599, 967)
    assert all(regions.lineage(i) == read_regions(tree).lineage(i) for i in (672, 614454277))

    ccf = ca.read_annotation(allen / "annotation_25.nrrd", tree, like=atlas)
    assert ((ccf.labels > 0) == atlas.mask).mean() > 0.97
    volumes = atlas.to_volume(atlas.expression)
    for annotation in (atlas.annotation, ccf):
        means = pd.DataFrame(
            {
                name: np.nanmean(volumes[annotation.region_mask(name)], axis=0)
                for name in ("Isocortex", "STR", "PAL", "TH", "HY", "MB", "P", "MY", "CB")
            },
            atlas.genes,
        )
        assert means.idxmax(axis=1)[["Adora2a", "Slc17a7"]].tolist() == ["STR", "Isocortex"]

    by_id = shutil.copy(allen / "grids/Gad1_coronal_adult_P56_479.zip", tmp_path / "479.zip")
    named = ca.read_atlas([by_id], allen / "coronal_experiments.csv", atlas.annotation)
    assert named.source.gene_ids == {"Gad1": ("14415",)}
    causes = ("no energy volume, only intensity", "not of the adult .* age E15")
    for odd, cause in zip(sorted((allen / "grids/odd").iterdir()), causes, strict=True):
        with pytest.raises(ca.InputError, match=cause):
            ca.read_atlas(odd)
