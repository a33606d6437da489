import json
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch

from regard import RegardError, RegardWarning
from regard.data.graphs.encoding import Encoding
from regard.data.graphs.graph import Nodes


def nodes_with(count=3, **features):
    columns = {n: c if isinstance(c[0], str) else np.array(c, float) for n, c in features.items()}
    return Nodes([f"n{i}" for i in range(count)], columns, [""] * count)


MIXED = nodes_with(age=[10, np.nan, 30], same=[5, 5, 5], team=["red", "", "blue"])


def test_numbers_are_standardised_and_gaps_and_categories_flagged():
    expected = [[-1, 0, 0, 1], [0, 1, 0, 0], [1, 0, 1, 0]]
    assert Encoding.fit(MIXED).encode(MIXED, "here").tolist() == expected


def test_another_graph_is_matched_by_name_and_scaled_as_the_first():
    encoding = Encoding(**json.loads(json.dumps(asdict(Encoding.fit(MIXED)))))
    other = nodes_with(2, team=["green", "blue"], extra=[1, 2], age=[50, 20])
    assert encoding.encode(other, "there").tolist() == [[3, 0, 0, 0], [0, 0, 1, 0]]
    with pytest.raises(RegardError, match=r"there lacks 1 of the 2 features .*: age\."):
        encoding.encode(nodes_with(1, team=["red"]), "there")


def test_a_bag_of_words_is_sparse_and_each_row_sums_to_one():
    counts = np.eye(40) + 3 * np.roll(np.eye(40), 1, axis=1)
    counts[7] = 0
    nodes = nodes_with(40, **{f"w{i}": column for i, column in enumerate(counts.T)})
    encoding = Encoding.fit(nodes)
    x = encoding.encode(nodes, "here")
    assert x.is_sparse
    torch.testing.assert_close(x.to_dense(), torch.tensor(counts / 4).float())
    del nodes.features["w0"]
    unlisted = encoding.encode(replace(nodes, lists_zeros=False), "here").to_dense()
    assert unlisted[0, :2].tolist() == [0, 1]


def test_without_features_each_node_is_its_own():
    encoding = Encoding.fit(nodes_with(2))
    with pytest.warns(RegardWarning, match="1 of those in there are new"):
        assert encoding.encode(nodes_with(3), "there").tolist() == [[1, 0], [0, 1], [0, 0]]
