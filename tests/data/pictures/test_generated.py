from collections import Counter

import numpy as np
import pytest

from regard.data.pictures import generated


@pytest.fixture(autouse=True)
def few(monkeypatch):
    for name in ("PICTURES", "SCENES"):
        monkeypatch.setattr(generated, name, {"train": 40, "valid": 10, "test": 10})


def test_each_class_of_clips_has_the_same_sets_of_frames():
    for album in generated.ordered_clips().parts.values():
        sets = {label: Counter() for label in generated.ORDERS}
        for clip, label in zip(album.pixels, album.labels, strict=True):
            sets[label][tuple(sorted(frame.tobytes() for frame in clip.swapaxes(0, 1)))] += 1
        assert sets["right"] and all(each == sets["right"] for each in sets.values())


def test_the_ring_moves_as_the_label_says():
    album = generated.ordered_clips().parts["train"]
    for clip, label in zip(album.pixels, album.labels, strict=True):
        moving = (clip != np.median(clip, axis=1, keepdims=True)).any(0)
        columns = [np.nonzero(frame)[1].mean() for frame in moving]
        ways = ["right" if step > 0 else "left" for step in np.diff(columns)]
        assert "-then-".join(dict.fromkeys(ways)) == label


def test_a_pictures_class_is_the_shape_that_has_the_corners_colour():
    album, areas = generated.cued_shapes().parts["train"], {}
    for picture, label in zip(album.pixels, album.labels, strict=True):
        alike = (picture == picture[:, 3:4, 3:4]).all(0)
        alike[:4, :4] = False
        shape = alike[alike.any(1)][:, alike.any(0)]
        assert areas.setdefault(shape.tobytes(), label) == label
    assert len(areas) == 4


@pytest.mark.parametrize("generate", [generated.cued_shapes, generated.ordered_clips])
def test_the_parts_share_nothing_and_never_change(generate):
    digests = [digest for album in generate().parts.values() for digest in album.digests()]
    assert len(set(digests)) == len(digests)
    assert digests == [digest for album in generate().parts.values() for digest in album.digests()]
