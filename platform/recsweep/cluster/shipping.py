"""The code that goes with a sweep: recsweep as it is now, and the user's own modules."""

import io
import tarfile
from collections.abc import Iterable
from pathlib import Path

from recsweep.sweep.config.code import PACKAGE, find_user_files, is_installed

Files = dict[str, bytes]
"""File contents, keyed by path relative to a `sys.path` entry."""


def read_package_files() -> Files:
    # rglob follows no symlink, and in a checkout `algos` and `envs` are symlinks.
    paths = [*PACKAGE.glob("*.py"), *(p for part in PACKAGE.iterdir() for p in part.rglob("*.py"))]
    return {str("recsweep" / p.relative_to(PACKAGE)): p.read_bytes() for p in sorted(paths)}


def read_user_files(modules: Iterable[str]) -> Files:
    """Python source only, so no data file in the same directory leaves the machine."""
    return {
        name: path.read_bytes()
        for module in modules
        if not is_installed(module)
        for name, path in find_user_files(module).items()
    }


def write_files(files: Files, directory: Path) -> None:
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)


def make_archive(files: Files) -> bytes:
    """Return a deterministic tar archive of `files`."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()
