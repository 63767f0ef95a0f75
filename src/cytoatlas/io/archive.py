"""One result as one file: a zip of plain arrays and a JSON description, with no pickle."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from cytoatlas.errors import InputError
from cytoatlas.io.files import writing

Arrays = Mapping[str, NDArray[Any]]

_DESCRIPTION = "description_json"


def write_archive(path: Path, description: Mapping[str, Any], arrays: Arrays) -> None:
    """Replace the file in one step."""
    text = np.frombuffer(json.dumps(description).encode(), np.uint8)
    with writing(path) as stream:
        np.savez(stream, allow_pickle=False, **arrays, **{_DESCRIPTION: text})


@contextmanager
def read_archive(path: Path) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """Give the description and the arrays. What is missing or garbled in them is damage."""
    try:
        with path.open("rb") as stream, np.load(stream, allow_pickle=False) as arrays:
            yield json.loads(arrays[_DESCRIPTION].tobytes()), arrays
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except (BadZipFile, EOFError, LookupError, OSError, TypeError, ValueError) as error:
        raise InputError(f"{path} is truncated or damaged ({error}).") from None


def write_arrays(path: Path, arrays: Arrays) -> None:
    """Write arrays that need no description."""
    write_archive(path, {"names": list(arrays)}, arrays)


def read_arrays(path: Path) -> Arrays:
    """Read what `write_arrays` wrote, whole and in its order."""
    with read_archive(path) as (description, arrays):
        return {name: arrays[name] for name in description["names"]}
