import subprocess
import sys

import cytoatlas as ca

FOR_THE_VIEWER = {"numba", "qtpy", "napari", "matplotlib", "dask"}
FOR_A_FEW_STEPS = {"anndata", "h5py", "zarr", "formulaic", "pooch", "requests", "scipy.stats"}
SCRIPT = """
import sys, cytoatlas
assert cytoatlas.load(sys.argv[1]).fit.density.nnz
print(*sys.modules)
import cytoatlas.gui.dock
print(*sys.modules)
"""


def test_a_study_and_the_main_dock_load_no_library_that_they_do_not_use(phantom, tmp_path):
    ca.save(phantom.fit(), tmp_path / "study")
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT, tmp_path / "study"], text=True)
    for_study, for_dock = (set(line.split()) for line in printed.splitlines())
    assert not for_study & (FOR_THE_VIEWER | FOR_A_FEW_STEPS)
    assert not for_dock & FOR_A_FEW_STEPS
