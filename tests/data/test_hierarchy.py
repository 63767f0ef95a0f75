import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cytoatlas as ca
from cytoatlas.data.grid import Grid
from cytoatlas.data.partition import parse_level, partition
from cytoatlas.data.regions import Ontology, Region
from cytoatlas.data.source import Source


def sizes(annotation, level):
    cut = partition(annotation, level)
    return {part.name: int((cut.index == i).sum()) for i, part in enumerate(cut.parts)}


@pytest.mark.parametrize(
    ("level", "expected"),
    [
        (0, {"Whole brain": 192}),
        (1, {"Whole brain, other": 48, "Cortex": 96, "Cerebellum": 48}),
        (["MOB"], {"Whole brain, other": 176, "Olfactory bulb": 16}),
        (
            "major",
            {
                "Whole brain, other": 48,
                "Cortex, other": 64,
                "Olfactory areas": 32,
                "Cerebellum": 48,
            },
        ),
    ],
)
def test_levels(phantom, level, expected):
    assert sizes(phantom.atlas().annotation, level) == expected


@given(st.integers(0, 1000), st.integers(0, 5))
def test_a_level_gives_each_voxel_to_one_of_its_ancestors(seed, depth):
    rng = np.random.default_rng(seed)
    regions = Ontology(
        Region(i, f"R{i}", f"R{i}", int(rng.integers(1, i)) if i > 1 else None)
        for i in range(1, 15)
    )
    labels = rng.integers(0, 15, (3, 4, 5))
    annotation = ca.Annotation(labels, Grid.regular(labels.shape, 200), regions, Source("a"))
    cut = partition(annotation, depth)
    np.testing.assert_array_equal(cut.index >= 0, labels > 0)
    for label, index in zip(labels[labels > 0], cut.index[labels > 0], strict=True):
        assert cut.parts[index].id == regions.lineage(label)[: depth + 1][-1]
    assert partition(annotation, "major").parts == partition(annotation, 1).parts


def test_acronyms_keep_their_case_where_it_matters():
    regions = Ontology(
        [Region(1, "CM", "Central medial"), Region(2, "cm", "Cranial"), Region(3, "TH", "Thalamus")]
    )
    assert [regions.find(key).id for key in ("CM", "cm", "th", "thalamus", 2, "2")] == [
        1,
        2,
        3,
        3,
        2,
        2,
    ]
    with pytest.raises(ca.InputError, match="could be CM"):
        regions.find("Cm")
    with pytest.raises(ca.InputError, match="Did you mean Thalamus"):
        regions.find("Thalmus")


def test_a_circular_hierarchy_is_refused():
    with pytest.raises(ca.InputError, match="own ancestor"):
        Ontology([Region(1, "A", "A", 2), Region(2, "B", "B", 1)])


def test_typed_levels():
    assert [parse_level(t) for t in ("", "Major", " 3", "CTX, TH")] == [
        None,
        "major",
        3,
        ["CTX", "TH"],
    ]


def test_one_tree_among_several_is_not_the_root():
    regions = Ontology(
        [Region(1, "CTX", "Cortex"), Region(2, "L1", "L1", 1), Region(3, "TH", "Thalamus")]
    )
    labels = np.array([[[2, 2, 3]]])
    annotation = ca.Annotation(labels, Grid.regular(labels.shape, 200), regions, Source("a"))
    table = ca.region_table(np.ones(labels.shape), annotation, level="major")
    assert table[["acronym", "rank"]].to_numpy().tolist() == [["CTX", 1], ["TH", 2]]
