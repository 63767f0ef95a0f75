import csv
import gzip
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import REGIONS, TYPES
from hypothesis import given
from hypothesis import strategies as st

import cytoatlas as ca
from cytoatlas.io.genes import read_gene_list, read_genes
from cytoatlas.io.regions import read_origins, read_regions

FORMS = {
    "tabs": lambda t: t.to_csv(sep="\t"),
    "semicolons and decimal commas": lambda t: t.to_csv(sep=";", decimal=","),
    "quoted decimal commas": lambda t: t.to_csv(decimal=","),
    "Windows": lambda t: "\ufeff" + t.to_csv(lineterminator="\r\n"),
    "title": lambda t: "Table S1. Means, by type\n\n" + t.to_csv(),
    "padded title and rows": lambda t: "Table S1,,,\n,,,\n" + t.to_csv() + ",,,\n\n",
    "comments": lambda t: "# made in 2024, by us, for you, today\n" + t.to_csv() + "# end\n",
    "footnote and total": lambda t: t.to_csv() + "Total,1,2,3\nSource: our lab\n",
    "no corner": lambda t: t.rename_axis(None).to_csv(),
    "R's write.table": lambda t: t.to_csv(sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC),
    "row numbers": lambda t: t.reset_index().to_csv(),
    "ids": lambda t: t.assign(entrez_id=range(60), description="a gene").to_csv(),
    "R's row numbers": lambda t: t.reset_index().rename_axis("X").to_csv(),
    "cells per type": lambda t: t.T.assign(n_cells=[900, 40, 7]).to_csv(),
    "descriptions with semicolons": lambda t: t.assign(about="x [Source:MGI;Acc:1]").to_csv(),
    "genes last": lambda t: t.assign(Symbol=t.index).to_csv(index=False),
    "units": lambda t: t.to_csv().replace("\n", "\n-,log,log,log\n", 1),
    "classes above": lambda t: "class,Neuron,Neuron,Glia\n" + t.to_csv(),
    "transposed": lambda t: t.T.to_csv(),
    "transposed with its corner": lambda t: t.T.to_csv(index_label="gene"),
    "spaces": lambda t: t.to_csv().replace(",", " , "),
    "trailing separators": lambda t: t.to_csv(lineterminator=",\n"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_a_panel_reads_the_same_however_it_was_saved(phantom, form, compress):
    phantom.paths["panel"].write_bytes(compress(FORMS[form](phantom.table).encode()))
    panel = phantom.panel()
    assert (list(panel.types), list(panel.genes)) == (TYPES, phantom.genes)
    np.testing.assert_array_equal(panel.profiles, phantom.profiles)


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
@pytest.mark.parametrize("turn", [pd.DataFrame.copy, pd.DataFrame.transpose])
def test_a_workbook_or_a_frame_gives_the_same_panel(phantom, engine, turn):
    path, table = phantom.folder / "panel.xlsx", turn(phantom.table)
    with pd.ExcelWriter(path, engine) as book:
        pd.DataFrame(["See the next sheet"]).to_excel(book, sheet_name="About")
        pd.DataFrame(columns=["Table S1"]).to_excel(book, sheet_name="Means", index=False)
        table.to_excel(book, sheet_name="Means", startrow=2, startcol=1)
        if engine == "openpyxl":  # an empty cell that has a format is no part of the table
            book.sheets["Means"]["XFD1000000"].number_format = "0.0"
    for source in (path, table, table.reset_index()):
        assert ca.read_panel(source, scale="log").hash == phantom.panel().hash


def test_workbooks_that_cannot_be_read_say_why(phantom):
    path = phantom.folder / "panel.xlsx"
    with pd.ExcelWriter(path) as book:
        for name in ("Means", "Medians"):
            phantom.table.to_excel(book, sheet_name=name)
    with zipfile.ZipFile(phantom.folder / "other.zip", "w") as archive:
        archive.writestr("panel.csv", "")
    for content, cause in [
        (path.read_bytes(), "several sheets.*Means, Medians"),
        (path.read_bytes()[:3000], "is damaged"),
        ((phantom.folder / "other.zip").read_bytes(), "not an .xlsx workbook"),
        (b"\xd0\xcf\x11\xe0" * 9, "old Excel file"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ca.InputError, match=f"panel.xlsx.*{cause}"):
            ca.read_panel(path)


def test_cells_per_type_and_means_of_logs_are_noted():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(-2, 2, (3, 1, 2000)), (3, 30, 2000))
    logs = np.log1p(counts / counts.sum(axis=2, keepdims=True) * 3000)
    for cells, doubted in ((logs, True), (counts, False), (counts / 20, False)):
        table = pd.DataFrame(cells.mean(axis=1), TYPES).add_prefix("G").assign(n_cells=[30, 9, 30])
        panel = ca.read_panel(table)
        assert ("means of each cell's logarithm" in panel.source.notes[0]) == doubted
    assert panel.cell_counts == (30, 9, 30)
    assert panel.source.notes[-1].endswith("Right back (9).")


def test_levels_come_from_a_table_a_frame_or_a_mapping(phantom):
    levels = pd.DataFrame({"class": ["Neuron", "Neuron", None, "Glia"]}, [*TYPES, "Other"])[::-1]
    (path := phantom.folder / "levels.csv").write_text("Our types\n" + levels.to_csv(sep=";"))
    for taxonomy in (path, str(path), levels, levels.reset_index(), levels.to_dict()):
        panel = ca.read_panel(phantom.table, scale="log", taxonomy=taxonomy, tissue=[315, "CB"])
        assert panel.taxonomy == {"class": ("Neuron", "Neuron", "Everywhere")}
        assert panel.tissue == (315, "CB")
        options = json.loads(json.dumps(panel.source.options))
        assert ca.read_panel(phantom.table, **options).taxonomy == panel.taxonomy
    made = ca.Panel.from_matrix(phantom.profiles, TYPES, phantom.genes, taxonomy=levels, tissue=8)
    assert (made.taxonomy, made.tissue) == (panel.taxonomy, (8,))
    with pytest.raises(ca.InputError, match="no row for 1 of the types: Left front"):
        ca.read_panel(phantom.table, scale="log", taxonomy=levels[:-1])


NAMES = [
    "L5/6 NP",
    "$a^",
    "<i>x</i>",
    "=1+1",
    "../x",
    "a, b",
    'say "x"',
    "é",
    "0",
    "1",
    "NA",
    "a;b",
]


@given(st.lists(st.sampled_from(NAMES), min_size=1, unique=True), st.sampled_from(",;\t"))
def test_odd_type_names_are_kept(tmp_path_factory, types, separator):
    path = tmp_path_factory.mktemp("names") / "panel.csv"
    values = np.random.default_rng(0).uniform(0, 9, (20, len(types)))
    pd.DataFrame(values, [f"G{g}" for g in range(20)], types).to_csv(path, sep=separator)
    panel = ca.read_panel(path, scale="log")
    assert list(panel.types) == types
    np.testing.assert_array_equal(panel.profiles, values.T)


def test_a_first_gene_with_no_values_is_not_taken_for_the_header(tmp_path):
    (tmp_path / "p.csv").write_text(
        "gene,Pyr,Pyr,Ast\nG0,NA,n/a,-\n" + "G1,1,2,3\nG2,1,2,3\nG3,1,2,3\n"
    )
    assert ca.read_panel(tmp_path / "p.csv").types == ("Pyr", "Pyr (2)", "Ast")


def test_a_column_that_alone_would_turn_logs_into_counts_is_named(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).uniform(4, 12, (300, 3)), columns=list("ABC"))
    table.rename("G{}".format).assign(position=range(300)).to_csv(tmp_path / "p.csv")
    with pytest.raises(ca.InputError, match=r"looks like logarithms, but .* 'position'"):
        ca.read_panel(tmp_path / "p.csv")


@pytest.mark.parametrize("name", ["~$panel.csv", "x" * 300])
def test_odd_paths_get_a_message(name):
    with pytest.raises(ca.InputError, match=r"does not exist|cannot be read"):
        ca.read_panel(name)


def test_more_types_than_genes(tmp_path):
    index = pd.Index([f"Gene{g}" for g in range(60)], name="gene")
    table = pd.DataFrame(np.ones((60, 90)), index, [f"cluster {t}" for t in range(90)])
    for saved in (table, table.T):
        saved.to_csv(tmp_path / "p.csv")
        assert ca.read_panel(tmp_path / "p.csv").genes == tuple(index)


def test_a_wrong_orientation_is_named_at_the_match(phantom):
    panel = ca.read_panel(phantom.paths["panel"], scale="log", genes_in="columns")
    with pytest.raises(ca.InputError, match="types look like genes"):
        ca.fit(phantom.atlas(), panel)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"gene,A,B\nx,1,2\ny,high,3\nz,1,1\n", "line 3, column 'A': 'high' is text"),
        (b"gene,A,B\nx,low,2\ny,1,3\nz,1,1\n", "line 2, column 'A': 'low' is text"),
        (b"gene,A,B\nx,1,2\ny,1_0,3\n", "'1_0' is text"),
        (b"gene,A,B\nx,1,2\ny,1,-Inf\n", "line 3, column 'B': '-Inf' is infinite"),
        (b"gene,A,B\nx,1,2\ny,1,1e999\n", "is infinite"),
        (b"gene,A,B\nx,1,2\ny,1,3\nz,1", "line 4 has 2 cells.*truncated"),
        (b"gene,A,B\nx,1,2\ny,1,3\nz,1,2,3\n", "line 4 has 4 cells"),
        (gzip.compress(b"gene,A,B\nx,1,2\n" * 50)[:-12], "is truncated"),
        (b"gene;A;B\nx;1,234;2\ny;7;3\n", "'1,234' is ambiguous"),
        (b"gene;A;B\nx;1.234;0,5\ny;7;3\n", "ambiguous"),
        (b"gene;A;B\nx;1.861;250\ny;7;3\n", "'1.861' is ambiguous"),
        (b"A,B\n0.125,2\n1.625,3\n", "has no column of names"),
        (b"x,1.25,2.5\ny,1,3\nz,1,1\n", "has no header"),
        (b"gene,A,,B\nx,1,2,3\ny,1,3,4\n", "column 3 has values but no name"),
        (b"x,452,430\ny,1,3\nz,1,1\n", "has no header"),
        (b"id,A,B\nx,low,high\n" + b"y,1,3\n" * 9, "'low' is text"),
        (b"gene,A,B\n" + b"x,1,n.d.\n" * 100 + b"y,1,3\n" * 100, "'B' starts with text"),
        (b'gene,A,B\nx,1,2\n"y y,1,3\nz,1,1\n', "line 3: a quote is not closed"),
        (b"gene,A,B\n", "no values"),
        (b"", "is empty"),
        (b"gene,\xe9,B\nx,1,2\n", "not UTF-8"),
    ],
)
def test_a_bad_panel_is_refused_by_its_cause(tmp_path, text, cause):
    (tmp_path / "bad.csv").write_bytes(text)
    with pytest.raises(ca.InputError, match=f"bad.csv.*{cause}"):
        ca.read_panel(tmp_path / "bad.csv", scale="log")


