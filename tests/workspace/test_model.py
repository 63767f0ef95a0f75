import os

import pytest

import cytoatlas as ca
from cytoatlas.workspace.inputs import PANEL_OPTIONS, Choice, Inputs, load_inputs
from cytoatlas.workspace.model import Workspace


def test_only_changed_files_are_read_again(phantom):
    paths = {role: str(path) for role, path in phantom.paths.items()}
    choice = Choice(paths, PANEL_OPTIONS | {"scale": "log"})
    first = load_inputs(choice, None, ca.Runner())
    os.utime(phantom.paths["panel"], (1, 1))
    second = load_inputs(choice, first, ca.Runner())
    assert second.atlas is first.atlas
    assert second.panel is not first.panel


def test_missing_panel_is_asked_for():
    with pytest.raises(ca.InputError, match="Choose a panel"):
        load_inputs(Choice({"expression": "e.nii"}), None, ca.Runner())


def test_a_fit_goes_stale_and_a_new_one_keeps_what_selection_it_can(phantom):
    space, fit = Workspace(), phantom.fit()
    space.show(ca.Assessment(fit))
    space.select_type("Left front")
    space.set_pinned("Left front", True)
    space.set_pinned("Right back", True)
    fewer = ca.Panel.from_matrix(phantom.profiles[1:], fit.types[1:], phantom.genes)
    space.set_inputs(Inputs(fit.atlas, fewer))
    assert (space.fit, space.is_stale) == (fit, True)
    space.show(ca.Assessment(ca.fit(fit.atlas, fewer, method="paper")))
    assert (space.selected_type, tuple(space.pinned), space.is_stale) == (
        "Everywhere",
        ("Right back",),
        False,
    )
