"""The log that a fit learns from: an export, with or in place of the saved loans."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from recsweep.core.errors import InputError
from recsweep.data.datasets.generate import LIBRARIES
from recsweep.data.ids import fold_id, normalize_id
from recsweep.data.interactions import Interactions
from recsweep.data.load import attach_catalogue, load_data, split_name
from recsweep.data.options import format_options, inherit_options, parse_read_options
from recsweep.serving.fitting.fit_spec import FitSpec
from recsweep.serving.fitting.merging import append_loans, check_loss, merge_loans
from recsweep.serving.fitting.previous_fit import PreviousFit
from recsweep.serving.fitting.saved_options import LeftOutAccounts, collect_left_out_accounts
from recsweep.serving.storage.erasures import find_erased_users
from recsweep.serving.storage.id_matching import match_ids
from recsweep.serving.storage.ledger import Ledger
from recsweep.serving.storage.loans import Loans
from recsweep.serving.storage.manifest import FitOptions

_COLUMN_KEYS = ("user", "item", "time", "rating")
_ACCOUNT_KEYS = {"leave_out", "keep"}


@dataclass(frozen=True)
class FitData:
    """A log to fit on, and what is saved of it."""

    data: Interactions
    excluded_users: set[str]
    """The users of `data` who are erased or left out."""
    loans: Loans
    """`data` without those users."""
    ledger: Ledger
    options: FitOptions
    """With the options for reading the log."""
    notes: list[str]


def load_fit_data(spec: FitSpec, previous: PreviousFit, catalogue_ids: Collection[str]) -> FitData:
    """Read the log of `spec`, and add it to the saved loans or check that it may replace them.

    Args:
        spec: Names the log. Without one, the saved loans are used.
        previous: The model that is being replaced.
        catalogue_ids: The items of its catalogue.
    """
    saved, decision = previous.loans, spec.ambiguous_ids
    saved_users = saved.user_ids if saved else []
    accounts = collect_left_out_accounts(spec, saved_users)
    left_out = set(accounts.get_all_ids())
    is_append = previous.manifest is not None and (spec.append or spec.data is None)
    if is_append and (previous.append_error or spec.saved_options.has_rewards):
        cause = previous.append_error or "the data set's matrix of rewards is not among them"
        raise InputError(f"Can't use the saved loans: {cause}. Fit on the whole log once more.")

    data = _read_export(spec, previous, accounts)
    new = Loans.from_interactions(data)
    erased, ledger = find_erased_users(previous.ledger, new.user_ids, saved_users, decision)
    excluded = erased | left_out.intersection(new.user_ids)
    new, notes = new.drop_users(excluded), list(accounts.notes)
    options = _record_options(spec.saved_options, data, accounts)
    if saved is None:
        notes += ["There was no saved model to append to, so this is a new one."] * spec.append
        return FitData(data, excluded, new, ledger, options, notes)

    if is_append:
        # An earlier version may have let an erased user back in, under another spelling.
        erased, ledger = find_erased_users(ledger, saved_users, saved_users, decision)
    saved = _normalize_ids(saved.drop_users(left_out | set(filter(ledger.is_erased, saved_users))))
    if is_append:
        saved = saved.drop_users(erased)
        _check_reading(spec, previous, options)
        new, note = append_loans(saved, new, catalogue_ids, decision)
        notes += [] if spec.data is None else note
        return FitData(_replace_loans(data, new), set(), new, ledger, options, notes)

    users, items = (
        match_ids(new_ids, saved_ids).resolve(decision or "same")
        for new_ids, saved_ids in ((new.user_ids, saved.user_ids), (new.item_ids, saved.item_ids))
    )
    notes += check_loss(saved, new.rename_ids(users, items), allow_loss=spec.allow_loss)
    if catalogue_ids and spec.items is None and data.catalogue is None:
        # The saved catalogue stays, so the log's items take its spelling.
        items = match_ids(data.item_ids.tolist(), catalogue_ids).resolve(decision)
        if items:
            new = merge_loans(new.rename_ids({}, items))
            data, excluded = _replace_loans(data, new), set()
    return FitData(data, excluded, new, ledger, options, notes)


def _read_export(spec: FitSpec, previous: PreviousFit, accounts: LeftOutAccounts) -> Interactions:
    given: dict[str, Any] = parse_read_options(spec.reading).model_dump(exclude_unset=True)
    if spec.data is None:
        assert previous.manifest and previous.loans is not None
        if unusable := [*sorted(given.keys() - {"leave_out"}), *accounts.unchecked]:
            raise InputError(f"Without --data, --read takes only saved users, not {unusable[0]!r}.")
        about = previous.manifest.about
        return previous.loans.to_interactions(about.data, {"columns": {"item": about.item_column}})
    source = split_name(spec.data)[1]
    is_read = not (
        isinstance(source, Interactions) or (type(source) is str and source in LIBRARIES)
    )
    if previous.manifest is None or not is_read:
        return load_data(spec.data, spec.reading)

    saved = dict(spec.saved_options.reading)
    if not accounts.unchecked:
        given.pop("leave_out", None)
    if left_out := accounts.get_all_ids():
        # The reader would take the real user `7` for an absent account `007`.
        real = set(
            map(fold_id, set(previous.loans.user_ids if previous.loans else ()) - {*left_out})
        )
        saved["leave_out"] = [id_ for id_ in left_out if fold_id(id_) not in real]
    if accounts.unchecked:
        given["leave_out"] = accounts.unchecked
    try:
        data = load_data(spec.data, inherit_options(saved, given))
        numbered = {k: v for k, v in spec.saved_options.column_names.items() if k not in given}
        if any(data.column(role) != name for role, name in numbered.items()):
            # The saved column numbers are for another layout, and could swap users and items.
            saved = {key: value for key, value in saved.items() if key not in {*numbered, "header"}}
            data = load_data(spec.data, inherit_options(saved, given))
    except InputError as error:
        if inherited := {k: v for k, v in saved.items() if k not in given.keys() | _ACCOUNT_KEYS}:
            raise InputError(
                f"{error} The saved model's options applied, which --reset-options drops: "
                f"{format_options(inherited)}"
            ) from error
        raise
    return data


def _record_options(saved: FitOptions, data: Interactions, accounts: LeftOutAccounts) -> FitOptions:
    reading, column_names = saved.reading, saved.column_names
    if used := data.reusable_read_options:
        stale = {*column_names, "header"}
        reading = {key: value for key, value in reading.items() if key not in stale} | used
        roles = [role for role in _COLUMN_KEYS if str(reading.get(role)).isdecimal()]
        column_names = {role: data.column(role) for role in roles}
    return FitOptions(
        reading={key: value for key, value in reading.items() if key != "leave_out"},
        column_names=column_names,
        left_out_ids=accounts.ids,
        left_out_files=accounts.files,
        has_rewards=data.rewards is not None,
    )


def _normalize_ids(loans: Loans) -> Loans:
    """Normalize the ids as the log reader does. Earlier versions kept full-width digits."""
    users, items = (
        {id_: normalize_id(id_) for id_ in ids if not id_.isascii() and normalize_id(id_) != id_}
        for ids in (loans.user_ids, loans.item_ids)
    )
    return merge_loans(loans.rename_ids(users, items)) if users or items else loans


def _check_reading(spec: FitSpec, previous: PreviousFit, options: FitOptions) -> None:
    if options.has_rewards:
        raise InputError("Can't append a data set that has a matrix of rewards.")
    saved = previous.manifest and previous.manifest.options
    if (
        saved
        and spec.data is not None
        and ("works" in saved.reading) != ("works" in options.reading)
    ):
        raise InputError(
            "Can't append: only one of the log and the saved loans is read with --read works=, so "
            "their item ids differ. Fit on the whole log, with --replace."
        )


def _replace_loans(data: Interactions, loans: Loans) -> Interactions:
    merged = replace(loans.to_interactions(data.name, data.reading), notes=data.notes)
    if data.catalogue is None:
        return merged
    return attach_catalogue(merged, data.catalogue.reindex(loans.item_ids))
