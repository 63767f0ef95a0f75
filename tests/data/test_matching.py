import datetime as dt
import gzip
import json
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cytoatlas as ca
from cytoatlas.data.genes import GeneMatch, match_sources, repeat_agreement

HEADER = "#tax_id\tGeneID\tSymbol\tLocusTag\tSynonyms\tdbXrefs\tchromosome\n"
GENES = [
    (1, "Asic2", "Accn1|BNC1"),
    (2, "Bnc1", "-"),
    (3, "Left", "Shared"),
    (4, "Right", "Shared"),
    (5, "Septin2", "Sept2|Nedd5"),
    (6, "Gad1", "Gad67|EP10"),
]


def ensembl(number):
    return f"ENSMUSG{number:011}"


def gene_info(path, genes):
    lines = [
        f"10090\t{n}\t{s}\t-\t{old}\tMGI:MGI:9|Ensembl:{ensembl(n)}\t1\n" for n, s, old in genes
    ]
    path.write_bytes(gzip.compress("".join([HEADER, *lines]).encode()))
    return ca.read_aliases(path)


@pytest.fixture(scope="module")
def aliases(tmp_path_factory):
    return gene_info(tmp_path_factory.mktemp("ncbi") / "gene_info.gz", GENES)


def atlas_of(genes, aliases=None):
    atlas = ca.Atlas.from_matrix(np.ones((1, len(genes))), genes, [[[1]]])
    ids = genes if isinstance(genes, dict) else {}
    return replace(atlas, source=replace(atlas.source, gene_ids=ids), aliases=aliases)


def match(ours, theirs, aliases=None):
    return match_sources(atlas_of(ours, aliases), atlas_of(theirs))


@pytest.mark.parametrize(
    ("ours", "theirs", "outcome"),
    [
        ({"Old": ["7"]}, {"Old": ["8"], "New": ["7"]}, ("New", "renamed", "id")),
        ({"Old": ["7"]}, ["7.0"], ("7.0", "renamed", "id")),
        ({"Old": [ensembl(7)]}, [ensembl(7) + ".4"], (ensembl(7) + ".4", "renamed", "id")),
        ({"Old": ["0"]}, {"New": ["0"]}, ("", "lost", "")),
        ({"Old": ["7"]}, {"A": ["7"], "B": ["7"]}, ("", "ambiguous", "")),
        ({"Old": ["7"]}, {"A": ["7"], "Old": ["7"]}, ("Old", "matched", "symbol")),
        ({"Same": ["7"]}, {"Same": ["8"]}, ("Same", "matched", "symbol")),
        (["Gad1"], ["gad1"], ("gad1", "matched", "case")),
        (["Sept2"], ["2-Sep", "3-Sep"], ("2-Sep", "renamed", "date")),
        (["Septin2"], ["Sep-02"], ("Sep-02", "renamed", "date")),
        (["05-Mar"], ["Marchf5"], ("Marchf5", "renamed", "date")),
        (["March1"], ["1-Mar"], ("", "ambiguous", "")),  # or Marc1
        (["Sept2"], ["9/2/2021"], ("9/2/2021", "renamed", "date")),
        (["Sept2"], ["02.09.21"], ("02.09.21", "renamed", "date")),
        (["Sept3"], ["9/3/2021"], ("", "ambiguous", "")),  # or March9
        (["0610007P14Rik"], ["X0610007P14Rik"], ("X0610007P14Rik", "renamed", "R")),
        (["Nkx2-1"], ["Nkx2.1", "Nkx2.2"], ("Nkx2.1", "renamed", "R")),
        ({"Old": ["7"]}, ["X7"], ("X7", "renamed", "R")),
    ],
)
def test_without_aliases(ours, theirs, outcome):
    assert tuple(match(ours, theirs).table().iloc[0, 1:]) == outcome


@pytest.mark.parametrize(
    ("ours", "theirs", "outcome"),
    [
        (["Accn1"], ["Asic2"], ("Asic2", "renamed", "alias")),
        (["Asic2"], ["ACCN1"], ("ACCN1", "renamed", "alias")),
        (["Gad67"], ["EP10"], ("EP10", "renamed", "alias")),
        (["Asic2"], ["Bnc1"], ("", "lost", "")),  # today's symbol of another gene
        (["Shared"], ["Left"], ("", "ambiguous", "")),
        (["Left"], ["Shared"], ("", "ambiguous", "")),
        (["Gad1"], ["Gad67", "EP10"], ("", "ambiguous", "")),
        (["Gad67", "Gad1"], ["Gad1"], ("", "ambiguous", "")),
        (["Gad67"], ["Gad1", "EP10"], ("Gad1", "renamed", "alias")),
        (["Gad1"], [ensembl(6)], (ensembl(6), "renamed", "alias")),
        ({"Old": ["6"]}, [ensembl(6)], (ensembl(6), "renamed", "id")),
        ({"Old": ["6"]}, ["Gad1"], ("Gad1", "renamed", "alias")),
        ({"Left": ["3"]}, {"Left": ["4"]}, ("", "lost", "")),  # the symbol has changed hands
        ({"Left": ["4"]}, ["Left", "Right"], ("Left", "matched", "symbol")),
    ],
)
def test_with_aliases(aliases, ours, theirs, outcome):
    assert (
        tuple(match(ours, theirs, aliases).table().set_index("gene").loc[next(iter(ours))])
        == outcome
    )


