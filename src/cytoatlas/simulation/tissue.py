"""Mix real profiles into an atlas with a known truth, as in situ hybridisation would see it."""

import numpy as np
from scipy import ndimage

from cytoatlas.arrays import Bools, Floats
from cytoatlas.data.annotation import Annotation
from cytoatlas.data.atlas import Atlas
from cytoatlas.data.panel import Panel
from cytoatlas.simulation.mixtures import SimulatedStudy

EVERYWHERE, RARE, SHEET = range(3)  # the first three types' columns


def simulate_tissue(
    annotation: Annotation,
    panel: Panel,
    n_genes: int,
    seed: int,
    *,
    background: float = 0.2,
    gain_spread: float = 0.7,
) -> SimulatedStudy:
    """Place a panel's types in regions, but for one everywhere, a rare one and a thin sheet.

    Parameters
    ----------
    panel
        Made from counts. The study has its types in random order.
    background
        A gene's mean background, as a share of the typical gene's signal.
    gain_spread
        The s.d. of the logarithm of the genes' gains.
    """
    rng, mask = np.random.default_rng(seed), annotation.labels != 0
    order = rng.permutation(len(panel.types))
    columns = np.sort(rng.choice(len(panel.genes), n_genes, replace=False))
    linear = (np.exp2(panel.profiles[order][:, columns]) - 1).astype(np.float32)

    homes = [0.3 * mask, 0.5 * _ball(mask, rng), 1.0 * _sheet(mask)]
    parts = rng.permutation(annotation.label_ids.size) % (len(order) - len(homes))
    by_voxel = np.append(parts, -1)[annotation.label_index]
    homes += [ndimage.gaussian_filter(1.0 * (by_voxel == t), 0.5) for t in range(len(order) - 3)]
    density = np.stack([(home * _texture(mask, rng))[mask] for home in homes], 1, dtype=np.float32)

    expression = density @ linear
    expression += rng.exponential(background * np.median(expression.mean(axis=0)), n_genes)
    expression *= rng.lognormal(0, gain_spread, n_genes)
    expression *= np.exp(0.3 * rng.standard_normal(expression.shape, np.float32))
    expression[(rng.random((mask.shape[0], n_genes)) < 0.06)[np.nonzero(mask)[0]]] = np.nan

    atlas = Atlas.from_matrix(
        expression, [panel.genes[g] for g in columns], mask, annotation.grid.voxel_size
    )
    types = tuple(panel.types[t] for t in order)
    shuffled = Panel(panel.profiles[order], types, panel.genes, panel.scale, panel.source)
    return SimulatedStudy(atlas, shuffled, density)


def _texture(mask: Bools, rng: np.random.Generator) -> Floats:
    field = ndimage.gaussian_filter(rng.standard_normal(mask.shape), 3)
    return np.asarray(np.exp(0.3 * field / field.std()))


def _ball(mask: Bools, rng: np.random.Generator) -> Bools:
    centre = rng.choice(np.argwhere(ndimage.binary_erosion(mask, iterations=3)))
    return np.asarray(((np.indices(mask.shape).T - centre) ** 2).sum(axis=-1).T <= 6)


def _sheet(mask: Bools) -> Bools:
    """Return the dorsal half of a shell, one voxel thick, four voxels under the surface."""
    inner = ndimage.binary_erosion(mask, iterations=4)
    shell = inner & ~ndimage.binary_erosion(inner)
    shell[:, mask.shape[1] // 2 :] = False
    return np.asarray(shell)
