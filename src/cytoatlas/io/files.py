"""Open files so that faults get one clear message, and write them atomically."""

import os
import re
import secrets
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from lzma import LZMAError
from pathlib import Path
from stat import S_ISDIR
from typing import BinaryIO, cast
from zipfile import BadZipFile

from isal import isal_zlib
from xopen import xopen

from cytoatlas.data.source import Source
from cytoatlas.errors import InputError

PathLike = str | os.PathLike[str]

PARTIAL_SUFFIX = ".partial"
_CORRUPT = cast("tuple[type[Exception], ...]", (zlib.error, isal_zlib.error, LZMAError, BadZipFile))


def as_path(path: PathLike) -> Path:
    """Return an absolute path, with ``~`` expanded."""
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 - Path's raises for ~$x.csv


def stamp(path: PathLike) -> str | None:
    """Return a text that changes when the file or folder does, or None if it cannot be found."""
    try:
        status = Path(path).stat()
        parts = [entry.stat() for entry in Path(path).iterdir()] if S_ISDIR(status.st_mode) else []
    except OSError:
        return None
    size = sum(part.st_size for part in parts or [status])
    return f"{size} bytes at {max(part.st_mtime_ns for part in [status, *parts])}"


def source_of(**paths: PathLike | None) -> Source:
    """Describe files that are about to be read, by their roles. The first gives the label."""
    files = {role: str(as_path(path)) for role, path in paths.items() if path is not None}
    stamps = {role: stamp(path) for role, path in files.items()}
    return Source(Path(next(iter(files.values()))).name, files, stamps)


@contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    """Open a plain or compressed file, and name it in whatever goes wrong with its bytes."""
    with naming_read_faults(path), xopen(path, "rb", threads=0) as stream:
        yield stream


@contextmanager
def naming_read_faults(path: Path) -> Iterator[None]:
    """Turn a file that is absent, cut short or garbled into a message."""
    try:
        if not path.is_file():
            raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
        yield
    except EOFError:
        raise InputError(f"{path.name} is truncated: it ends before its data does.") from None
    except _CORRUPT as error:
        raise InputError(f"{path.name} is damaged: {error}.") from None
    except OSError as error:
        cause = f"cannot be read: {error.strerror}" if error.errno else f"is damaged: {error}"
        raise InputError(f"{path.name} {cause}.") from None


@contextmanager
def writing(path: Path, *, overwrite: bool = True) -> Iterator[BinaryIO]:
    """Write beside `path`, and put the file in place only once it is whole."""
    refuse_existing([] if overwrite else [path])
    partial = path.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}")
    with naming_write_faults(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def refuse_existing(paths: Iterable[Path]) -> None:
    """Stop an export before it replaces anything."""
    for path in paths:
        with naming_write_faults(path):
            if path.exists():
                raise InputError(
                    f"{path} exists already. Export elsewhere, or choose to replace it."
                )


@contextmanager
def naming_write_faults(path: Path) -> Iterator[None]:
    """Turn a full disk or a missing permission into a message."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None


def safe_name(text: str) -> str:
    """Make part of a file name from a user's text."""
    return re.sub(r"[^\w+-]+", "_", text).strip("_")[:50]


def numbered_name(position: int, count: int, name: str) -> str:
    """Make a type's file name. The number keeps two names from sharing a file."""
    return f"{position + 1:0{len(str(count))}}_{safe_name(name)}".rstrip("_")


def describe_written(paths: Sequence[Path]) -> str:
    """Tell the user what an export wrote."""
    if len(paths) == 1:
        return f"Wrote {paths[0]}."
    return f"Wrote {len(paths):,} files in {paths[0].parent}."
