"""The three ways to look at a volume. Places are in mm from the first voxel's centre."""

from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from cytoatlas.data.grid import Grid
from cytoatlas.errors import check_choice

Plane = Literal["sagittal", "coronal", "horizontal"]
Extent = tuple[float, float, float, float]

_ENDS = (("A", "P"), ("D", "V"), ("L", "R"))
_ORIGINS = ("behind the grid's front", "below the grid's top", "right of the grid's leftmost")


class View(NamedTuple):
    """Which of the (ap, dv, lr) axes is looked along, runs down and runs across."""

    name: str
    along: int
    down: int
    across: int

    @property
    def letters(self) -> tuple[str, ...]:
        """The sides of the brain at the top, bottom, left and right."""
        return _ENDS[self.down] + _ENDS[self.across]

    @property
    def origin(self) -> str:
        """What a section's position is measured from."""
        return f"mm {_ORIGINS[self.along]} slice"

    def turned(self, volume: NDArray[Any]) -> NDArray[Any]:
        """Return a volume as (sections, rows, columns)."""
        return volume.transpose(self.along, self.down, self.across)

    def step(self, grid: Grid) -> float:
        """Return the distance between sections."""
        return grid.voxel_size[self.along] / 1000

    def extent(self, grid: Grid, start: Any = (0, 0, 0)) -> Extent:
        """Return a section's left, right, bottom and top, if the first voxel lies at `start`."""

        def edge(axis: int, voxels: int) -> float:
            return float(start[axis] + (voxels - 0.5) * grid.voxel_size[axis] / 1000)

        right, bottom = (edge(axis, grid.shape[axis]) for axis in (self.across, self.down))
        return edge(self.across, 0), right, bottom, edge(self.down, 0)


VIEWS = (View("sagittal", 2, 1, 0), View("coronal", 0, 1, 2), View("horizontal", 1, 0, 2))


def view_of(plane: Plane) -> View:
    """Look a view up by its plane."""
    views = {view.name: view for view in VIEWS}
    check_choice("plane", plane, views)
    return views[plane]
