import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import typer
import zarr
from helpers import save_nifti
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import cytoatlas as ca
from cytoatlas.cli.convert import convert
from cytoatlas.io import chunked_rows
from cytoatlas.io.atlas import convert_atlas
from cytoatlas.io.cache import cache_folder

SHAPE = (333, 71)


def write(path, dtype=np.float32, seed=0, **options):
    values = np.random.default_rng(seed).random(SHAPE).astype(dtype)
    values[values < 0.1] = values[:128, :32] = np.nan
    atlas = ca.Atlas.from_matrix(values, map(str, range(SHAPE[1])), np.ones((SHAPE[0], 1, 1)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunked_rows, "CHUNK_ROWS", 128)
        return values, ca.write_atlas(atlas, path, **options)


@pytest.fixture(scope="module", params=[np.float32, np.float64])
def stored(request, tmp_path_factory):
    values, path = write(tmp_path_factory.mktemp("zarr") / "a.zarr", request.param)
    return values, ca.read_atlas(path, in_memory=False).expression


@given(
    st.slices(SHAPE[0]) | st.lists(st.integers(-SHAPE[0], SHAPE[0] - 1)) | st.integers(0, 332),
    st.slices(SHAPE[1]) | st.integers(0, 70),
)
def test_any_index_gives_what_numpy_gives(stored, rows, columns):
    values, on_disk = stored
    np.testing.assert_array_equal(on_disk[rows], values[rows], strict=True)
    np.testing.assert_array_equal(on_disk[rows, columns], values[rows, columns], strict=True)


def test_zarr_threads_and_other_processes_read_the_same(stored):
    values, on_disk = stored
    np.testing.assert_array_equal(zarr.open_group(on_disk.path, mode="r")["expression"][:], values)
    packed = pickle.dumps(on_disk)
    assert len(packed) < 500
    copy = pickle.loads(packed)
    with ThreadPoolExecutor(4) as pool:
        blocks = list(pool.map(lambda start: copy[start : start + 9], range(0, SHAPE[0], 9)))
    np.testing.assert_array_equal(np.concatenate(blocks), values)


def test_an_atlas_comes_back_whole_and_fits_the_same(phantom, tmp_path):
    table = tmp_path / "gene_info"
    table.write_text("GeneID\tSymbol\tSynonyms\n7\tGene1\tOld1\n")
    phantom.paths["genes"].write_text(
        "symbol,entrez_id\n" + "".join(f"{gene},{n}\n" for n, gene in enumerate(phantom.genes))
    )
    atlas = phantom.atlas(aliases=table)
    assert atlas.aliases.with_synonym("Old1") == ("7",)
    path = ca.write_atlas(atlas, phantom.folder / "é.zarr")
    held, on_disk = ca.read_atlas(path), ca.read_atlas(path, in_memory=False)
    assert isinstance(held.expression, np.ndarray)
    assert on_disk.known_hash == atlas.hash
    assert on_disk.source.gene_ids == atlas.source.gene_ids != {}
    assert on_disk.aliases.with_synonym("Old1") == ("7",)
    expected = ca.fit(atlas, phantom.panel(), region="CB", hemisphere="right")
    for copy in (held, on_disk):
        found = ca.fit(copy, phantom.panel(), region="CB", hemisphere="right")
        assert found.hash == expected.hash
        np.testing.assert_array_equal(found.to_numpy(), expected.to_numpy())


def test_what_does_not_fit_in_memory_is_streamed(phantom, tmp_path, monkeypatch):
    phantom.volumes[3, 2, 2, 1], phantom.volumes[4, ..., 2] = -1, 0
    save_nifti(phantom.paths["expression"], phantom.volumes)
    phantom.paths["genes"].write_text("\n".join([*phantom.genes[:-1], "Gene1"]))
    expected = phantom.atlas()
    monkeypatch.setattr("cytoatlas.io.volume_file._SLAB_BYTES", 10_000)
    for module in ("memory", "chunked"):
        monkeypatch.setattr(f"cytoatlas.io.{module}.spare_memory", lambda: 20_000)
    with pytest.raises(ca.InputError, match=r"too large for memory.*cytoatlas convert"):
        phantom.atlas()

    app, out = typer.Typer(), tmp_path / "new" / "a.zarr"
    app.command()(convert)
    result = CliRunner().invoke(app, [*phantom.arguments()[:4], f"--out={out}"])
    assert "Wrote 59 genes in 192 voxels" in result.output
    found = ca.read_atlas(out)
    assert isinstance(found.expression, chunked_rows.ChunkedRows)
    assert (found.hash, found.source.notes) == (expected.hash, expected.source.notes)
    assert found.source.repeat_agreement == expected.source.repeat_agreement != {}
    assert list(out.parent.iterdir()) == [out]


@pytest.mark.parametrize("harm", ["delete", "cut", "flip", "edit", "mask"])
def test_damage_is_never_read_as_gaps(tmp_path, harm):
    _, path = write(tmp_path / "a.zarr")
    chunk = path / "expression/c/1/1"
    data = bytearray(chunk.read_bytes())
    data[999] ^= 1
    if harm in ("cut", "flip"):
        chunk.write_bytes(data[:900] if harm == "cut" else data)
    elif harm == "edit":
        zarr.open_group(path)["expression"][200, 40] = 5
    else:
        (chunk if harm == "delete" else path / "mask/c/0/0/0").unlink()
    with pytest.raises(ca.InputError, match=r"a\.zarr is damaged"):
        ca.read_atlas(path)


def test_an_array_that_zarr_has_recompressed_is_read_and_hashed_afresh(tmp_path):
    values, path = write(tmp_path / "a.zarr")
    before = ca.read_atlas(path).hash
    zarr.open_group(path).create_array("expression", data=2 * values, overwrite=True)
    atlas = ca.read_atlas(path, in_memory=False)
    np.testing.assert_array_equal(atlas.expression[[3, 200]], 2 * values[[3, 200]])
    assert atlas.hash != before


def test_nothing_is_replaced_unasked_or_by_half(phantom, tmp_path):
    values, path = write(tmp_path / "out" / "a.zarr")
    sent = pickle.dumps(ca.read_atlas(path, in_memory=False).expression)
    for target, overwrite in ((path, False), (phantom.folder, True)):
        with pytest.raises(ca.InputError, match="exists already"):
            write(target, overwrite=overwrite)
    runner = ca.Runner(progress=lambda progress: progress.done and runner.cancel())
    with pytest.raises(ca.Cancelled):
        write(path, seed=1, overwrite=True, runner=runner)
    convert_atlas(path, out=path, overwrite=True)
    np.testing.assert_array_equal(ca.read_atlas(path).expression, values)
    other, _ = write(path, seed=1, overwrite=True)
    np.testing.assert_array_equal(ca.read_atlas(path).expression, other)
    assert list(path.parent.iterdir()) == [path]
    with pytest.raises(ca.InputError, match="another atlas now"):
        pickle.loads(sent)


def test_foreign_and_newer_folders_say_so(tmp_path):
    zarr.open_group(tmp_path / "image.zarr", mode="w")
    _, path = write(tmp_path / "newer.zarr")
    description = json.loads((path / "zarr.json").read_text())
    description["attributes"]["cytoatlas"]["format"] = 2
    (path / "zarr.json").write_text(json.dumps(description))
    for name, cause in {
        "image": "not an atlas",
        "newer": "a newer",
        "no": "does not exist",
    }.items():
        with pytest.raises(ca.InputError, match=cause):
            ca.read_atlas(tmp_path / f"{name}.zarr")


def test_the_latest_prepared_copy_serves_the_next_reader_and_no_other_atlas(tmp_path):
    def fitted(path, **options):
        stages = set()
        runner = ca.Runner(progress=lambda progress: stages.add(progress.stage))
        fit = ca.fit(ca.read_atlas(path, **options), panel, runner=runner)
        return fit, "Finding edges" in stages

    profiles = np.random.default_rng(1).uniform(0, 9, (4, SHAPE[1]))
    panel = ca.Panel.from_matrix(profiles, "abcd", map(str, range(SHAPE[1])))
    one, other = (write(tmp_path / f"{seed}.zarr", seed=seed)[1] for seed in (1, 2))
    runs = [fitted(path, in_memory=False) for path in (one, one, other, one)]
    assert [was_prepared for _, was_prepared in runs] == [True, False, True, True]
    [kept] = (cache_folder() / "scratch").glob("*.kept")
    kept.unlink()
    kept.write_bytes(b"cut short")
    runs.append(fitted(one, in_memory=False))
    expected = fitted(one, in_memory=True)[0]
    for fit, _ in runs[:2] + runs[3:]:
        np.testing.assert_array_equal(fit.to_numpy(), expected.to_numpy())
        np.testing.assert_array_equal(fit.residual, expected.residual)
