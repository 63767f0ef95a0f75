"""Where does this type live? The regions of a level, ranked."""

from typing import get_args

from qtpy.QtWidgets import QComboBox, QWidget

from cytoatlas.data.grid import Hemisphere
from cytoatlas.data.partition import Level
from cytoatlas.density.regions import region_table
from cytoatlas.errors import InputError
from cytoatlas.gui.parts import plain_label, row, stack
from cytoatlas.gui.tables import PERCENT, TWO_DIGITS, TWO_PLACES, Column, FrameView
from cytoatlas.workspace.model import Workspace

_COLUMNS = {
    "name": Column("Region", '"X, other" is what remains of X beside its subregions'),
    "fraction": Column("Frac.", "The region's share of the type's density", PERCENT, width=54),
    "mean": Column("Mean", "Mean density, in arbitrary units", TWO_DIGITS, width=56),
    "localization": Column("Local.", "Its share of the squared density", PERCENT, width=54),
    "correlation": Column("Corr.", "Mean correlation", TWO_PLACES, width=48),
}


class RegionRanking(QWidget):
    """A click on a heading ranks by that measure, and one on a row selects the region."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._regions = workspace, workspace.regions
        self.level, self.hemisphere, self.note = QComboBox(), QComboBox(), plain_label()
        self.hemisphere.setToolTip("The side that regions are ranked over")
        self.level.setToolTip("How finely the brain is divided")
        for side in reversed(get_args(Hemisphere)):
            self.hemisphere.addItem("Both sides" if side == "both" else side.capitalize(), side)
        self.hemisphere.setCurrentIndex(self.hemisphere.findData(self._regions.hemisphere))
        self.table = FrameView(_COLUMNS)
        self.table.sort_by("fraction")
        stack(self, row(self.level, self.hemisphere), self.table, self.note, stretch=self.table)

        self.level.currentIndexChanged.connect(self._on_chosen)
        self.hemisphere.currentIndexChanged.connect(self._on_chosen)
        self.table.key_chosen.connect(self._regions.select_part)
        self._regions.annotation_changed.connect(self._show_levels)
        self._regions.ranking_changed.connect(self._show_table)
        self._regions.selected_changed.connect(self._show_selected)
        workspace.selection_changed.connect(self._show_table)
        self._show_levels()

    def _on_chosen(self) -> None:
        self._regions.rank_over(self.level.currentData(), self.hemisphere.currentData())

    def _show_levels(self) -> None:
        depth = self._regions.annotation.regions.depth if self._regions.annotation else 0
        levels: list[tuple[str, Level]] = [("Major divisions", "major")] if depth else []
        levels.append(("Each label", None))
        levels += [(f"Depth {level}", level) for level in range(1, depth)]
        self.level.blockSignals(True)
        self.level.clear()
        for title, level in levels:
            self.level.addItem(title, level)
        self.level.setCurrentIndex([level for _, level in levels].index(self._regions.level))
        self.level.blockSignals(False)
        self._show_table()

    def _show_table(self) -> None:
        space, choice, table, note = self._workspace, self._regions, None, ""
        if space.fit is not None and choice.annotation is None:
            note = "There are no regions."
        elif space.fit is not None:
            try:
                table = region_table(
                    space.fit,
                    choice.annotation,
                    level=choice.level,
                    types=[str(space.selected_type)],
                    hemisphere=choice.hemisphere,
                )
                if (
                    choice.hemisphere == "both"
                    and (side := table["hemisphere"][0]) != "both hemispheres"
                ):
                    note = f"These regions are of the {side}."
                table = table[table["fitted_voxels"] > 0].set_index("region_id")
            except InputError as error:
                note = str(error)
        self.table.set_frame(table)
        self.note.setText(note)
        self.note.setVisible(bool(note))

    def _show_selected(self) -> None:
        selected = self._regions.selected
        self.table.select_key(None if selected is None else selected.region.id)
