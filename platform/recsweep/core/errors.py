"""The error that users are meant to read."""

import traceback
from pathlib import Path


class InputError(ValueError):
    """A file, setting or request can't be used. The message says why, and what to do."""


class NoValidationError(InputError):
    """The log is too small to have validation data."""


def format_error(error: BaseException) -> str:
    """Return one line for a failed run. An unexpected error comes with its type and location."""
    if isinstance(error, InputError | FloatingPointError):
        return str(error)
    frames = list(traceback.extract_tb(error.__traceback__))
    frames = [frame for frame in frames if "site-packages" not in frame.filename] or frames
    location = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{location}"