NAMES = ["Asic2", "Accn1", "BNC1", "Bnc1", "Left", "Right", "Shared", "Sept2", "2-Sep", "Nedd5"]
LISTS = st.lists(st.sampled_from([*NAMES, "asic2", "5", ensembl(1)]), min_size=1, unique=True)


@given(LISTS, LISTS)
def test_each_gene_has_one_outcome_whatever_the_order(aliases, ours, theirs):
    found = match(ours, theirs, aliases)
    assert sorted([*found.pairs, *found.ambiguous, *found.lost]) == sorted(ours)
    assert len(set(found.pairs.values())) == len(found.pairs)
    assert found.pairs == match(ours[::-1], theirs[::-1], aliases).pairs
    assert GeneMatch(**json.loads(json.dumps(asdict(found)))) == found


def test_human_genes_are_named_as_such(aliases):
    assert "may be human" in str(match(["Gad1", "Sst"], ["GAD1", "SST"]))
    assert "human" not in str(match(["Gad1", "Sst"], ["gad1", "Sst"]))
    assert "are human" in str(match(["Gad1"], {"GAD1": ["ENSG00000128683"]}))
    for theirs, table, cause in [
        (["ENSG00000128683.5"], None, "human Ensembl ids"),
        (["2571"], aliases, "may be human"),
        ([ensembl(6)], None, "give the atlas ids or aliases"),
    ]:
        with pytest.raises(ca.InputError, match=cause):
            match(["Gad1"], theirs, table)


def test_a_workbook_with_real_dates_and_ids(tmp_path):
    genes = [dt.datetime(2021, 9, 2), dt.date(2021, 3, 1), "New", "Sst"]
    table = pd.DataFrame({"gene": genes, "Entrez ID": [0, 0, 7, None], "A": [1, 2, 3, 4]})
    table.to_excel(tmp_path / "panel.xlsx", index=False)
    atlas = atlas_of({"Sept2": [], "Marc1": [], "Old": ["7"], "Sst": ["9"], "Th": []})
    found = match_sources(atlas, ca.read_panel(tmp_path / "panel.xlsx"))
    assert list(found.table()["status"]) == ["renamed", "renamed", "matched", "ambiguous", "lost"]


def test_aliases_from_other_tables_and_bad_ones(tmp_path):
    path = tmp_path / "aliases.csv"
    path.write_text('Ours\nSymbol;GeneID;Synonyms\n"Asic2";1.0;Accn1|BNC1\nX;0;Y\nTotal;;\n')
    assert match(["Accn1", "Y"], ["Asic2", "X"], ca.read_aliases(path)).pairs == {"Accn1": "Asic2"}
    for text, cause in [
        ("<html>Busy</html>", "needs a header that names GeneID"),
        (HEADER + "10090\t1\tAs", "line 2 is cut short"),
        (HEADER + "10090\t1\tA\t-\t-\t-\t1\n9606\t2\tA\t-\t-\t-\t1\n", "mixes species"),
    ]:
        path.write_text(text)
        with pytest.raises(ca.InputError, match=f"aliases.csv.*{cause}"):
            ca.read_aliases(path)


def test_repeats_agree_over_what_both_measured():
    values = np.random.default_rng(0).normal(size=(50, 6))
    values[:20, 0], values[40:, 2], values[:, 5] = np.nan, np.nan, 1
    r = pd.DataFrame(values).corr().to_numpy()
    mean = np.mean([r[0, 2], r[0, 3], r[2, 3]])
    assert repeat_agreement(values, list("abaacc")) == {"a": pytest.approx(mean)}


def test_the_symbols_of_2012_match_a_recent_panel(reference, real_paths, tmp_path):
    genes = pd.read_csv(real_paths["genes"])
    known = genes[["entrez_id", "symbol", "symbol_2012"]].itertuples(index=False)
    aliases, panel = gene_info(tmp_path / "info.gz", known), ca.read_panel(real_paths["panel"])
    old = list(genes["symbol_2012"])
    pairs = match_sources(atlas_of(old, aliases), panel).pairs
    assert len(match_sources(atlas_of(old), panel).pairs) < 60 < 180 <= len(pairs)
    today = genes.set_index("symbol_2012")["symbol"]
    assert all(theirs in (ours, today[ours]) for ours, theirs in pairs.items())


def test_listed_genes_go_by_any_name_and_aliases_stay_in_a_study(aliases, tmp_path):
    atlas = atlas_of(["Accn1", "Bnc1", "Gad1", "Sept2", "Left"], aliases)
    panel = ca.Panel.from_matrix([[1, 2, 3, 4]], ["a"], ["Asic2", "Bnc1", "Gad1", "Septin2"])
    listed = ["Nedd5", ensembl(2), "6", "Left", "Nothing"]
    fit = ca.fit(atlas, panel, method="paper", genes=listed, min_genes=1)
    assert fit.genes == ["Bnc1", "Gad1", "Sept2"]
    assert "less 2 that are not shared (Left, Nothing)" in fit.settings.selection
    ca.save(fit, tmp_path / "study")
    assert match_sources(ca.load(tmp_path / "study").fit.atlas, panel) == fit.match
