from collections import Counter
from dataclasses import replace

import pytest

from regard import RegardError
from regard.data.graphs.graph import Nodes
from regard.data.graphs.split import split_nodes

LABELS = ["a"] * 74 + ["b"] * 25 + ["rare"] + [""] * 10
NODES = Nodes([str(i) for i in range(110)], {}, LABELS)


def test_each_class_is_shared_out_and_no_unlabelled_node_is_in_a_part():
    parts, _ = split_nodes(NODES, None)
    assert Counter(parts) == {"train": 60, "valid": 20, "test": 20, "": 10}
    counts = Counter(zip(LABELS, parts, strict=True))
    assert (counts["b", "test"], counts["rare", "train"], counts["", ""]) == (5, 1, 10)


def test_the_order_of_the_rows_changes_nothing():
    turned = Nodes(NODES.ids[::-1], {}, LABELS[::-1])
    assert split_nodes(turned, "10,20,30")[0][::-1] == (parts := split_nodes(NODES, "10,20,30")[0])
    assert Counter(parts) == {"train": 10, "valid": 20, "test": 30, "": 50}


def test_a_given_split_is_kept_unless_sizes_replace_it():
    given = replace(NODES, parts=["train", "valid"] * 10 + ["test"] * 90)
    assert split_nodes(given, None)[0] == given.parts[:100] + [""] * 10
    parts, how = split_nodes(given, "0.6,0.2,0.2")
    assert parts == split_nodes(NODES, None)[0] and "in place of" in how


def test_a_missing_validation_part_comes_out_of_the_training_part():
    parts, how = split_nodes(replace(NODES, parts=["train", "test"] * 55), None)
    assert Counter(parts[:100:2]) == {"train": 40, "valid": 10} and "some training nodes" in how
    assert set(parts[1:100:2]) == {"test"}


def test_too_few_labels_are_refused():
    with pytest.raises(RegardError, match="Of 3 nodes, 2 have a label"):
        split_nodes(Nodes([*"xyz"], {}, ["a", "b", ""]), None)
