"""The files that a user has chosen, and loading only those that changed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from cytoatlas.data.atlas import Atlas
from cytoatlas.data.panel import Panel
from cytoatlas.data.scale import Scale
from cytoatlas.data.source import Source
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.io.atlas import read_atlas
from cytoatlas.io.files import as_path, stamp
from cytoatlas.io.panel import GenesIn, read_panel

ATLAS_FILES = ("expression", "genes", "annotation", "regions")


@dataclass(frozen=True)
class Choice:
    """Paths as typed, by the readers' argument names, and how to read the panel."""

    paths: Mapping[str, str]
    scale: Scale = "auto"
    genes_in: GenesIn = "auto"

    def path(self, role: str) -> str:
        """Return an absolute path, or "" where there is none."""
        return str(as_path(self.paths[role])) if self.paths.get(role) else ""


@dataclass(frozen=True, eq=False)
class Inputs:
    """An atlas and a panel, from files, the sample, a study or a script."""

    atlas: Atlas
    panel: Panel

    @property
    def choice(self) -> Choice:
        """The choice that gives these inputs."""
        files = {role: path for source in self._sources for role, path in source.files.items()}
        return Choice(files, **self.panel.source.options)

    def are_current(self, choice: Choice, roles: Iterable[str]) -> bool:
        """Tell whether these files are chosen and unchanged. One that has gone is still good."""
        stamps = {role: text for source in self._sources for role, text in source.stamps.items()}
        return all(
            path == self.choice.path(role) and (not path or stamp(path) in (None, stamps[role]))
            for role in roles
            for path in [choice.path(role)]
        )

    @property
    def _sources(self) -> list[Source]:
        return [part.source for part in (self.atlas, self.atlas.annotation, self.panel) if part]


def load_inputs(choice: Choice, loaded: Inputs | None, runner: Runner) -> Inputs:
    """Read the chosen files, keeping what was `loaded` from the same, unchanged files."""
    atlas = loaded.atlas if loaded and loaded.are_current(choice, ATLAS_FILES) else None
    panel = loaded.panel if loaded and loaded.are_current(choice, ["panel"]) else None
    if loaded and (loaded.choice.scale, loaded.choice.genes_in) != (choice.scale, choice.genes_in):
        panel = None
    needed = ["expression", "genes"] * (atlas is None) + ["panel"] * (panel is None)
    if missing := [role for role in needed if not choice.path(role)]:
        raise InputError(f"Choose a file for: {', '.join(missing)}.")
    if panel is None:
        path = choice.path("panel")
        panel = read_panel(path, scale=choice.scale, genes_in=choice.genes_in, runner=runner)
    if atlas is None:
        expression, genes, annotation, regions = map(choice.path, ATLAS_FILES)
        atlas = read_atlas(expression, genes, annotation or None, regions or None, runner=runner)
    return Inputs(atlas, panel)
