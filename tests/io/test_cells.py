import pickle

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import cytoatlas as ca
from cytoatlas.data import cells as cells_module
from cytoatlas.data import matrices
from cytoatlas.io import hdf5
from cytoatlas.io.cells import is_cell_file, read_groupings

RNG = np.random.default_rng(0)
GENES = [f"Gene{g}" for g in range(70)]
NAMES = [f"cell{c}" for c in range(90)]
TYPES = ["<b>é</b>", "=1+1", "L2/3 $IT"]
CODES = RNG.permutation(np.repeat([0, 1, 2], [40, 35, 15]))
RATES = RNG.lognormal(0, 1.3, (3, 70))
COUNTS = RNG.poisson(RATES[CODES] * RNG.lognormal(0, 0.3, (90, 1))).astype(np.float32)
SCALED = COUNTS / COUNTS.sum(axis=1, keepdims=True) * 1e4
LOGS = np.log1p(SCALED)
SCORES = (LOGS - LOGS.mean(axis=0)) / (LOGS.std(axis=0) + 1e-9)


@pytest.fixture(autouse=True)
def _several_blocks(monkeypatch):
    for module in (matrices, hdf5, cells_module):
        monkeypatch.setattr(module, "BLOCK_VALUES", 150)


def expected(counts=COUNTS, codes=CODES):
    means = pd.DataFrame(counts.astype(float)).groupby(codes).mean().to_numpy()
    return np.log2(1 + means / means.sum(axis=1, keepdims=True) * 1e6 * means.shape[1] / 15_000)


def annotated(values=COUNTS, raw=None, **layers):
    obs = pd.DataFrame({"cluster": pd.Categorical.from_codes(CODES, TYPES)}, NAMES)
    data = anndata.AnnData(values, obs, pd.DataFrame(index=GENES), layers=layers)
    if raw is not None:
        data.raw = annotated(raw)
    return data


def saved(data, folder, **options):
    with anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad(folder / "mes cellules é.h5ad", **options)
    return folder / "mes cellules é.h5ad"


def loom(folder, values=COUNTS, chunks=(8, 8), **columns):
    escaped = np.char.encode(np.array(TYPES)[CODES], "ascii", "xmlcharrefreplace")
    with h5py.File(folder / "cells.loom", "w") as file:
        file.create_dataset("matrix", data=values.T, chunks=chunks)
        file["row_attrs/Gene"] = np.array(GENES, bytes)
        for title, column in (columns or {"CellID": NAMES, "cluster": escaped}).items():
            file[f"col_attrs/{title}"] = column
    return folder / "cells.loom"


def frame():
    return pd.DataFrame(COUNTS, NAMES, GENES).assign(cluster=np.array(TYPES)[CODES])


def table(folder):
    frame().to_csv(folder / "cells.csv")
    return folder / "cells.csv"


def workbook(folder):
    as_text = {"options": {"strings_to_formulas": False}}
    frame().to_excel(folder / "cells.xlsx", engine="xlsxwriter", engine_kwargs=as_text)
    return folder / "cells.xlsx"


