"""What makes a folder a study, and where one may be saved."""

import json
from pathlib import Path

from cytoatlas.errors import InputError, some
from cytoatlas.io.files import PARTIAL_SUFFIX, PathLike, as_path, naming_write_faults, writing
from cytoatlas.io.transaction import OWN_FILES

FORMAT = "cytoatlas study"
VERSION = 1
MARKER = "study.json"
FIT_FILE = "fit.npz"
_CLUTTER = (".DS_Store", "Thumbs.db", "desktop.ini", *OWN_FILES)


def study_folder(path: PathLike) -> Path:
    """Return the folder, also when given one of a study's own files."""
    path = as_path(path)
    return path.parent if path.name in (MARKER, FIT_FILE) and path.is_file() else path


def is_study(folder: Path) -> bool:
    """Tell whether a folder is marked as a study."""
    return (folder / MARKER).is_file()


def check_destination(folder: PathLike) -> Path:
    """Refuse a place to save in that holds anything other than a study."""
    folder = as_path(folder)
    with naming_write_faults(folder):
        # Listed first, so that another writer's new study is not taken for clutter.
        names = sorted(entry.name for entry in folder.iterdir()) if folder.is_dir() else []
        if is_study(folder):
            check_version(folder)
        elif others := [n for n in names if n not in _CLUTTER and not n.endswith(PARTIAL_SUFFIX)]:
            raise InputError(
                f"{folder} holds something other than a study ({some(others, 3)}). "
                "Choose a new or empty folder."
            )
        elif files := [place for place in (folder, *folder.parents) if place.is_file()]:
            raise InputError(f"{files[0]} is a file, but a study needs a folder there.")
    return folder


def mark(folder: Path) -> None:
    """Make a folder a study."""
    if not is_study(folder):
        with writing(folder / MARKER) as stream:
            stream.write(json.dumps({"format": FORMAT, "version": VERSION}).encode() + b"\n")


def check_version(folder: Path) -> None:
    """Refuse a study that this release cannot read."""
    try:
        marker = json.loads((folder / MARKER).read_bytes())
        ours, newer = marker["format"] == FORMAT, marker["version"] > VERSION
    except (OSError, LookupError, TypeError, ValueError):
        ours = newer = False
    if not ours:
        raise InputError(f"{folder / MARKER} is damaged, or belongs to another program.")
    if newer:
        raise InputError(
            f"{folder} has study format {marker['version']}, and this release reads up to "
            f"{VERSION}. Upgrade cytoatlas."
        )
