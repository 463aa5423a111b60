"""Writing files so that a crash or a full disk leaves the old content or the new, never a part."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL_PREFIX = ".partial-"


@contextmanager
def replace_atomically(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Yield a temporary file, with the same suffix, that replaces `path` if the block succeeds.

    A `private` file is for its owner only. Otherwise an existing file keeps its permissions.
    """
    path = path.resolve()
    if path.exists() and not path.is_file():
        yield path  # a device or a pipe, such as /dev/stdout, can only be written to
        return
    partial = path.with_name(f"{PARTIAL_PREFIX}{secrets.token_hex(4)}{path.suffix}")
    mode = 0o600 if private else path.stat().st_mode & 0o777 if path.exists() else 0o666
    try:
        partial.touch(mode, exist_ok=False)
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: str | bytes, *, private: bool = False) -> None:
    with replace_atomically(path, private=private) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def make_private_directory(path: Path) -> None:
    """Create `path`, or keep it, for its owner only: what is derived from a log is personal."""
    path.mkdir(0o700, parents=True, exist_ok=True)
    path.chmod(0o700)
