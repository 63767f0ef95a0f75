import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import cytoatlas as ca
from cytoatlas.cli.app import app


def run(*arguments):
    return CliRunner().invoke(app, ["map-cells", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def cells(phantom):
    kinds = np.arange(12) % 2
    counts = np.random.default_rng(0).poisson(phantom.profiles[kinds] ** 2)
    table = pd.DataFrame(counts, pd.Index([f"={n}" for n in range(12)], name="cell"), phantom.genes)
    table.assign(cluster=np.array(["$left$", "right"])[kinds]).to_csv(phantom.folder / "cells.csv")
    return phantom.folder / "cells.csv"


def test_volumes_give_what_python_gives(phantom, cells, tmp_path):
    files = [f"--{role}={path}" for role, path in phantom.paths.items() if role != "panel"]
    files += ["--cells", cells, "--out", tmp_path / "study"]
    options = ["--method=symmetric", "--threshold=20", "--cutoff=gene1=3", "--strictness=1.5"]
    options += ["--rates", 0.01, 0.1, 0.2, "--min-voxels=3", "--seed=4", "--groupby=cluster"]
    result = run(*files, *options, "--figure", tmp_path / "cells.svg")
    expected = ca.map_cells(
        phantom.atlas(), ca.read_cells(cells), method="symmetric", threshold=20, strictness=1.5,
        cutoffs={"Gene1": 3}, rates=(0.01, 0.1, 0.2), min_voxels=3, seed=4,
    )  # fmt: skip
    assert expected.summary() in result.output
    assert ca.load(tmp_path / "study").cell_mapping.hash == expected.hash
    assert pd.read_csv(tmp_path / "study/cell_mapping.csv")["cell"][0] == "'=0"
    assert pd.read_csv(tmp_path / "study/cell_mapping_groups.csv")["cells"].tolist() == [6, 6]
    assert ">$left$<" in (tmp_path / "cells.svg").read_text()

    for by in ("region", "division", "confidence"):
        run(*files, f"--groupby={by}")
        assert pd.read_csv(tmp_path / "study/cell_mapping_groups.csv")["cells"].sum() == 12

    for extra, message in [
        (["--figure", tmp_path / "cells.svg"], "exists already"),
        (["--groupby=kind"], "no annotation 'kind'. Choose from: cluster"),
        (["--levels=1,2,3"], "three pairs"),
        (["--cutoff=3"], "written as Gad1=2.5"),
        (["--coordinates", cells], "needs its atlas"),
    ]:
        with pytest.raises(ca.InputError, match=message):
            run(*files, *extra)


def test_a_table_is_an_atlas_too(phantom, cells, tmp_path):
    table = pd.DataFrame(phantom.volumes[phantom.mask], columns=phantom.genes)
    table.assign(**dict(zip("xyz", np.argwhere(phantom.mask).T * 1.5, strict=True))).to_csv(
        tmp_path / "atlas.tsv", sep="\t", index=False
    )
    arguments = ["--cells", cells, "--out", tmp_path / "study", "--levels=9:1,2:1,0:1"]
    run(*arguments, "--expression", tmp_path / "atlas.tsv")
    saved = ca.load(tmp_path / "study").cell_mapping
    assert saved.levels["score"].tolist() == [9, 2, 0]
    assert (saved.table()[["x", "y", "z"]][::2] <= [3, 3, 4.5]).all(axis=None)
    with pytest.raises(ca.InputError, match="fetch"):
        run(*arguments)
