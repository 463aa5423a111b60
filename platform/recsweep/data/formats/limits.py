"""Limits on size, far above real logs, so that a wrong or hostile file fails at once."""

from recsweep.core.errors import InputError

MAX_BYTES = 4 * 2**30
"""The maximum size of a decompressed file."""
MAX_LINE_BYTES = 2**20
MAX_ROWS = 200_000_000
MAX_CELLS = 1_000_000_000
MAX_COLUMNS = 2_000
MAX_SHEET_CELLS = 50_000_000
MAX_EXPANSION = 100
EXEMPT_BYTES = 64 * 2**20
"""Up to this decompressed size, `MAX_EXPANSION` does not apply."""


def check_size(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise InputError(f"it is past the limit of {limit:,} {unit}.")


def check_unpacked(unpacked: int, packed: int) -> None:
    check_size(unpacked, MAX_BYTES, "bytes")
    if unpacked > max(EXEMPT_BYTES, MAX_EXPANSION * packed):
        raise InputError(
            f"it unpacks to over {MAX_EXPANSION} times its size, which is past the limit. "
            "If it is a real log, unpack it first."
        )
