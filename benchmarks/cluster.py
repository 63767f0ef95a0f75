"""A run of about a minute on two worker processes over loopback, beside two threads."""

import statistics

import numpy as np
from distributed import Client, LocalCluster
from timing import print_table, seconds

import cytoatlas as ca
from cytoatlas.simulation.collinear import simulate_matrices

TRIALS = 160  # of each test


def main(rounds: int) -> None:
    """Print the medians. Exit with an error if the results differ."""
    data = simulate_matrices(missing=0.08)
    atlas = ca.Atlas.from_matrix(data.expression, data.genes, data.mask)
    fit = ca.fit(atlas, ca.Panel.from_matrix(data.profiles, data.types, data.genes))
    ca.assess(fit, n_trials=1)
    here, there = zip(*(_both_ways(fit) for _ in range(min(rounds, 3))), strict=True)
    overheads = [remote / local - 1 for local, remote in zip(here, there, strict=True)]
    row = [f"{statistics.median(times):.1f} s" for times in (here, there)]
    row += [f"{statistics.median(overheads):.0%}", ", ".join(f"{each:.0%}" for each in overheads)]
    print_table(["`ca.assess`, two threads", "two workers", "overhead", "in each round"], [row])


def _both_ways(fit: ca.Fit) -> tuple[float, float]:
    found = []

    def assess(**where: object) -> float:
        runner = ca.Runner(**where)
        return seconds(lambda: found.append(ca.assess(fit, n_trials=TRIALS, runner=runner)))

    on_threads = assess(threads=2)
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with LocalCluster(**settings, dashboard_address=None) as workers, Client(workers) as client:
        remote = assess(client=client)  # with the workers' imports, and the atlas's way to them
    if not found[0].verdicts.equals(found[1].verdicts) or not np.array_equal(
        found[0].noise.overlaps, found[1].noise.overlaps
    ):
        raise SystemExit("The cluster's results differ from the threads'.")
    return on_threads, remote
