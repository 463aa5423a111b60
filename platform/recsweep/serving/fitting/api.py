"""Fitting and saving a model from Python."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from recsweep.core.context import FitContext
from recsweep.core.errors import InputError
from recsweep.serving.api import AnyPath, SavedModel

if TYPE_CHECKING:
    import pandas as pd

    from recsweep.algos.registry import Model
    from recsweep.data.load import Source
    from recsweep.data.options import Reading


def fit(
    model: "Model | None" = None,
    data: "Source | None" = None,
    *,
    out: AnyPath,
    from_sweep: AnyPath | None = None,
    append: bool = False,
    replace: bool = False,
    reset_options: bool = False,
    ambiguous_ids: Literal["same", "different"] | None = None,
    settings: Mapping[str, Any] | None = None,
    reading: "Reading" = None,
    items: "AnyPath | pd.DataFrame | None" = None,
    reading_items: Mapping[str, Any] | None = None,
    min_rating: float | None = None,
    min_readers: int | None = None,
    turns: int | None = None,
    quit: str | None = None,
    seed: int | None = None,
    threads: int | None = None,
    device: str = "auto",
) -> SavedModel:
    """Fit a model, or a sweep's winner, on all the data, and save it.

    Args:
        model: A model's name, `package.module:name`, or a subclass of `Recommender`. Unset, the
            model that `out` holds.
        data: A path, a data set's name or a DataFrame. Unset, the loans that `out` holds.
        out: The directory. A model in it is replaced. Its feedback, erasures and titles are kept,
            and so are its settings and options, under those that are given.
        from_sweep: In place of `model`, a sweep's directory. Its winner brings its settings, its
            data and its protocol, and the other arguments override them.
        append: Add `data` to the saved loans. A loan that is in both counts once.
        replace: Let `data` replace the saved loans even if it lacks most of them.
        reset_options: Keep none of the saved settings and reading options.
        ambiguous_ids: Whether ids such as `007` and `7` are the `same` or `different`, where the
            data leaves that open. Unset, such ids are an error.
        settings: The model's settings that differ from its defaults.
        reading: Options for reading the data, as in `load_data`.
        items: The catalogue. It gives lists their titles, tells editions apart, and is read by
            models such as `hybrid`. Unset, the sweep's, the data set's own, or the earlier fit's.
            With `none`, there is none.
        reading_items: Options for reading the catalogue.
        min_rating: Learn only from ratings of this and up.
        min_readers: On how many other readers each listed item, score and reason must rest. Unset,
            the highest of 3, the sweep's and that of the model being replaced.
        turns: For an interactive policy, the most turns of an episode in training.
        quit: For an interactive policy, when users leave in training, as in `evaluate`.
        seed: The seed of the fit. Unset, that of the model being replaced, or 0.
        threads: How many threads the numeric libraries use.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.

    Returns:
        The saved model.

    Raises:
        InputError: If an argument, the data or the directory can't be used. Nothing is then saved.
    """
    from recsweep.algos.migrations import migrate
    from recsweep.algos.registry import build_model, get_model_name
    from recsweep.serving.fitting.fit_spec import FitSpec
    from recsweep.serving.fitting.pipeline import fit_and_save
    from recsweep.serving.fitting.previous_fit import PreviousFit
    from recsweep.serving.fitting.saved_options import inherit_saved_options
    from recsweep.serving.storage.store import Store
    from recsweep.training.device import get_default_threads

    if (seed is not None and seed < 0) or (threads is not None and threads < 1):
        raise InputError("The seed must be 0 or more, and the threads 1 or more.")
    if append and replace:
        raise InputError("Give either --append or --replace, not both.")
    if ambiguous_ids not in (None, "same", "different"):
        raise InputError(f"--ambiguous-ids is same or different, not {ambiguous_ids!r}.")
    store, episodes = Store(Path(out)), {"turns": turns, "quit": quit}
    while True:  # If another fit saves first, this one starts again from its result.
        previous = PreviousFit.load(store)
        manifest = previous.manifest
        if from_sweep is not None and model is None:
            spec = FitSpec.from_sweep(Path(from_sweep), data)
        elif from_sweep is None and model is not None and (data is not None or manifest):
            spec = FitSpec(get_model_name(model), data, {}, None, None)
        elif from_sweep is None and manifest:
            name = migrate(manifest.about.model, manifest.about.settings).name
            spec = FitSpec(name, data, {}, None, None)
        else:
            raise InputError(
                "Give either a model and its --data, or --from and a sweep's directory."
                + ("" if manifest else f" {out} holds no model to take them from.")
            )
        spec = dataclasses.replace(
            spec.apply_overrides(settings or {}, reading, min_rating, min_readers, episodes),
            append=append,
            allow_loss=replace,
            ambiguous_ids=ambiguous_ids,
            seed=seed,
        ).apply_catalogue(items, reading_items)
        if manifest and not reset_options:
            spec = inherit_saved_options(spec, manifest)
        thread_count = threads or get_default_threads(build_model(spec.model, spec.settings))
        context = FitContext(spec.seed or 0, device, thread_count)
        if fit_and_save(spec, previous, store, context):
            return SavedModel(out)
