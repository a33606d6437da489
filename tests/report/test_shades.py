import pytest
import torch
from rich.cells import cell_len

from regard.report.shades import shades


def test_rows_and_columns_are_labelled_and_a_negative_weight_has_a_sign_and_its_own_colour():
    text = shades(["漢", "b"], ["x", "longer"], torch.tensor([[0.5, -0.5], [0.0, 0.004]]), 80)
    assert text.plain.splitlines()[:3] == ["      x longer", "漢   50    -50", " b    ·      0"]
    plus, minus = (span.style for span in text.spans if " on " in span.style)
    assert plus != minus


def test_columns_are_numbered_when_their_labels_do_not_fit():
    lines = shades(["a"], ["lengthy", "lengthier"], torch.tensor([[1.0, 0.0]]), 14).plain.split(
        "\n"
    )
    assert (lines[0].split(), lines[-1]) == (["0", "1"], "Columns: 0:lengthy  1:lengthier")


def test_a_large_map_keeps_the_strongest_weight_of_each_block_and_says_so():
    weights = torch.zeros(128, 128)
    weights[3, 127], weights[127, 0] = 0.9, -0.8
    *rows, note = shades(["ab"] * 128, ["cd"] * 128, weights, 35).plain.split("\n")
    assert {cell_len(row) for row in rows} == {35}
    assert (rows[1][-1], rows[-1][3]) == ("█", "-")
    assert "2 rows and 4 columns" in note


@pytest.mark.parametrize(("size", "cell", "unit"), [(250.0, "25", "10"), (2e-3, "20", "0.0001")])
def test_weights_far_from_one_get_a_unit_that_shows_them(size, cell, unit):
    _, row, note = shades(["a"], ["b"], torch.tensor([[size]]), 80).plain.split("\n")
    assert row.split() == ["a", cell]
    assert f"units of {unit};" in note


def test_a_label_cannot_drive_the_terminal():
    assert "\\x1b[2J" in shades(["\x1b[2J"], ["[red]\x9b"], torch.ones(1, 1), 80).plain
