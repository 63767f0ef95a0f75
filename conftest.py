"""Fixtures for the tests and the docstrings' examples."""

import os
import socket
import threading
from pathlib import Path

import pytest
from helpers import Phantom
from hypothesis import settings

import cytoatlas as ca

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("quick")


def _loopback_only(connect):
    def guarded(connection, address):
        if connection.family in (socket.AF_INET, socket.AF_INET6):
            _require_loopback(address[0])
        return connect(connection, address)

    return guarded


def _require_loopback(host):
    if host not in ("127.0.0.1", "::1", "localhost"):
        raise AssertionError(f"A test tried to reach {host}")


@pytest.fixture(autouse=True)
def _no_network_and_no_leaked_threads(monkeypatch, tmp_path_factory):
    """Allow loopback only, and keep the user's downloads, proxy and mirror out of the tests."""
    for name in ("connect", "connect_ex"):
        monkeypatch.setattr(socket.socket, name, _loopback_only(getattr(socket.socket, name)))

    def look_up(host, *arguments, original=socket.getaddrinfo, **options):
        if host not in (None, "", socket.gethostname()):
            _require_loopback(host)
        return original(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setenv("CYTOATLAS_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("no_proxy", "*")  # a proxy on loopback would lead outside
    monkeypatch.delenv("CYTOATLAS_MIRROR", raising=False)
    yield
    assert not [t.name for t in threading.enumerate() if t.name.startswith("cytoatlas")]


@pytest.fixture
def mirror():
    from mirror import serving

    with serving() as server:
        yield server


@pytest.fixture
def phantom(tmp_path):
    folder = tmp_path / "données du labo"
    folder.mkdir()
    return Phantom(folder)


@pytest.fixture(scope="session")
def sample():
    return ca.read_sample()


@pytest.fixture(scope="session")
def reference():
    folder = Path(os.environ.get("CYTOATLAS_REFERENCE_DATA", "unset"))
    if not folder.is_dir():
        pytest.skip("CYTOATLAS_REFERENCE_DATA does not name the real data")
    return folder.resolve()


@pytest.fixture(scope="session")
def real_paths(reference):
    return {
        "expression": reference / "ish229/expression.nii.gz",
        "genes": reference / "ish229/genes.csv",
        "annotation": reference / "ara200/standard.nii.gz",
        "regions": reference / "ara200/standard.csv",
        "panel": reference / "panels/zeisel2018_brain28_meanUMI.csv.gz",
    }


@pytest.fixture(scope="session")
def real_fit(real_paths):
    *atlas_files, panel = real_paths.values()
    return ca.fit(ca.read_atlas(*atlas_files), ca.read_panel(panel), method="paper")


@pytest.fixture(scope="session")
def big12(reference):
    return ca.read_annotation(reference / "ara200/big12.nii.gz", reference / "ara200/big12.csv")
