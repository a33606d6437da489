import math

import pytest

from regard import RegardError, RegardWarning
from regard.data.graphs.node_table import read_nodes
from regard.data.graphs.roles import Roles
from regard.data.tables.loading import read_sheet
from tests.graphs import HEADER, node_rows, write_table


@pytest.fixture
def read(tmp_path):
    def read(header=HEADER, rows=None, columns=None, **more):
        """`more` gives each further column as a function of a row's number."""
        rows = [
            [*row, *(cell(i) for cell in more.values())]
            for i, row in enumerate(rows or node_rows())
        ]
        path = write_table(tmp_path / "nodes.csv", header and [*header, *more], rows)
        roles = Roles.parse(columns)
        return read_nodes(read_sheet(path, names=roles.node_names), roles)

    return read


def test_no_id_split_or_label_becomes_a_feature(read):
    nodes = read(
        row=lambda i: i + 1,
        serial=lambda i: i,
        user_id=lambda i: 1000 + 37 * i,
        email=lambda i: f"user{i}@example.org",
        phase=lambda i: ("train", "val", "test")[i % 3],
        label_id=lambda i: i % 2,
        animal=lambda i: ("cat", "dog")[i % 2],
    )
    assert list(nodes.features) == ["age", "score", "team"]
    assert nodes.parts[:3] == ["train", "valid", "test"]
    assert "label_id is no feature: it repeats the labels." in nodes.notes


def test_a_column_that_gives_the_label_away_is_named_and_can_be_left_out(read):
    barks = {"barks": lambda i: i % 2}
    with pytest.warns(RegardWarning, match="--columns ignore=barks"):
        assert "barks" in read(**barks).features
    assert list(read(columns="ignore=barks+team", **barks).features) == ["age", "score"]
    assert list(read(columns="features=team", **barks).features) == ["team"]


def test_gephis_label_is_a_title(read):
    rows = [[i, f"Person {i}", i % 3] for i in range(12)]
    nodes = read(["Id", "Label", "modularity_class"], rows)
    assert (nodes.titles[1], nodes.labels[:4], nodes.features) == ("Person 1", [*"0120"], {})


def test_masks_are_a_split(read):
    nodes = read(
        train_mask=lambda i: i < 2, val_mask=lambda i: int(i == 2), test_mask=lambda i: i > 3
    )
    assert nodes.parts[:5] == ["train", "train", "valid", "", "test"]
    assert list(nodes.features) == ["age", "score", "team"]


def test_a_bare_table_has_its_ids_first_and_its_labels_last(read):
    nodes = read(None, [[10 * i, i / 8, i % 3] for i in range(12)])
    assert (nodes.ids[1], nodes.labels[:3], list(nodes.features)) == ("10", [*"012"], ["column 2"])


def test_whole_numbers_that_pandas_wrote_as_floats_are_names(read):
    nodes = read(["id", "class"], [[f"{i}.0", f"{i % 2}.0" if i else "NaN"] for i in range(8)])
    assert (nodes.ids[:3], nodes.labels[:3]) == ([*"012"], ["", "1", "0"])


def test_two_spellings_are_one_label(read):
    rows = node_rows()
    rows[0][4] = "CAT"
    assert set(read(rows=rows).labels) == {"cat", "dog", ""}


def test_missing_values_stay_missing(read):
    rows = node_rows()
    rows[1][1:4] = "NA", "", "n/a"
    age, score, team = (column[1] for column in read(rows=rows).features.values())
    assert math.isnan(age) and math.isnan(score) and team == ""


def test_a_repeated_row_is_dropped_and_a_repeated_id_refused(read):
    rows = node_rows()
    nodes = read(rows=[*rows, rows[3], ["", 1, 1, "red", "cat"], ["Total", 1600, 20, "", ""]])
    assert len(nodes.ids) == 40
    assert nodes.dropped == {"repeated node": 1, "node with no id": 1, "row of totals": 1}
    with pytest.raises(RegardError, match="lines 5 and 42 differ, but both have the id 'n21'"):
        read(rows=[*rows, ["n21", *rows[0][1:]]])


@pytest.mark.parametrize("columns", ["pet", "key2,pet", "label=5", "id=1, label=Pet"])
def test_an_unclear_label_is_asked_for(read, columns):
    header = ["key2", "age", "score", "team", "pet"]
    with pytest.raises(RegardError, match="it could be team or pet"):
        read(header)
    assert read(header, columns=columns).labels == read().labels


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("a,b,c", "does not give each column one role"),
        ("team,label=age", "does not give each column one role"),
        ("lable=team", "Did you mean label"),
        ("label=colour", "has no column 'colour'"),
        ("label=id", "two roles"),
        ("label=label,features=age+label", "two roles"),
        ("split=team", "line 2: 'green' in team is not a part of a split"),
    ],
)
def test_wrong_columns_are_refused(read, columns, message):
    with pytest.raises(RegardError, match=message):
        read(columns=columns)


def test_minus_one_is_no_label_beside_numbered_classes(read):
    with pytest.warns(RegardWarning, match="leaves 4 nodes unlabelled"):
        nodes = read(["id", "label"], [[i, i % 3 - 1] for i in range(12)])
    assert nodes.labels[:3] == ["", "0", "1"]
    assert read(["id", "label"], [[i, (-1) ** i] for i in range(12)]).labels[:2] == ["1", "-1"]
