import io

import numpy as np

import cytoatlas as ca


def test_projections_put_the_type_on_the_sides_marked_for_it(phantom):
    panel = ca.Panel.from_matrix(phantom.profiles, ["$a^", "b", "c"], phantom.genes)
    fit = ca.fit(phantom.atlas(), panel)
    figure = ca.plot.density(fit, "$a^")
    figure.savefig(io.BytesIO())
    nearest = []
    for axes in figure.axes[:3]:
        image = axes.images[0]
        values = np.ma.filled(image.get_array(), 0)
        row, column = np.unravel_index(values.argmax(), values.shape)
        left, right, bottom, top = image.get_extent()
        x, y = (
            left + (right - left) * column / values.shape[1],
            top + (bottom - top) * row / len(values),
        )
        spot = axes.transData.transform((x, y))
        letters = {t.get_text(): t.get_transform().transform(t.get_position()) for t in axes.texts}
        letters.pop("2 mm", None)
        nearest.append(set(sorted(letters, key=lambda k: np.linalg.norm(letters[k] - spot))[:2]))
        assert image.get_clim() == (0, np.nanmax(fit.volume("$a^")))
    assert nearest == [{"A", "D"}, {"D", "L"}, {"A", "L"}]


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
