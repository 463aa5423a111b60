"""The two kinds of ratio: to the fastest peer, and from an input to one ten times its size."""

from collections import defaultdict

from settings import SEARCH_ALL_USERS
from steps import OUR_NAME

FIT_AND_RANK = ("fit", "full ranking")
PER_USER_STEPS = ("one list", "explained list", "feedback", "filtered list", "similar items")
FIGURES = ("seconds", "peak_mb", "score", "sample")
SMALLER_INPUTS = {"10x": "1x", "school": "school-tenth"}


def add_ratios(rows):
    """Return our rows with their ratios. A model's ratios to peers are rows of the part `peers`."""
    our_rows = [row | _compute_growth(row, rows) for row in rows if row["who"] == OUR_NAME]
    ratios = {_get_labels(row): row for row in _compare_peers(rows)}
    return list(({_get_labels(row): row for row in our_rows} | ratios).values())


def _get_labels(row):
    return row["part"], row["subject"], row["input"], row["step"]


def _compare_peers(rows):
    groups = defaultdict(dict)
    for row in _merge_fit_and_rank(rows):
        groups[row["subject"], row["input"], row["step"], row["clock"]][row["who"]] = row
    for peers in groups.values():
        if (our_row := peers.pop(OUR_NAME, None)) and peers:
            peer = min(peers.values(), key=lambda row: row["seconds"])
            figures = {f"peer_{key}": peer.get(key) for key in FIGURES}
            ratio = {"peer": peer["who"], "times_faster": peer["seconds"] / our_row["seconds"]}
            labels = {key: peer[key] for key in ("part", "note") if key in peer}
            yield our_row | _compute_growth(our_row, rows) | figures | ratio | labels


def _merge_fit_and_rank(rows):
    """Yield fit and full ranking as one row, since libraries divide that work differently."""
    fits = {}
    for row in rows:
        key = row["subject"], row["input"], row["who"]
        if row["part"] not in ("models", "peers") or row["step"] not in FIT_AND_RANK:
            yield row
        elif row["step"] == "fit":
            fits[key] = row
        else:
            fit = fits[key]
            seconds, peak = fit["seconds"] + row["seconds"], max(fit["peak_mb"], row["peak_mb"])
            yield fit | row | {"step": "fit and full ranking", "seconds": seconds, "peak_mb": peak}


def _compute_growth(row, rows):
    """Only times of one version, by one clock, are compared."""
    labels = {key: row[key] for key in ("part", "subject", "step", "who", "clock", "version")}
    labels["input"] = SMALLER_INPUTS.get(row["input"])
    smaller = next((other for other in rows if labels.items() <= other.items()), None)
    if not (smaller and smaller.get("seconds")):
        return {}
    return {
        "growth": row["seconds"] / smaller["seconds"],
        "needed_growth": _get_expected_growth(row),
    }


def _get_expected_growth(row):
    """Ten times the users are ten times the work, unless each is compared with all the others."""
    per_user = row["step"] in PER_USER_STEPS and row["part"] != "commands"  # a command loads first
    recommends = row["step"] not in ("fit", "save", "load")
    searches = recommends and row["subject"].startswith(SEARCH_ALL_USERS)
    return (1 if per_user else 10) * (10 if searches else 1)
