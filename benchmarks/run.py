"""Run the benchmarks: all of them, or those that are named."""

import argparse
import importlib

from timing import machine

SUITES = (
    *(
        "solver",
        "default_method",
        "large_panel",
        "large_atlas",
        "trials",
        "cluster",
        "cell_means",
        "cell_mapping",
    ),
    *("gene_models", "experiments", "everything", "responses", "pointing", "accuracy", "verdicts"),
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=", ".join(SUITES))
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    print(machine(), end="\n\n")
    for suite in arguments.suites or SUITES:
        importlib.import_module(suite).main(arguments.rounds)
