from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from mirror import LOOM
from scipy.io import loadmat, savemat
from typer.testing import CliRunner

import cytoatlas as ca
from cytoatlas.cli.app import app

TOOLBOX = (
    "/raw.githubusercontent.com/pjgrange/toolBoxCoronal/991c6868cc7eeec8a39768d91b1ddddcfdf86c91"
)
PLACES = {
    "refAtlas": "atlasData",
    "fitVoxelsToTypes": "cellTypeSpecific/savedResults",
    "cellTypesDescription": "cellTypeSpecific",
    "colsToUseInAllen": "cellTypeSpecific",
    "colsToUseInTypes": "cellTypeSpecific",
}


def serve_toolbox(mirror, read):
    """Serve the files, with made-up means: a type's number, plus its gene's column / 100,000."""
    for name, folder in PLACES.items():
        mirror.files[f"{TOOLBOX}/{folder}/{name}.mat"] = read(name)
    lines = ("\t".join(map(f"{row}.{{:05}}".format, range(14_580))) for row in range(1, 65))
    mirror.files[f"{TOOLBOX}/cellTypeSpecific/G_t_means.txt"] = "\r\n".join(lines).encode()


def cell(*items):
    cells = np.empty(len(items), object)
    cells[:] = items
    return cells


def test_the_papers_data_is_turned_from_matlabs_order(mirror, tmp_path):
    voxels = np.array([(9, 2, 1), (3, 5, 1), (4, 1, 2), (1, 1, 30)])  # in Fortran order
    names = cell(*(f"Gene{g}" for g in range(70)))
    annotations = {
        "identifier": cell("fine", "standard"),
        "filter": cell("all", "brainVox"),
        "classification": cell([3, 3], [3, 8, 8, 1]),
        "ids": cell([3, 8], [1, 3, 8]),
        "symbols": cell(cell("CTX", "CB"), cell("Brain", "CTX", "CB")),
        "labels": cell(cell("a", "b"), cell("a", "b", "c")),
        "parentIdx": cell([0, 0], [0, 1, 2]),
    }
    coronal = {
        "Filters": {
            "identifier": cell("all", "brainVox"),
            "idxArray": cell([1, 2], voxels @ [1, 67, 67 * 41] + 1),
        },
        "Annotations": annotations,
        "Genes": {
            "officialSymbols": names,
            "allenNames": names,
            "entrezIds": np.arange(70),
            "Filters": {
                "identifier": cell("all", "top75corrNoDup"),
                "idxArray": cell([1, 2], np.arange(5, 71)),
            },
        },
    }
    contents = {
        "refAtlas": {"Coronal": coronal},
        "fitVoxelsToTypes": np.outer([1, 2, 3, -1e-17], np.ones(64)),
        "cellTypesDescription": cell(*["Neurons"] * 64),
        "colsToUseInAllen": np.arange(2, 62),
        "colsToUseInTypes": np.arange(100, 40, -1),
    }

    def read(name):
        savemat(buffer := BytesIO(), {name.replace("refAtlas", "Ref"): contents[name]})
        return buffer.getvalue()

    serve_toolbox(mirror, read)
    mirror.faults[f"{TOOLBOX}/atlasData/refAtlas.mat"] += [
        b"404: Not Found",
        read("refAtlas")[:999],
    ]
    with pytest.raises(ca.InputError, match="cytoatlas fetch papers"):
        ca.papers_panel(download=False)
    CliRunner().invoke(app, ["fetch", "papers", f"--out={tmp_path}"], catch_exceptions=False)

    fit = ca.load(tmp_path).fit
    assert fit.volume(0)[tuple(voxels.T)].tolist() == [1, 2, 3, 0]
    assert fit.atlas.annotation.labels[tuple(voxels.T)].tolist() == [3, 8, 8, 1]
    assert fit.atlas.annotation.regions.lineage(8) == (1, 3, 8)
    assert (fit.genes[0], fit.panel.source.gene_ids["Gene5"][0]) == ("Gene5", "5")
    assert fit.panel.profiles[2, :2].tolist() == [3.00099, 3.00098]
    assert [fit.panel.origins[name] for name in ("Neurons", "Neurons (2)")] == ["CB", "CTX"]
    assert np.isnan(fit.correlation).all()
    assert np.isnan(fit.residual).all()
    with pytest.raises(ca.InputError, match="published fit comes without it"):
        ca.subsample(fit, n_trials=2)


