"""The files that a user has chosen, and loading only those that changed."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cytoatlas.data.atlas import Atlas
from cytoatlas.data.panel import Panel
from cytoatlas.data.scale import Scale
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.io.atlas import read_atlas
from cytoatlas.io.files import as_path
from cytoatlas.io.panel import GenesIn, read_panel

ATLAS_FILES = ("expression", "genes", "annotation", "regions")


@dataclass(frozen=True)
class Choice:
    """Paths as typed, by the readers' argument names, and how to read the panel."""

    paths: Mapping[str, str]
    scale: Scale = "auto"
    genes_in: GenesIn = "auto"

    def path(self, role: str) -> str:
        """Return a path, or "" where there is none."""
        return self.paths.get(role, "")

    def atlas_stamp(self) -> object:
        """Return a value that changes when the atlas has to be read again."""
        return [_stamp(self.path(role)) for role in ATLAS_FILES]

    def panel_stamp(self) -> object:
        """Return a value that changes when the panel has to be read again."""
        return _stamp(self.path("panel")), self.scale, self.genes_in


@dataclass(frozen=True, eq=False)
class Inputs:
    """An atlas and a panel, with the choice that they were read from."""

    atlas: Atlas
    panel: Panel
    choice: Choice
    atlas_stamp: object
    panel_stamp: object

    @classmethod
    def given(cls, atlas: Atlas, panel: Panel) -> "Inputs":
        """Wrap values that were read elsewhere: the sample, a study, or a script's own."""
        files = {**atlas.source.files, **panel.source.files}
        files |= atlas.annotation.source.files if atlas.annotation else {}
        choice = Choice(files)
        return cls(atlas, panel, choice, choice.atlas_stamp(), choice.panel_stamp())


def load_inputs(choice: Choice, loaded: Inputs | None, runner: Runner) -> Inputs:
    """Read the chosen files, keeping what was `loaded` from the same, unchanged files."""
    atlas_stamp, panel_stamp = choice.atlas_stamp(), choice.panel_stamp()
    atlas = loaded.atlas if loaded and loaded.atlas_stamp == atlas_stamp else None
    panel = loaded.panel if loaded and loaded.panel_stamp == panel_stamp else None
    needed = ["expression", "genes"] * (atlas is None) + ["panel"] * (panel is None)
    if missing := [role for role in needed if not choice.path(role)]:
        raise InputError(f"Choose a file for: {', '.join(missing)}.")
    if panel is None:
        path = choice.path("panel")
        panel = read_panel(path, scale=choice.scale, genes_in=choice.genes_in, runner=runner)
    if atlas is None:
        expression, genes, annotation, regions = map(choice.path, ATLAS_FILES)
        atlas = read_atlas(expression, genes, annotation or None, regions or None, runner=runner)
    return Inputs(atlas, panel, choice, atlas_stamp, panel_stamp)


def _stamp(text: str) -> tuple[Path, int, int] | str:
    try:
        status = (path := as_path(text)).stat()
    except (OSError, RuntimeError):
        return text
    return (path, status.st_mtime_ns, status.st_size) if text else text
