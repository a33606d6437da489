import numpy as np
import pytest

from regard import RegardError
from tests.pictures import noise, ramp, read, save, write_classes, write_clip, zipped


def test_a_folders_name_is_its_class(tmp_path):
    album = read(write_classes(tmp_path, 11)).parts["train"]
    assert album.labels == ["blue"] * 11 + ["red"] * 11
    assert album.names[9:11] == ["blue/9.png", "blue/10.png"]
    assert album.pixels.shape == (22, 3, 16, 16)
    assert album.pixels.mean((2, 3)).argmax(1).tolist() == [2] * 11 + [0] * 11


@pytest.mark.parametrize("prefix", ["", "pets/", "download/pets/"])
def test_a_zip_reads_as_its_folder_does(tmp_path, prefix):
    folder = write_classes(tmp_path / "pets", 2)
    plain = read(folder).parts["train"]
    for clutter in (
        ".DS_Store",
        "red/Thumbs.db",
        "__MACOSX/red/._0.png",
        "README.md",
        ".git/a.png",
    ):
        (folder / clutter).parent.mkdir(exist_ok=True, parents=True)
        (folder / clutter).write_bytes(b"\0")
    for source in (folder, zipped(folder, tmp_path / "pets.ZIP", prefix)):
        found = read(source)
        assert not found.dropped and found.parts["train"].names == plain.names
        assert (found.parts["train"].pixels == plain.pixels).all()


def test_parts_above_the_classes_are_kept_apart(tmp_path):
    for part, count in {"Train": 3, "val": 1, "test": 2, "extra": 1}.items():
        write_classes(tmp_path / "set" / part, count)
    save(noise(16, 16), tmp_path / "set" / "test" / "unlabelled.png")
    found = read(tmp_path)
    assert {part: len(a) for part, a in found.parts.items()} == {"train": 6, "valid": 2, "test": 4}
    assert {reason: len(files) for reason, files in found.dropped.items()} == {
        "outside train, valid and test": 2,
        "in no class's folder": 1,
    }


def test_a_class_may_be_called_train_or_about(tmp_path):
    for name in ("about", "bus", "train"):
        save(noise(16, 16), tmp_path / name / "1.png")
    assert read(tmp_path).parts["train"].labels == ["about", "bus", "train"]


def test_folders_of_frames_lie_one_level_deeper(tmp_path):
    for place in ("train/up/1", "train/down/1", "test/up/1"):
        write_clip(tmp_path / place, ramp(2))
    parts = read(tmp_path, clips=True).parts
    assert (parts["train"].labels, parts["test"].labels) == (["down", "up"], ["up"])


def test_bad_files_are_named_and_the_rest_keep_their_labels(tmp_path):
    write_classes(tmp_path, 2)
    (tmp_path / "blue" / "0.png").write_bytes(b"\x89PNG")
    (tmp_path / "red" / "boxes.json").write_text("{}")
    found = read(tmp_path)
    assert found.dropped == {
        "not a picture": [str(tmp_path / "red" / "boxes.json")],
        "cut short or corrupt": [str(tmp_path / "blue" / "0.png")],
    }
    album = found.parts["train"]
    assert album.labels == ["blue", "red", "red"]
    assert album.pixels.mean((2, 3)).argmax(1).tolist() == [2, 0, 0]


def test_links_are_followed_but_not_in_a_circle(tmp_path):
    write_classes(tmp_path / "elsewhere", 1)
    (tmp_path / "set").mkdir()
    for name in ("red", "blue"):
        (tmp_path / "set" / name).symlink_to(tmp_path / "elsewhere" / name)
    (tmp_path / "elsewhere" / "red" / "again").symlink_to(tmp_path / "set")
    assert read(tmp_path / "set").parts["train"].labels == ["blue", "red"]


@pytest.mark.parametrize(
    ("sizes", "wanted", "shape"),
    [
        ([(28, 28)] * 3, None, (1, 28, 28)),
        ([(300, 400), (480, 640), (900, 600)], None, (1, 48, 64)),
        ([(3, 50)] * 3, None, (1, 8, 48)),
        ([(30, 40), (50, 20)], (24, 12), (1, 24, 12)),
    ],
)
def test_the_size_is_the_one_asked_for_or_follows_the_median(tmp_path, sizes, wanted, shape):
    for n, size in enumerate(sizes):
        save(np.zeros(size, np.uint8), tmp_path / "a" / f"{n}.jpg")
    assert read(tmp_path, size=wanted).shape == shape


def test_too_many_pixels_for_the_machine_are_refused_before_they_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr("regard.data.pictures.canvas.physical_memory", lambda: 10**9)
    with pytest.raises(RegardError, match=r"take 1\.2 GB.*Lower --size"):
        read(write_classes(tmp_path, 2), size=(10_000, 10_000))


def test_what_holds_no_labelled_picture_says_what_it_does_hold(tmp_path):
    with pytest.raises(RegardError, match="it is empty"):
        read(tmp_path)
    with pytest.raises(RegardError, match=r"2 in no class's folder.*a folder for each class"):
        read(write_classes(tmp_path, 2) / "red")
    with pytest.raises(RegardError, match="no labelled clip"):
        read(tmp_path, clips=True)
    with pytest.raises(RegardError, match="does not exist"):
        read(tmp_path / "absent")
    (tmp_path / "cut.zip").write_bytes(b"PK\x03\x04")
    with pytest.raises(RegardError, match="cut short"):
        read(tmp_path / "cut.zip")
