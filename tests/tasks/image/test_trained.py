import csv
import json

import numpy as np
import pytest
import torch
from PIL import Image

import regard
from regard import RegardError, RegardWarning
from tests.pictures import TINY_VIT, noise, save, tinted, untrained, zipped
from tests.workbench import refusal, succeeds, write_lines


def rows_of(run, source, *flags):
    done = succeeds("predict", run, "--input", source, *flags)
    return [line.split("\t") for line in done.out.splitlines()], done.err


def test_paths_images_and_arrays_give_one_answer(tmp_path):
    model, picture = untrained(TINY_VIT), noise(20, 30, 3)
    path = save(picture, tmp_path / "a.png")
    forms = [path, str(path), Image.open(path), picture, picture / 255]
    first, *rest = model.predict([*forms, torch.from_numpy(picture).permute(2, 0, 1)], 4)
    for other in (*rest, *model.predict(picture[None])):
        assert other.probabilities == pytest.approx(first.probabilities, abs=1e-6)
    assert model.predict([255 - picture])[0].probabilities != pytest.approx(first.probabilities)


@pytest.mark.parametrize("inputs", ["a.png", noise(16, 16), noise(16, 16, 3), [None]])
def test_what_is_no_list_of_pictures_is_refused(inputs):
    with pytest.raises(RegardError, match="PIL image"):
        untrained(TINY_VIT).predict(inputs)


def test_an_unreadable_file_keeps_its_place(image_run, tmp_path):
    good = save(tinted("red", 99), tmp_path / "good.png")
    with pytest.warns(RegardWarning, match=r"not found: .*absent\.png"):
        found = regard.load(image_run).predict([tmp_path / "absent.png", good])
    assert [each.label for each in found] == [None, "red"]


def test_a_list_gets_a_row_for_each_line(image_run, tmp_path):
    save(tinted("blue", 99), tmp_path / "=a.png")
    (tmp_path / "b.png").write_bytes(b"")
    rows, err = rows_of(image_run, write_lines(tmp_path / "list.txt", ["b.png ", "", "=a.png"]))
    assert [row[:2] for row in rows] == [["b.png", ""], ["", ""], ["'=a.png", "blue"]]
    assert {len(row) for row in rows} == {4} and "cut short or corrupt: b.png" in err


def test_a_folder_a_zip_an_array_and_a_picture_are_predicted(image_run, colours, tmp_path):
    np.save(tmp_path / "a.npy", [tinted(c, 0) for c in ["blue"] * 10 + ["red"] * 10])
    for source in (colours, zipped(colours, tmp_path / "a.zip"), tmp_path / "a.npy"):
        assert [row[1] for row in rows_of(image_run, source)[0]] == ["blue"] * 10 + ["red"] * 10
    ((name, label, blue, red),), _ = rows_of(image_run, colours / "red" / "3.png")
    assert (name, label) == (str(colours / "red" / "3.png"), "red") and float(red) > float(blue)
    (tmp_path / "cut.png").write_bytes(b"")
    assert "cut short" in refusal("predict", image_run, "--input", tmp_path / "cut.png")


def test_top_k_gives_the_likeliest_in_order(image_run, colours, tmp_path):
    rows_of(image_run, colours / "red", "--top-k", 5, "--output", tmp_path / "a.csv")
    header, first, *_ = csv.reader((tmp_path / "a.csv").read_text().splitlines())
    assert header == ["file", "label", "probability", "label 2", "probability 2"]
    assert first[1::2] == ["red", "blue"]
    rows_of(image_run, colours / "red", "--top-k", 1, "--output", tmp_path / "a.jsonl")
    record = json.loads((tmp_path / "a.jsonl").read_text().splitlines()[0])
    assert list(record["probabilities"]) == [record["label"]] == ["red"]


def test_many_classes_get_the_top_five(tmp_path):
    model = untrained(TINY_VIT, labels=list("abcdefghijkl"))
    (row,) = model.table(str(save(noise(16, 16), tmp_path / "a.png")), model.request()).rows
    assert len(row) == 11 and row[2::2] == sorted(row[2::2], reverse=True)
