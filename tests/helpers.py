"""A lopsided phantom, and independent answers."""

from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.orientations import axcodes2ornt, ornt_transform
from scipy.optimize import nnls

import cytoatlas as ca

AFFINE = np.array([[0, 0, 0.2, -1.0], [-0.2, 0, 0, 2.0], [0, -0.2, 0, 0.5], [0, 0, 0, 1]])
TYPES = ["Left front", "Right back", "Everywhere"]
REGIONS = """id,acronym,name,parent_id
997,root,Whole brain,
10,CTX,Cortex,997
11,OLF,Olfactory areas,10
12,MOB,Olfactory bulb,11
614454277,CB,Cerebellum,997
"""


def scipy_density(expression, profiles):
    """NNLS on each voxel's measured genes, and NaN where under half are."""
    density = np.full((len(expression), len(profiles)), np.nan)
    for voxel, row in enumerate(np.asarray(expression, float)):
        measured = ~np.isnan(row)
        if 2 * measured.sum() >= len(row):
            density[voxel] = nnls(profiles.T[measured], row[measured], maxiter=10_000)[0]
    return density


def fit_arrays(expression, profiles, **options):
    genes = [f"g{g}" for g in range(expression.shape[1])]
    atlas = ca.Atlas.from_matrix(expression, genes, np.ones((len(expression), 1, 1)))
    panel = ca.Panel.from_matrix(profiles, [f"t{t}" for t in range(len(profiles))], genes)
    return ca.fit(atlas, panel, **{"method": "paper", "offset": False, "min_genes": 1} | options)


def save_nifti(path, volume, axes="PIR", affine=AFFINE, unit="mm"):
    image = nib.Nifti1Image(volume, affine, dtype=volume.dtype)
    image = image.as_reoriented(ornt_transform(axcodes2ornt("PIR"), axcodes2ornt(axes)))
    image.header.set_xyzt_units(unit)
    nib.save(image, path)
    return path


@dataclass
class Phantom:
    """An 8 x 6 x 10 brain in which one type lives only at the left, front and top."""

    folder: Path

    def __post_init__(self):
        rng = np.random.default_rng(0)
        self.labels = np.zeros((8, 6, 10), np.uint32)
        self.labels[1:7, 1:5, 1:9] = 997
        self.labels[1:4, 1:5, 1:9] = 10
        self.labels[1, 1:5, 1:9] = 11
        self.labels[1, 1:3, 1:9] = 12
        self.labels[5:7, 1:4, 1:9] = 614454277
        self.mask = self.labels > 0
        self.truth = np.zeros((*self.labels.shape, 3))
        self.truth[1:3, 1:3, 1:4, 0] = 2
        self.truth[5:7, 1:4, 6:9, 1] = 1
        self.truth[self.mask, 2] = 0.3
        self.genes = [f"Gene{g}" for g in range(60)]
        self.profiles = rng.uniform(1, 9, (3, 60)).round(2)
        self.profiles[0, 0] = 0
        self.volumes = self.truth @ self.profiles * rng.lognormal(0, 0.05, (8, 6, 10, 60))
        self.volumes = self.volumes.astype(np.float32)
        self.volumes[~self.mask] = 7  # as in Allen's grids, the outside is not empty
        self.table = pd.DataFrame(self.profiles.T, pd.Index(self.genes, name="gene"), TYPES)

        names = ["expression.nii.gz", "genes.csv", "annotation.nii.gz", "regions.csv", "panel.csv"]
        self.paths = {name.split(".")[0]: self.folder / name for name in names}
        save_nifti(self.paths["expression"], self.volumes)
        save_nifti(self.paths["annotation"], self.labels)
        self.paths["genes"].write_text("\n".join(["symbol", *self.genes]) + "\n")
        self.paths["regions"].write_text(REGIONS)
        self.table.to_csv(self.paths["panel"])

    def atlas(self, **replaced):
        files = {role: path for role, path in self.paths.items() if role != "panel"}
        return ca.read_atlas(**files | replaced)

    def panel(self):
        return ca.read_panel(self.paths["panel"], scale="log")

    def fit(self, **options):
        return ca.fit(self.atlas(), self.panel(), **{"method": "paper"} | options)

    def arguments(self):
        files = [f"--{role}={path}" for role, path in self.paths.items()]
        return [*files, "--scale=log", "--method=paper"]
