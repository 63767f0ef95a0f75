import io

import numpy as np

import cytoatlas as ca


def test_stability_plots_hold_the_results_numbers(phantom):
    panel = ca.Panel.from_matrix(phantom.profiles, ["$a^", "b", "c"], phantom.genes)
    tested = ca.assess(ca.fit(phantom.atlas(), panel), n_trials=20)
    subsampled, table = tested.subsample, tested.subsample.table()
    scatter = ca.plot.overlap_against_support(subsampled, "$a^")
    np.testing.assert_array_equal(
        scatter.axes[0].collections[0].get_offsets(), table[["support", "mean_overlap"]]
    )
    bars = ca.plot.localization(subsampled, "$a^")
    expected = ca.region_table(tested.fit, level="major", types=["$a^"])["localization"]
    np.testing.assert_allclose([bar.get_height() for bar in bars.axes[0].patches], expected)
    curve = ca.plot.overlaps(subsampled, "$a^")
    np.testing.assert_array_equal(
        curve.axes[0].lines[0].get_xdata()[1:-1], np.sort(subsampled.overlaps[:, 0])
    )
    for figure in (scatter, bars, curve):
        figure.savefig(io.BytesIO())
