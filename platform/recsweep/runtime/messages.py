"""Sending what Ray logs and prints to a file, and keeping it off the terminal."""

import importlib
import io
import logging
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any, TextIO

FORMAT = "%(asctime)s %(levelname)s %(name)s: %(message)s"
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class LogFile(io.StringIO):
    """Appends to a file, which is made only when there is something to write."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path.absolute()

    def write(self, text: str) -> int:
        # A full disk is reported once, by whatever fails to save the results.
        with suppress(OSError), self._path.open("a", encoding="utf-8", errors="replace") as file:
            file.write(COLOUR.sub("", text))
        return len(text)


class _RedirectedStream:
    """A standard stream, on which whatever Ray's background threads print goes to the log."""

    def __init__(self, stream: TextIO, log: LogFile) -> None:
        self._stream, self._log = stream, log

    def __getattr__(self, name: str) -> Any:
        from_ray = threading.current_thread().name.startswith("ray_")
        return getattr(self._log if from_ray else self._stream, name)


@contextmanager
def redirect_ray_output(log: Path) -> Iterator[None]:
    """Append to `log` what Ray logs in this process, and what it prints for its other ones."""
    importlib.import_module("ray")  # which sets up its logger
    logger, file = logging.getLogger("ray"), LogFile(log)
    handler = logging.StreamHandler(file)
    handler.setFormatter(logging.Formatter(FORMAT))
    saved = logger.handlers, logger.propagate, logger.level
    logger.handlers, logger.propagate = [handler], False
    try:
        # Ray prints that a worker has died even when it is told not to print workers' output.
        with (
            redirect_stdout(_RedirectedStream(sys.stdout, file)),
            redirect_stderr(_RedirectedStream(sys.stderr, file)),
        ):
            yield
    finally:
        logger.handlers, logger.propagate, level = saved
        logger.setLevel(level)
