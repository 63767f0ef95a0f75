"""A run of about a minute on two worker processes over loopback, beside two threads."""

import numpy as np
from distributed import Client, LocalCluster
from timing import print_table, seconds

import cytoatlas as ca
from cytoatlas.simulation.collinear import simulate_matrices

TRIALS = 160  # of each test


def main(_rounds: int) -> None:
    """Print the table. Exit with an error if the results differ."""
    data = simulate_matrices(missing=0.08)
    atlas = ca.Atlas.from_matrix(data.expression, data.genes, data.mask)
    fit = ca.fit(atlas, ca.Panel.from_matrix(data.profiles, data.types, data.genes))
    ca.assess(fit, n_trials=1)
    found = []
    on_threads = seconds(
        lambda: found.append(ca.assess(fit, n_trials=TRIALS, runner=ca.Runner(threads=2)))
    )
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with LocalCluster(**settings, dashboard_address=None) as workers, Client(workers) as client:
        # The workers' imports and the atlas's way to them are part of the time.
        remote = seconds(
            lambda: found.append(ca.assess(fit, n_trials=TRIALS, runner=ca.Runner(client=client)))
        )
    if not found[0].verdicts.equals(found[1].verdicts) or not np.array_equal(
        found[0].noise.overlaps, found[1].noise.overlaps
    ):
        raise SystemExit("The cluster's results differ from the threads'.")
    row = [f"{on_threads:.1f} s", f"{remote:.1f} s", f"{remote / on_threads - 1:.0%}"]
    print_table(["`ca.assess`, two threads", "two workers", "overhead"], [row])
