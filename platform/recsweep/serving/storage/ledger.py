"""The feedback and erasures that persist across refits."""

import hashlib
import json
import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

from pydantic import ValidationError

from recsweep.data.ids import fold_id
from recsweep.serving.storage.id_matching import generate_spellings
from recsweep.serving.storage.manifest import Feedback, Manifest
from recsweep.serving.storage.parts import Part

PARTS = ("feedback", "erased")


def serialize_feedback(feedback: Iterable[Feedback]) -> bytes:
    """Return `feedback` as one JSON document a line, so that more can simply be appended."""
    return "".join(entry.model_dump_json() + "\n" for entry in feedback).encode()


def read_feedback(lines: bytes) -> list[Feedback]:
    """Return each of the `lines` that can be read, which is all unless the file is damaged."""
    feedback = []
    for line in lines.splitlines():
        with suppress(ValidationError):
            feedback.append(Feedback.model_validate_json(line))
    return feedback


@dataclass(frozen=True)
class Ledger:
    """The feedback and the erasures of a directory."""

    serial: int = 0
    feedback: Sequence[Feedback] = ()
    erased: Mapping[str, int] = field(default_factory=dict)
    """The serial number of each erasure, under a salted hash of the user's id."""
    salt: str = field(default_factory=lambda: secrets.token_hex(16))
    folded: Mapping[str, str] = field(default_factory=dict)
    """For each key of `erased`, the hash of the folded id. Formats 1 and 2 have none."""
    distinct: Collection[str] = ()
    """The hashes of other users' ids that fold like an erased one, as `7` does beside `007`."""

    @classmethod
    def from_parts(cls, manifest: Manifest, parts: Mapping[str, Any]) -> Self:
        """Return the ledger in a directory's `manifest` and `parts`."""
        older = read_feedback(parts["feedback"])
        return cls(manifest.serial, [*older, *manifest.recent], **json.loads(parts["erased"]))

    def to_parts(self) -> dict[str, Part]:
        """Return the parts to store."""
        erasures = {name: getattr(self, name) for name in ("salt", "erased", "folded", "distinct")}
        return {
            "feedback": serialize_feedback(self.feedback),
            "erased": json.dumps(erasures).encode(),
        }

    def erase_users(self, users: set[str]) -> Self:
        """Return the ledger with `users` erased, and without their feedback."""
        feedback = [entry for entry in self.feedback if entry.user not in users]
        return replace(self, serial=self.serial + 1, feedback=feedback).add_aliases(users)

    def add_aliases(self, users: Iterable[str]) -> Self:
        """Return the ledger with the ids `users` among the erased ones."""
        folded = dict(sorted((self._hash(user), self._hash(fold_id(user))) for user in users))
        erased = {**self.erased, **dict.fromkeys(folded, self.serial)}
        return replace(self, erased=erased, folded={**self.folded, **folded})

    def add_distinct(self, users: Iterable[str]) -> Self:
        """Return the ledger with `users` recorded as other people than the erased ones."""
        return replace(self, distinct=sorted({*self.distinct, *map(self._hash, users)}))

    def add_folded_hashes(self, users: Iterable[str]) -> Self:
        """Complete the erasures of formats 1 and 2 whose id is a spelling of one of `users`."""
        if not (missing := self.erased.keys() - self.folded.keys()):
            return self
        recovered = {
            digest: self._hash(fold_id(user))
            for user in users
            for digest in missing.intersection(map(self._hash, (user, *generate_spellings(user))))
        }
        return replace(self, folded={**self.folded, **recovered})

    def merge_spellings(self, previous: Self) -> Self:
        """Return the ledger with what a fit has added to a `previous` version of it."""
        return replace(
            self,
            erased={**previous.erased, **self.erased},
            folded={**previous.folded, **self.folded},
            distinct=sorted({*previous.distinct, *self.distinct}),
        )

    def rename_ids(self, users: Mapping[str, str], items: Mapping[str, str]) -> Self:
        """Return the ledger with other spellings for some `users` and `items` of the feedback."""

        def rename_entry(entry: Feedback) -> Feedback:
            lists = {key: getattr(entry, key) for key in ("liked", "disliked")}
            renamed = {key: [items.get(id_, id_) for id_ in ids] for key, ids in lists.items()}
            return entry.model_copy(update={"user": users.get(entry.user, entry.user), **renamed})

        if not (users or items):
            return self
        return replace(self, feedback=list(map(rename_entry, self.feedback)))

    def is_erased(self, user: str) -> bool:
        """Return whether `user` was erased with exactly this spelling."""
        return bool(self.erased) and self._hash(user) in self.erased

    def is_distinct(self, user: str) -> bool:
        """Return whether `user` is known to be another person than the erased ones."""
        return self._hash(user) in self.distinct

    def find_erased(self, users: Iterable[str], since: int = 0) -> set[str]:
        """Return those of `users` who were erased after the serial number `since`."""
        if not self.erased:
            return set()
        return {user for user in users if self.erased.get(self._hash(user), 0) > since}

    def find_respelled(self, users: Iterable[str], since: int = 0) -> set[str]:
        """Return those of `users` that are other spellings of an id erased after `since`."""
        digests = {folded for exact, folded in self.folded.items() if self.erased[exact] > since}
        if not digests:
            return set()
        return {u for u in users if self._hash(fold_id(u)) in digests and not self.is_erased(u)}

    def _hash(self, user: str) -> str:
        return hashlib.blake2b(user.encode(), key=self.salt.encode(), digest_size=16).hexdigest()
