"""The dock for gene models: fit them, look at each gene, and use the result."""

import napari
from qtpy.QtWidgets import QTabWidget

from cytoatlas.gui.genemodels.fit_tab import FitTab
from cytoatlas.gui.genemodels.genes_tab import GenesTab
from cytoatlas.gui.genemodels.layers import SurfaceGuest
from cytoatlas.gui.genemodels.use_tab import UseTab
from cytoatlas.gui.job_dock import JobDock, scrolling
from cytoatlas.workspace.gene_models import GeneModelState


class GeneModelDock(JobDock):
    """Three tabs, in the order of the work."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self.state = self.workspace.part(GeneModelState)
        self.fit = FitTab(self.workspace, self.jobs)
        self.genes = GenesTab(self.state)
        self.use = UseTab(self.workspace, self.jobs, self.fit)
        self.tabs = QTabWidget()
        self.tabs.addTab(scrolling(self.fit), "Fit")
        self.tabs.addTab(scrolling(self.genes), "Genes")
        self.tabs.addTab(scrolling(self.use), "Save")
        self.set_content(self.tabs)
        self.guest = self.scene.guest(SurfaceGuest)
        self.state.models_changed.connect(self._show_genes)

    def _show_genes(self) -> None:
        self.tabs.setCurrentIndex(1)
