"""Fitting a model on a whole log, and saving it."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import filterfalse
from pathlib import Path
from typing import Any

import numpy as np

from recsweep.algos.registry import build_model
from recsweep.core.context import FitContext
from recsweep.core.errors import InputError
from recsweep.core.histories import Histories
from recsweep.core.recommender import Recommender
from recsweep.data.inference.user_check import check_user_ids
from recsweep.data.interactions import Interactions
from recsweep.serving.contents.items import Items
from recsweep.serving.contents.model import LoadedModel
from recsweep.serving.fitting.catalogue import load_with_catalogue
from recsweep.serving.fitting.data import FitData, load_fit_data
from recsweep.serving.fitting.fit_spec import FitSpec
from recsweep.serving.fitting.previous_fit import PreviousFit, load_ledger
from recsweep.serving.fitting.training_data import build_training_data
from recsweep.serving.ranking.top_k import ItemPool, select_top_k
from recsweep.serving.storage.id_matching import AmbiguousIds, find_renames
from recsweep.serving.storage.ledger import Ledger
from recsweep.serving.storage.manifest import Manifest, ModelMetadata
from recsweep.serving.storage.store import Store
from recsweep.training.device import choose_device
from recsweep.training.fit import FitResult, Validation, fit_model, prepare_runtime
from recsweep.words import format_count

NAN_CHECK_USER_COUNT = 8


def fit_and_save(spec: FitSpec, previous: PreviousFit, store: Store, context: FitContext) -> bool:
    """Fit a model on a whole log, and save it.

    Args:
        spec: The model and its data.
        previous: The model in `store`, whose feedback and erasures are kept.
        store: The model's directory.
        context: The seed, the threads and the device.

    Returns:
        False if nothing was saved, because another fit has replaced `previous` meanwhile.
    """
    model = build_model(spec.model, spec.settings)
    given_settings = model.config.model_dump(mode="json", exclude_unset=True)
    old = previous.manifest.about if previous.manifest else None
    min_readers, threshold_notes = spec.resolve_min_readers(old.min_readers if old else 1)
    task = spec.make_task()
    log = load_fit_data(spec, previous, _load_catalogue_ids(store) if old else [])
    data, notes = load_with_catalogue(spec, store, log.data)
    if spec.data is not None and len(log.loans):
        check_user_ids(replace(data, user_ids=np.array(log.loans.user_ids, object)))
    min_rating = task.get_final_min_rating(data, spec.min_rating)
    ledger = _respell_feedback(log.ledger, data, previous, spec.ambiguous_ids)
    prepared = build_training_data(data, log.excluded_users, ledger, min_rating)
    train, users, item_ids, _, catalogue = prepared
    context.min_readers = min_readers
    context.device = choose_device(model, train, context.device)
    if catalogue is None:
        items = Items.from_columns(item_ids, {}, train.item_counts())
    else:
        context.items = catalogue.features
        items = Items.from_catalogue(catalogue, train.item_counts())
        notes += [*catalogue.describe_coverage(len(item_ids)), *items.get_notes()]

    context, validation = task.prepare_final_fit(
        model, prepared.to_interactions(data), train, context
    )
    fitted = _train(model, train, context, validation)
    model = fitted.model

    notes = [*spec.notes, *notes, *log.notes, *fitted.get_notes(), *_describe_ledger(ledger)]
    notes = list(dict.fromkeys([*notes, *previous.notes, *threshold_notes]))
    old_name = old.catalogue if old else None
    about = ModelMetadata(
        model=spec.model,
        settings=model.config.model_dump(mode="json"),
        seed=context.seed,
        min_rating=min_rating,
        min_readers=min_readers,
        data=data.name,
        catalogue=Path(spec.items).name if isinstance(spec.items, str | Path) else old_name,
        digest=data.digest,
        item_column=data.column("item"),
        dated=data.dated,
        fitted=datetime.now(UTC).isoformat(timespec="seconds"),
        version=version("recsweep"),
        notes=notes,
    )
    contents = LoadedModel(about, model, users, items)
    sample = replace(train.take(slice(NAN_CHECK_USER_COUNT)), n_items=contents.n_scored)
    offer = ItemPool.from_items(np.arange(sample.n_items), sample.n_items)
    select_top_k(model, sample, sample, offer, 1)  # A NaN must not replace a good model.
    changes = {
        "settings": given_settings,
        "episode_settings": dict(spec.episode_settings),
        "protocol": spec.protocol and spec.protocol.model_dump(mode="json", exclude_unset=True),
        "min_rating": spec.min_rating,
        "reading_items": dict(spec.reading_items),
    }
    options = log.options.model_copy(update=changes).drop_users(ledger.find_erased(data.user_ids))
    with ExitStack() as stack:
        if store.has_model():
            stack.enter_context(store.lock_for_writing())
            if not previous.is_current(store):
                return False
            # It is too late to ask for --ambiguous-ids, and the feedback must not be lost.
            latest = _respell_feedback(
                load_ledger(store)[0], data, previous, spec.ambiguous_ids or "different"
            )
            log = _apply_concurrent_changes(
                contents, replace(log, options=options), latest.merge_spellings(ledger)
            )
        else:
            store = stack.enter_context(store.create_atomically())
            log = replace(log, ledger=ledger, options=options)
        _commit(store, contents, log, previous)
    return True


def _load_catalogue_ids(store: Store) -> list[str]:
    with suppress(InputError):
        items = Items.from_parts(store.read(["items"])[1])
        return items.ids if items.columns else []
    return []


def _respell_feedback(
    ledger: Ledger, data: Interactions, previous: PreviousFit, decision: AmbiguousIds
) -> Ledger:
    """Return `ledger` with the ids of its feedback spelled as in `data`."""
    saved = previous.loans
    saved_users, saved_items = (saved.user_ids, saved.item_ids) if saved else ([], [])
    users = {entry.user for entry in ledger.feedback}
    items = {item for entry in ledger.feedback for item in (*entry.liked, *entry.disliked)}
    item_ids = data.item_ids if data.catalogue is None else data.catalogue.ids
    return ledger.rename_ids(
        find_renames(users, data.user_ids.tolist(), saved_users, "user", decision),
        find_renames(items, item_ids.tolist(), saved_items, "item", decision),
    )


def _train(
    unfitted: Recommender[Any],
    train: Histories,
    context: FitContext,
    validation: Callable[[], Validation],
) -> FitResult:
    unfitted.check(train)
    with prepare_runtime(unfitted, context.threads):
        try:
            return fit_model(unfitted, train, context, validation)
        except FloatingPointError as error:
            raise InputError(f"The fit failed, and nothing was saved. {error}") from error


def _apply_concurrent_changes(contents: LoadedModel, log: FitData, latest: Ledger) -> FitData:
    """Apply the erasures and feedback that were recorded while the model was training."""
    since, user_ids = log.ledger.serial, contents.users.ids
    if latest.serial == since:
        return replace(log, ledger=latest)
    respelled = latest.find_respelled(user_ids, since)
    erased = latest.find_erased(user_ids, since) | set(filterfalse(latest.is_distinct, respelled))
    contents.erase(erased)
    for entry in latest.feedback:
        if entry.serial > since:
            contents.apply_feedback(entry)
    loans, options = log.loans.drop_users(erased), log.options.drop_users(erased)
    return replace(log, loans=loans, options=options, ledger=latest)


def _commit(store: Store, contents: LoadedModel, log: FitData, previous: PreviousFit) -> None:
    manifest = Manifest(
        about=contents.about,
        options=log.options,
        fit_count=1 + (previous.manifest.fit_count if previous.manifest else 0),
        serial=log.ledger.serial,
    )
    parts = contents.get_model_parts() | contents.users.to_parts() | contents.items.to_parts()
    store.commit(manifest, parts | log.loans.to_parts() | log.ledger.to_parts())


def _describe_ledger(ledger: Ledger) -> list[str]:
    notes = []
    if ledger.feedback:
        users = format_count(len({entry.user for entry in ledger.feedback}), "user")
        notes.append(f"Kept the feedback of {users}.")
    if ledger.erased:
        user_count = len({ledger.folded.get(digest, digest) for digest in ledger.erased})
        notes.append(f"Kept out {format_count(user_count, 'erased user')}.")
    return notes
