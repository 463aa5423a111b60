"""Scoring one model with one configuration, over seeds."""

import inspect
import math
import traceback
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import Field

from recsweep.algos.registry import Model, build_model, get_model_name
from recsweep.core.context import FitContext
from recsweep.core.errors import InputError, format_error
from recsweep.core.settings import Settings, parse_settings
from recsweep.data.load import ItemSource, Source, load_data
from recsweep.data.options import Reading
from recsweep.evaluation.exports import Exports
from recsweep.evaluation.protocol import Part
from recsweep.evaluation.ranking.metric_names import DEFAULT_LIST_LENGTH
from recsweep.evaluation.registry import get_task, parse_protocol
from recsweep.evaluation.run import Run, describe_protocol, run_once
from recsweep.statistics.seeds import summarise_seeds
from recsweep.training.device import choose_device, get_default_threads
from recsweep.training.fit import prepare_runtime


class _Options(Settings):
    part: Part
    seeds: int = Field(ge=1, le=1000)
    threads: int = Field(ge=1, le=1024)


def evaluate(
    model: Model,
    data: Source,
    *,
    items: ItemSource = None,
    settings: Mapping[str, Any] | None = None,
    split: str | None = None,
    ranking: str = "full",
    seeds: int = 1,
    part: str = "test",
    min_rating: float | None = None,
    cutoff: date | str | None = None,
    validation_users: int | None = None,
    refit: bool = True,
    k_core: int | None = None,
    min_readers: int = 1,
    metrics: str | Sequence[str] = (),
    turns: int | None = None,
    quit: str | None = None,
    response: str | None = None,
    turn_reward: str | None = None,
    export_scores: str | Path | None = None,
    export_lists: str | Path | None = None,
    list_length: int = DEFAULT_LIST_LENGTH,
    threads: int | None = None,
    device: str = "auto",
    reading: Reading = None,
    reading_items: Mapping[str, Any] | None = None,
    on_seed: Callable[[], object] = lambda: None,
) -> pd.DataFrame:
    """Fit one model with one configuration for each seed, and score it on held-out data.

    >>> scores = evaluate("popularity", "demo", seeds=2)
    >>> scores.pivot(index="seed", columns="metric", values="value").shape
    (2, 4)

    Args:
        model: A model's name, `package.module:name`, or a subclass of `Recommender`.
        data: A path, a data set's name or a DataFrame.
        items: The catalogue, as in `load_data`: a path, a DataFrame, or `bundled`.
        settings: The model's settings that differ from its defaults.
        split: `leave-one-out`, `cold-start`, `time`, `fixed` or `interactive`. Unset, it is
            `fixed` for data that comes split, and otherwise `leave-one-out`.
        ranking: `full`, or `sampled` to rank the target among 99 negatives.
        seeds: How many seeds to run, counting from 0.
        part: `test`, or `validation` while you choose settings.
        min_rating: Drop lower ratings. Unset, it is 3 in cold start and keeps all otherwise.
        cutoff: The first day of the time split's test period.
        validation_users: Score only a fixed sample of this many users on validation data.
        refit: Whether a model that is scored on test data trains on validation data too.
        k_core: Before splitting, drop users and items with fewer interactions than this.
        min_readers: Score the lists that a saved model serves under this threshold.
        metrics: Names such as `["hr@20", "mrr"]`. Unset, the split's usual ones.
        turns: The most turns in an interactive episode. Unset, it is 40, or 30 on Coat.
        quit: When interactive users leave: `none`, `boredom`, `patience` or `module:name`.
        response: Your own response model for interactive episodes, as `module:name`.
        turn_reward: Your own reward for interactive episodes, as `module:name`.
        export_scores: A .csv, .xlsx or .parquet file for each user's scores under each seed.
        export_lists: Such a file for each user's top items under each seed.
        list_length: How many items an exported list has.
        threads: How many threads the numeric libraries use.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        reading: Options for reading the data, as in `load_data`.
        reading_items: Options for reading the catalogue, as in `load_data`.
        on_seed: Called after each seed.

    Returns:
        A row for each seed and metric. A seed that raised an error has the status `failed` and
        the value 0. The frame's `attrs` hold the summary that `recsweep evaluate --json` prints.

    Raises:
        InputError: If an argument or the data can't be used, or if every seed failed.
    """
    keys: dict[str, Any]
    keys = {} if split is None else {"split": split}
    keys |= {"ranking": ranking, "min_rating": min_rating, "cutoff": cutoff}
    keys |= {"validation_users": validation_users, "refit": refit, "k_core": k_core}
    keys |= {"turns": turns, "quit": quit, "response": response, "turn_reward": turn_reward}
    keys |= {"min_readers": min_readers}
    defaults = inspect.signature(evaluate).parameters
    # An argument at its default must not replace the default of a user's own task.
    keys = {k: v for k, v in keys.items() if k == "split" or v != defaults[k].default}
    keys["metrics"] = metrics
    protocol = parse_protocol(keys, "evaluate")
    model = get_model_name(model)
    unfitted = build_model(model, settings)
    protocol.check_model(model, type(unfitted))
    threads = get_default_threads(unfitted) if threads is None else threads
    options = parse_settings(
        _Options, {"part": part, "seeds": seeds, "threads": threads}, "evaluate"
    )
    log = load_data(data, reading, items=items, reading_items=reading_items)
    protocol = parse_protocol(keys | protocol.infer_defaults([log]), "evaluate")
    task = get_task(protocol)
    fold = task.make_fold(log, options.part, 0)
    unfitted.check(fold.train)
    device = choose_device(unfitted, fold.train, device)
    exports = Exports(log, task, export_scores, export_lists, list_length)
    exports.check(data, items, fold, options.seeds)

    runs: list[Run | None] = []
    failures: dict[int, BaseException] = {}
    is_seeded = unfitted.seeded or protocol.varies_with_seed
    with prepare_runtime(unfitted, options.threads):
        for seed in range(options.seeds):
            if seed and not is_seeded and runs[0]:
                runs.append(runs[0])
                exports.repeat_seed(seed)
            else:
                try:
                    if seed and protocol.varies_with_seed:
                        fold = task.make_fold(log, options.part, seed)
                        unfitted.check(fold.train)
                    context = FitContext(seed, device, options.threads)
                    lists = exports.make_lists(fold)
                    run = run_once(unfitted, fold, protocol, context, lists=lists)
                    runs.append(run)
                    exports.add(seed, fold, run.per_user, lists)
                except (Exception, SystemExit) as error:
                    runs.append(None)
                    traceback.clear_frames(error.__traceback__)  # They hold the failed model.
                    failures[seed] = error
            on_seed()
    completed = [run for run in runs if run]
    if not completed:
        cause = failures[0]
        raise InputError(f"{model} failed with every seed. {format_error(cause)}") from cause
    exports.write()
    notes = [*log.notes, *task.describe_data(log)]

    summary: dict[str, Any] = {
        "model": model,
        "settings": unfitted.config.model_dump(mode="json"),
        "data": log.name,
        "data_hash": log.digest,
        "protocol": describe_protocol(protocol, completed),
        "part": options.part,
        "users": len(fold.users),
        "seeds": options.seeds,
        "device": device,
        "threads": options.threads,
        "metrics": _summarise_metrics(runs, is_seeded),
        "seconds": _average_timings([run.seconds for run in completed]),
        "stages": _average_timings([run.stages for run in completed]),
        "failed": [
            {"seed": seed, "error": format_error(error)} for seed, error in failures.items()
        ],
        "notes": list(dict.fromkeys([*notes, *(note for run in completed for note in run.notes)])),
    }
    return _build_table(summary, runs)


