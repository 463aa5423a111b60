"""What a log holds, how it was read and what each filter would remove."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from recsweep.core.histories import Array, Histories
from recsweep.data.interactions import Interactions
from recsweep.data.load import ItemSource, Source, load_data
from recsweep.data.options import (
    OPTIONS_PREFIX,
    SEPARATOR_NAMES,
    Reading,
    format_options,
)
from recsweep.evaluation.ranking.protocol import RankingProtocol
from recsweep.evaluation.ranking.splits import MIN_RECORDS, filter_log
from recsweep.words import sanitize_line


def describe_data(
    source: Source,
    reading: Reading = None,
    *,
    items: ItemSource = None,
    reading_items: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Say how a log is read, what it holds and what each filter would remove.

    Args:
        source: A path, a data set's name, a DataFrame, or the result of `load_data`.
        reading: Options for reading the log, as in `load_data`.
        items: The catalogue, as in `load_data`.
        reading_items: Options for reading the catalogue.

    Returns:
        The document that `recsweep data --json` prints. Its counts are before any filter.

    Raises:
        InputError: If a file can't be read, or leaves open what it means.
    """
    data = load_data(source, reading, items=items, reading_items=reading_items)
    log, catalogue = data.histories, data.catalogue
    ratings = log.ratings
    return {
        "name": data.name,
        **_count_log(log),
        "sparsity": 1 - len(log.items) / (len(log) * log.n_items),
        "per_user": _compute_stats(log.lengths),
        "per_item": _compute_stats(log.item_counts()),
        "ratings": None if ratings is None else _compute_stats(ratings),
        "time_span": _get_time_span(data),
        "noise": None if data.noise is None else int(data.noise.sum()),
        "catalogue": catalogue
        and {
            "matched": int(catalogue.has_row[: log.n_items].sum()),
            "new_items": len(catalogue) - log.n_items,
            "columns": list(catalogue.columns),
            "features": list(catalogue.used),
        },
        "digest": data.digest,
        "reading": data.reading,
        "filters": _describe_filters(log),
        "notes": list(data.notes),
    }


def format_summary(summary: dict[str, Any]) -> str:
    rows = _describe_reading(summary["reading"]) if summary["reading"] else []
    rows += [
        ("Users", f"{summary['users']:,}; items each: {_format_stats(summary['per_user'])}"),
        ("Items", f"{summary['items']:,}; users each: {_format_stats(summary['per_item'])}"),
        ("Interactions", f"{summary['interactions']:,}"),
        ("Sparsity", f"{summary['sparsity']:.3%}"),
    ]
    if summary["ratings"]:
        rows.append(("Ratings", _format_stats(summary["ratings"])))
    span = summary["time_span"]
    rows.append(("Time span", f"{span['first']} to {span['last']}" if span else "none"))
    if summary["noise"] is not None:
        rows.append(("Noise", f"{summary['noise']:,} loans for someone else"))
    rows.append(("Data hash", summary["digest"]))
    for entry in summary["filters"]:
        removed = ", ".join(f"{count:,} {unit}" for unit, count in entry["removes"].items())
        rows.append(("Filter", f"{entry['split']} keeps {entry['keeps']}: removes {removed}"))
    rows += [("Note", note.partition(OPTIONS_PREFIX)[0]) for note in summary["notes"]]
    lines = [summary["name"], *(f"  {label:<13} {text}" for label, text in rows)]
    # Text from a file must not send control characters to the terminal.
    return "\n".join(map(sanitize_line, lines))


def _count_log(log: Histories) -> dict[str, int]:
    return {
        "users": int(np.count_nonzero(log.lengths)),
        "items": int(np.count_nonzero(log.item_counts())),
        "interactions": len(log.items),
    }


def _compute_stats(values: Array) -> dict[str, float]:
    stats = {"min": values.min(), "median": np.median(values), "max": values.max()}
    return {name: round(float(value), 6) for name, value in stats.items()}


def _format_stats(stats: dict[str, float]) -> str:
    return "{min:,g} to {max:,g}, median {median:,g}".format_map(stats)


def _get_time_span(data: Interactions) -> dict[str, Any] | None:
    times = data.histories.times
    if times is None:
        return None
    bounds = {"first": float(times.min()), "last": float(times.max())}
    if not data.dated:
        return bounds
    return {key: str(np.datetime64(int(seconds), "s")) for key, seconds in bounds.items()}


def _describe_filters(log: Histories) -> list[dict[str, Any]]:
    cold_start = RankingProtocol(split="cold-start")
    rules = {RankingProtocol(): f"users with {MIN_RECORDS} or more items"}
    if log.ratings is not None:
        rules[cold_start] = f"ratings of {cold_start.lowest_rating:g} and up"
    totals = _count_log(log)
    return [
        {
            "split": protocol.split,
            "keeps": rule,
            "removes": {
                unit: totals[unit] - count
                for unit, count in _count_log(filter_log(log, protocol)).items()
            },
        }
        for protocol, rule in rules.items()
    ]


def _describe_reading(reading: dict[str, Any]) -> list[tuple[str, str]]:
    details = [reading["kind"]]
    if "separator" in reading:
        names = {"": "nothing"} | {sign: name for name, sign in SEPARATOR_NAMES.items()}
        separator = names.get(reading["separator"], repr(reading["separator"]))
        details += [reading["encoding"], f"separated by {separator}"]
    if "sheet" in reading:
        details.append(f"sheet {reading['sheet']!r}")
    if "header" in reading:
        header = reading["header"]
        details.append(f"header on {reading['unit']} {header}" if header else "no header")
    used = [f"{role} = {name!r}" for role, name in reading["columns"].items() if name]
    rows = [("Read as", ", ".join(details)), ("Columns", ", ".join(used))]
    if reading["unused"]:
        rows.append(("Not used", ", ".join(map(repr, reading["unused"]))))
    keys = [f"time, given as {reading['times']}"] if reading["times"] else []
    keys += [repr(name) for role in ("order", "history") if (name := reading["columns"][role])]
    rows.append(("Order", "by " + (", then by ".join(keys) or "row")))
    counts = [f"{reading['rows']:,} read", f"{reading['repeats']:,} repeats and renewals merged"]
    counts += [f"{entry['rows']:,} {reason}" for reason, entry in reading["left_out"].items()]
    rows.append(("Rows", ", ".join(counts)))
    if "works" in reading:
        rows.append(("Works", f"joined from {reading['works']['copies']:,} copies or editions"))
    if reading["options"]:
        rows.append(("Options", format_options(reading["options"])))
    return rows
