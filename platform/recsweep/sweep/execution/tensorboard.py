"""TensorBoard's event files. Tune's own logger writes them to a temporary directory, and slowly."""

import time
from collections.abc import Mapping
from contextlib import suppress
from numbers import Real
from pathlib import Path
from typing import Any

from tensorboardX import RecordWriter
from tensorboardX.proto.event_pb2 import Event

from recsweep.core.context import Curves

FLUSH_INTERVAL = 1


class EventFiles:
    """One TensorBoard run for each job, in the directory of its name. A full disk is no error."""

    def __init__(self, directory: Path) -> None:
        self._directory, self._flushed = directory.absolute(), 0.0
        self._open: dict[str, tuple[Any, dict[str, float]]] = {}
        self._unflushed: set[str] = set()

    def add(self, name: str, values: Mapping[str, Any], step: float) -> None:
        numbers = [{"tag": k, "simple_value": v} for k, v in values.items() if isinstance(v, Real)]
        event = Event(wall_time=time.time(), step=int(step), summary={"value": numbers})
        with suppress(OSError):
            if name not in self._open:
                (run := self._directory / name).mkdir(parents=True, exist_ok=True)
                self._open[name] = RecordWriter(f"{run}/events.out.tfevents.{time.time_ns()}"), {}
            writer, last_steps = self._open[name]
            writer.write(event.SerializeToString())
            last_steps.update(dict.fromkeys(values, step))
            self._unflushed.add(name)

    def finish(self, name: str, curves: Curves) -> None:
        """Add the points that were not reported live, such as those of a shared stage."""
        last_steps = dict(self._open[name][1]) if name in self._open else {}
        for tag, points in curves.items():
            for step, value in points:
                if step > last_steps.get(tag, -1):
                    self.add(name, {tag: value}, step)
        with suppress(KeyError, OSError):
            self._open.pop(name)[0].close()

    def flush(self) -> None:
        if time.monotonic() - self._flushed > FLUSH_INTERVAL:
            with suppress(OSError):
                for name in self._unflushed & self._open.keys():
                    self._open[name][0].flush()
            self._unflushed, self._flushed = set(), time.monotonic()

    def close(self) -> None:
        for writer, _ in self._open.values():
            with suppress(OSError):
                writer.close()