FORMS = {
    "dense": lambda folder: saved(annotated(), folder),
    "dense integers": lambda f: saved(annotated(COUNTS.astype(np.uint16)), f, compression="gzip"),
    "csr": lambda folder: saved(annotated(sparse.csr_matrix(COUNTS)), folder),
    "csr gzip": lambda f: saved(annotated(sparse.csr_array(COUNTS, dtype=int)), f, compression=4),
    "csc lzf": lambda f: saved(annotated(sparse.csc_matrix(COUNTS)), f, compression="lzf"),
    "loom": loom,
    "loom by gene": lambda folder: loom(folder, chunks=None),
    "AnnData": lambda _: annotated(),
    "AnnData csc": lambda _: annotated(sparse.csc_matrix(COUNTS)),
    "AnnData view": lambda _: annotated(sparse.csr_matrix(COUNTS))[:, GENES],
    "backed": lambda f: anndata.read_h5ad(saved(annotated(sparse.csr_matrix(COUNTS)), f), "r"),
    "backed dense": lambda folder: anndata.read_h5ad(saved(annotated(), folder), "r"),
    "DataFrame": lambda _: frame(),
    "csv": table,
    "xlsx": workbook,
    "z-scores with raw": lambda f: saved(annotated(SCORES, raw=sparse.csr_matrix(COUNTS)), f),
    "logs with a layer": lambda f: saved(annotated(LOGS, raw=LOGS, anything=COUNTS), f),
    "misnamed layers": lambda _: annotated(SCORES, counts=LOGS, logs=COUNTS),
    "imputed": lambda _: annotated(SCORES, imputed=SCALED + 0.5, umis=COUNTS),
    "velocity": lambda _: annotated(SCORES, unspliced=COUNTS // 3, spliced=COUNTS),
}


@pytest.mark.parametrize("form", FORMS)
def test_cells_and_their_panel_are_the_same_however_they_were_saved(tmp_path, form):
    given = FORMS[form](tmp_path)
    cells = pickle.loads(pickle.dumps(ca.read_cells(given)))
    assert (list(cells.names), list(cells.genes), cells.are_counts) == (NAMES, GENES, True)
    assert len(cells.spans()) > 1
    rows = sparse.vstack([cells.rows(span) for span in cells.spans()])
    np.testing.assert_array_equal(rows.toarray(), COUNTS)
    np.testing.assert_array_equal(cells.select([9, 2], ca.Runner()).toarray(), COUNTS[:, [9, 2]])
    np.testing.assert_array_equal(cells.totals(ca.Runner()), COUNTS.sum(axis=1))
    assert cells.hash == ca.Cells.from_matrix(COUNTS, NAMES, GENES).hash
    assert cells.hash != ca.Cells.from_matrix(COUNTS[::-1], NAMES, GENES).hash

    panel = ca.read_panel(given, groupby="cluster")
    assert (list(panel.types), panel.cell_counts, panel.scale) == (TYPES, (40, 35, 15), "counts")
    np.testing.assert_allclose(panel.profiles, expected(), rtol=1e-12)


@pytest.mark.parametrize("base", [np.e, 2, 10])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_matrix])
def test_logs_are_undone_cell_by_cell_in_their_base(tmp_path, base, layout):
    data = annotated(SCORES, raw=layout(LOGS / np.float32(np.log(base))))
    data.uns["log1p"], before = {"base": None}, data.raw.X.copy()
    for source in (data, saved(data, tmp_path)):
        panel = ca.read_panel(source, groupby="cluster")
        np.testing.assert_allclose(panel.profiles, expected(SCALED), atol=1e-4)
        assert panel.source.notes[0].startswith("Read raw as logarithms")
        assert not ca.read_cells(source).are_counts
    assert (before != data.raw.X).sum() == 0


def test_small_scaled_counts_are_not_taken_for_logs():
    cells = ca.read_cells(annotated(SCALED / 1000))
    np.testing.assert_array_equal(cells.rows(slice(None)).toarray(), SCALED / 1000)


