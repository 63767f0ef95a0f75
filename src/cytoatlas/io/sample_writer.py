"""Write the sample's files: ``python -m cytoatlas.io.sample_writer sample_data``."""

import sys
from dataclasses import asdict
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from cytoatlas.arrays import Floats
from cytoatlas.io.nifti import NOT_MEASURED, SIMULATED, write_nifti
from cytoatlas.io.sample import FILES
from cytoatlas.simulation.brain import SimulatedBrain, simulate_brain
from cytoatlas.simulation.cells import simulate_cells


def write_sample(folder: Path, seed: int = 0) -> None:
    """Simulate the sample, and save it in the forms that users bring."""
    brain, paths = simulate_brain(seed), {role: folder / name for role, name in FILES.items()}
    annotation = brain.annotation

    def write_rounded(role: str, values: Floats, step: float, dtype: type[np.integer]) -> None:
        volumes = np.zeros((*annotation.grid.shape, values.shape[1]), dtype)
        volumes[annotation.labels != 0] = np.rint(values / step).clip(max=np.iinfo(dtype).max)
        write_nifti(paths[role], volumes, annotation.grid, f"{SIMULATED} {role}", step=step)

    write_rounded("expression", np.nan_to_num(brain.expression, nan=NOT_MEASURED), 0.5, np.int8)
    write_rounded("truth", brain.density, 0.01, np.int16)
    write_nifti(paths["annotation"], annotation.labels, annotation.grid, f"{SIMULATED} annotation")
    tables = {
        "genes": pd.DataFrame({"symbol": brain.atlas_genes}),
        "regions": pd.DataFrame(map(asdict, annotation.regions.values())).convert_dtypes(),
        "panel": pd.DataFrame(
            {"gene": brain.panel_genes} | dict(zip(brain.types, brain.counts, strict=True))
        ),
    }
    for role, table in tables.items():
        table.to_csv(paths[role], index=False, lineterminator="\n")
    write_cells(paths["cells"], brain, seed)


def write_cells(path: Path, brain: SimulatedBrain, seed: int = 0) -> None:
    """Simulate single cells of the brain, and save them with their true positions."""
    cells, genes = simulate_cells(brain, seed), pd.DataFrame(index=brain.panel_genes)
    counts = csr_matrix(cells.counts, dtype=np.float32)
    data = anndata.AnnData(counts, cells.truth, genes, uns={"data": SIMULATED})
    data.write_h5ad(path, compression="gzip")


if __name__ == "__main__":
    write_sample(Path(sys.argv[1]))
