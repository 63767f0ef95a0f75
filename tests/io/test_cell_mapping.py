import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import cytoatlas as ca
from cytoatlas.io.export import save_with_tables
from cytoatlas.mapping.space import Space

GENES = pd.DataFrame({"eve": [1, 0, 0, 1.0], "y": [0, 1, np.nan, 1], "z": [0.5, 0.25, 9, 0]})
PLACES = pd.DataFrame({"x": [0, 10, 20.5, 0], "y": [0, 0, 0, 10.0], "z": [0, 0, 0, -7.25]})
NAMED = pd.Index(list("abcd"), name="voxel")


@pytest.mark.parametrize(
    ("genes", "places", "options"),
    [
        (GENES, PLACES, {"index": False}),
        (GENES, PLACES, {}),
        (GENES, PLACES, {"index": False, "sep": ";", "decimal": ","}),
        (GENES, PLACES[["z", "x", "y"]].add_suffix("coord"), {"index": False, "sep": "\t"}),
        (GENES.set_axis(NAMED), PLACES.set_axis(NAMED)[::-1], {}),
        (GENES.rename_axis("voxel"), PLACES.rename_axis("voxel")[::-1], {}),
    ],
)
def test_tables_as_people_save_them(tmp_path, genes, places, options):
    genes.to_csv(tmp_path / "atlas.csv", **options)
    places.to_csv(tmp_path / "places.csv.gz", **options)
    atlas = ca.read_atlas_table(tmp_path / "atlas.csv", tmp_path / "places.csv.gz")
    assert atlas.genes == ("eve", "y", "z")
    np.testing.assert_array_equal(atlas.expression, GENES)
    np.testing.assert_array_equal(atlas.coordinates, PLACES)


def test_other_forms_of_coordinates(tmp_path):
    PLACES.to_csv(tmp_path / "bare.csv", index=False, header=False)
    np.testing.assert_array_equal(
        ca.read_atlas_table(GENES, tmp_path / "bare.csv").coordinates, PLACES
    )
    np.testing.assert_array_equal(ca.read_atlas_table(GENES.fillna(-1), PLACES).expression, GENES)
    np.testing.assert_array_equal(ca.read_atlas_table(GENES, PLACES.to_numpy()).coordinates, PLACES)
    with pytest.raises(ca.InputError, match="expression must be a file or a DataFrame"):
        ca.read_atlas_table(GENES.to_numpy(), PLACES)
    flat = ca.read_atlas_table(PLACES[["x", "y"]].join(GENES["eve"]))
    assert flat.genes == ("eve",)
    np.testing.assert_array_equal(flat.coordinates, PLACES.assign(z=0))
    for places, message in [
        (None, "no columns x and y"),
        (PLACES[:3], "has 3 rows, but the atlas has 4"),
        (PLACES.replace(20.5, np.nan), "voxel number 3"),
        (PLACES.set_axis(list("abc"), axis=1).assign(d=1), "needs columns x, y"),
        (PLACES.rename(columns={"z": "area"}), "x and y, and also area"),
        (PLACES.set_axis(["x_um", "y_um", "z_mm"], axis=1), "in one unit"),
        (PLACES.set_axis(list("abc"), axis=1).assign(a=[2, 1, 3, 4]), "column 1 may number"),
        (PLACES.assign(voxel=[2, 1, 3, 4]), "the same labels"),
        (PLACES["x"], "not a Series"),
    ]:
        with pytest.raises(ca.InputError, match=message):
            ca.read_atlas_table(GENES, places)


@pytest.mark.parametrize("titles", ["x y z_um", "x y depth", "X_µm Y_µm Z_µm", "pos_x pos_y pos_z"])
def test_the_third_axis_is_found_and_named(titles):
    places = PLACES.set_axis(titles.split(), axis=1)
    for tables in ([GENES, places.iloc[:, ::-1]], [places.join(GENES["eve"])]):
        atlas = ca.read_atlas_table(*tables)
        np.testing.assert_array_equal(atlas.coordinates, PLACES)
        assert f"The axes are the columns {titles.replace(' ', ', ')}." in atlas.source.notes


@pytest.mark.parametrize("title", ["position_id", "voxel_index", "id", "spot"])
@pytest.mark.parametrize("ids", [[1, 2, 3, 4], [70, 5, 31, 8], list("abcd")])
@pytest.mark.parametrize("order", [1, -1])
def test_ids_pair_the_rows_and_are_no_axis(tmp_path, title, ids, order):
    flat = PLACES[["x", "y"]].add_suffix("_um")
    tables = [table.assign(**{title: ids}).iloc[:, ::order] for table in (GENES, flat)]
    tables[1] = tables[1].iloc[[2, 0, 3, 1]].reset_index(drop=True)
    paths = tmp_path / "atlas.csv", tmp_path / "places.csv"
    for table, path in zip(tables, paths, strict=True):
        table.to_csv(path, index=False)
    for atlas in (ca.read_atlas_table(*tables), ca.read_atlas_table(*paths)):
        assert atlas.genes == ("eve", "y", "z")[::order]
        np.testing.assert_array_equal(atlas.coordinates, PLACES.assign(z=0))


