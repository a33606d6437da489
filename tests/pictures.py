"""Small pictures and clips on disk, for the tests of their readers, tasks and pages."""

import gzip
import zipfile
from pathlib import Path

import av
import numpy as np
from PIL import Image

import regard
from regard.data.pictures import generated
from regard.data.pictures.canvas import Canvas, Wish
from regard.data.pictures.read import read_collection
from regard.models.architecture import Scale
from regard.models.names import resolve
from regard.tasks.image.encoding import Encoding
from regard.tasks.image.trained import PictureModel

TINY_VIT = "vit(layers=2, dim=16, heads=2, patch=4)"
COLOURS = {"red": (200, 30, 30), "blue": (30, 30, 200)}
_CODECS = {".mp4": "libx264", ".mov": "libx264", ".avi": "mpeg4", ".webm": "libvpx"}


def read(*sources, clips=False, **wishes):
    return read_collection(list(map(str, sources)), Wish(clips, **wishes))


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)


def save(picture, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (picture if isinstance(picture, Image.Image) else Image.fromarray(picture)).save(
        path, **options
    )
    return path


def tinted(colour, seed, size=(16, 16)):
    return noise(*size, 3, seed=seed) // 8 + np.array(COLOURS[colour], np.uint8)


def write_classes(folder, count=10, first_seed=0):
    """Red and blue pictures, no two alike."""
    for colour in COLOURS:
        for n in range(count):
            save(tinted(colour, first_seed + n), folder / colour / f"{n}.png")
    return folder


def zipped(folder, path, prefix=""):
    with zipfile.ZipFile(path, "w") as archive:
        for file in sorted(folder.rglob("*")):
            archive.write(file, prefix + file.relative_to(folder).as_posix())
    return path


def write_idx(path, array):
    header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    data = header + array.astype(np.uint8).tobytes()
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


def ramp(length, step=10, size=(16, 16)):
    """Frames whose brightness tells their number."""
    return [np.full((*size, 3), 20 + step * n, np.uint8) for n in range(length)]


def write_clip(path: Path, frames, rotation=0):
    """A video or a GIF, by the suffix; or with none, a folder of frames."""
    if not path.suffix:
        for n, frame in enumerate(frames, 1):
            save(frame, path / f"frame{n}.png")
        return path
    if path.suffix.lower() == ".gif":
        first, *rest = map(Image.fromarray, frames)
        return save(first, path, save_all=True, append_images=rest)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(_CODECS[path.suffix.lower()], rate=10)
        stream.height, stream.width = frames[0].shape[:2]
        if rotation:
            stream.set_display_rotation(rotation)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return path


def write_fades(folder, count=6):
    """Folders of four frames that brighten or darken."""
    for n in range(count):
        frames = [frame + noise(16, 16, 3, seed=n) // 16 for frame in ramp(4, step=60)]
        write_clip(folder / "in" / str(n), frames)
        write_clip(folder / "out" / str(n), frames[::-1])
    return folder


def train_on(data, out, model=TINY_VIT, task="image", **settings):
    quick = {"steps": 2, "validations": 2, "precision": "float32", "progress": False}
    return regard.train(task, model, data=data, out=out, **quick | settings)


def untrained(name, shape=(3, 16, 16), labels=("blue", "red")):
    """A model with random weights, as `regard.load` would give it."""
    task = "video" if len(shape) == 4 else "image"
    scale = Scale(16, 2, 0.0, inputs=shape, outputs=len(labels))
    network = resolve(name, scale, task).build(0)
    encoding = Encoding(Canvas.of(shape), labels, [0.5] * shape[0], [0.25] * shape[0])
    return PictureModel(network, encoding)


def furnish(monkeypatch):
    """Writes the files that the manual's examples name, and makes the generated sets small."""
    write_classes(Path("pets"), 5)
    write_fades(Path("gestures"), 5)
    save(tinted("red", 99), Path("photo.jpg"))
    monkeypatch.setattr(generated, "PICTURES", {"train": 16, "valid": 4, "test": 24})
    monkeypatch.setattr(generated, "SCENES", {"train": 2, "valid": 1, "test": 1})
