import pickle
import tracemalloc

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import cytoatlas as ca
from cytoatlas.genemodels.formula import parse_formula


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("cell_typ", "no column 'cell_typ'. Try cell_type"),
        ("s(t, by=lineage)", "no column 'lineage'"),
        ("s(t", "malformed"),
        ("batch + + * t", "malformed"),
        ("batch t", "malformed"),
        ("", "empty"),
        ("__import__('os')", r"__import__\(\) is not allowed"),
        ("s(t, k=__import__('os').getpid())", "not allowed"),
        ("{t}", "no meaning"),
        ("I(t.__class__)", "no column"),
        ("log(t, 2)", "more than arithmetic"),
        ("(t + x + y)^99", "limits"),
        ("s(t, bs='tp')", "bs must be"),
        ("s(t, fx=1)", "not fx"),
        ("s(t, k=2.5)", "whole number"),
        ("s(t):batch", "by=group"),
        ("s(few)", "k = 10, but only 4 distinct"),
        ("s(cell_type)", "has to hold numbers"),
        ("gappy", "gappy is missing for 1 of 600 cells: cell7"),
        ("offset(log(few))", "not finite where few is 0"),
        ("cell_type + donor", "donor is fully confounded with cell_type"),
        ("t + same", "same is the same in every cell"),
        ("barcode + t", "barcode has 600 levels"),
    ],
)
def test_a_bad_formula_names_its_fault(formula, message, counts, cells):
    table = cells.assign(few=np.arange(600) % 4, same=0.1, barcode=cells.index)
    table = table.assign(donor=cells["cell_type"] == "a", gappy=cells["t"].drop("cell7"))
    with pytest.raises(ca.InputError, match=message):
        ca.fit_gene_models(counts, table, formula)


@given(st.lists(st.sampled_from([*"+-*:/^(),=~`'. 01", "s(", "log(", "t", "k", "by", "if"])))
def test_any_text_is_a_formula_or_an_input_error(words):
    try:
        formula = parse_formula("".join(words))
    except ca.InputError:
        return
    assert formula.terms or formula.smooths


def test_bad_data_and_options_name_their_fault(counts, cells):
    gapped = counts.astype(float)
    gapped.iloc[5, 1] = np.nan
    halves = sparse.csr_array(([1, 1.5], ([0, 4], [0, 2])), (600, 3))
    for y, table, options, message in [
        (counts + 0.5, cells, {}, r"Gad1 in cell cell0 is \d+.5, but the nb family needs counts"),
        (halves, cells, {}, "2 in cell 4 is 1.5"),
        (-counts, cells, {"family": "poisson"}, "non-negative integers"),
        (gapped, cells, {"family": "gaussian"}, "Sst in cell cell5 is nan"),
        (counts, cells, {"family": "binomial"}, "only 0 and 1"),
        (counts.assign(name="x"), cells, {}, "not numbers: name"),
        (counts, cells[1:], {}, "no row for 1 of the 600 cells: cell0"),
        (counts.to_numpy().T, cells, {}, "3 rows and the covariates 600"),
        ("cells.h5ad", cells, {}, "ca.read_cells"),
        (counts, cells, {"family": "gamma"}, "family must be"),
        (counts, cells, {"family": "poisson", "sigma": "t"}, "has no sigma"),
        (counts, cells, {"criterion": "gcv"}, "gcv"),
        (counts, cells, {"knots": [0, 1]}, "needs 10 distinct knots"),
        (counts, cells, {"knots": {"x": [0, 1]}}, "fit no s"),
        (counts, cells, {"genes": ["Gad2"]}, "Try Gad1"),
    ]:
        with pytest.raises(ca.InputError, match=message):
            ca.fit_gene_models(y, table, "s(t)", **options)


def test_spellings_of_one_model_agree(counts, cells):
    table = cells.assign(**{"class": cells["cell_type"], "orig.ident": cells["batch"] == "one"})
    table = table.assign(**{"t (h)": cells["t"], "code": pd.factorize(cells["cell_type"])[0]})
    for first, *others in [
        ("s(t)", "gene ~ s(`t (h)`)", "\u201cs(t, k = 10L, bs = \u2018cr\u2019)\u201d", "t + s(t)"),
        ("cell_type * batch", "class:orig.ident", "(factor(code) + batch)^2", "0 + class / batch"),
        ("t + I(t^2)", "t + I(t * t) + 1"),
    ]:
        expected = ca.fit_gene_models(counts, table, first).mean
        for formula in others:
            np.testing.assert_allclose(
                ca.fit_gene_models(counts, table, formula).mean, expected, 1e-3
            )


def test_every_container_gives_the_same_fit(counts, cells):
    formula, before = "cell_type + s(t) + offset(log(total_counts + 1))", counts.copy()
    expected = ca.fit_gene_models(counts, cells, formula).mean
    data = anndata.AnnData(np.log1p(counts), cells, layers={"counts": sparse.csc_array(counts)})
    for y, table in [
        (data, None),
        (ca.read_cells(data), None),
        (counts, cells[::-1]),
        (counts, cells.reset_index(drop=True).convert_dtypes()),
        (counts.astype(pd.SparseDtype(int, 0)), cells),
        (sparse.coo_array(counts), cells.to_dict("list")),
    ]:
        np.testing.assert_allclose(ca.fit_gene_models(y, table, formula).mean, expected, 1e-9)
    one = ca.fit_gene_models(counts, cells, formula, genes="sst").mean
    np.testing.assert_allclose(one["Sst"], expected["Sst"], 1e-6)
    pd.testing.assert_frame_equal(counts, before)


