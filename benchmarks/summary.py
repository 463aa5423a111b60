"""Markdown summary tables of the result rows, and a list of those that miss a target."""

from collections import defaultdict

from measure import format_cell, format_table

MIN_SPEEDUP = 2
GROWTH_MARGIN = 1.5
"""For sorting, and for data that no longer fits in the processor's cache."""
MIN_SECONDS = 0.1
"""A step that ends sooner at ten times the input is not listed for its growth."""
SERVING = {"save": "Saving", "load": "Loading", "one list": "One list"}
MODEL_STEPS = {"fit": 1, "full ranking": 1, "one list": 1000}


def format_summary(rows):
    tables = {
        "Beside the fastest peer": _tabulate_peers(rows),
        "Each model on `1x`": _tabulate_models(rows),
    }
    return "\n".join(
        f"### {name}\n\n{format_table(data)}\n" for name, data in tables.items() if data
    )


def list_misses(rows):
    """Return a line for each row that is too close to its peer, or that grows too fast."""
    lines = []
    for row in rows:
        name = ", ".join(filter(None, (row["subject"], row["input"], row["step"])))
        if row["peer"] and float(row["times_faster"]) < MIN_SPEEDUP:
            lines.append(f"{name}: {row['times_faster']} times as fast as {row['peer']}")
        grows = row["growth"] and float(row["growth"]) > GROWTH_MARGIN * int(row["needed_growth"])
        if grows and float(row["seconds"]) >= MIN_SECONDS:
            lines.append(f"{name}: grows {row['growth']} times, not {row['needed_growth']}")
    return lines


def _tabulate_peers(rows):
    groups = defaultdict(list)
    for row in rows:
        if row["peer"]:
            groups[_describe_work(row)].append(row)
    return [
        {
            "Work": work,
            "Peer": _join_unique(row["peer"].split(",")[0] for row in group),
            "Times as fast": _format_range([float(row["times_faster"]) for row in group]),
            "Version": _format_versions(group),
        }
        for work, group in sorted(groups.items(), key=lambda pair: pair[0].lower())
    ]


def _describe_work(row):
    if row["part"] == "reading":
        return f"Reading {'a small' if row['input'] == 'small' else 'a large'} file"
    if row["step"] in SERVING:
        return SERVING[row["step"]]
    if row["part"] == "peers":
        return f"Fit and full ranking: {row['subject']}"
    return row["subject"].split(",")[0]


def _tabulate_models(rows):
    steps = defaultdict(dict)
    for row in rows:
        if (row["part"], row["input"]) == ("models", "1x") and row["step"] in MODEL_STEPS:
            steps[row["subject"]][row["step"]] = row
    return [
        {"Model": model}
        | {
            f"{step.capitalize()}, {'s' if scale == 1 else 'ms'}": format_cell(
                scale * float(by_step[step]["seconds"])
            )
            for step, scale in MODEL_STEPS.items()
            if step in by_step
        }
        | {"Version": _format_versions(by_step.values())}
        for model, by_step in steps.items()
        if "," not in model  # the others have the peers' settings
    ]


def _format_range(ratios):
    def format_ratio(ratio):
        text = f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.2g}" if ratio < 1 else f"{ratio:.1f}"
        return f"**{text}**" if ratio < MIN_SPEEDUP else text

    return " to ".join(dict.fromkeys(map(format_ratio, (min(ratios), max(ratios)))))


def _format_versions(rows):
    return _join_unique(row["version"] + " (CPU)" * (row["clock"] == "cpu") for row in rows)


def _join_unique(texts):
    return ", ".join(sorted(set(texts)))
