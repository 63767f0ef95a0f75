"""How quickly the viewer answers, before drawing, with 64 types and with 1,000."""

from types import SimpleNamespace

import numpy as np
from responses import response, wait
from timing import print_table

import cytoatlas as ca
from cytoatlas.simulation.anatomy import simulated_annotation
from cytoatlas.simulation.collinear import simulate_matrices


def main(_rounds: int) -> None:
    """Print the table."""
    few, many = _measure(64), _measure(1000)
    rows = [[name, *(f"{1000 * times[name]:.1f} ms" for times in (few, many))] for name in few]
    print_table(["before drawing", "64 types", "1,000 types"], rows)


def _measure(n_types: int) -> dict[str, float]:
    annotation = simulated_annotation()
    mask = annotation.labels != 0
    data = simulate_matrices(np.count_nonzero(mask), 500, n_types)
    atlas = ca.Atlas.from_matrix(data.expression, data.genes, mask, annotation=annotation)
    fit = ca.fit(atlas, ca.Panel.from_matrix(data.profiles, data.types, data.genes))
    viewer = ca.view(ca.split_half(fit, 2))
    dock = viewer.window.add_plugin_dock_widget("napari-cytoatlas", "Cell-type maps")[1]
    space, places = dock.workspace, np.argwhere(mask)[::2000]
    space.regions.select(2)
    wait(lambda: not dock.scene.is_settled)

    def hover(index: np.ndarray) -> None:
        sight = np.array(viewer.scene.camera.view_direction)
        event = SimpleNamespace(
            position=0.2 * index, view_direction=sight, dims_displayed=[0, 1, 2]
        )
        dock.scene.pointer.hover(viewer, event)

    times = {
        "a hover in 3D": response(dock, hover, places),
        "changing type": response(dock, space.select_type, fit.types[:20]),
        "changing region": response(dock, space.regions.select, range(3, 23)),
        "opening a voxel": response(dock, space.select_voxel, places),
    }
    viewer.close()
    return times