def test_the_choice_of_matrix_is_told_and_can_be_made(tmp_path):
    data = annotated(COUNTS, raw=COUNTS, corrected=COUNTS // 2)[:, :60].copy()
    assert len(ca.read_cells(data).genes) == 70
    assert "Read raw as counts" in ca.read_cells(data).source.notes[0]
    assert "X (counts), corrected (counts)" in ca.read_cells(data).source.notes[1]
    panel = ca.read_panel(saved(data, tmp_path), groupby="cluster", layer="corrected")
    np.testing.assert_allclose(panel.profiles, expected(COUNTS[:, :60] // 2))
    with pytest.raises(ca.InputError, match=r"no layer 'counts'.*X, raw, corrected"):
        ca.read_cells(data, layer="counts")


@pytest.mark.parametrize(
    "layer",
    [
        {"expressed": (COUNTS > 0) * np.float32(1)},
        {"spliced": COUNTS // 2 + (COUNTS == 1)},
        {"contamination": COUNTS * (np.arange(70) % 3 == 0)},
    ],
)
def test_integers_that_are_not_the_counts_do_not_displace_logarithms(layer):
    panel = ca.read_panel(annotated(LOGS, **layer), groupby="cluster")
    np.testing.assert_allclose(panel.profiles, expected(SCALED), rtol=1e-5)


def test_a_panel_takes_all_genes_over_the_counts_of_a_few():
    data = annotated(LOGS, raw=LOGS, counts=COUNTS)[:, :20].copy()
    np.testing.assert_allclose(
        ca.read_panel(data, groupby="cluster").profiles, expected(SCALED), rtol=1e-5
    )
    assert ca.read_cells(data).are_counts


def test_the_base_of_logarithms_can_be_set():
    noisy = SCALED * np.random.default_rng(1).uniform(0.5, 1.5, SCALED.shape)
    panel = ca.read_panel(annotated(np.log10(1 + noisy)), groupby="cluster", scale="log10")
    np.testing.assert_allclose(panel.profiles, expected(noisy), rtol=1e-5)


def test_padding_does_not_split_a_group():
    data = annotated(COUNTS)
    data.obs["cluster"] = [TYPES[code] + " " * (i % 2) for i, code in enumerate(CODES)]
    np.testing.assert_allclose(ca.read_panel(data, groupby="cluster").profiles, expected())


def changed(values, value):
    values = values.copy()
    values[33, 5] = value  # in a block that the first look skips
    return values


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (SCORES, "X holds negative values.*Z-scores"),
        (COUNTS * 0, "X holds zeros"),
        (changed(COUNTS, np.nan), "Gene5 in cell cell33 is nan"),
        (sparse.csc_matrix(changed(COUNTS, np.inf)), "Gene5 in cell cell33 is inf"),
        (changed(COUNTS, -1), "Gene5 in cell cell33 is -1"),
        (changed(LOGS, 900), "mixes logarithms"),
    ],
)
def test_values_that_are_not_counts_are_refused(tmp_path, values, cause):
    with pytest.raises(ca.InputError, match=f"é.h5ad.*{cause}"):
        ca.read_panel(saved(annotated(values), tmp_path), groupby="cluster")


@pytest.mark.parametrize("logged", [slice(45, 90), slice(28, 40)])
def test_cells_of_two_scales_in_one_file_are_refused(logged):
    values = COUNTS.copy()
    values[logged] = LOGS[logged]
    with pytest.raises(ca.InputError, match=r"holds mixed scales|mixes logarithms"):
        ca.read_panel(annotated(values), groupby="cluster")


def test_genes_scaled_without_centring_are_z_scores(monkeypatch):
    monkeypatch.setattr(matrices, "BLOCK_VALUES", 10_000)
    with pytest.raises(ca.InputError, match="X holds z-scores"):
        ca.read_cells(annotated(LOGS / (LOGS.std(axis=0) + 1e-9)))


def test_a_table_of_cells_needs_groupby(tmp_path):
    with pytest.raises(ca.InputError, match=r"cells.csv holds cells.*are: cluster"):
        ca.read_panel(table(tmp_path))


@given(st.integers(0, 99), st.sampled_from([np.asarray, sparse.csr_array, sparse.coo_array]))
def test_repeated_genes_add_up_in_cells_and_are_averaged_in_a_panel(seed, layout):
    rng = np.random.default_rng(seed)
    counts, genes = rng.poisson(rng.uniform(0.3, 3), (12, 9)), rng.choice(list("abcdef"), 9)
    cells = ca.Cells.from_matrix(layout(counts), ["same"] * 12, genes)
    by_gene = pd.DataFrame(counts.T).groupby(genes, sort=False)
    assert cells.genes == tuple(by_gene.sum().index)
    np.testing.assert_array_equal(cells.rows(slice(3, 8)).toarray(), by_gene.sum().T[3:8])
    assert "added up" in cells.source.notes[0]
    cells.annotations["half"] = np.arange(12) // 6
    panel = ca.read_panel(cells, groupby="half")
    np.testing.assert_allclose(panel.profiles, expected(by_gene.mean().T, np.arange(12) // 6))


def test_groups_their_sizes_and_their_levels(tmp_path):
    data = annotated()
    fine = pd.Categorical(np.where(np.arange(90) < 4, np.nan, CODES * 2 + (np.arange(90) > 75)))
    data.obs = data.obs.assign(
        n_genes=np.arange(90) + 0.5,
        batch=np.arange(90) % 2,
        leiden=fine.add_categories([99]),
        subclass=data.obs["cluster"],
        cell_class=np.where(CODES == 0, "Glia", "Neuron"),
        donor_class=np.array(["a", "b"])[np.arange(90) % 2],
    )
    path = saved(data, tmp_path)
    sizes = {str(int(key)): size for key, size in fine.value_counts().items()}
    found = read_groupings(path)
    assert (next(iter(found)), list(found)[-1], found["leiden"]) == ("cluster", "batch", sizes)
    assert "n_genes" not in found

    panel = ca.read_panel(path, groupby="leiden", tissue="CTX, HPF")
    assert dict(zip(panel.types, panel.cell_counts, strict=True)) == sizes
    np.testing.assert_allclose(panel.profiles, expected(COUNTS[4:], np.asarray(fine)[4:]))
    assert list(panel.taxonomy) == ["cell_class", "subclass"]
    assert panel.taxonomy["subclass"] == tuple(TYPES[int(name) // 2] for name in panel.types)
    assert (panel.tissue, panel.source.files) == (("CTX", "HPF"), {"panel": str(path)})
    notes = " ".join(panel.source.notes)
    assert "no leiden were left out (4)" in notes
    assert f"noisy profiles: 1 ({sizes['1']})" in notes
    assert ca.read_panel(path, **panel.source.options).hash == panel.hash
    assert list(ca.read_panel(path, groupby="leiden", taxonomy="cluster").taxonomy) == ["cluster"]
    for options, cause in [
        ({}, r"set groupby.*cluster \(3 groups\)"),
        ({"groupby": "Leiden"}, "Did you mean 'leiden'"),
        ({"groupby": "leiden", "taxonomy": ["batch"]}, "'batch' is not a coarser level"),
    ]:
        with pytest.raises(ca.InputError, match=cause):
            ca.read_panel(path, **options)


def test_ids_give_way_to_symbols_and_are_kept():
    data = annotated()
    data.var = pd.DataFrame({"feature_name": GENES}, [f"ENSMUSG{g:011}.2" for g in range(70)])
    panel = ca.read_panel(data, groupby="cluster")
    assert (list(panel.genes), panel.source.gene_ids["Gene7"]) == (GENES, ("ENSMUSG00000000007",))


def test_a_loom_of_cluster_means(tmp_path):
    path = loom(tmp_path, RATES * 5, None, ClusterName=[b"B", b"C", b"A"], NCells=[50.0, 4, 70])
    panel = ca.read_panel(path, groupby="ClusterName")
    assert (panel.types, panel.cell_counts) == (("A", "B", "C"), (70, 50, 4))
    np.testing.assert_allclose(panel.profiles, expected(RATES, np.array([1, 2, 0])))
    assert panel.source.notes[-1].endswith("C (4).")
    assert list(read_groupings(path))[:1] == ["ClusterName"]


def test_files_of_early_anndata(tmp_path):
    with h5py.File(tmp_path / "0.6.h5ad", "w") as file:
        file["obs"] = np.rec.fromarrays([np.array(NAMES, bytes), CODES], names="index,cluster")
        file["uns/cluster_categories"] = TYPES
        file["X"] = SCORES
        file["var"] = file["raw.var"] = np.rec.fromarrays([np.array(GENES, bytes)], names="index")
        for part in ("data", "indices", "indptr"):
            file[f"raw.X/{part}"] = getattr(sparse.csr_array(COUNTS), part)
        file["raw.X"].attrs.update(h5sparse_format="csr", h5sparse_shape=COUNTS.shape)
    with h5py.File(path := saved(annotated(), tmp_path), "r+") as file:
        del file["obs/cluster"]
        file["obs/cluster"], file["obs/__categories/cluster"] = CODES, TYPES
        file["obs/cluster"].attrs["categories"] = file["obs/__categories/cluster"].ref
    for old in (tmp_path / "0.6.h5ad", path):
        panel = ca.read_panel(old, groupby="cluster")
        assert list(panel.types) == TYPES
        np.testing.assert_allclose(panel.profiles, expected())


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("cell,total_umi,Gad1,Sst\na,90,1,2\nb,80,3,4\n", "ab"),
        ("gene;a;b\nGad1;1;3\nSst;2;4\n", "ab"),
        ('"c1" "c2"\n"Gad1" 1 3\n"Sst" 2 4\n', ["c1", "c2"]),
        (",Gad1,Sst\nAAACCTGAGA-1,1,2\nAAACCTGAGC-1,3,4\n", ["AAACCTGAGA-1", "AAACCTGAGC-1"]),
        ("Gad1,Sst\n1,2\n3,4\n", "01"),
        ("cell,Gad1,Sst\n,-,-\n7,1,2\n9,3,4\n", "79"),
    ],
)
def test_cells_in_rows_or_columns(tmp_path, text, names):
    (tmp_path / "cells.txt").write_text(text)
    cells = ca.read_cells(tmp_path / "cells.txt")
    assert (cells.names, cells.genes) == (tuple(names), ("Gad1", "Sst"))
    assert cells.rows(slice(None)).toarray().tolist() == [[1, 2], [3, 4]]
    assert not is_cell_file(tmp_path / "cells.txt")


def test_an_unclear_table_is_not_guessed_at(tmp_path):
    (tmp_path / "cells.csv").write_text(",a,b\nGad1,1,3\nSst,2,4\n")
    with pytest.raises(ca.InputError, match="unclear whether the genes"):
        ca.read_cells(tmp_path / "cells.csv")
    assert ca.read_cells(tmp_path / "cells.csv", genes_in="rows").names == ("a", "b")


def test_damaged_and_changed_files_are_named(tmp_path):
    path = saved(annotated(sparse.csr_matrix(COUNTS)), tmp_path)
    cells, whole = ca.read_cells(path), path.read_bytes()
    with h5py.File(path, "r+") as file:
        file["X/indices"][-1] = 70
    with pytest.raises(ca.InputError, match="has changed"):
        cells.totals()
    h5py.File(tmp_path / "other.h5", "w").close()
    for content, cause in [
        (path.read_bytes(), "points outside"),
        (whole[: len(whole) // 2], "is truncated"),
        (b"<html>Not found</html>", "is not HDF5"),
        ((tmp_path / "other.h5").read_bytes(), "neither .h5ad nor loom"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ca.InputError, match=f"é.h5ad.*{cause}"):
            ca.read_panel(path, groupby="cluster")
    with pytest.raises(ca.InputError, match="does not exist"):
        read_groupings(tmp_path / "absent.loom")


def test_reading_can_be_cancelled_and_does_not_depend_on_threads():
    data = annotated(LOGS)
    panels = [ca.read_panel(data, groupby="cluster", runner=ca.Runner(threads=n)) for n in (1, 5)]
    assert panels[0].hash == panels[1].hash
    runner = ca.Runner(progress=lambda step: step.done == 3 and runner.cancel())
    with pytest.raises(ca.Cancelled):
        ca.read_panel(data, groupby="cluster", runner=runner)


class TestRealFiles:
    @pytest.fixture(autouse=True)
    def _several_blocks(self):
        """These are read as users' files are."""

    def test_every_file_opens(self, reference):
        shapes = {}
        for path in sorted((reference / "cells").iterdir()):
            groupby = next(iter(read_groupings(path)))
            shapes[groupby] = ca.read_panel(path, groupby=groupby).profiles.shape
        assert shapes == {"Clusters": (16, 158), "leiden": (5, 1999), "level1class": (7, 200)}
        fly = ca.read_cells(reference / "cell_mapping/drosophila/counts.csv.gz")
        assert (len(fly), len(fly.genes), fly.annotations["total_umi"].iloc[0]) == (
            1297,
            84,
            109286,
        )

    def test_the_classes_of_subclasses_are_found(self, reference):
        path = reference / "cells/zeisel2015_3005cells_200genes.h5ad"
        panel = ca.read_panel(path, groupby="level2class")
        classes = dict(zip(panel.types, panel.taxonomy["level1class"], strict=True))
        assert (classes["Int1"], classes["(none)"]) == ("interneurons", "(none)")

    def test_counts_logs_and_z_scores_agree(self, reference, tmp_path):
        path = reference / "cells/zeisel2015_3005cells_200genes.h5ad"
        data, truth = anndata.read_h5ad(path), ca.read_panel(path, groupby="level1class").profiles
        counts = data.X.toarray()
        logs = data.copy()
        logs.X = np.log1p(counts / counts.sum(axis=1, keepdims=True).clip(1) * 1e4)
        from_logs = ca.read_panel(saved(logs, tmp_path), groupby="level1class").profiles
        assert np.corrcoef(truth.ravel(), from_logs.ravel())[0, 1] > 0.98
        logs.X, logs.raw = (logs.X - logs.X.mean(axis=0)) / logs.X.std(axis=0), data
        from_raw = ca.read_panel(saved(logs, tmp_path), groupby="level1class").profiles
        np.testing.assert_array_equal(from_raw, truth)
