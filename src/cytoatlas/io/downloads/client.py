"""Download files politely: with retries, resumed where they broke off, and checked."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cytoatlas.engine.runner import Progress, Runner
from cytoatlas.errors import InputError
from cytoatlas.io.files import naming_write_faults
from cytoatlas.io.locks import only_writer

if TYPE_CHECKING:
    import requests

MIRROR_VARIABLE = "CYTOATLAS_MIRROR"
CONNECTIONS = 4
PAUSES: Sequence[float] = (1, 2, 4, 8)  # seconds before each retry
LONGEST_PAUSE = 120.0  # of those that a server asks for
TIMEOUT = 30.0
_PIECE = 1 << 16
_TRY_AGAIN = (408, 416, 425, 429)


class DownloadError(InputError):
    """A file could not be had this time."""


class AbsentError(DownloadError):
    """The server says that it has no such file, so asking again is no use."""


@dataclass(frozen=True)
class Remote:
    """A file to download.

    Attributes
    ----------
    check
        Reads the file, and raises `InputError` unless it is what was wanted.
    most_bytes
        A response that is longer is given up.
    """

    address: str
    name: str
    check: Callable[[Path], object]
    most_bytes: int = 100_000_000


def require(
    folder: Path, remotes: Sequence[Remote], command: str, *, download: bool, runner: Runner
) -> list[Path]:
    """Return files from the cache. Download those that it lacks, or name the command that does."""
    paths = [folder / remote.name for remote in remotes]
    if absent := [path.name for path in paths if not path.is_file()]:
        if not download:
            raise InputError(f"{absent[0]} has not been downloaded. Run: cytoatlas fetch {command}")
        with only_writer(folder, runner), Client(runner) as client:
            for remote in remotes:
                client.get(remote, folder)
    return paths


class Client:
    """One kept-alive connection per thread and host."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._sessions: dict[int, requests.Session] = {}
        self._quiet_until = 0.0  # after a 429, for all threads

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        for session in self._sessions.values():
            session.close()

    def several(self, stage: str, count: int) -> Runner:
        """Return a runner with a thread for each connection, however many cores there are."""
        runner = self._runner.part(Progress(stage, 0, count), count)
        runner.threads = CONNECTIONS
        return runner

    def get(self, remote: Remote, folder: Path, *, quietly: bool = False) -> Path:
        """Return the file, downloading it if need be. It appears only once it is checked."""
        import requests

        path, draft = folder / remote.name, folder / ".partial" / remote.name
        if path.is_file():
            return path
        address, cause = _mirrored(remote.address), ""
        for pause in (0, *PAUSES):
            self._wait(time.monotonic() + pause)
            with naming_write_faults(path):
                try:
                    draft.parent.mkdir(parents=True, exist_ok=True)
                    self._transfer(address, draft, remote.most_bytes, quietly)
                    _accept(draft, path, remote.check)
                    return path
                except requests.RequestException as error:
                    cause = _cause(error)
                except _RetryError as error:
                    cause = str(error)
        raise DownloadError(f"Cannot download {address}: {cause}")

    def _wait(self, until: float) -> None:
        self._runner.check()
        while (left := max(until, self._quiet_until) - time.monotonic()) > 0:
            time.sleep(min(left, 0.05))
            self._runner.check()

    def _transfer(self, address: str, draft: Path, most_bytes: int, quietly: bool) -> None:
        import requests

        session = self._sessions.get(threading.get_ident()) or requests.Session()
        self._sessions[threading.get_ident()] = session
        version = _version_of(draft)
        headers = {"User-Agent": "napari-cytoatlas", "Accept-Encoding": "identity"}
        if draft.is_file() and version.is_file():
            headers |= {"Range": f"bytes={draft.stat().st_size}-", "If-Range": version.read_text()}
        with session.get(address, headers=headers, stream=True, timeout=TIMEOUT) as response:
            self._require_success(response, address, draft)
            resumed = response.status_code == 206
            done = draft.stat().st_size if resumed and draft.is_file() else 0
            length = response.headers.get("Content-Length", "")
            total = done + int(length) if length.isdecimal() else 0
            with draft.open("ab" if resumed else "wb") as file:
                if not resumed:
                    _note_version(version, response)
                for piece in response.iter_content(_PIECE):
                    done += file.write(piece)
                    if max(done, total) > most_bytes:
                        break
                    self._runner.check()
                    if not quietly:
                        self._runner.report(
                            f"Downloading {draft.name} (kB)", done // 1000, total // 1000
                        )
                file.flush()
                os.fsync(file.fileno())
        if max(done, total) > most_bytes:
            _discard(draft)
            raise DownloadError(f"{address} sends more than the limit of {most_bytes:,} bytes.")

    def _require_success(self, response: "requests.Response", address: str, draft: Path) -> None:
        status = response.status_code
        if status in (200, 206):
            return
        if status == 416:
            _discard(draft)
        if status in (429, 503) and (asked := response.headers.get("Retry-After", "")).isdecimal():
            self._quiet_until = time.monotonic() + min(int(asked), LONGEST_PAUSE)
        answer = f"the server answers {status} {response.reason}."
        if status in _TRY_AGAIN or status >= 500:
            raise _RetryError(answer)
        kind = AbsentError if status in (404, 410) else DownloadError
        raise kind(f"Cannot download {address}: {answer}")


class _RetryError(Exception):
    """One attempt failed, and another may not."""


def _mirrored(address: str) -> str:
    mirror = os.environ.get(MIRROR_VARIABLE)
    return f"{mirror.rstrip('/')}/{address.removeprefix('https://')}" if mirror else address


def _accept(draft: Path, path: Path, check: Callable[[Path], object]) -> None:
    try:
        with draft.open("rb") as file:
            if file.read(100).lstrip().lower().startswith((b"<!doctype html", b"<html")):
                raise InputError("the server sends a web page in place of the file.")
        check(draft)
        draft.replace(path)
    except DownloadError:
        raise
    except InputError as error:
        raise _RetryError(error) from None
    finally:
        _discard(draft)


def _version_of(draft: Path) -> Path:
    return draft.with_name(f"{draft.name}.version")


def _note_version(version: Path, response: "requests.Response") -> None:
    """Keep what lets the server tell whether the rest of a file still fits its start."""
    tag = response.headers.get("ETag") or response.headers.get("Last-Modified", "")
    if tag and tag.isascii() and "Content-Encoding" not in response.headers:
        version.write_text(tag)
    else:
        version.unlink(missing_ok=True)


def _discard(draft: Path) -> None:
    draft.unlink(missing_ok=True)
    _version_of(draft).unlink(missing_ok=True)


def _cause(error: Exception) -> str:
    import requests

    if isinstance(error, requests.Timeout) or "timed out" in str(error):
        return "the server stopped answering."
    if isinstance(error, requests.exceptions.SSLError):
        return f"no secure connection could be made ({error})."
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the connection broke off."
    if isinstance(error, requests.ConnectionError):
        return "there is no connection to the server. Is this machine online?"
    return f"{error}."
