"""The field that sends a viewer's heavy work to a Dask cluster."""

from magicgui.widgets import LineEdit

from cytoatlas.workspace.model import Workspace


class SchedulerField(LineEdit):
    """Each dock has one under Advanced, and all show the workspace's one address."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(value=workspace.scheduler, label="Scheduler")
        self.tooltip = "A Dask scheduler's address or file, for fits, tests, cells and gene models"
        self.native.setPlaceholderText("This machine, or tcp://host:8786")
        self.changed.connect(workspace.use_scheduler)
        workspace.scheduler_changed.connect(self._follow, on_ref_error="ignore")

    def _follow(self, address: str) -> None:
        if self.value.strip() != address:
            self.value = address
