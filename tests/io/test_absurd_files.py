"""Small files that claim to be huge are refused by a process that has little memory."""

import gzip
import json
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest
import xlsxwriter

READER = """
import json, resource, sys
import cytoatlas as ca, cytoatlas.io.cell_files, cytoatlas.io.cell_panel, python_calamine
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (400 << 20),) * 2)
messages = {}
for path in sys.argv[1:]:
    try:
        ca.read_panel(path, groupby="cluster")
    except ca.InputError as error:
        messages[path] = str(error)
print(json.dumps(messages))
"""


def h5ad(path, key, **dataset):
    with h5py.File(path, "w") as file:
        file["obs/_index"], file["obs/cluster"], file["var/_index"] = ["a", "b"], [0, 1], ["G"]
        file["obs"].attrs.update({"_index": "_index", "column-order": ["cluster"]})
        file["var"].attrs["_index"] = "_index"
        file["X/data"], file["X/indices"], file["X/indptr"] = [1.0, 2], [0, 0], [0, 1, 2]
        file["X"].attrs.update({"encoding-type": "csr_matrix", "shape": (2, 1)})
        if key is None:
            file["X"].attrs.update(dataset)
        else:
            del file[key]
            if "link" in dataset:
                file[key] = dataset["link"]
            else:
                file.create_dataset(key, **dataset)


def loom(path, **matrix):
    with h5py.File(path, "w") as file:
        file.create_dataset("matrix", dtype="f4", **matrix)
        file["row_attrs/Gene"], file["col_attrs/cluster"] = ["G"], ["a"]


def xlsx(path, part, old, new, padding=0):
    pd.DataFrame({"gene": ["Gad1"], "A": [1]}).to_excel(path, index=False, engine="xlsxwriter")
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts[part]
    parts[part] = parts[part].replace(old, new)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
        archive.getinfo(part).file_size += padding


def long_text(path):
    with xlsxwriter.Workbook(path) as book:
        sheet, text = book.add_worksheet(), "x" * 32_000
        for row in range(40_000):
            sheet.write_string(row, 0, text)


IN_ORDER = b'<row r="1000000">' + b"<c><v>1</v></c>" * 16_000 + b"</row>"
SHEET, STRINGS = "xl/worksheets/sheet1.xml", "xl/sharedStrings.xml"
PACKED = {"chunks": True, "compression": "gzip"}
CASES = {
    "shape.h5ad": (lambda p: h5ad(p, None, shape=(10**12, 10**9)), "the limits are"),
    "dense.h5ad": (lambda p: h5ad(p, "X", shape=(10**7, 10**5), dtype="f4", **PACKED), "claims"),
    "names.h5ad": (lambda p: h5ad(p, "obs/_index", shape=10**10, dtype="S9", **PACKED), "claims"),
    "wide.h5ad": (lambda p: h5ad(p, "var/_index", shape=1, dtype=f"S{2**30}"), "claims"),
    "starts.h5ad": (lambda p: h5ad(p, "X/indptr", data=[0, 1, 10**12]), "do not fit"),
    "chunk.h5ad": (
        lambda p: h5ad(p, "X/data", shape=2, maxshape=(None,), dtype="f4", chunks=(10**9,)),
        "too large chunks",
    ),
    "link.h5ad": (lambda p: h5ad(p, "X", link=h5py.ExternalLink("shape.h5ad", "X")), "elsewhere"),
    "empty.loom": (lambda p: loom(p, shape=(10**5, 10**7), **PACKED), "claims"),
    "genes.loom": (lambda p: loom(p, data=np.zeros((600_000, 1)), **PACKED), "the limits are"),
    "bomb.xlsx": (lambda p: xlsx(p, SHEET, b"A1", b"A1", padding=2**31), "may unpack to"),
    "corner.xlsx": (lambda p: xlsx(p, SHEET, b'r="B2"', b'r="XFD1048576"'), "stray cells"),
    "order.xlsx": (
        lambda p: xlsx(p, SHEET, b"</sheetData>", IN_ORDER + b"</sheetData>"),
        "stray cells",
    ),
    "text.xlsx": (long_text, "1 GB of text"),
    "wide.csv": (lambda p: p.write_text("1," * 10**6), "too wide"),
    "bomb.csv": (lambda p: p.write_bytes(gzip.compress(b" " * 10**5 + b"\n") * 999), "unpacks to"),
    "strings.xlsx": (
        lambda p: xlsx(p, STRINGS, b'uniqueCount="3"', b'uniqueCount="9000000000"'),
        "too large",
    ),
}


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
def test_absurd_files_are_refused_under_a_cap_on_memory(tmp_path):
    for name, (write, _) in CASES.items():
        write(tmp_path / name)
    command = [sys.executable, "-c", READER, *CASES]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    messages = json.loads(done.stdout)
    for name, (_, cause) in CASES.items():
        assert messages[name].startswith(name)
        assert cause in messages[name]
