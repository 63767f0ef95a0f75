import pytest

import cytoatlas as ca


@pytest.fixture
def awkward_fit(phantom):
    """The phantom's fit, with names that a figure, a page or a file system could misread."""
    text = phantom.paths["regions"].read_text()
    phantom.paths["regions"].write_text(text.replace("OLF,Olfactory areas", "OLF,<b>$r^$</b>"))
    names = ["$a^$ <i>x</i>", "../x", "..\\x"]
    return ca.fit(
        phantom.atlas(),
        ca.Panel.from_matrix(phantom.profiles, names, phantom.genes, tissue="whole brain"),
    )
