"""A run's curves, as event files for TensorBoard."""

import io
import time
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from regard.errors import RegardError
from regard.results import Point
from regard.training import files


def require_tensorboard() -> None:
    if find_spec("tensorboard") is None:
        raise RegardError(
            "--tensorboard needs the tensorboard package. Run `pip install tensorboard`, or leave "
            "it out."
        )


class Board:
    """Each checkpoint adds one file, which is named by its first step.

    A resumed run therefore replaces what an interrupted one wrote past its last checkpoint, and no
    step is there twice. TensorBoard's own writer would append, from a thread whose errors are lost.
    """

    def __init__(self, place: Path) -> None:
        self.place = place
        self._scalars: list[tuple[int, float, str, float]] = []

    def add(self, step: int, tag: str, value: float) -> None:
        self._scalars.append((step, time.time(), tag, value))

    def add_points(self, points: Iterable[Point]) -> None:
        for point in points:
            self.add(point["step"], "loss/train", point["train_loss"])
            if point["valid_loss"] is not None:
                self.add(point["step"], "loss/valid", point["valid_loss"])

    def catch_up(self, curve: Iterable[Point]) -> None:
        """With a run that has not been logged so far."""
        files.remove_drafts(self.place)
        if not any(self.place.glob("events.out.*")):
            self.add_points(curve)
            self.save()

    def save(self) -> None:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        if not self._scalars:
            return
        writer = RecordWriter(content := io.BytesIO())
        first, began, *_ = self._scalars[0]
        writer.write(Event(wall_time=began, file_version="brain.Event:2").SerializeToString())
        for step, moment, tag, value in self._scalars:
            event = Event(wall_time=moment, step=step)
            event.summary.value.add(tag=tag, simple_value=value)
            writer.write(event.SerializeToString())
        files.make_folder(self.place)
        files.write(self.place / f"events.out.tfevents.{first:010}.regard", content.getvalue())
        self._scalars.clear()
