"""Run the benchmarks: all of them, or those that are named."""

import argparse
import importlib
import subprocess
import sys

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
    if len(suites := arguments.suites or SUITES) == 1:
        print(f"{suites[0]}: {machine()}", end="\n\n")
        importlib.import_module(suites[0]).main(arguments.rounds)
    else:
        for suite in suites:  # each on its own, or it would inherit the last one's peak memory
            words = [sys.executable, __file__, suite, f"--rounds={arguments.rounds}"]
            subprocess.run(words, check=True)
