import numpy as np
import pytest

from tests.pictures import noise, ramp, read, save, write_clip


def numbers(clip, step=10):
    """Of the frames of a `ramp`."""
    return ((clip.mean((0, 2, 3)) - 20) / step).round().tolist()


@pytest.mark.parametrize("name", ["a.mp4", "a.MOV", "a.avi", "a.webm", "a.gif", "a"])
def test_frames_are_sampled_evenly_and_in_order(tmp_path, name):
    write_clip(tmp_path / "fade" / name, ramp(20))
    (clip,) = read(tmp_path, clips=True, frames=4).parts["train"].pixels
    assert numbers(clip) == [2, 7, 12, 17]


def test_a_short_clip_repeats_its_frames(tmp_path):
    write_clip(tmp_path / "fade" / "long.mp4", ramp(12))
    write_clip(tmp_path / "fade" / "short.mp4", ramp(3, size=(32, 48)))
    long, short = read(tmp_path, clips=True, frames=6).parts["train"].pixels
    assert (numbers(long), numbers(short)) == ([1, 3, 5, 7, 9, 11], [0, 0, 1, 1, 2, 2])


@pytest.mark.parametrize(("length", "frames"), [(5, 5), (20, 8)])
def test_the_default_is_all_frames_up_to_eight(tmp_path, length, frames):
    write_clip(tmp_path / "fade" / "a.avi", ramp(length))
    assert read(tmp_path, clips=True).shape[1] == frames


@pytest.mark.parametrize("rotation", [90, -90, 180])
def test_a_clip_is_turned_as_a_player_turns_it(tmp_path, rotation):
    frame = np.zeros((16, 32, 3), np.uint8)
    frame[:8, :8] = 255
    write_clip(tmp_path / "a" / "a.mp4", [frame] * 2, rotation)  # Anticlockwise.
    (clip,) = read(tmp_path, clips=True).parts["train"].pixels
    assert ((clip[0, 0] > 128) == np.rot90(frame[..., 0] > 128, rotation // 90)).all()


def test_what_is_no_clip_is_counted_and_named(tmp_path):
    good = write_clip(tmp_path / "a" / "good.mp4", ramp(4))
    (tmp_path / "a" / "cut.mp4").write_bytes(good.read_bytes()[:200])
    save(noise(16, 16), tmp_path / "a" / "good.jpg")
    found = read(tmp_path, clips=True)
    assert found.parts["train"].names == ["a/good.mp4"]
    assert found.dropped == {
        "not a clip": [str(tmp_path / "a" / "good.jpg")],
        "cut short or corrupt": [str(tmp_path / "a" / "cut.mp4")],
    }


def test_a_playlist_under_a_clips_name_opens_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(write_clip(tmp_path / "a" / "good.mp4", ramp(4)).parent)
    (tmp_path / "a" / "list.mp4").write_text("ffconcat version 1.0\nfile good.mp4\n")
    assert read(tmp_path, clips=True).parts["train"].names == ["a/good.mp4"]
