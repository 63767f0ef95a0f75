"""One user's way through every feature: ``journeys.py python|viewer FOLDER`` prints its costs."""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from timing import peak_memory

TRIALS, TYPE, FORMULA = 5, "Type 3", "s(time)"
GENES = [f"Gene{g}" for g in range(100)]
FEATURES = (
    "fit, from cells",
    f"{TRIALS} trials of each test",
    "drop a type",
    "one figure",
    "report",
    "map the cells",
    f"{len(GENES)} gene models",
)


def in_python(folder: Path) -> Iterator[None]:
    """Yield once it is ready, and after each feature. Imports count where they first happen."""
    import cytoatlas as ca

    yield
    atlas, cells = ca.read_atlas(folder / "atlas.zarr"), folder / "cells.h5ad"
    fit = ca.fit(atlas, ca.read_panel(cells, groupby="cluster"))
    yield
    tested = ca.assess(fit, n_trials=TRIALS)
    yield
    ca.drop(fit, TYPE).regions()
    yield
    ca.plot.save(ca.plot.density(fit, TYPE), folder / "python.png")
    yield
    ca.write_report(tested, folder / "python.html")
    yield
    ca.map_cells(ca.read_atlas(folder / "for cells.zarr"), ca.read_cells(cells))
    yield
    ca.fit_gene_models(ca.read_cells(cells), mean=FORMULA, genes=GENES)
    yield


def in_viewer(folder: Path) -> Iterator[None]:
    """Yield likewise. The window is hidden, which leaves drawing out; opening a dock counts."""
    import napari
    from responses import wait

    viewer = napari.Viewer(show=False)

    def open_dock(title: str) -> object:
        return viewer.window.add_plugin_dock_widget("napari-cytoatlas", title)[1]

    def settle(dock: object) -> None:
        wait(lambda: dock.jobs.is_busy or not dock.scene.is_settled)

    def press(dock: object, button: object) -> None:
        settle(dock)
        button.click()
        settle(dock)
        assert not dock.jobs.message.styleSheet(), dock.jobs.message.text()

    yield
    main = open_dock("Cell-type maps")
    main.data.files["expression"].value = folder / "atlas.zarr"
    main.data.panel.file.value = folder / "cells.h5ad"
    main.data.panel.tissue.value = "whole brain"
    press(main, main.data.fit_button)
    yield
    main.trust.trials.value = TRIALS
    press(main, main.trust.assess_button)
    yield
    experiments = open_dock("Panel experiments")
    experiments.types.picker.tick([TYPE])
    press(experiments, experiments.types.drop_button)
    yield
    main.export.folder.value = folder / "viewer"
    for button in ("figure", "report"):
        press(main, main.export.buttons[button])
        yield
    mapping = open_dock("Single cells")
    mapping.mapper.files["cells"].value = folder / "cells.h5ad"
    mapping.mapper.files["expression"].value = folder / "for cells.zarr"
    press(mapping, mapping.mapper.map_button)
    yield
    models = open_dock("Gene models")
    models.fit.cells.value, models.fit.genes.value = folder / "cells.h5ad", ", ".join(GENES)
    models.fit.model.formula.setText(FORMULA)
    press(models, models.fit.fit_button)
    yield
    viewer.close()


if __name__ == "__main__":
    steps = {"python": in_python, "viewer": in_viewer}[sys.argv[1]](Path(sys.argv[2]))
    costs, began = [], 0.0
    for _ in steps:
        costs.append((time.perf_counter() - began, peak_memory(reset=True)))
        began = time.perf_counter()
    print(json.dumps(dict(zip(FEATURES, costs[1:], strict=True))))
