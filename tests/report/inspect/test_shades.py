import pytest
import torch
from rich.cells import cell_len

from regard.report.inspect.shades import shades


def test_rows_and_columns_are_labelled_and_a_negative_weight_has_a_sign_and_its_own_colour():
    text = shades(["漢", "b"], ["x", "longer"], torch.tensor([[0.5, -0.5], [0.0, 0.004]]), 80)
    assert text.plain.splitlines()[:3] == ["      x longer", "漢   50    -50", " b    ·      0"]
    plus, minus = (span.style for span in text.spans if " on " in span.style)
    assert plus != minus


def diagonal(tokens):
    labels = [f"␣word{n}" for n in range(1, tokens + 1)]
    return shades(labels, labels, torch.eye(tokens), 80).plain.splitlines()


@pytest.mark.parametrize(
    ("tokens", "ruled", "strong"), [(16, 1, "100"), (22, 1, "███"), (40, 2, "█")]
)
def test_a_sentences_columns_are_numbered_from_one_and_named_below(tokens, ruled, strong):
    lines = diagonal(tokens)
    assert max(map(cell_len, lines)) <= 80
    for number, row in enumerate(lines[ruled : ruled + tokens], 1):
        start = row.index(strong)
        assert int("".join(line[start : start + len(strong)] for line in lines[:ruled])) == number
        assert f"{number}:␣word{number}" in " ".join(lines[ruled + tokens :]).split()


def test_labels_as_short_as_the_numbers_head_their_columns():
    letters = list("abcdefghijklmnopq")
    text = shades(letters, letters, torch.eye(len(letters)), 80).plain
    assert text.splitlines()[0].split() == letters
    assert "Columns:" not in text


def test_a_large_map_keeps_the_strongest_weight_of_each_block_and_says_so():
    weights = torch.zeros(128, 128)
    weights[3, 127], weights[127, :12] = 0.8, torch.tensor([-0.8, -0.4, -0.2]).repeat_interleave(4)
    text = shades(["ab"] * 128, ["cd"] * 128, weights, 35).plain
    rows = text.split("\n")[3:67]
    assert {cell_len(row) for row in rows} == {35}
    assert (rows[1][-1], rows[-1][3:6]) == ("█", "≣=-")
    assert "2 rows and 4 columns" in text
    assert "Columns:  1:cd  5:cd" in text


def test_the_legend_names_only_what_is_shown():
    assert "Each row reads the columns.  █ 1" in diagonal(40)
    assert "·" not in shades(["a"], ["b"], torch.ones(1, 1), 80).plain
    assert "· is exactly 0" in shades(["a"], ["b"], torch.zeros(1, 1), 80).plain


@pytest.mark.parametrize(("size", "cell", "unit"), [(250.0, "25", "10"), (2e-3, "20", "0.0001")])
def test_weights_far_from_one_get_a_unit_that_shows_them(size, cell, unit):
    _, row, note = shades(["a"], ["b"], torch.tensor([[size]]), 80).plain.split("\n")
    assert row.split() == ["a", cell]
    assert f"units of {unit}." in note


def test_a_label_cannot_drive_the_terminal():
    assert "\\x1b[2J" in shades(["\x1b[2J"], ["[red]\x9b"], torch.ones(1, 1), 80).plain
