"""Maps are judged by their pixels, and by where their letters are drawn."""

import numpy as np
import pytest
from helpers import AFFINE, save_nifti
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb

import cytoatlas as ca
from cytoatlas.plot.colors import DENSITY, NO_RESULT, see_through
from cytoatlas.plot.projections import density_on
from cytoatlas.plot.slices import sections_on

LEFT = "Left front"


def pixels(figure):
    """Draw a figure, and return its colours with row 0 at the bottom."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[::-1, :, :3] / 255


def color_at(picture, axes, x_mm, y_mm):
    x, y = axes.transData.transform((x_mm, y_mm))
    return picture[int(y), int(x)]


def marked_sides(figure, axes):
    """Return the two letters towards which a panel's dark purple pixels lie."""
    picture, box = pixels(figure), axes.bbox
    panel = picture[int(box.y0) : int(box.y1), int(box.x0) : int(box.x1)]
    colored = (panel[..., 2] > panel[..., 1]) & (panel.mean(axis=2) < 0.4)
    shift = np.argwhere(colored).mean(axis=0)[::-1] - box.size / 2
    lettered = axes if axes.texts else next(a for a in figure.axes if a.get_label() == "compass")
    middle = lettered.bbox.get_points().mean(axis=0)
    places = {t.get_text(): t.get_window_extent().get_points().mean(0) for t in lettered.texts}
    return {letter for letter, place in places.items() if (place - middle) @ shift > 0}


@pytest.mark.parametrize(
    ("plane", "place", "sides"),
    [("sagittal", 0.4, "AD"), ("coronal", 0.4, "DL"), ("horizontal", 0.2, "AL")],
)
def test_every_view_puts_the_type_on_the_sides_marked_for_it(phantom, plane, place, sides):
    fit, row = phantom.fit(), ["sagittal", "coronal", "horizontal"].index(plane)
    views = [
        (ca.plot.density(fit, LEFT), [row]),
        (ca.plot.probability(ca.split_half(fit, 10), LEFT), [3 * row, 3 * row + 2]),
        (ca.plot.sheet(fit, plane=plane), [0]),
        (ca.plot.sections(fit, LEFT, [place] * 3, plane=plane), [1]),
        (ca.plot.top_section(fit, LEFT, plane=plane), [0]),
    ]
    for figure, panels in views:
        for panel in panels:
            assert marked_sides(figure, figure.axes[panel]) == set(sides)


@pytest.mark.parametrize("size", [(7, 3), (7, 2), (3.5, 6)])
def test_the_scale_bar_holds_for_every_panel_at_any_size(phantom, size):
    figure = ca.plot.density(phantom.fit(), LEFT)
    figure.set_size_inches(size)
    pixels(figure)
    assert "0.2 mm" in [text.get_text() for text in figure.texts]
    bar = np.ptp(figure.scale_bar.get_transform().transform(figure.scale_bar.get_xydata())[:, 0])
    boxes = [axes.bbox.size / bar for axes in figure.axes[:3]]
    np.testing.assert_allclose(boxes, [(8, 6), (10, 6), (10, 8)])  # voxels of 0.2 mm


def test_colours_match_their_bar_and_no_result_is_not_zero(phantom):
    fit = phantom.fit(hemisphere="left")
    volume, figure = fit.volume(LEFT), ca.plot.sections(fit, LEFT, [0.4])
    picture, (panel, bar) = pixels(figure), figure.axes
    assert bar.get_xlim() == (0, pytest.approx(np.nanmax(volume)))
    assert bar.get_xlabel() == "density (arbitrary units)"
    for dv, lr in [(1, 2), (2, 3), (4, 2)]:
        on_bar = np.clip(volume[2, dv, lr] / np.nanmax(volume), 0.01, 0.99) * np.nanmax(volume)
        shown = color_at(picture, panel, 0.2 * lr, 0.2 * dv)
        np.testing.assert_allclose(shown, color_at(picture, bar, on_bar, 0.5), atol=0.05)
    assert color_at(picture, panel, 0.4, 0.8).min() > 0.9
    np.testing.assert_allclose(color_at(picture, panel, 1.4, 0.6), to_rgb(NO_RESULT), atol=0.01)
    assert "no result" in [text.get_text() for text in figure.texts]


