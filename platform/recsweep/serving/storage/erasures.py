"""Resolving erased users across the spellings of their ids in commands and exports."""

from collections.abc import Collection
from typing import NamedTuple

from recsweep.core.errors import InputError
from recsweep.data.ids import fold_id, normalize_id
from recsweep.serving.storage.id_matching import AmbiguousIds, get_padded_width, match_ids
from recsweep.serving.storage.ledger import Ledger
from recsweep.words import format_list


class ErasurePlan(NamedTuple):
    """The result of `plan_erasure`."""

    users: set[str]
    similar: set[str]
    """The remaining users whose ids fold like one of `users`."""
    notices: list[str]


def plan_erasure(
    typed_ids: set[str], known_ids: Collection[str], ledger: Ledger, *, allow_unknown: bool
) -> ErasurePlan:
    """Return the users to erase, or raise `InputError` for an id that may be mistyped.

    Args:
        typed_ids: The ids that the command names.
        known_ids: The model's users.
        ledger: The earlier erasures, which may be repeated.
        allow_unknown: Whether to accept ids that the model has not seen.
    """
    if not typed_ids or "" in typed_ids:
        raise InputError("Nobody was erased: give at least one user's id.")
    normalized = set(map(normalize_id, typed_ids))
    folded = set(map(fold_id, normalized))
    similar = {id_ for id_ in known_ids if fold_id(id_) in folded}
    # Earlier versions split a user in two where some rows had full-width digits.
    present = {id_ for id_ in similar if normalize_id(id_) in normalized}
    absent = normalized - set(map(normalize_id, present))
    unknown = sorted(absent - set(map(normalize_id, ledger.find_erased(absent | typed_ids))))
    similar -= present
    message = f"Nobody was erased: the model knows no user {format_list(unknown)}."
    if near_matches := sorted(id_ for id_ in similar if fold_id(id_) in set(map(fold_id, unknown))):
        raise InputError(
            f"{message} It has {format_list(near_matches)}: give the id in that spelling."
        )
    if unknown and not allow_unknown:
        raise InputError(
            f"{message} Check the id. To keep out a user who is newer than the model, give "
            "--allow-unknown."
        )
    notices = []
    if unknown:
        notices.append(f"The model knows no user {format_list(unknown)}. Later fits keep them out.")
    if similar:
        notices.append(
            f"{format_list(sorted(similar))} counts as another user, and was not erased."
        )
    return ErasurePlan(present | absent, similar, notices)


class ErasedUsers(NamedTuple):
    """The result of `find_erased_users`."""

    ids: set[str]
    """As the export spells them."""
    ledger: Ledger
    """With what the export and the user's decision have shown about spellings."""


def find_erased_users(
    ledger: Ledger, user_ids: Collection[str], saved_ids: Collection[str], decision: AmbiguousIds
) -> ErasedUsers:
    """Return the erased users among `user_ids`.

    Args:
        ledger: The erasures.
        user_ids: The users of an export.
        saved_ids: The users of the saved loans.
        decision: Whether an id that may be an erased user's, or another reader's, is the former.

    Raises:
        InputError: If there is such an id, and `decision` is None.
    """
    ledger = ledger.add_folded_hashes(user_ids)
    exact = ledger.find_erased(user_ids)
    respelled = ledger.find_respelled(user_ids)
    if not (respelled or (exact and ledger.distinct)):
        return ErasedUsers(exact, ledger)

    saved, spelled_as_erased = set(saved_ids), set(map(fold_id, exact))
    zeros_matter = get_padded_width(user_ids) is None and get_padded_width(saved) is None
    is_export_respelled = any(match_ids(user_ids, saved))
    erased, distinct, ambiguous = set[str](), set[str](), set[str]()
    if is_export_respelled:  # Another reader's loans may now be stored under the erased id itself.
        absent = set(map(fold_id, filter(ledger.is_distinct, saved.difference(user_ids))))
        ambiguous |= {id_ for id_ in exact if fold_id(id_) in absent}
    for id_ in respelled:
        has_both = fold_id(id_) in spelled_as_erased
        if ledger.is_distinct(id_) or (has_both and id_ in saved):
            # An export that lost its zeros has both readers' loans under this id.
            (ambiguous if is_export_respelled and not has_both else distinct).add(id_)
        elif has_both or id_ in saved or (zeros_matter and id_.isdecimal()):
            ambiguous.add(id_)
        else:
            erased.add(id_)
    if ambiguous and decision is None:
        raise InputError(
            f"Nothing was saved: the user id {format_list(sorted(ambiguous), 5)} may stand for an "
            "erased user or for another whose id is spelled alike. Export ids as text, or give "
            "--ambiguous-ids same to keep it out, or --ambiguous-ids different for another user."
        )
    if decision == "same":
        erased |= ambiguous
        if aliases := {id_ for id_ in ambiguous if not ledger.is_distinct(id_)}:
            ledger = ledger.add_aliases(aliases)
    else:
        distinct |= ambiguous - exact
    return ErasedUsers(exact | erased, ledger.add_distinct(distinct))
