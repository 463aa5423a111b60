"""Checkpoint files on the driver's node. Each has a checksum, which is cheaper than an fsync."""

from contextlib import suppress
from pathlib import Path

from xxhash import xxh3_64_digest as checksum


def save_checkpoint(directory: Path, key: str, checkpoint: bytes | None) -> None:
    """`checkpoint=None` deletes the file."""
    with suppress(OSError):  # on a full disk, a killed trial starts again
        if checkpoint is None:
            (directory / f"{key}.checkpoint").unlink()
        else:
            (directory / f"{key}.new").write_bytes(checksum(checkpoint) + checkpoint)
            (directory / f"{key}.new").replace(directory / f"{key}.checkpoint")


def load_checkpoint(directory: Path, key: str) -> bytes | None:
    with suppress(OSError):
        saved = (directory / f"{key}.checkpoint").read_bytes()
        return saved[8:] if saved[:8] == checksum(saved[8:]) else None
    return None
