"""A made-up mouse brain from ellipsoids, with the major divisions roughly in their places."""

import numpy as np
from scipy import ndimage

from cytoatlas.arrays import Bools, Floats
from cytoatlas.data.annotation import Annotation
from cytoatlas.data.grid import Grid
from cytoatlas.data.regions import Ontology, Region
from cytoatlas.data.source import Source

GRID = Grid.regular((66, 40, 56), 200)

# acronym, name, parent, colour
_REGIONS = (
    ("root", "Simulated brain", None, "#ffffff"),
    ("CH", "Cerebrum", "root", "#b5e8f5"),
    ("CTX", "Cerebral cortex", "CH", "#7fd48a"),
    ("CTXu", "Upper cortical layers", "CTX", "#3fb56f"),
    ("CTXd", "Deep cortical layers", "CTX", "#2a9670"),
    ("OLF", "Olfactory areas", "CTX", "#9ad0b8"),
    ("MOB", "Olfactory bulb", "OLF", "#86c7ad"),
    ("PIR", "Piriform area", "OLF", "#62c2b4"),
    ("HIP", "Hippocampal region", "CTX", "#8fcf55"),
    ("CA", "Ammon's horn", "HIP", "#a2d95f"),
    ("DG", "Dentate gyrus", "HIP", "#6aad3d"),
    ("STR", "Striatum", "CH", "#8ccdf0"),
    ("CP", "Caudoputamen", "STR", "#8ccdf0"),
    ("ACB", "Nucleus accumbens", "STR", "#6bb4e8"),
    ("PAL", "Pallidum", "CH", "#8896cf"),
    ("BS", "Brain stem", "root", "#f58a95"),
    ("TH", "Thalamus", "BS", "#f57f8c"),
    ("HY", "Hypothalamus", "BS", "#dd5548"),
    ("MB", "Midbrain", "BS", "#e67fe6"),
    ("SN", "Substantia nigra", "MB", "#b85cd1"),
    ("P", "Pons", "BS", "#f7a58f"),
    ("MY", "Medulla", "BS", "#f5a3c9"),
    ("CB", "Cerebellum", "root", "#ebe67f"),
    ("CBX", "Cerebellar cortex", "CB", "#ebe67f"),
    ("CBN", "Cerebellar nuclei", "CB", "#d4c455"),
    ("FT", "Fibre tracts", "root", "#cccccc"),
    ("VS", "Ventricles", "root", "#9e9e9e"),
)
_IDS = {row[0]: number for number, row in enumerate(_REGIONS, 1)}


def simulated_annotation() -> Annotation:
    """Draw the brain. It is the same on both sides."""
    labels = np.zeros(GRID.shape, np.uint8)
    for acronym, shape in _shapes():
        labels[shape] = _IDS[acronym]
    regions = Ontology(
        Region(_IDS[acronym], acronym, name, _IDS.get(parent or ""), color)
        for acronym, name, parent, color in _REGIONS
    )
    return Annotation(labels, GRID, regions, Source("the simulated brain", simulated=True))


def coordinates() -> tuple[Floats, Floats, Floats]:
    """Return each voxel's distance in mm from the front, the top and the midline."""
    ap, dv, lr = np.indices(GRID.shape) * 0.2
    return ap, dv, np.abs(lr - lr.max() / 2).round(6)


def _shapes() -> list[tuple[str, Bools]]:
    """List the regions' shapes; a later one covers the earlier ones."""
    ap, dv, out = coordinates()

    def ellipsoid(centre: tuple[float, ...], radii: tuple[float, ...]) -> Bools:
        axes = zip((ap, dv, out), centre, radii, strict=True)
        return np.asarray(sum(((axis - at) / radius) ** 2 for axis, at, radius in axes) < 0.9999)

    cerebrum = ellipsoid((6.7, 3.8, 1.9), (3.2, 2.9, 3.0)) | ellipsoid(
        (4.6, 3.7, 1.2), (2.8, 2.4, 2.3)
    )
    cerebrum &= ~ellipsoid((10.2, 3.2, 0), (2.0, 5, 2.6))
    stem = ellipsoid((9.6, 5.1, 0), (3.4, 1.5, 2.1)) | ellipsoid((11.5, 5.6, 0), (1.4, 1.1, 1.9))
    midbrain = ellipsoid((8.8, 3.5, 0), (1.5, 2.2, 2.3))
    cerebellum = ellipsoid((11.2, 3.0, 0), (1.5, 1.8, 2.6)) | ellipsoid(
        (11.1, 3.8, 2.4), (1.2, 1.3, 1.6)
    )
    core = cerebrum | midbrain | ellipsoid((8.4, 4, 0), (1.5, 2.6, 3))
    depth = ndimage.distance_transform_edt(core) * 0.2
    roof = cerebrum & (dv < 2.9 + 0.5 * out)
    hippocampus = ellipsoid((7.5, 3.9, 1.3), (1.1, 2.0, 2.5)) & (depth > 1.1)
    hippocampus &= ~ellipsoid((7.0, 4.7, 0.4), (1.9, 1.8, 2.3))
    return [
        ("MY", stem),
        ("P", stem & (ap < 10.7)),
        ("MB", midbrain | (stem & (ap < 9.3))),
        ("PAL", cerebrum),
        ("PIR", cerebrum & (depth < 1.1) & ((out > 1.9) | (ap < 3.6))),
        ("CTXd", roof & ((depth < 1.5) | (ap < 3.6))),
        ("CTXu", roof & (depth < 0.7)),
        ("FT", roof & (depth >= 1.3) & (depth < 1.7) & (ap > 3.6)),
        ("MB", midbrain & (ap > 7.9) & (depth > 1.5)),
        ("MOB", ellipsoid((1.4, 3.7, 0.85), (1.25, 1.4, 0.9))),
        ("CP", ellipsoid((4.9, 3.9, 1.9), (1.4, 1.4, 1.2)) & (depth > 0.9)),
        ("ACB", ellipsoid((4.0, 5.0, 1.0), (0.8, 0.7, 0.7))),
        ("HY", ellipsoid((6.7, 5.7, 0), (1.5, 1.0, 1.4))),
        ("TH", ellipsoid((6.9, 4.0, 0.8), (1.2, 1.1, 1.4))),
        ("CA", hippocampus),
        ("DG", hippocampus & ellipsoid((7.6, 4.4, 0.8), (1.0, 1.9, 2.4))),
        ("SN", ellipsoid((8.5, 5.2, 1.3), (0.6, 0.4, 0.7))),
        ("VS", ellipsoid((5.3, 3.2, 0.8), (1.0, 0.7, 0.25))),
        ("CBX", cerebellum),
        ("FT", ellipsoid((11.1, 3.4, 0), (0.7, 0.6, 2.6))),
        ("CBN", ellipsoid((11.2, 3.7, 1.4), (0.5, 0.45, 0.9))),
    ]