@pytest.mark.parametrize(
    "text",
    [
        "Gad1\nNan\n\nSst\n",
        "Gad1, Nan, Sst",
        "Gad1\nNan\nSst\nTotal,3\n",
        "symbol,images\n,-\nGad1,1\nNan,2\nSst,1\nTotal,4\nSource: the lab\n",
        "Genes of the atlas\n\nGene Symbol\nGad1\nNan\nSst",
        "entrez_id;SYMBOL\n1;Gad1\n2; Nan\n;\n3;Sst\n",
        '"x"\n"1" "Gad1"\n"2" "Nan"\n"3" "Sst"\n',
        ",0\n0,Gad1\n1,Nan\n2,Sst\n",
    ],
)
def test_gene_lists(tmp_path, text):
    (tmp_path / "genes.txt").write_text(text)
    assert read_genes(tmp_path / "genes.txt") == ["Gad1", "Nan", "Sst"]


def test_a_gene_list_has_ids(tmp_path):
    (tmp_path / "genes.csv").write_text(
        "id,gene_id,symbol,entrez_id,ensembl_id\n"
        "479,14191,Gad1,14415.0,ENSMUSG00000070880.10\n480,14191,Gad1,14415,\n481,5,Sst,0,NA\n"
    )
    symbols, ids = read_gene_list(tmp_path / "genes.csv")
    assert (symbols, ids) == (["Gad1", "Gad1", "Sst"], {"Gad1": ("14415", "ENSMUSG00000070880")})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("symbol,id\nGad1,1\n,2\n", "line 3: the gene's symbol is empty"),
        ("a,b\nc,d\n", "none is titled"),
    ],
)
def test_a_bad_gene_list(tmp_path, text, cause):
    (tmp_path / "genes.csv").write_text(text)
    with pytest.raises(ca.InputError, match=f"genes.csv.*{cause}"):
        read_genes(tmp_path / "genes.csv")


