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


@pytest.fixture(autouse=True)
def _no_network_and_no_leaked_threads(monkeypatch):
    def refuse(_, address):
        raise AssertionError(f"A test tried to connect to {address}")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    yield
    assert not [t.name for t in threading.enumerate() if t.name.startswith("cytoatlas")]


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
