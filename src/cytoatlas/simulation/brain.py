"""The sample: cell types placed in the simulated brain, and the expression that they give."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from cytoatlas.arrays import Floats
from cytoatlas.data.annotation import Annotation
from cytoatlas.data.scale import log_cpm
from cytoatlas.simulation.anatomy import coordinates, simulated_annotation

# Each type's family, and its density in each region that it lives in.
HOMES: dict[str, tuple[str, dict[str, float]]] = {
    "Upper-layer pyramidal cells": ("excitatory", {"CTXu": 1.0, "PIR": 0.5}),
    "Deep-layer pyramidal cells": ("excitatory", {"CTXd": 1.0}),
    "Hippocampal pyramidal cells": ("excitatory", {"CA": 1.2}),
    "Dentate granule cells": ("excitatory", {"DG": 1.4}),
    "Thalamic relay neurons": ("excitatory", {"TH": 1.0}),
    "Cortical interneurons": ("inhibitory", {"CTXu": 0.2, "CTXd": 0.2, "HIP": 0.2}),
    "Medium spiny neurons": ("inhibitory", {"CP": 1.2, "ACB": 1.0}),
    "Pallidal neurons": ("inhibitory", {"PAL": 0.6}),
    "Olfactory granule cells": ("inhibitory", {"MOB": 1.2}),
    "Purkinje cells": ("inhibitory", {"CBX": 0.9}),
    "Cerebellar granule cells": ("excitatory", {"CBX": 0.6}),
    "Dopaminergic neurons": ("modulatory", {"SN": 1.2}),
    "Peptidergic neurons": ("modulatory", {"HY": 1.0}),
    "Brain-stem neurons": ("modulatory", {"MY": 0.7, "P": 0.7, "MB": 0.5, "CBN": 0.7}),
    "Oligodendrocytes": ("glia", {"FT": 1.2, "P": 0.15, "MY": 0.15}),
    "Astrocytes": ("glia", {"root": 0.12}),
    "Ependymal cells": ("glia", {"VS": 1.0}),
    "Schwann cells": ("glia", {}),  # in the panel, but not in the brain
}
PANEL_GENES, SHARED_GENES, ATLAS_ONLY_GENES = 600, 200, 10


@dataclass(frozen=True, eq=False)
class SimulatedBrain:
    """What a user would bring, and the truth behind it. Rows follow the labelled voxels.

    Attributes
    ----------
    expression
        (voxels, atlas genes), with NaN for lost sections.
    counts
        (types, panel genes): mean counts per cell.
    density
        (voxels, types): the truth.
    """

    annotation: Annotation
    expression: Floats
    atlas_genes: list[str]
    counts: Floats
    panel_genes: list[str]
    types: list[str]
    density: Floats


def simulate_brain(seed: int = 0) -> SimulatedBrain:
    """Mix the types' log profiles by their densities, then add gains, noise and gaps."""
    rng, annotation = np.random.default_rng(seed), simulated_annotation()
    mask = annotation.labels != 0
    density = np.stack([_density(annotation, name, rng)[mask] for name in HOMES], axis=1)
    counts = _mean_counts(rng)

    n_genes = SHARED_GENES + ATLAS_ONLY_GENES
    expression = density @ log_cpm(counts)[:, :n_genes]
    expression *= rng.lognormal(0, 0.1, n_genes) * rng.lognormal(0, 0.2, expression.shape)
    lost = rng.random((mask.shape[0], n_genes)) < 0.05
    expression[lost[np.nonzero(mask)[0]]] = np.nan

    genes = [f"Sim{number:03}" for number in range(1, PANEL_GENES + ATLAS_ONLY_GENES + 1)]
    atlas_genes = genes[:SHARED_GENES] + genes[PANEL_GENES:]
    return SimulatedBrain(
        annotation, expression, atlas_genes, counts, genes[:PANEL_GENES], list(HOMES), density
    )


def _density(annotation: Annotation, name: str, rng: np.random.Generator) -> Floats:
    nowhere = np.zeros(annotation.grid.shape)
    plateau = nowhere + sum(
        level * annotation.region_mask(key) for key, level in HOMES[name][1].items()
    )
    softened = ndimage.gaussian_filter(plateau, 0.5)
    texture = ndimage.gaussian_filter(rng.standard_normal(softened.shape), 3)
    density: Floats = softened * np.exp(0.2 * texture / texture.std())
    if name in ("Purkinje cells", "Cerebellar granule cells"):
        ap, dv, _ = coordinates()
        folia = np.cos(9 * np.arctan2(dv - 3.6, ap - 11.1))
        density *= 1 + (0.7 if name == "Purkinje cells" else -0.7) * folia
    density[density < 0.05] = 0
    return density.round(2)


def _mean_counts(rng: np.random.Generator) -> Floats:
    """Draw means that are alike within a family, with some markers for each type."""
    shared = rng.normal(-2.5, 1.3, PANEL_GENES)
    families = {family: rng.normal(0, 0.9, PANEL_GENES) for family, _ in HOMES.values()}
    logs = np.array([shared + families[family] for family, _ in HOMES.values()])
    logs += rng.normal(0, 0.7, logs.shape) + 3 * (rng.random(logs.shape) < 0.04)
    means: Floats = rng.poisson(1000 * np.exp(logs)) / 1000
    return means
