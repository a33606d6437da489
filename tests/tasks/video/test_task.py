import numpy as np
import pytest
from PIL import Image

import regard
from regard.data.pictures import generated
from regard.tasks.video.task import Video
from tests.pictures import TINY_VIT, ramp, train_on, write_clip, write_fades
from tests.workbench import refusal, succeeds


@pytest.fixture(scope="module")
def video_run(tmp_path_factory):
    """The folder of a tiny ViT that tells fading in from fading out. Read only."""
    folder = tmp_path_factory.mktemp("video")
    model = TINY_VIT.replace("patch=4", "patch=16")
    return train_on(write_fades(folder / "fades"), folder / "run", model, "video", steps=60).folder


def test_a_clip_gets_one_answer_in_any_form(video_run, tmp_path):
    model, frames = regard.load(video_run), ramp(12, step=17)
    for label, clip in {"in": frames, "out": frames[::-1]}.items():
        files = [write_clip(tmp_path / f"{label}{suffix}", clip) for suffix in (".mp4", ".gif", "")]
        forms = [*files, Image.open(files[1]), np.stack(clip), list(map(Image.fromarray, clip))]
        assert [found.label for found in model.predict(forms)] == [label] * 6


def test_a_folder_holds_one_clips_frames_or_many_clips(video_run, tmp_path):
    write_clip(tmp_path / "a", ramp(4, step=60))
    write_clip(tmp_path / "b.webm", ramp(4, step=60)[::-1])
    for source, rows in {tmp_path / "a": ["a\tin"], tmp_path: ["a\tin", "b.webm\tout"]}.items():
        lines = succeeds("predict", video_run, "--input", source).out.splitlines()
        assert [line.rsplit("\t", 2)[0] for line in lines] == [f"{tmp_path}/{row}" for row in rows]
    assert "not a clip" in refusal("predict", video_run, "--input", tmp_path / "a" / "frame1.png")


def test_the_control_is_exactly_at_chance_on_the_generated_clips(tmp_path, monkeypatch):
    monkeypatch.setattr(generated, "SCENES", {"train": 8, "valid": 1, "test": 10})
    (blind,) = (name for name in Video.default_models() if "frame_order=false" in name)
    run = train_on(None, tmp_path, blind, "video")["runs"][0]
    assert run["metrics"]["accuracy"] == 0.25
