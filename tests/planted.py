"""A small brain with a pair of look-alikes, and a type that the panel lacks."""

from dataclasses import replace

import numpy as np

import cytoatlas as ca
from cytoatlas.data.grid import Grid
from cytoatlas.data.regions import Ontology, Region
from cytoatlas.data.source import Source

METHODS = ["weighted", "paper"]
REGIONS = ["CTX", "STR", "TH", "HY", "CB"]
TYPES = ["Pyramidal", "D1", "D2", "Peptidergic", "Purkinje", "Glia"]
GENES = [f"g{g}" for g in range(200)]
THALAMIC_GENES = GENES[:20]


def annotation():
    labels = np.arange(1, 6).repeat(6)[:, None, None] * np.ones((1, 6, 8), int)
    regions = [Region(id=99, acronym="root", name="Brain", parent_id=None)]
    regions += [Region(i + 1, name, f"The {name}", 99) for i, name in enumerate(REGIONS)]
    grid = Grid.regular(labels.shape, 200)
    return ca.Annotation(labels, grid, Ontology(regions, "regions"), Source("labels"))


def planted(method, seed=0, **options):
    """Fit it. As in the second paper, the thalamus holds a type that is like the mean profile,
    but for a tenth of the genes, in which it outdoes the Purkinje cells."""
    rng, labels = np.random.default_rng(seed), annotation()
    logs = 4 + 0.7 * rng.standard_normal((6, 200))
    for row, markers in enumerate(
        [(50, 80), (80, 110), (80, 110), (110, 140), (0, 50), (140, 170)]
    ):
        logs[row, slice(*markers)] += 4
    logs[2] = logs[1] + 0.35 * rng.standard_normal(200)
    logs = logs.clip(min=0)
    thalamic = 0.7 * logs.mean(axis=0) + 0.3 * logs[4]
    thalamic[:20] = 2 * logs[4, :20]

    homes = labels.labels.ravel()[:, None] == [1, 2, 2, 4, 5, 0, 3]
    density = homes * rng.uniform(0.5, 1.5, homes.shape)
    density[:, 5] = 0.1
    tissue = np.vstack([logs, thalamic])
    # Each method gets the kind of mixture that it assumes.
    expression = density @ (tissue - logs.min() if method == "paper" else 2**tissue)
    expression *= rng.lognormal(0, 0.1, expression.shape)
    expression[rng.random(expression.shape) < 0.02] = np.nan
    expression[0] = np.nan
    atlas = ca.Atlas.from_matrix(
        expression.astype(np.float32), GENES, labels.labels, annotation=labels
    )
    classes = ["Excitatory", "Spiny", "Spiny", "Other", "Other", "Glia"]
    panel = ca.Panel.from_matrix(logs, TYPES, GENES, taxonomy={"class": classes})
    origins = {"D1": "STR", "D2": "STR", "Purkinje": "CB"}
    panel = replace(panel, scale="counts", origins=origins, cell_counts=(1, 2, 3, 4, 5, 6))
    return ca.fit(atlas, panel, method=method, **options)
