from pathlib import Path

import numpy as np
import pytest

from regard import RegardError
from tests.pictures import noise, read, write_idx, zipped

GREY, COLOUR, LABELS = noise(6, 8, 12), noise(6, 3, 8, 12), np.array([0, 1, 2, 2, 1, 0])
WORDS = list("012210")


def npz(tmp_path, clips=False, **arrays):
    np.savez(tmp_path / "set.npz", **arrays)
    return read(tmp_path / "set.npz", clips=clips)


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_idx_is_read_from_a_folder_a_zip_either_file_or_both(tmp_path, suffix):
    (folder := tmp_path / "raw").mkdir()
    x = write_idx(folder / f"t10k-images-idx3-ubyte{suffix}", GREY)
    y = write_idx(folder / f"t10k-labels.idx1-ubyte{suffix}", LABELS)
    for sources in ([folder], [tmp_path], [zipped(folder, tmp_path / "a.zip")], [x], [y], [y, x]):
        (album,) = read(*sources).parts.values()
        assert (album.pixels[:, 0] == GREY).all() and album.labels == WORDS


def test_train_and_t10k_are_two_parts_and_unpacked_copies_count_once(tmp_path):
    for name, count in {"train": 4, "t10k": 2}.items():
        for suffix in ("", ".gz"):
            write_idx(tmp_path / f"{name}-images-idx3-ubyte{suffix}", GREY[:count])
            write_idx(tmp_path / f"{name}-labels-idx1-ubyte{suffix}", LABELS[:count])
    assert {part: len(a) for part, a in read(tmp_path).parts.items()} == {"train": 4, "test": 2}
    assert list(map(len, read(tmp_path / "t10k-images-idx3-ubyte").parts.values())) == [2]


def test_faulty_idx_files_are_refused(tmp_path):
    x = write_idx(tmp_path / "a-images-idx3-ubyte", GREY)
    with pytest.raises(RegardError, match="holds no labels"):
        read(x)
    write_idx(tmp_path / "a-labels-idx1-ubyte", LABELS[:5])
    with pytest.raises(RegardError, match=r"has 6 pictures, and .* has 5 labels"):
        read(x)
    x.write_bytes(x.read_bytes()[:-1])
    with pytest.raises(RegardError, match="has 591 bytes, and its header promises 592"):
        read(x)


def test_mnist(shared_data):
    (album,) = read(shared_data / "mnist").parts.values()
    assert album.pixels.shape == (10_000, 1, 28, 28) and len(set(album.labels)) == 10


@pytest.mark.parametrize(
    ("x", "y"), [("images", "labels"), ("X", "y"), ("arr_0", "arr_1"), ("data", "target")]
)
def test_arrays_are_known_by_name_or_by_shape(tmp_path, x, y):
    found = npz(tmp_path, **{y: LABELS, x: GREY, "image_ids": np.arange(6)})
    assert found.parts["train"].labels == WORDS and found.ordered


@pytest.mark.parametrize("names", ["x_{} y_{}", "{}_images {}_labels"])
def test_an_npz_may_hold_the_parts(tmp_path, names):
    arrays = {}
    for part, count in {"test": 1, "val": 2, "train": 3}.items():
        x, y = names.format(part, part).split()
        arrays |= {x: GREY[:count], y: LABELS[:count, None]}
    parts = npz(tmp_path, **arrays).parts
    assert {part: len(a) for part, a in parts.items()} == {"train": 3, "valid": 2, "test": 1}


def test_npy_files_are_given_as_a_pair(tmp_path):
    np.save(tmp_path / "a.npy", GREY)
    np.save(tmp_path / "b.npy", LABELS)
    assert read(tmp_path / "a.npy", tmp_path / "b.npy").parts["train"].labels == WORDS


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize(
    "scaled",
    [
        lambda x: x,
        lambda x: x / 255,
        lambda x: x / 127.5 - 1,
        lambda x: x.astype(np.float16),
        lambda x: x.astype(np.int64),
        lambda x: x.astype(np.uint16) * 257,
    ],
)
def test_pixels_read_alike_on_any_scale_with_channels_first_or_last(tmp_path, scaled, last):
    stored = scaled(np.moveaxis(COLOUR, 1, -1) if last else COLOUR)
    assert (npz(tmp_path, x=stored, y=LABELS).parts["train"].pixels == COLOUR).all()


def test_flat_rows_are_square_pictures(tmp_path):
    found = npz(tmp_path, x=GREY[:, :, :8].reshape(6, 64), y=LABELS)
    assert (found.parts["train"].pixels[:, 0] == GREY[:, :, :8]).all()


@pytest.mark.parametrize("axes", [(0, 1, 2, 3, 4), (0, 2, 1, 3, 4), (0, 2, 3, 4, 1)])
@pytest.mark.parametrize("frames", [4, 5])
def test_a_clips_axes_may_come_in_any_usual_order(tmp_path, axes, frames):
    clips = noise(6, 3, frames, 8, 12)
    found = npz(tmp_path, clips=True, videos=clips.transpose(axes), labels=LABELS)
    assert (found.parts["train"].pixels == clips).all()


@pytest.mark.parametrize(
    "labels", [np.eye(3)[LABELS], LABELS.astype(float), np.array(WORDS), np.array(WORDS, bytes)]
)
def test_labels_are_numbers_words_or_one_hot(tmp_path, labels):
    assert npz(tmp_path, x=GREY, y=labels).parts["train"].labels == WORDS


def test_classes_may_have_names(tmp_path):
    found = npz(tmp_path, x=GREY, y=LABELS, class_names=np.array(["ant", "bee", "cow"]))
    assert found.parts["train"].labels[:3] == ["ant", "bee", "cow"]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": (GREY - 120.0) / 40}, "black and white are unknown"),
        ({"x": np.where(GREY > 9, GREY, np.nan)}, "NaN"),
        ({"x": noise(6, 7, 8, 12)}, "the task is video"),
        ({"x": GREY[:0], "y": LABELS[:0]}, "is empty"),
        ({"y": LABELS / 2}, "fractions"),
        ({"y": np.ones((6, 3))}, "one class"),
        ({"classes": np.array(["ant"])}, "runs from 0 to 2, beside 1 names"),
        ({"x_test": GREY}, "the test part has x_test"),
        ({"x": noise(6, 3, 3, 8, 8), "clips": True}, "cannot be told apart"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, arrays, message):
    with pytest.raises(RegardError, match=message):
        npz(tmp_path, **{"x": GREY, "y": LABELS} | arrays)


def test_nothing_is_unpickled(tmp_path):
    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "marker",)

    objects = np.array([Marker()] * 6)
    with pytest.raises(RegardError, match="pickled"):
        npz(tmp_path, x=GREY, y=objects)
    assert len(npz(tmp_path, x=GREY, y=LABELS, notes=objects).parts["train"]) == 6
    assert not (tmp_path / "marker").exists()
