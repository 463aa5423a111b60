"""Which catalogue a fit uses."""

from dataclasses import replace

from recsweep.core.errors import InputError
from recsweep.data.catalogue.columns import describe_omitted_columns
from recsweep.data.catalogue.model import Catalogue
from recsweep.data.catalogue.reader import apply_missing_option, read_catalogue
from recsweep.data.datasets.download import DATA_SETS
from recsweep.data.interactions import Interactions
from recsweep.data.load import BUNDLED, NO_ITEMS, attach_catalogue, find_bundled_items
from recsweep.serving.contents.items import Items
from recsweep.serving.fitting.fit_spec import FitSpec
from recsweep.serving.storage.store import Store


def load_with_catalogue(
    spec: FitSpec, store: Store, data: Interactions
) -> tuple[Interactions, list[str]]:
    """Return the log with its catalogue, and all the notes on the log.

    Args:
        spec: Names the log, and perhaps the catalogue.
        store: The directory. Where no catalogue is named, that of the model in it is kept. Without
            one, and for a named data set, the catalogue that comes with the data is used.
        data: The log.
    """
    notes, items = list(data.notes), spec.items
    log_source = data if spec.data is None else spec.data
    if isinstance(items, str) and items == NO_ITEMS:
        return replace(data, catalogue=None), notes
    if isinstance(items, str) and items == BUNDLED:
        items = find_bundled_items(log_source, data)
        if items is None:
            raise InputError(f"No catalogue comes with {data.name}. Give --items a file.")
    if items is not None:
        catalogue = read_catalogue(items, spec.reading_items, data)
        # A period's loans, or an extract, replace only the rows that they have.
        if (
            spec.append
            and catalogue.lists_missing
            and (saved := _load_saved_catalogue(store, data))
        ):
            used = catalogue.used if "features" in spec.reading_items else None
            catalogue = catalogue.add_rows(saved, used).reindex(data.item_ids.tolist())
        return attach_catalogue(data, catalogue), notes
    if data.catalogue is not None:
        return data, notes
    is_named = data.subjects is not None or (isinstance(spec.data, str) and spec.data in DATA_SETS)
    if not is_named and store.has_model() and (saved := _load_saved_catalogue(store, data)):
        if not saved.features.public.any():
            notes.append("Give --items again if the catalogue has items that nobody has had.")
        saved = apply_missing_option(saved, spec.reading_items.get("missing"))
        return attach_catalogue(data, saved), notes
    try:
        if (source := find_bundled_items(log_source, data)) is not None:
            data = attach_catalogue(data, read_catalogue(source, spec.reading_items, data))
    except InputError as error:
        notes.append(f"The items have no titles. {error}")
    return data, notes


def _load_saved_catalogue(store: Store, data: Interactions) -> Catalogue | None:
    try:
        items = Items.from_parts(store.read(["items"])[1])
    except InputError as error:
        raise InputError(f"{error} Give --items, as its titles can't be kept.") from error
    if not items.columns:
        return None
    if items.numbers.keys().isdisjoint(data.item_ids):
        raise InputError(
            "The earlier fit's catalogue holds none of the log's items. Give --items a file, "
            "or `none`."
        )
    omitted = list(items.omitted_columns)
    extra_notes = (describe_omitted_columns(omitted),) if omitted else ()
    saved = replace(
        items.to_catalogue(), label="The earlier fit's catalogue", extra_notes=extra_notes
    )
    return saved.reindex(data.item_ids.tolist())
