"""The compiled parser, which takes over in a long table, changes nothing but the speed."""

import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cytoatlas as ca
from cytoatlas.io import decimals, numbers


def parsed(text, count=1):
    values = np.empty(count)
    return values.tolist() if decimals.parse_line(text, ",", ".", values) else None


def test_numbers_are_rounded_as_python_rounds_them():
    rng = np.random.default_rng(0)
    values = (10 ** rng.uniform(-7, 12, 20_000) * rng.choice([-1, 1], 20_000)).tolist()
    for form in ("{!r}", "{:.17e}", "{:.3f}", "{:.5E}"):
        texts = list(map(form.format, values))
        assert parsed(",".join(texts), len(texts)) == list(map(float, texts))


@given(st.lists(st.text("0159.eE+-, _", max_size=6), min_size=20, max_size=20))
def test_whatever_it_accepts_is_a_number(texts):
    for text in texts:
        if (values := parsed(text)) is not None:
            assert values == [float(text)]


TABLE = pd.DataFrame(np.random.default_rng(0).lognormal(0, 3, (300, 3)), columns=list("ABC"))
TABLE = TABLE.rename("G{}".format).rename(index={"G200": 'a, "b"'}).rename_axis("gene")
TABLE.iloc[150] = [0, 1e-30, 5e22]


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(numbers, "MANY_VALUES", 30)

    def read(text):
        (tmp_path / "p.csv").write_text(text, newline="")
        return ca.read_panel(tmp_path / "p.csv", scale="log")

    return read


@pytest.mark.parametrize(
    "text",
    [
        TABLE.to_csv(lineterminator="\r\n") + ",,,\n# the, end, of, it\nTotal,1,2,3\nSource: us\n",
        TABLE.to_csv(sep=";", decimal=","),
        TABLE.to_csv(sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC),
        TABLE.reset_index().assign(about="x; y")[["gene", "about", *"ABC"]].to_csv(),
    ],
    ids=["footnotes", "decimal commas", "write.table", "remarks"],
)
def test_the_same_values(read, text, monkeypatch):
    calls, parse = [], decimals.parse_line
    monkeypatch.setattr(decimals, "parse_line", lambda *a: calls.append(parse(*a)) or calls[-1])
    panel = read(text)
    assert panel.genes == tuple(TABLE.index)
    np.testing.assert_array_equal(panel.profiles, TABLE.T)
    assert sum(calls) > 150


@pytest.mark.parametrize(
    ("row", "cause"),
    [("x,1,high,3", "column 'B'"), ("x,1,2", "has 3 cells"), ("x,1,2,3,4", "has 5 cells")],
)
def test_the_same_faults(read, row, cause):
    with pytest.raises(ca.InputError, match=f"line 302,? {cause}"):
        read(TABLE.to_csv() + row)
