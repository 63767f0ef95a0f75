"""The files that a user has chosen, and loading only those that changed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from cytoatlas.data.atlas import Atlas
from cytoatlas.data.panel import Panel, as_tissue
from cytoatlas.data.source import Source
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.experiments.panels import changes_of
from cytoatlas.io.choices import NAMED_PANELS, choose_atlas, choose_panel
from cytoatlas.io.files import as_path, stamp

KEEP_CHANGES = "Keep the changes"
ATLAS_FILES = ("expression", "genes", "annotation", "regions", "aliases")
PANEL_OPTIONS = {
    "groupby": None,
    "layer": None,
    "scale": "auto",
    "genes_in": "auto",
    "taxonomy": None,
}


@dataclass(frozen=True)
class Choice:
    """Paths as typed, by the readers' argument names, and how to read the panel.

    With `keeps_changes`, a loaded panel that experiments have changed stands in for its file.
    """

    paths: Mapping[str, str]
    options: Mapping[str, Any] = field(default_factory=PANEL_OPTIONS.copy)
    tissue: str = ""
    keeps_changes: bool = False

    def path(self, role: str) -> str:
        """Return an absolute path or a fetched panel's name, or "" where there is none."""
        text = self.paths.get(role, "")
        is_name = role == "panel" and text.casefold() in NAMED_PANELS
        return text if is_name or not text else str(as_path(text))


@dataclass(frozen=True, eq=False)
class Inputs:
    """An atlas and a panel, from files, the sample, a study or a script."""

    atlas: Atlas
    panel: Panel

    @property
    def choice(self) -> Choice:
        """The choice that gives these inputs."""
        files = {role: path for source in self._sources for role, path in source.files.items()}
        given = self.panel.source.options
        options = {name: given.get(name, usual) for name, usual in PANEL_OPTIONS.items()}
        if not isinstance(levels := options["taxonomy"], str):  # as it would be typed
            options["taxonomy"] = ", ".join(levels) if isinstance(levels, list | tuple) else None
        tissue = ", ".join(map(str, self.panel.tissue))
        return Choice(files, options, tissue, bool(changes_of(self.panel)))

    def are_current(self, choice: Choice, roles: Iterable[str]) -> bool:
        """Tell whether these files are chosen and unchanged. One that has gone is still good."""
        stamps = {role: text for source in self._sources for role, text in source.stamps.items()}
        return all(
            path == self.choice.path(role) and (not path or stamp(path) in (None, stamps.get(role)))
            for role in roles
            for path in [choice.path(role)]
        )

    @property
    def _sources(self) -> list[Source]:
        return [part.source for part in (self.atlas, self.atlas.annotation, self.panel) if part]


def load_inputs(choice: Choice, loaded: Inputs | None, runner: Runner) -> Inputs:
    """Read the chosen files, keeping what was `loaded` from the same, unchanged files."""
    is_same = loaded and loaded.choice.options == choice.options
    is_undone = loaded and loaded.choice.keeps_changes > choice.keeps_changes
    if loaded and is_same and not is_undone and loaded.are_current(choice, ["panel"]):
        panel = loaded.panel
    elif choice.keeps_changes:
        raise InputError(
            "The panel's file, or how to read it, is not what the experiments changed. "
            f'Untick "{KEEP_CHANGES}" to read it afresh.'
        )
    elif choice.path("panel"):
        panel = choose_panel(choice.path("panel"), runner, **choice.options)
    else:
        raise InputError("Choose a panel: cells with their types, or a table of means.")
    if (tissue := as_tissue(choice.tissue or None)) != tuple(map(str, panel.tissue)):
        panel = replace(panel, tissue=tissue)
    is_bare = loaded is not None and loaded.atlas.source.options.get("published")
    if loaded and not is_bare and loaded.are_current(choice, ATLAS_FILES):
        return Inputs(loaded.atlas, panel)
    expression, genes, annotation, regions, aliases = (choice.path(r) or None for r in ATLAS_FILES)
    return Inputs(choose_atlas(expression, genes, annotation, regions, aliases, runner), panel)
