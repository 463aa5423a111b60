"""A writable home directory, which RLlib needs and Apptainer may not provide."""

import importlib
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

WRITTEN_DIRECTORIES = ("ray_results", ".cache")
"""RLlib writes to `ray_results` for each agent. `.cache` is Numba's fallback cache."""


def get_writable_home() -> str:
    """The user's home, or else a temporary one that has symlinks to its entries."""
    home = Path.home()
    return (
        str(home) if home.is_dir() and os.access(home, os.W_OK) else _make_temporary_home(home).name
    )


def import_with_writable_home(*modules: str) -> None:
    """Ray's libraries decide where in the home they will write when they are first imported."""
    real, writable = str(Path.home()), get_writable_home()
    try:
        if writable != real:
            os.environ["HOME"] = writable
        for module in modules:
            importlib.import_module(module)
    finally:
        if writable != real:
            os.environ["HOME"] = real


@cache  # Ray caches the first home directory, so this must last as long as the process
def _make_temporary_home(home: Path) -> "TemporaryDirectory[str]":
    directory = TemporaryDirectory(prefix="recsweep-home-")
    with suppress(OSError):
        for path in home.iterdir():
            if path.name not in WRITTEN_DIRECTORIES:
                Path(directory.name, path.name).symlink_to(path)
    return directory
