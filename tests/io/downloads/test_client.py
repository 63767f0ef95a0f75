import numpy as np
import pytest

import cytoatlas as ca
from cytoatlas.io.downloads import client
from cytoatlas.io.downloads.client import Remote, require

DATA = np.random.default_rng(0).bytes(400_000)
PAGE = b"\n<!DOCTYPE html><title>Sign in to the network</title>"


@pytest.fixture
def get(mirror, tmp_path):
    mirror.files["/source.test/data"] = DATA

    def check(path):
        if path.read_bytes() != mirror.files["/source.test/data"]:
            raise ca.InputError("it is not the data.")

    def get(runner=None, download=True, most_bytes=10**6):
        remote = Remote("https://source.test/data", "data", check, most_bytes)
        (path,) = require(tmp_path, [remote], "it", download=download, runner=runner or ca.Runner())
        return path.read_bytes()

    return get


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (500, "answers 500"),
        (429, "answers 429"),
        ("drop", "connection broke off"),
        ("stall", "stopped answering"),
        (PAGE, "web page in place of the file"),
        (b"garbled", "not the data"),
    ],
    ids=str,
)
def test_a_fault_is_retried_and_then_named(mirror, get, tmp_path, monkeypatch, fault, cause):
    monkeypatch.setattr(client, "TIMEOUT", 0.15 if fault == "stall" else 10)
    mirror.faults["/source.test/data"] += [fault] * 6
    with pytest.raises(ca.InputError, match=f"source.test/data: .*{cause}"):
        get()
    assert len(mirror.log) == 5
    with pytest.raises(ca.InputError, match="Run: cytoatlas fetch it"):
        get(download=False)
    assert get() == get(download=False) == DATA
    assert len(mirror.log) == 7
    assert not list((tmp_path / ".partial").iterdir())


def test_retries_back_off_and_heed_the_server(mirror, get, monkeypatch):
    monkeypatch.setattr(client, "PAUSES", (0.05, 0.1, 0))
    monkeypatch.setattr(client, "LONGEST_PAUSE", 0.2)
    mirror.faults["/source.test/data"] += [500, 503, "slow down"]
    get()
    assert (np.diff([moment for _, moment in mirror.log]) >= [0.05, 0.1, 0.2]).all()


@pytest.mark.parametrize("changed", [False, True])
def test_a_cancelled_download_resumes_unless_the_file_has_changed(mirror, get, changed):
    runner = ca.Runner(progress=lambda progress: progress.done > 100 and runner.cancel())
    with pytest.raises(ca.Cancelled):
        get(runner)
    mirror.files["/source.test/data"] = expected = DATA[::-1] if changed else DATA
    assert get() == expected
    assert (mirror.ranges, len(mirror.log)) == ([] if changed else [2 << 16], 2)


def test_what_cannot_get_better_is_asked_for_once(mirror, get, tmp_path):
    mirror.faults["/source.test/data"] += [404, 403]
    for cause in ("404", "403", "more than the limit of 1,000 bytes"):
        with pytest.raises(ca.InputError, match=cause):
            get(most_bytes=1000)
    assert len(mirror.log) == 3
    assert not list(tmp_path.rglob("data*"))


def test_offline(mirror, get):
    mirror.shutdown()
    mirror.server_close()
    with pytest.raises(ca.InputError, match="Is this machine online"):
        get()
