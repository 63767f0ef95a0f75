"""Random studies with a known truth, from easy to hopeless, for choosing and checking rules."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from cytoatlas.arrays import Floats
from cytoatlas.data.annotation import Annotation
from cytoatlas.data.atlas import Atlas
from cytoatlas.data.panel import Panel
from cytoatlas.data.scale import log_cpm
from cytoatlas.simulation.anatomy import simulated_annotation


@dataclass(frozen=True, eq=False)
class SimulatedStudy:
    """Inputs, and the true (voxels, types) density of the panel's types."""

    atlas: Atlas
    panel: Panel
    true_density: Floats

    def correlations(self, density: Floats) -> Floats:
        """Return each type's Pearson's r with the truth, and 0 where either map is flat."""
        known = ~np.isnan(density[:, 0])
        found, true = (m[known] - m[known].mean(axis=0) for m in (density, self.true_density))
        spread = np.linalg.norm(found, axis=0) * np.linalg.norm(true, axis=0)
        return np.asarray((found * true).sum(axis=0) / np.where(spread > 0, spread, 1))


def simulate_study(seed: int) -> SimulatedStudy:
    """Draw a study's conditions from the seed, and then the study.

    Unlike the model, expression mixes linear profiles and then saturates. It has a gain and a
    background per gene, noise by voxel and by section, and gaps. Some types are widespread,
    rare or absent, and some that are in the tissue are missing from the panel.
    """
    rng, annotation = np.random.default_rng(seed), simulated_annotation()
    n_genes, n_types = int(rng.choice([100, 200, 400, 1000])), int(rng.integers(12, 50))
    mask = (annotation.labels != 0) & annotation.grid.hemisphere_mask("left")
    mask[:, 1::2] = False  # a sample of the voxels tells as much, sooner
    density = np.stack([_density(annotation, rng)[mask] for _ in range(n_types)], axis=1)

    families = rng.normal(0, rng.uniform(0.4, 1.0), (5, n_genes))[rng.integers(0, 5, n_types)]
    own = rng.uniform(0.2, 1.0, (n_types, 1)) * rng.standard_normal(families.shape)
    markers = 3 * (rng.random(families.shape) < rng.uniform(0, 0.04))
    counts = np.exp(rng.normal(0, 1.3, n_genes) + families + own + markers)
    counts /= counts.mean(axis=1, keepdims=True)

    sections = np.nonzero(mask)[0]
    expression = (density @ counts) ** rng.uniform(0.3, 1)
    expression += rng.exponential(rng.uniform(0, 0.3) * expression.mean(), n_genes)
    expression *= rng.lognormal(0, rng.uniform(0, 1), n_genes)
    expression *= rng.lognormal(0, rng.uniform(0, 0.3), (mask.shape[0], n_genes))[sections]
    expression *= rng.lognormal(0, rng.uniform(0.1, 0.6), expression.shape)
    expression[(rng.random((mask.shape[0], n_genes)) < rng.uniform(0, 0.08))[sections]] = np.nan

    kept = np.flatnonzero(rng.random(n_types) >= rng.uniform(0, 0.25))
    genes = [f"Sim{g}" for g in range(n_genes)]
    profiles = log_cpm(counts * rng.lognormal(0, 0.2, counts.shape))[kept]
    return SimulatedStudy(
        Atlas.from_matrix(expression.astype(np.float32), genes, mask),
        Panel.from_matrix(profiles, [f"Type {t}" for t in kept], genes),
        density[:, kept],
    )


def _density(annotation: Annotation, rng: np.random.Generator) -> Floats:
    kind = rng.choice(["regional", "widespread", "rare", "absent"], p=[0.65, 0.12, 0.13, 0.1])
    n_homes = {"regional": int(rng.integers(1, 4)), "widespread": 15, "rare": 1, "absent": 0}[kind]
    homes = rng.choice(annotation.label_ids, n_homes, replace=False)
    level = {"widespread": 0.25, "rare": 0.15}.get(kind, 1) * rng.lognormal(0, 0.4)
    texture = ndimage.gaussian_filter(rng.standard_normal(annotation.grid.shape), 3)
    plateau = ndimage.gaussian_filter(np.isin(annotation.labels, homes) * level, 0.5)
    return np.asarray(plateau * np.exp(0.3 * texture / texture.std()))
