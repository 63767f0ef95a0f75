"""Write the sample's files: ``python -m cytoatlas.io.sample_writer sample_data``."""

import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from cytoatlas.arrays import Floats
from cytoatlas.io.atlas import NOT_MEASURED
from cytoatlas.io.nifti import SIMULATED, write_nifti
from cytoatlas.io.sample import FILES
from cytoatlas.simulation.brain import simulate_brain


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


if __name__ == "__main__":
    write_sample(Path(sys.argv[1]))
