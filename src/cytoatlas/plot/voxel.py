"""A voxel's measured expression against the fit's."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cytoatlas.density.voxel import Voxel
from cytoatlas.plot.chart import figure_of, new_chart
from cytoatlas.plot.colors import BLUE, GREY, ORANGE
from cytoatlas.plot.text import title_for

_MARKED = 5


def voxel_fit(voxel: Voxel, cell_type: str, *, axes: Axes | None = None) -> Figure:
    """Draw each gene, marking those that most support and most contradict a type."""
    if axes is None:
        axes = new_chart(title_for(voxel.fit, f"{cell_type} at voxel {voxel.index}"), 90, 74)
    genes = voxel.genes(cell_type)
    axes.axline((0, 0), slope=1, color=GREY, linestyle=":")
    axes.scatter(genes["fitted"], genes["measured"], 6, color=GREY, linewidths=0)
    for label, color, marked in (
        ("support", BLUE, genes[genes["evidence"] > 0].head(_MARKED)),
        ("contradict", ORANGE, genes[genes["evidence"] < 0].tail(_MARKED)),
    ):
        axes.scatter(marked["fitted"], marked["measured"], 16, color=color, label=label)
    axes.set(xlabel="fitted expression", ylabel="measured")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, fontsize="small", handletextpad=0.1)
    return figure_of(axes)
