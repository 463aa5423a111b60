"""A log after reading: histories in time order, and the ids that their numbers stand for."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from recsweep.core.histories import Array, Histories
from recsweep.data.catalogue.model import Catalogue

if TYPE_CHECKING:
    import pandas as pd

PARTS = ("train", "validation", "test")


@dataclass(frozen=True, eq=False)
class Interactions:
    """A log of loans or ratings, as `load_data` returns it."""

    name: str
    """A data set's or a file's name, without directories; generated data says so here."""
    histories: Histories
    """Row `u` holds the numbers of user `u`'s items, oldest first."""
    user_ids: Array
    """The id of each user, as text."""
    item_ids: Array
    """The id of each item. Both are in natural order, so the order of rows changes no number."""
    notes: tuple[str, ...] = ()
    """What a reader of any result must know, such as that the rows were shuffled. No user ids."""
    noise: Array | None = None
    """In generated data, which entries of `histories.items` were borrowed for someone else."""
    reading: dict[str, Any] = field(default_factory=dict)
    """How the file was read, and which of its rows were merged or left out."""
    dated: bool = True
    """Whether the times are calendar dates, and not a counter such as a day number."""
    rewards: Array | None = None
    """Users by items, in float32: every user's response to every item, where that is known."""
    categories: Histories | None = None
    """Row `i` holds the numbers of item `i`'s genres or attributes."""
    parts: Array | None = None
    """In a fixed split, each entry's part, in int8: 0 is training, 1 validation and 2 the test."""
    catalogue: Catalogue | None = None
    """Its first rows are the items of the log, in their numbers. Nobody has had the others."""
    subjects: Array | None = None
    """In generated data, the subject that each item was drawn for."""

    @cached_property
    def digest(self) -> str:
        """A hash of the log and of what models see of its catalogue."""
        if self.catalogue is None:
            return self.log_digest
        return hashlib.sha256(f"{self.log_digest} {self.catalogue.digest}".encode()).hexdigest()[
            :16
        ]

    @cached_property
    def log_digest(self) -> str:
        """A hash of the log, with its rewards and parts."""
        digest = hashlib.sha256()
        log = self.histories
        for array in (log.indptr, log.items, log.ratings, log.times):
            digest.update(b"|" if array is None else array.tobytes())
        for array in (self.rewards, self.parts):
            digest.update(b"" if array is None else array.tobytes())
        return digest.hexdigest()[:16]

    @property
    def read_options(self) -> dict[str, Any]:
        """The given and the inferred reading options, which read the same file the same way."""
        return dict(self.reading.get("options", {}))

    @property
    def reusable_read_options(self) -> dict[str, Any]:
        """Those of `read_options` that should also hold for a later export of the same log."""
        return dict(self.reading.get("reusable_options", {}))

    def column(self, role: str) -> str:
        """Look up what the log's file calls one of its columns.

        Args:
            role: `user`, `item`, `time` or `rating`.

        Returns:
            The column's name, or `role` itself if the log has no such column.
        """
        return str(self.reading.get("columns", {}).get(role) or role)

    def to_frame(self) -> "pd.DataFrame":
        """Make a table of the log.

        Returns:
            `user`, `item`, and `rating`, `time` and `part` where known; each user's rows oldest
            first.
        """
        import pandas as pd

        log = self.histories
        frame = pd.DataFrame(
            {"user": self.user_ids[log.rows], "item": self.item_ids[log.items]}, dtype="str"
        )
        if log.ratings is not None:
            frame["rating"] = log.ratings
        if log.times is not None and self.dated:
            frame["time"] = (log.times * 1e6).round().astype("int64").astype("datetime64[us]")
        elif log.times is not None:
            frame["time"] = log.times
        if self.parts is not None:
            frame["part"] = pd.array(PARTS, dtype="str")[self.parts]
        return frame