def test_colours_over_a_template_are_the_same_on_white():
    steps = np.arange(256)
    colors, alpha = np.hsplit(see_through(DENSITY)(steps), [3])
    np.testing.assert_allclose(colors * alpha + 1 - alpha, DENSITY(steps)[:, :3], atol=1e-9)
    assert alpha[0] < 0.05
    assert (alpha[90:] == 1).all()


def test_the_top_section_is_where_the_top_region_holds_most(phantom):
    fit = phantom.fit()
    volume, figure = fit.volume("Right back"), ca.plot.top_section(fit, "Right back")
    inside = np.where(phantom.labels == 614454277, volume, 0)
    ap = inside.sum(axis=(1, 2)).argmax()
    np.testing.assert_array_equal(figure.axes[0].images[0].get_array().filled(np.nan), volume[ap])
    words = " ".join(" ".join(text.get_text() for text in figure.texts).split())
    assert f"Cerebellum (CB), which holds {inside.sum() / np.nansum(volume):.1%}" in words
    assert f"{0.2 * ap:g} mm behind the grid's front slice" in words


def test_a_finer_volume_is_drawn_where_its_file_places_it(phantom, tmp_path):
    # Half the voxel size, in a box that starts two coarse voxels earlier on each axis.
    def finer(name, volume):
        affine = AFFINE @ [[0.5, 0, 0, -2.25], [0, 0.5, 0, -2.25], [0, 0, 0.5, -2.25], [0, 0, 0, 1]]
        fine = np.kron(np.pad(volume, (2, 0)), np.ones((2, 2, 2))).astype(np.int16)
        return save_nifti(tmp_path / name, fine, "LAS", affine)

    marked = phantom.mask.astype(int)
    marked[4:6, 3:5, 1:3] = 9  # low on the left, from 0.8 mm on
    anatomy = ca.read_anatomy(finer("labels.nii", marked), finer("grey.nii", marked))
    figure = ca.plot.sections(phantom.fit(), LEFT, [0.8, 0.6], anatomy=anatomy)
    picture, (here, before) = pixels(figure), figure.axes[:2]
    assert color_at(picture, here, 0.3, 0.7).mean() < 0.75
    assert color_at(picture, here, 1.5, 0.7).mean() > 0.85
    assert color_at(picture, before, 0.3, 0.7).mean() > 0.85
    loop = here.patches[0].get_path().to_polygons(closed_only=False)[-1]
    np.testing.assert_allclose([loop.min(0), loop.max(0)], [(0.1, 0.5), (0.5, 0.9)], atol=0.02)


def test_sections_are_evenly_spaced_and_places_beyond_the_grid_are_refused(phantom):
    fit = phantom.fit()
    assert ca.plot.sections(fit, LEFT, 3).captions == ["0.2 mm", "0.6 mm", "1 mm"]
    assert len(ca.plot.sections(fit, LEFT, 50).panels) == 6
    for positions in ([1.6], [-0.2], [np.nan], [], 0):
        with pytest.raises(ca.InputError, match=r"from 0 to 1\.4 mm"):
            ca.plot.sections(fit, LEFT, positions)


def test_a_plate_that_is_drawn_on_again_equals_a_new_one(phantom):
    fit, seen, cut = phantom.fit(hemisphere="left"), None, None
    for name in fit.types:
        seen, cut = density_on(seen, fit, name), sections_on(cut, fit, name, 3, "coronal", None)
        np.testing.assert_array_equal(pixels(seen), pixels(ca.plot.density(fit, name)))
        np.testing.assert_array_equal(pixels(cut), pixels(ca.plot.sections(fit, name, 3)))
