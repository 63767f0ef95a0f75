"""How well each verdict's maps agree with the truth, in simulations."""

import pandas as pd
from timing import print_table

import cytoatlas as ca
from cytoatlas.simulation.mixtures import simulate_study

SEEDS = range(1000, 1040)  # the rule was chosen on seeds 0 to 79


def main(_rounds: int) -> None:
    """Print the table."""
    tables = []
    for seed in SEEDS:
        study = simulate_study(seed)
        fit = ca.fit(study.atlas, study.panel, method="paper")
        verdicts = ca.Assessment(fit, ca.shuffle_genes(fit), ca.split_half(fit, 100)).verdicts
        tables.append(verdicts.assign(r=study.correlations(fit.to_numpy())))
    by_verdict = pd.concat(tables).groupby("verdict")["r"]
    rows = [
        [
            verdict,
            len(r),
            *(f"{q:.2f}" for q in r.quantile([0.5, 0.1, 0.9])),
            f"{(r >= 0.7).mean():.0%}",
        ]
        for verdict, r in sorted(by_verdict, key=lambda group: -group[1].median())
    ]
    header = [
        "verdict",
        "maps",
        "median r",
        "10th percentile",
        "90th percentile",
        "r of 0.7 or more",
    ]
    print_table(header, rows)