def test_knots_can_be_given_in_many_shapes(counts, cells):
    def fit(knots):
        return ca.fit_gene_models(counts, cells, "s(x, y, k=12)", knots=knots).loglik

    chosen = cells[["x", "y"]][:40]
    expected = fit(cells[:40])
    for knots in (chosen.to_numpy(), chosen.to_dict("list"), np.arange(40), {("x", "y"): chosen}):
        np.testing.assert_allclose(fit(knots), expected)
    assert not np.allclose(fit(None), expected, rtol=1e-9)


def test_a_gene_without_a_fit_does_not_stop_the_rest(counts, cells):
    in_b = counts["Vip"] * (cells["cell_type"] == "b")
    y = counts.assign(none=0, once=np.arange(600) == 3, same=2, in_b=in_b)
    models = ca.fit_gene_models(y, cells, "cell_type", "gaussian", sigma="cell_type")
    assert list(models.status[:6]) == ["ok"] * 3 + ["too few values"] * 2 + ["constant"]
    assert models.status["in_b"] in ("failed", "not converged")  # sigma is 0 in two types
    assert models.mean["none"].isna().all()
    assert models.predict(cells[:1]).se["once"].isna().all()
    assert not models.simulate()["none"].any()
    marker = ca.fit_gene_models(y, cells, "cell_type")
    assert marker.status["in_b"] == "ok"
    np.testing.assert_allclose(
        marker.mean["in_b"], in_b.groupby(cells["cell_type"]).transform("mean"), 1e-6, 1e-6
    )


def test_threads_and_pickling_change_nothing_and_cancel_stops(counts, cells):
    class Pickling(ca.Runner):
        def spread(self, stage, work, chunks, identity):
            return self.map(stage, pickle.loads(pickle.dumps(work)), chunks)

    many = np.tile(counts, 20)
    one, two = (
        ca.fit_gene_models(many, cells, "s(t)", runner=runner)
        for runner in (ca.Runner(threads=1), Pickling(threads=3))
    )
    np.testing.assert_array_equal(one.mean, two.mean)
    assert one.hash == two.hash != ca.fit_gene_models(many, cells, "s(x)").hash
    runner = ca.Runner(progress=lambda at: at.stage == "Fitting genes" and runner.cancel())
    with pytest.raises(ca.Cancelled):
        ca.fit_gene_models(many, cells, "s(t)", runner=runner)


def test_memory_does_not_follow_cells_times_genes():
    n_cells, n_genes, random = 20_000, 500, np.random.default_rng(0)
    counts = sparse.random_array((n_cells, n_genes), density=0.01, rng=random, format="csr")
    table = pd.DataFrame({"t": random.random(n_cells)})
    ca.fit_gene_models(counts[:, :1], table, "s(t)", "gaussian")
    tracemalloc.start()
    ca.fit_gene_models(counts, table, "s(t)", "gaussian", runner=ca.Runner(threads=1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n_cells * n_genes * 4


def test_genes_are_chosen_by_mask_and_numbers_are_names_first(counts, cells):
    mask = pd.Series([False, True, True], counts.columns)
    for genes in (mask, mask[::-1], mask.to_numpy(), mask.tolist(), [1, 2]):
        assert sorted(ca.fit_gene_models(counts, cells, genes=genes).genes) == ["Sst", "Vip"]
    entrez = counts.set_axis([2, 0, 14415], axis=1)
    models = ca.fit_gene_models(entrez, cells, "batch", genes=[2, 0])
    np.testing.assert_array_equal(models.observed(0)["0"], counts["Sst"])
    dots = ca.plot.gene_model(models, "2").axes[0].collections[0].get_offsets()[:, 1]
    assert dots.sum() == counts["Gad1"].sum()
    for genes, message in [([1], "no gene 1"), ([True], "1 values"), ([False] * 3, "all false")]:
        with pytest.raises(ca.InputError, match=message):
            ca.fit_gene_models(entrez, cells, genes=genes)


def test_log1p_is_taken_once(counts, cells):
    data = anndata.AnnData(np.log1p(counts), cells, uns={"log1p": {}}, layers={"counts": counts})
    for log1p in (True, False):
        models = ca.fit_gene_models(data, family="gaussian", log1p=log1p)
        np.testing.assert_allclose(models.observed(), np.log1p(counts))
    del data.layers["counts"]
    with pytest.raises(ca.InputError, match="logarithms already"):
        ca.fit_gene_models(data, family="gaussian", log1p=True)


@pytest.mark.parametrize(
    ("mean", "zero"),
    [
        ("t + offset(log(library))", "t"),
        ("offset(log(library)) + 0 + batch + offset(x) + `offset(`", "0 + batch + `offset(`"),
        ("offset((x))", "1"),
    ],
)
def test_the_zero_formula_shows_no_offset(mean, zero, counts, cells):
    table = cells.assign(**{"offset(": cells["y"]})
    assert ca.fit_gene_models(counts, table, mean, "zip", genes=0).formulas["zero"] == zero
