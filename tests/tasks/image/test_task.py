import json

import numpy as np
import pytest
import torch

import regard
from regard.tasks.image.task import Image
from regard.tasks.options import Options
from tests.pictures import noise, save, tinted, train_on, write_classes
from tests.workbench import refusal, succeeds


def dataset_of(data, **options):
    return Image(Options(data=data, **options), ["vit"]).dataset


def test_a_trained_model_scores_new_pictures(image_run, tmp_path):
    fresh = write_classes(tmp_path, 3, first_seed=9)  # Of which one of each class is not new.
    run = json.loads(succeeds("evaluate", image_run, "--data", fresh, "--json").out)
    run = run["runs"][0] if "runs" in run else run
    assert run["metrics"]["accuracy"] == 1 and run["examples"] == 6


def test_only_the_training_part_sets_the_normalisation(tmp_path):
    x = noise(20, 8, 8) // 2
    x[16:] = 255
    np.savez(tmp_path / "a.npz", x=x, y=np.arange(20) % 2)
    data = dataset_of(tmp_path / "a.npz", split="16,0,4")
    (pixels,), *_ = data.train.batch(torch.arange(16))
    assert abs(pixels.mean()) < 1e-4 and abs(pixels.std(correction=0) - 1) < 1e-4


def test_only_training_batches_vary_and_the_generator_decides_how(colours):
    train, rows = dataset_of(colours, shift=0.2).train, torch.arange(8)

    def drawn(seed, training=True):
        torch.manual_seed(seed)
        return train.batch(rows, training).inputs[0]

    assert torch.equal(drawn(0), drawn(0)) and not torch.equal(drawn(0), drawn(1))
    assert torch.equal(drawn(0, False), drawn(1, False))


def test_parts_given_apart_are_brought_to_the_same_size(colours, tmp_path):
    for colour in ("red", "blue"):
        save(tinted(colour, 0, (40, 30))[..., 0], tmp_path / colour / "grey.jpg")
    data = dataset_of(colours, test=tmp_path, size="8x12")
    assert data.test.batch(torch.arange(len(data.test))).inputs[0].shape == (2, 3, 8, 12)


def test_data_tells_what_was_read_and_what_was_not(tmp_path):
    (write_classes(tmp_path, 2) / "red" / "1.png").write_bytes(b"")
    done = succeeds("data", "image", "--data", tmp_path)
    assert "blue (2), red (1)" in done.out and "16 x 16, colour" in done.out
    assert f"cut short or corrupt: {tmp_path / 'red' / '1.png'}" in done.err.replace("\n", "")
    rows = succeeds("data", "image", "--data", tmp_path, "--dump").out.splitlines()
    assert json.loads(rows[2]) == {"name": "red/0.png", "label": "red"} and len(rows) == 3


def test_classes_that_the_model_lacks_are_not_scored(image_run, tmp_path):
    save(noise(16, 16, 3), tmp_path / "grey" / "1.png")
    assert "knows none of the classes" in refusal("evaluate", image_run, "--data", tmp_path)
    write_classes(tmp_path, 1)
    assert "Left out 1 " in succeeds("evaluate", image_run, "--data", tmp_path).err


def test_fine_tuning_on_other_classes_replaces_only_the_head(image_run, tmp_path):
    for n in range(15):
        save(noise(20, 20, seed=n), tmp_path / "data" / "abc"[n % 3] / f"{n}.png")
    run = train_on(tmp_path / "data", tmp_path / "run", str(image_run), lr=1e-9)
    old, new = regard.load(image_run), regard.load(run.folder)
    assert new.labels == ["a", "b", "c"] and new.encoding.mean == old.encoding.mean
    for name, weight in old.network.state_dict().items():
        found = new.network.state_dict()[name]
        torch.testing.assert_close(found, found * 0 if name.startswith("head.") else weight)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--size", "32"], "Give --data"),
        (["--size", "big"], "48x64"),
        (["--size", "100000"], "8 to 99,999 pixels"),
        (["--frames", "4"], "video task"),
    ],
)
def test_settings_that_cannot_apply_are_refused(flags, message):
    assert message in refusal("data", "image", *flags)