def _summarise_metrics(runs: list[Run | None], is_seeded: bool) -> dict[str, dict[str, Any]]:
    metrics = {}
    completed = [run.metrics for run in runs if run]
    # Where the seed changes the split, only some seeds may have new targets.
    for name in (name for name in completed[0] if all(name in values for values in completed)):
        seeds = summarise_seeds([run.metrics[name] if run else None for run in runs])
        sd = seeds.sd if is_seeded else 0.0
        metrics[name] = {
            "mean": seeds.mean,
            "sd": None if math.isnan(sd) else sd,
            "worst": seeds.worst,
            "collapse_rate": seeds.collapse_rate,
            "values": seeds.values,
        }
    return metrics


def _average_timings(timings: list[dict[str, float]]) -> dict[str, float]:
    return {str(stage): float(mean) for stage, mean in pd.DataFrame(timings).mean().items()}


def _build_table(summary: dict[str, Any], runs: list[Run | None]) -> pd.DataFrame:
    labels = {key: summary[key] for key in ("model", "data", "data_hash", "protocol")}
    table = pd.DataFrame(
        {
            **labels,
            "split": summary["part"],
            "seed": seed,
            "metric": metric,
            "value": scores["values"][seed],
            "status": "ok" if run else "failed",
        }
        for seed, run in enumerate(runs)
        for metric, scores in summary["metrics"].items()
    )
    table.attrs.update(summary)
    return table
