import re
import xml.etree.ElementTree as ET

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

import cytoatlas as ca
from cytoatlas.plot.catalogue import FIGURES


def svg_texts(path):
    return [text.text for text in ET.parse(path).iterfind(".//{*}text")]


def test_each_format_has_exactly_the_size_asked_for_and_keeps_its_text(phantom, tmp_path):
    figure = ca.plot.density(phantom.fit(), 0)
    own_size, settings = figure.get_size_inches(), dict(mpl.rcParams.find_all("font"))
    with mpl.rc_context({"savefig.bbox": "tight"}):
        png, svg, pdf = (
            ca.plot.save(figure, tmp_path / f"a.{ending}", width_mm=85, height_mm=60, dpi=600)
            for ending in ("PNG", "svg", "pdf")
        )
        assert dict(mpl.rcParams.find_all("font")) == settings
    with Image.open(png) as image:
        assert image.size == (2008, 1417)
    points, root = np.array([85, 60]) / 25.4 * 72, ET.parse(svg).getroot()
    np.testing.assert_allclose([float(root.get(s)[:-2]) for s in ("width", "height")], points)
    assert {"Left front (whole-brain panel assumed)", "L", "R", "density (arbitrary units)"} <= set(
        svg_texts(svg)
    )
    box = re.search(rb"/MediaBox \[ 0 0 (\S+) (\S+) \]", pdf.read_bytes()).groups()
    np.testing.assert_allclose([float(side) for side in box], points)
    assert b"/CIDFontType2" in pdf.read_bytes()
    np.testing.assert_array_equal(figure.get_size_inches(), own_size)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.jpg", {}, "format must be"),
        ("a.png", {"width_mm": 3}, "width must lie"),
        ("a.png", {"dpi": float("nan")}, "resolution must lie"),
        ("a.png", {"width_mm": 4000, "dpi": 1200}, "too many"),
        ("a.svg", {"height_mm": 40}, "no room"),
    ],
)
def test_what_cannot_be_saved_is_refused(phantom, tmp_path, name, options, cause):
    figure = ca.plot.sections(phantom.fit(), 0, [0.4] * 12)
    with pytest.raises(ca.InputError, match=cause):
        ca.plot.save(figure, tmp_path / "out" / name, **options)
    assert not (tmp_path / "out").exists()


def test_names_stay_text_in_every_figure_and_never_share_a_file(awkward_fit, tmp_path):
    folder, tested = tmp_path / "out", ca.assess(awkward_fit, n_trials=20)
    paths = ca.plot.write_figures(tested, folder, format="svg", dpi=50)
    assert len(paths) == sum(3 if kind.of_type else 1 for kind in FIGURES.values())
    assert sorted(folder.iterdir()) == sorted(paths)
    for path in paths:
        if path.name[0].isdigit():
            name = awkward_fit.types[int(path.name[0]) - 1]
            assert {name, f"{name}: {tested.verdicts['verdict'][name]}"} & set(svg_texts(path))
    for name in ("heat_map.svg", "sheet.svg"):
        assert set(awkward_fit.types) <= set(svg_texts(folder / name))
    assert "<b>$r^$</b> (OLF)" in svg_texts(folder / "2_x_region_bars.svg")


def test_nothing_is_written_if_one_file_exists(phantom, tmp_path):
    fit, taken = phantom.fit(), tmp_path / "out/3_Everywhere_density.png"
    taken.parent.mkdir()
    taken.write_text("mine")
    with pytest.raises(ca.InputError, match="exists already"):
        ca.plot.write_figures(fit, taken.parent, kinds=["density"])
    with pytest.raises(ca.InputError, match="exists already"):
        ca.plot.save(ca.plot.density(fit, 0), taken)
    assert [path.read_text() for path in taken.parent.iterdir()] == ["mine"]
    ca.plot.write_figures(fit, taken.parent, kinds=["density"], types=[2], overwrite=True)
    assert taken.read_bytes().startswith(b"\x89PNG")


def test_a_large_panel_gets_several_sheets(phantom, tmp_path):
    profiles = np.random.default_rng(0).uniform(1, 9, (67, 60))
    panel = ca.Panel.from_matrix(profiles, [f"t{t}" for t in range(67)], phantom.genes)
    fit = ca.fit(phantom.atlas(), panel)
    paths = ca.plot.write_figures(fit, tmp_path, kinds=["sheet"], format="svg", dpi=30)
    assert [path.name for path in paths] == ["sheet_1.svg", "sheet_2.svg"]
    assert [text for path in paths for text in svg_texts(path) if text in fit.types] == fit.types


def test_every_figure_of_simulated_data_says_so(sample, tmp_path):
    tested = ca.assess(ca.fit(sample.atlas, sample.panel, region="CB"), n_trials=2)
    undetected = [int(tested.fit.voxel_counts.argmin())]
    paths = ca.plot.write_figures(tested, tmp_path, types=undetected, format="svg", dpi=30)
    assert len(paths) == len(FIGURES)
    for path in paths:
        assert "(simulated data)" in " ".join(svg_texts(path))


@pytest.mark.parametrize("width", [85, 180])
def test_long_names_are_neither_clipped_nor_overlapping(phantom, width):
    names = [f"Layer 5 WIDE extratelencephalic projection neurons, subtype {n} " * 3 for n in "123"]
    fit = ca.fit(phantom.atlas(), ca.Panel.from_matrix(phantom.profiles, names, phantom.genes))
    plots = (ca.plot.density, ca.plot.sections, ca.plot.top_section)
    for figure in (*(plot(fit, 0) for plot in plots), ca.plot.sheet(fit)):
        FigureCanvasAgg(figure.set_width(width)).draw()
        texts = [*figure.texts, *(text for axes in figure.axes for text in axes.texts)]
        boxes = [text.get_window_extent() for text in texts if text.get_text()]
        for box in boxes:
            assert box.count_overlaps(boxes) == 1
            assert figure.bbox.count_contains(box.get_points()) == 2


def test_figures_of_a_tested_fit_carry_its_verdicts(phantom, tmp_path):
    tested = ca.assess(phantom.fit(), n_trials=20)
    kinds = ["density", "sections", "top_section", "region_bars", "sheet"]
    paths = ca.plot.write_figures(tested, tmp_path, kinds=kinds, types=[0], format="svg", dpi=30)
    texts = [" ".join(svg_texts(path)) for path in paths]
    assert ["Left front: reliable" in text for text in texts] == [True] * 4 + [False]
    assert (texts[-1].count(" reliable"), texts[-1].count(" unreliable")) == (2, 1)
