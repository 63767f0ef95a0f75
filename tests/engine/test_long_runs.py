import signal
import socket
import subprocess
import sys
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import cytoatlas as ca
from cytoatlas.engine import cluster
from cytoatlas.stability.packing import pack

KILLED_RUN = """
import os, sys, cytoatlas as ca
sample = ca.read_sample()
fit = ca.fit(sample.atlas, sample.panel, region="CTX")
def die(progress):
    if progress.done > 50:
        os.kill(os.getpid(), 9)
checkpoint = ca.Checkpoint(sys.argv[1], every=0)
ca.subsample(fit, 20, 150, runner=ca.Runner(progress=die, checkpoint=checkpoint))
"""


@pytest.fixture(scope="module")
def fit(sample):
    return ca.fit(sample.atlas, sample.panel, region="CTX")


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        LocalCluster(**settings, dashboard_address=None, scheduler_port=0) as workers,
        Client(workers, set_as_default=False) as connected,
    ):
        yield connected


def test_a_cluster_gives_the_threads_results_and_gets_the_data_once(
    sample, fit, client, monkeypatch
):
    sent, scatter = Counter(), client.scatter

    def counting(array, **where):
        sent[where["workers"][0], array.shape] += 1
        return scatter(array, **where)

    monkeypatch.setattr(client, "scatter", counting)
    runner = ca.Runner(client=client)
    remote = ca.fit(sample.atlas, sample.panel, region="CTX", runner=runner)
    np.testing.assert_array_equal(remote.to_numpy(), fit.to_numpy())
    ours, theirs = ca.assess(fit, n_trials=3), ca.assess(remote, n_trials=3, runner=runner)
    for one, other in zip(ours.results, theirs.results, strict=True):
        np.testing.assert_equal(pack(one.tallies), pack(other.tallies))
    atlases = [
        count for (_, shape), count in sent.items() if shape == sample.atlas.expression.shape
    ]
    assert atlases == [1, 1]


def test_cells_and_gene_models_are_the_same_on_a_cluster(sample, client):
    def run(runner):
        mapping = ca.map_cells(sample.atlas, sample.cells, runner=runner)
        genes = sample.cells.genes[:20]
        models = ca.fit_gene_models(sample.cells, mean="cluster", genes=genes, runner=runner)
        return mapping.table(), models.table()

    for found, expected in zip(run(ca.Runner(client=client)), run(None), strict=True):
        pd.testing.assert_frame_equal(found, expected, check_exact=True)


def test_a_workers_fault_is_named(sample, client, tmp_path):
    runner = ca.Runner(client=client)
    with pytest.raises(FileNotFoundError, match="absent"):
        list(runner.spread("", lambda path: path.read_bytes(), [tmp_path / "absent"], str))
    atlas = ca.read_atlas(ca.write_atlas(sample.atlas, tmp_path / "a.zarr"), in_memory=False)
    (tmp_path / "a.zarr").rename(tmp_path / "elsewhere.zarr")
    with pytest.raises(ca.InputError, match=r"cannot take the job: .*a\.zarr does not exist here"):
        ca.fit(atlas, sample.panel, method="paper", runner=runner)


@pytest.mark.parametrize("count", [1, 2])
def test_killed_workers_change_nothing(fit, client, count):
    client.wait_for_workers(2)
    victims = [nanny.process.process for nanny in client.cluster.workers.values()][:count]

    def kill(progress):
        while progress.done > 30 and victims:
            victims.pop().kill()

    runner = ca.Runner(client=client.scheduler.address, progress=kill)
    found = ca.subsample(fit, 20, 70, runner=runner)
    assert not victims
    np.testing.assert_equal(pack(found.tallies), pack(ca.subsample(fit, 20, 70).tallies))


def test_an_unreachable_scheduler_is_named(phantom, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:  # bound, so that it is nobody else's, and not listening
        ours.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{ours.getsockname()[1]}", "absent.json"):
            with pytest.raises(ca.InputError, match=f"No Dask scheduler answers at {address}"):
                phantom.fit(runner=ca.Runner(client=address))
        ours.listen()  # now it accepts and stays silent, as a dashboard's port does
        with pytest.raises(ca.InputError, match="No Dask scheduler answers"):
            phantom.fit(runner=ca.Runner(client=f"127.0.0.1:{ours.getsockname()[1]}"))


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals")
def test_a_killed_run_resumes_to_the_same_result(fit, tmp_path):
    killed = subprocess.run([sys.executable, "-c", KILLED_RUN, tmp_path / "kept"], check=False)
    assert killed.returncode == -signal.SIGKILL
    seen = []
    with ca.Checkpoint(tmp_path / "kept") as checkpoint:
        runner = ca.Runner(progress=lambda p: seen.append(p.done), checkpoint=checkpoint)
        resumed = ca.subsample(fit, 20, 150, runner=runner)
    assert not set(seen) & set(range(1, 24)) and not set(seen) & set(range(25, 40))  # noqa: PT018
    np.testing.assert_equal(pack(resumed.tallies), pack(ca.subsample(fit, 20, 150).tallies))
    assert not any((tmp_path / "kept").iterdir())


def test_a_cancelled_fit_resumes_and_no_other_fit_takes_its_chunks(sample, tmp_path):
    def fit(stop_at=None, **options):
        seen = []

        def note(progress):
            seen.extend([progress.done] * (progress.stage == "Fitting"))
            if stop_at in seen:
                runner.cancel()

        with ca.Checkpoint(tmp_path) as checkpoint:
            runner = ca.Runner(progress=note, checkpoint=checkpoint)
            return ca.fit(sample.atlas, sample.panel, **options, runner=runner), seen[0]

    with pytest.raises(ca.Cancelled):
        fit(stop_at=5)
    next(tmp_path.glob("*/3.npz")).write_bytes(b"torn")
    assert fit(offset=False)[1] == 0
    (resumed, start), (whole, _) = fit(), fit()
    assert start == 3
    np.testing.assert_array_equal(resumed.to_numpy(), whole.to_numpy())