@pytest.mark.parametrize("units", ["", ",-,-,,\n", ",um,um,,\n", "-,[µm],[µm],on/off,on/off\n"])
@pytest.mark.parametrize("many", [4, 2_000_000])
def test_truth_values_and_units(tmp_path, monkeypatch, units, many):
    monkeypatch.setattr("cytoatlas.io.numbers.MANY_VALUES", many)
    rows = "".join(f"{n},{n},7,TRUE,false\n" for n in range(120))
    (tmp_path / "atlas.csv").write_text(
        f"voxel,x,y,eve,ftz\n{units}{rows}Total,0,0,120,0\n", "utf-8"
    )
    atlas = ca.read_atlas_table(tmp_path / "atlas.csv")
    assert atlas.genes == ("eve", "ftz")
    np.testing.assert_array_equal(atlas.expression, [[1, 0]] * 120)
    np.testing.assert_array_equal(atlas.coordinates, [[n, 7, 0] for n in range(120)])


def test_a_table_is_drawn_with_each_voxel_in_its_place_and_unmirrored():
    space = Space(ca.read_atlas_table(GENES, PLACES))
    volume = space.to_volume(np.arange(4.0))
    assert volume[tuple(np.rint(space.indices).astype(int).T)].tolist() == [0, 1, 2, 3]
    corners = PLACES.assign(z=[0, 0, 5, 0]).to_numpy()
    drawn = Space(ca.read_atlas_table(GENES, pd.DataFrame(corners, columns=list("xyz")))).indices
    assert np.linalg.det(drawn[1:] - drawn[0]) * np.linalg.det(corners[1:] - corners[0]) > 0


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix])
def test_a_saved_mapping_needs_no_other_file(phantom, tmp_path, layout):
    kinds, rng = np.arange(30) % 2, np.random.default_rng(0)
    counts = rng.poisson(np.c_[phantom.profiles[kinds] ** 2, np.ones(30)])[:, ::-1]
    obs = pd.DataFrame({"kind": np.array(["=left", "right"])[kinds], "depth": rng.random(30)})
    obs = obs.assign(batch=pd.Categorical([1, 2, None] * 10)).rename(index="cell {}".format)
    obs["lane"] = pd.array([1, 2, None] * 10, "Int64")
    genes = pd.DataFrame(index=[*phantom.genes, "Other"][::-1])
    data = anndata.AnnData(layout(counts, dtype=np.float32), obs, genes)
    data.write_h5ad(tmp_path / "cells.h5ad")
    mapping = ca.map_cells(phantom.atlas(), ca.read_cells(tmp_path / "cells.h5ad"))
    in_order = ca.Cells.from_matrix(counts[:, ::-1], obs.index, genes.index[::-1])
    scores = ca.map_cells(phantom.atlas(), in_order).scores("cell 3")

    study = tmp_path / "study"
    ca.save(phantom.fit(), study)
    assert save_with_tables(mapping, study, runner=ca.Runner()) is None
    data.obs = mapping.join(data.obs)
    data.write_h5ad(tmp_path / "cells.h5ad")
    phantom.paths["expression"].unlink()

    saved = ca.load(study).cell_mapping
    assert ca.load(study).fit is not None
    pd.testing.assert_frame_equal(saved.table(), mapping.table())
    pd.testing.assert_frame_equal(saved.levels, mapping.levels)
    assert saved.cells.annotations["lane"].array.equals(obs["lane"].array)
    for by in ("kind", "batch", "lane"):
        pd.testing.assert_frame_equal(saved.group_table(by), mapping.group_table(by))
    assert saved.group_table("batch")["cells"].to_dict() == {"1": 10, "2": 10, "(none)": 10}
    np.testing.assert_array_equal(saved.scores("cell 3"), scores)
    assert pd.read_csv(study / "cell_mapping.csv")["voxel"].tolist() == [*mapping.placed.voxel]
    assert len(pd.read_csv(study / "cell_mapping_genes.csv")) == 60
    assert ca.save(saved, study) is None
    with pytest.raises(ca.InputError, match="only the binary atlas"):
        ca.map_cells(saved.atlas, saved.cells)

    (study / "cell_mapping.npz").write_bytes((study / "cell_mapping.npz").read_bytes()[:900])
    with pytest.raises(ca.InputError, match="damaged"):
        _ = ca.load(study).cell_mapping


def test_logarithms_map_by_default_and_z_scores_do_not(phantom):
    counts = np.random.default_rng(0).poisson(phantom.profiles[np.arange(40) % 2] ** 2)
    logs = np.log1p(counts / counts.sum(axis=1, keepdims=True) * 1e4)
    atlas, genes = phantom.atlas(), pd.DataFrame(index=phantom.genes)
    cells = ca.read_cells(anndata.AnnData(logs, var=genes))
    table = ca.map_cells(atlas, cells).table()
    assert (table["ap"][::2] < 0.5).all()
    assert (table["region"][1::2] == "CB").all()
    with pytest.raises(ca.InputError, match="logarithms and no counts"):
        ca.map_cells(atlas, cells, method="paper")
    with pytest.raises(ca.InputError, match=r"(?i)z-score"):
        ca.map_cells(
            atlas, ca.read_cells(anndata.AnnData((logs - logs.mean(0)) / logs.std(0), var=genes))
        )
