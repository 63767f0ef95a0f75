"""The single-cell dock: map, look at the cells, and save."""

import napari
from qtpy.QtWidgets import QTabWidget

from cytoatlas.gui.job_dock import JobDock, scrolling
from cytoatlas.gui.mapping.cells_tab import CellsTab
from cytoatlas.gui.mapping.guest import CellsGuest
from cytoatlas.gui.mapping.map_tab import MapTab
from cytoatlas.gui.mapping.save_tab import SaveTab
from cytoatlas.workspace.mapping import MappingState


class MappingDock(JobDock):
    """Place single cells in an atlas, with a confidence for each."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self.state = self.workspace.part(MappingState)
        self.guest = self.scene.guest(CellsGuest)
        self.mapper = MapTab(self.workspace, self.jobs)
        self.explore = CellsTab(self.state, self.jobs)
        self.saver = SaveTab(self.workspace, self.jobs, self.mapper.take)

        self.tabs = QTabWidget()
        self.tabs.addTab(scrolling(self.mapper), "Map")
        self.tabs.addTab(scrolling(self.explore), "Cells")
        self.tabs.addTab(scrolling(self.saver), "Save")
        self.set_content(self.tabs)

        self.guest.cell_clicked.connect(self.explore.pick_cell)
        self.state.ready_changed.connect(self._go_to_cells)
        self._go_to_cells()

    def _go_to_cells(self) -> None:
        self.tabs.setCurrentIndex(int(self.state.ready is not None))