@pytest.mark.parametrize(
    "text",
    [
        "Our regions\n\n" + REGIONS.replace(",", ";").replace("parent_id", "Parent ID"),
        REGIONS.replace(",997\n", ",997.0\n").replace("brain,\n", "brain,NA\n"),
        REGIONS.replace(",997\n", ",root\n") + "\nSource: the lab\n",
    ],
)
def test_region_tables(phantom, text):
    clean = dict(read_regions(phantom.paths["regions"]))
    phantom.paths["regions"].write_text(text)
    assert dict(read_regions(phantom.paths["regions"])) == clean
    assert clean[12].parent_id == 11


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (REGIONS.replace("12,", "twelve,"), "line 5: 'twelve' is not a region id"),
        (REGIONS.replace("614454277", "6.14E+08"), "is not a region id"),
        (REGIONS.replace("12,", "11,"), "id 11 is given to two"),
        (REGIONS.replace("id,a", "number,a"), "needs a header that names id"),
    ],
)
def test_a_bad_region_table(tmp_path, text, cause):
    (tmp_path / "regions.csv").write_text(text)
    with pytest.raises(ca.InputError, match=f"regions.csv.*{cause}"):
        read_regions(tmp_path / "regions.csv")


def test_origins(tmp_path):
    (tmp_path / "o.tsv").write_text("Cell type\tRegion\nPurkinje cells\tCB\nGlia\t\n")
    assert read_origins(tmp_path / "o.tsv") == {"Purkinje cells": "CB"}


def test_allens_own_table(reference):
    regions = read_regions(reference / "allen/allen_structure_tree.csv")
    assert (len(regions), regions.root.acronym, max(regions)) == (1327, "root", 614454277)
    assert regions.find("CM").id != regions.find("cm").id
