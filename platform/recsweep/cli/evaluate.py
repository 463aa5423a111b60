"""The `evaluate` command."""

import json
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from recsweep.cli.options import (
    DATA_HELP,
    AsJson,
    Assignments,
    Device,
    Items,
    Reading,
    ReadingItems,
    Threads,
    parse_assignments,
    parse_reading,
)


def evaluate(
    model: Annotated[
        str, typer.Argument(help="Such as popularity, ease, nais or package.module:name.")
    ],
    data: Annotated[str, Option(help=DATA_HELP)],
    items: Items = None,
    split: Annotated[
        str | None,
        Option(
            help="leave-one-out, cold-start, time, fixed or interactive. Unset: fixed for data "
            "that comes split, else leave-one-out."
        ),
    ] = None,
    ranking: Annotated[str, Option(help="full, or sampled: the target among 99 others.")] = "full",
    seeds: Annotated[int, Option(help="How many seeds to run.")] = 1,
    assignments: Assignments = None,
    part: Annotated[str, Option(help="test, or validation while you choose settings.")] = "test",
    min_rating: Annotated[
        float | None, Option(help="Drop lower ratings. Cold start: 3; otherwise all are kept.")
    ] = None,
    cutoff: Annotated[
        str | None, Option(metavar="YYYY-MM-DD", help="First day of the time split's test period.")
    ] = None,
    validation_users: Annotated[
        int | None, Option(help="Score a fixed sample of this many users on validation data.")
    ] = None,
    refit: Annotated[
        bool, Option(help="Train on validation data too. Most papers' figures have no refit.")
    ] = True,
    k_core: Annotated[
        int | None, Option(help="Keep only users and items with this many interactions or more.")
    ] = None,
    min_readers: Annotated[
        int, Option(help="Score lists as they are served: from what this many readers share.")
    ] = 1,
    metrics: Annotated[
        str | None, Option(help="Such as hr@20,mrr,coverage@10. Unset, the split's usual ones.")
    ] = None,
    turns: Annotated[
        int | None, Option(help="The most turns in an interactive episode: 40, or 30 on Coat.")
    ] = None,
    quit_rule: Annotated[
        str | None,
        Option("--quit", help="When users leave: none, boredom, patience or module:name."),
    ] = None,
    response: Annotated[
        str | None, Option(help="Your own interactive response model, as module:name.")
    ] = None,
    turn_reward: Annotated[
        str | None, Option(help="Your own interactive reward, as module:name.")
    ] = None,
    export_scores: Annotated[
        Path | None, Option(metavar="FILE", help="Write each user's scores, with their id.")
    ] = None,
    export_lists: Annotated[
        Path | None, Option(metavar="FILE", help="Write each user's top items, with their ids.")
    ] = None,
    list_length: Annotated[int, Option("-k", help="The length of an exported list.")] = 10,
    threads: Threads = None,
    device: Device = "auto",
    read: Reading = None,
    read_items: ReadingItems = None,
    as_json: AsJson = False,
) -> None:
    """Fit one model and score it on held-out data."""
    from rich.console import Console
    from rich.progress import Progress

    from recsweep.evaluation import api

    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as progress:
        task = progress.add_task("Evaluating", total=seeds if seeds > 1 else None)
        with redirect_stdout(sys.stderr):
            summary = api.evaluate(
                model,
                data,
                items=items,
                settings=parse_assignments(assignments),
                split=split,
                ranking=ranking,
                seeds=seeds,
                part=part,
                min_rating=min_rating,
                cutoff=cutoff,
                validation_users=validation_users,
                refit=refit,
                k_core=k_core,
                min_readers=min_readers,
                metrics=metrics or (),
                turns=turns,
                quit=quit_rule,
                response=response,
                turn_reward=turn_reward,
                export_scores=export_scores,
                export_lists=export_lists,
                list_length=list_length,
                threads=threads,
                device=device,
                reading=parse_reading(read),
                reading_items=parse_reading(read_items, "--read-items"),
                on_seed=lambda: progress.advance(task),
            ).attrs
    print(json.dumps(summary, indent=2) if as_json else _format_summary(summary))
    for failure in summary["failed"]:
        print(
            f"Seed {failure['seed']} failed and counts as 0 or less: {failure['error']}",
            file=sys.stderr,
        )
    for note in summary["notes"]:
        print(f"Note: {note}", file=sys.stderr)
    if summary["failed"]:
        raise typer.Exit(1)


def _format_summary(summary: Mapping[Any, Any]) -> str:
    import pandas as pd

    from recsweep.evaluation.ranking.groups import split_group

    overall, grouped = {}, dict[str, dict[str, float]]()
    for name, scores in summary["metrics"].items():
        metric, group = split_group(name)
        if group:
            grouped.setdefault(group, {})[metric] = scores["mean"]
        elif summary["seeds"] == 1:
            overall[name] = {"value": scores["mean"]}
        else:
            overall[name] = {key: scores[key] for key in ("mean", "sd", "worst")} | {
                "collapsed": f"{scores['collapse_rate']:.0%}",
                "seeds": " ".join(f"{value:.4f}" for value in scores["values"]),
            }
    tables = [pd.DataFrame.from_dict(rows, orient="index") for rows in (overall, grouped) if rows]
    seconds = summary["seconds"]
    return "\n\n".join(
        [
            "{model} on {data} (hash {data_hash})\n"
            "{protocol}; {part} data, {users:,} users".format_map(summary),
            *(table.to_string(float_format="{:.4f}".format) for table in tables),
            f"Fit {seconds['fit']:.2f} s, evaluate {seconds['evaluate']:.2f} s a run "
            f"(device {summary['device']}, threads {summary['threads']})",
        ]
    )