def test_the_papers_real_files(mirror, reference):
    serve_toolbox(mirror, lambda name: (reference / f"grange/{name}.mat").read_bytes())
    for name in ("standard", "big12", "fine"):
        theirs = ca.read_annotation(*(reference / f"ara200/{name}.{e}" for e in ("nii.gz", "csv")))
        ours = ca.papers_annotation(name)
        np.testing.assert_array_equal(ours.labels, theirs.labels)
        assert dict(ours.regions) == dict(theirs.regions)
    for name, region in {"cortex": "VISp", "standard+cortex": "VISp", "cortexLayers": "L5"}.items():
        inside = ca.papers_annotation(name).region_mask(region)
        assert ca.papers_annotation().region_mask("CTX")[inside].mean() > 0.99

    fit, genes = ca.papers_fit(), pd.read_csv(reference / "grange/genes_2131.csv")
    ids = [int(fit.panel.source.gene_ids.get(gene, [0])[0]) for gene in fit.genes]
    assert ids == genes["entrez"].tolist()
    np.testing.assert_allclose(fit.panel.profiles[0], 1 + genes["okaty_column_0based"] / 1e5)
    published = loadmat(reference / "grange/fitVoxelsToTypes.mat")["fitVoxelsToTypes"]
    np.testing.assert_allclose(fit.volume(15).T[fit.atlas.mask.T], published[:, 15], atol=1e-9)
    table = ca.region_table(fit, ca.papers_annotation("big12")).set_index(["type", "acronym"])
    for number, percent in {1: 95.8, 16: 91.4, 46: 93.6, 49: 71.5, 12: 62.3}.items():
        name = fit.types[number - 1]
        found = table.loc[(name, fit.panel.origins[name]), "fraction"]
        assert 100 * found == pytest.approx(percent, abs=0.1)


def test_zeisels_panel_keeps_to_the_brain_and_knows_its_taxonomy(mirror):
    means = np.random.default_rng(0).gamma(0.5, size=(6000, 6))
    mirror.add_loom(
        means,
        {
            "Gene": [f"Gene{g}" for g in range(6000)],
            "Accession": [f"ENSMUSG{g:011}" for g in range(6000)],
        },
        ClusterName=["MSN1", "ENT3", "SCINH1", "MGL1", "SCHW", "HBINH9"],
        Description=["D1 &amp; more", "", "", "Microglia", "", "nan"],
        NCells=[40.0, 1, 2, 30, 3, 20],
        TaxonomyRank1=["Neurons", "Neurons", "Neurons", "Immune cells", "Glia", "Neurons"],
        TaxonomyRank3=["Projecting", "x", "x", "", "x", "Spinal cord neurons"],
        TaxonomyRank4=["Inhibitory", "x", "x", "Microglia", "x", "Spinal"],
    )
    mirror.faults[LOOM] += [mirror.files[LOOM][:9999], "drop"]
    with pytest.raises(ca.InputError, match="cytoatlas fetch zeisel"):
        ca.zeisel_panel(download=False)
    panel = ca.zeisel_panel()
    assert panel.types == ("MSN1: D1 & more", "MGL1: Microglia", "HBINH9")
    np.testing.assert_allclose(panel.profiles, np.log2(1 + 1e6 * means / means.sum(0)).T[[0, 3, 5]])
    assert list(panel.taxonomy) == ["rank1", "rank3", "rank4"]
    assert panel.taxonomy["rank3"] == ("Projecting", "Microglia", "Spinal cord neurons")
    assert panel.cell_counts == (40, 30, 20)
    assert panel.source.gene_ids["Gene7"] == ("ENSMUSG00000000007",)
    assert len(ca.zeisel_panel(brain_only=False, download=False).types) == 6
