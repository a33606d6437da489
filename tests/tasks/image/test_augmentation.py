import torch

from regard.tasks.image.augmentation import Augmentation


def dots(count=200):
    """Clips in which frame f has a dot of brightness f + 1 at row 5, column 3."""
    clips = torch.zeros(count, 1, 4, 10, 20, dtype=torch.uint8)
    clips[..., 5, 3] = torch.arange(1, 5, dtype=torch.uint8)
    return clips


def test_a_clips_frames_move_together_and_keep_their_order():
    moved = Augmentation(shift=0.1)(dots())
    places = moved.nonzero()[:, -2:].view(200, 4, 2)
    assert (places == places[:, :1]).all()
    assert (moved.amax((1, 3, 4)) == torch.arange(1, 5)).all()
    assert set(places[:, 0, 0].tolist()) == {4, 5, 6}
    assert set(places[:, 0, 1].tolist()) == {1, 2, 3, 4, 5}


def test_only_flip_mirrors():
    assert torch.equal(Augmentation()(dots()), dots())
    assert set(Augmentation(flip=True)(dots()).nonzero()[:, -1].tolist()) == {3, 16}
