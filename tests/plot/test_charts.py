import io

import numpy as np
import pytest
from matplotlib.figure import Figure

import cytoatlas as ca


def labels(axis):
    axis.axes.figure.savefig(io.BytesIO(), dpi=72)
    return [label.get_text() for label in axis.get_ticklabels()]


@pytest.mark.parametrize("by", ["fraction", "mean", "localization", "correlation"])
def test_charts_hold_the_region_tables_numbers(phantom, by):
    fit, options = phantom.fit(), {"level": None, "hemisphere": "left"}
    table = ca.region_table(fit, **options).set_index(["type", "acronym"])[by]
    axes = ca.plot.heat_map(fit, by=by, **options).axes[0]
    acronyms = [label.removesuffix(", other") for label in labels(axes.xaxis)[:5]]
    expected = table.unstack().loc[labels(axes.yaxis), acronyms]
    image = axes.images[0]
    np.testing.assert_array_equal(image.get_array(), expected)
    assert image.colorbar.ax.get_ylim()[1] == pytest.approx(table.abs().max())
    assert "left hemisphere" in image.colorbar.ax.get_ylabel()

    axes = ca.plot.region_bars(fit, "Left front", by=by, **options).axes[0]
    acronyms = [label.rpartition("(")[2][:-1] for label in labels(axes.yaxis)]
    widths = [bar.get_width() for bar in axes.patches]
    assert widths == list(table["Left front"][acronyms]) == sorted(table["Left front"])[::-1]


def test_a_region_with_no_result_is_not_shown_as_zero(phantom):
    axes = ca.plot.heat_map(phantom.fit(region="CB")).axes[0]
    assert axes.images[0].get_array().mask.all(axis=0).tolist() == [True, True, True, False]
    assert "no result" in axes.get_xlabel()


def test_many_types_are_all_named_or_else_thinned_so_that_none_overlap(phantom):
    profiles = np.random.default_rng(0).uniform(1, 9, (150, 60))
    panel = ca.Panel.from_matrix(profiles, [f"t{t}" for t in range(150)], phantom.genes)
    fit = ca.fit(phantom.atlas(), panel)
    assert sorted(labels(ca.plot.heat_map(fit).axes[0].yaxis)) == sorted(fit.types)
    axes = Figure((4, 3), layout="constrained").add_subplot()
    ca.plot.heat_map(fit, axes=axes)
    assert 10 < len(labels(axes.yaxis)) < 40
    boxes = [label.get_window_extent() for label in axes.get_yticklabels()]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
