"""The video task."""

from typing import final

from regard.data.pictures.album import Collection
from regard.data.pictures.generated import ordered_clips
from regard.tasks.image.labelling import SETTINGS, Labelling
from regard.tasks.image.plan import Plan


@final
class Video(Labelling):
    name = "video"
    own_settings = (*SETTINGS, "frames")
    clips = True
    brief = Plan(dim=48, layers=2, steps=400, batch_size=32)
    lesson = (
        "Each generated scene is shown four times, with the same frames in four orders. The class "
        "is the order, so a model that is blind to it is right exactly one time in four."
    )

    @staticmethod
    def default_models() -> list[str]:
        return ["vit", "vit:divided-space-time", "vit(frame_order=false)", "cnn"]

    @staticmethod
    def generate() -> Collection:
        return ordered_clips()
