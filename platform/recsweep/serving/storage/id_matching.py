"""Recognising one id in two exports that spell it differently."""

from collections.abc import Collection, Iterator, Mapping
from typing import Literal, NamedTuple

from recsweep.core.errors import InputError
from recsweep.data.ids import fold_id
from recsweep.words import format_count

type AmbiguousIds = Literal["same", "different"] | None
"""The user's decision on spellings that may be one id or two."""

MAX_PADDED_WIDTH = 16
_TO_FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}


def generate_spellings(id_: str) -> Iterator[str]:
    """Yield the usual ids that fold to the same text as `id_`."""
    folded = fold_id(id_)
    if folded.isdecimal():
        spellings = [folded.zfill(width) for width in range(len(folded), MAX_PADDED_WIDTH + 1)]
        spellings += [folded, f"{folded}.0"]
    else:
        spellings = [folded, folded.upper(), folded.capitalize(), folded.title()]
    yield from spellings
    yield from (spelling.translate(_TO_FULL_WIDTH) for spelling in spellings)


def get_padded_width(ids: Collection[str]) -> int | None:
    """Return the width to which numeric `ids` are padded: 0 if none is, None if only some are."""
    numbers = [id_ for id_ in ids if id_.isdecimal()]
    width = max((len(id_) for id_ in numbers if id_[0] == "0" and id_ != "0"), default=0)
    return None if any(len(id_) < width for id_ in numbers) else width


class IdMatches(NamedTuple):
    """From ids of an export to the other spellings that the saved model has for them."""

    certain: dict[str, str]
    ambiguous: dict[str, str]

    def resolve(self, decision: AmbiguousIds) -> dict[str, str]:
        """Return the matches that hold under the user's `decision`."""
        return self.certain | self.ambiguous if decision == "same" else self.certain


def match_ids(new_ids: Collection[str], saved_ids: Collection[str]) -> IdMatches:
    """Match those of `new_ids` that `saved_ids` has only in another spelling.

    A match is ambiguous if either side shows that the spelling can tell two ids apart: it has
    two ids that fold alike, or it has leading zeros that are no padding.
    """
    saved = dict.fromkeys(saved_ids)
    unknown = [id_ for id_ in new_ids if id_ not in saved]
    by_folded = {fold_id(id_): id_ for id_ in saved} if unknown else {}
    pairs = {id_: other for id_ in unknown if (other := by_folded.get(fold_id(id_))) is not None}
    if not pairs:
        return IdMatches({}, {})
    if len(by_folded) < len(saved) or len(set(map(fold_id, new_ids))) < len(new_ids):
        return IdMatches({}, pairs)
    new_width, saved_width = get_padded_width(new_ids), get_padded_width(saved)
    matches = IdMatches({}, {})
    for id_, other in pairs.items():
        new_zeros, saved_zeros = (len(text) - len(text.lstrip("0")) for text in (id_, other))
        width = new_width if new_zeros > saved_zeros else saved_width
        is_ambiguous = new_zeros != saved_zeros and width is None
        (matches.ambiguous if is_ambiguous else matches.certain)[id_] = other
    return matches


def refuse_ambiguous(ambiguous: Mapping[str, str], role: str, decision: AmbiguousIds) -> None:
    """Raise `InputError` for `ambiguous` matches of a `role`'s ids, if `decision` is None."""
    if ambiguous and decision is None:
        id_, other = next(iter(ambiguous.items()))
        raise InputError(
            f"Nothing was saved: the log has the {role} id {id_!r} and the saved model has "
            f"{other!r}, which may be one {role} or two "
            f"({format_count(len(ambiguous), 'such id')}). "
            "Export the log again with its ids as text, or give --ambiguous-ids same or "
            "--ambiguous-ids different."
        )


def find_renames(
    used_ids: Collection[str],
    new_ids: Collection[str],
    saved_ids: Collection[str],
    role: str,
    decision: AmbiguousIds,
) -> dict[str, str]:
    """Return the spelling in `new_ids` of each of the `used_ids` that has another one there.

    Args:
        used_ids: The ids that the feedback names.
        new_ids: The ids of the new model.
        saved_ids: The ids of the saved loans.
        role: `user` or `item`, for the error message.
        decision: What ambiguous spellings are. With None, they raise `InputError`.
    """
    if not (missing := set(used_ids).difference(new_ids)):
        return {}
    renames, saved = dict[str, str](), set(saved_ids)
    # Ids that were typed into a feedback say nothing about how the log is padded.
    for old_ids in (saved_ids, missing - saved):
        matches = match_ids(new_ids, old_ids)
        pairs = matches.ambiguous.items()
        ambiguous = {new: old for new, old in pairs if old in missing and new not in saved}
        refuse_ambiguous(ambiguous, role, decision)
        renames |= {old: new for new, old in matches.resolve(decision).items() if old in missing}
    return renames


def merge_id_spellings(
    new_ids: Collection[str], saved_ids: Collection[str], role: str, decision: AmbiguousIds
) -> dict[str, str]:
    """Return the common spelling for each id of either side that must change.

    The saved spelling stays, unless it has lost its leading zeros. The arguments are those of
    `find_renames`.
    """
    matches = match_ids(new_ids, saved_ids)
    refuse_ambiguous(matches.ambiguous, role, decision)
    renames = {}
    for id_, other in matches.resolve(decision).items():
        if id_.isdecimal() and id_[0] == "0" and len(id_) > len(other):
            renames[other] = id_
        else:
            renames[id_] = other
    widths = get_padded_width(new_ids), get_padded_width(saved_ids)
    # One side lost all its zeros, so the ids that only it has lost theirs too.
    if renames and 0 in widths and (width := widths[0] or widths[1]):
        stripped = saved_ids if widths[0] else new_ids
        short = [id_ for id_ in stripped if id_.isdecimal() and len(id_) < width]
        if not matches.ambiguous and any(id_ in renames for id_ in short):
            renames = {id_: id_.zfill(width) for id_ in short} | renames
    return renames
