"""What the terminal shows before and while a sweep runs."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich import progress as bars
from rich.console import Console

from recsweep.evaluation.registry import make_fold
from recsweep.reporting.text import format_settings
from recsweep.sweep.plan import Plan
from recsweep.sweep.search.schedule import Progress

LOG_INTERVAL_SECONDS = 30


@contextmanager
def display_progress() -> Iterator[Callable[[Progress], None]]:
    """Yield a callback that draws a bar on stderr, or logs periodically if it is no terminal."""
    console = Console(stderr=True, markup=False, highlight=False)
    columns = [
        bars.BarColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.TimeElapsedColumn(),
    ]
    bar = bars.Progress(*columns, console=console, transient=True, refresh_per_second=2)
    task = bar.add_task("Starting", total=None)
    printed = -float("inf")

    def show_progress(progress: Progress) -> None:
        nonlocal printed
        if console.is_interactive:
            bar.update(task, completed=progress.done, total=progress.total)
            bar.update(task, description=_format_progress(progress))
            bar.start()
        elif time.monotonic() - printed > LOG_INTERVAL_SECONDS:
            console.print(_format_progress(progress), soft_wrap=True)
            printed = time.monotonic()

    try:
        yield show_progress
    finally:
        if console.is_interactive:
            bar.stop()


def _format_progress(progress: Progress) -> str:
    text = f"{progress.done:,} of {progress.total:,} trials"
    if progress.failed:
        text += f", {progress.failed:,} failed"
    if progress.seconds_left is not None:
        text += f", about {timedelta(seconds=round(progress.seconds_left))} left"
    if progress.longest_seconds >= 1:
        running = timedelta(seconds=round(progress.longest_seconds))
        text += f"; longest running: {progress.longest} ({running})"
    return text


def list_trials(plan: Plan) -> Iterator[str]:
    """Yield the lines that `--dry-run` prints."""
    config = plan.config
    for record in plan.records:
        fold = make_fold(plan.data[record.digest], config.protocol, "test")
        label = config.protocol.describe(fold.negative_counts, fold.features is not None)
        yield f"{record.name}: {label}; objective {config.objective}"
        for study in (study for study in plan.studies if study.digest == record.digest):
            runs = "one run for all seeds" if study.one_run else f"{config.seeds} seeds"
            for variant in study.configurations:
                swept = f" ({format_settings(variant.swept)})" if variant.swept else ""
                yield f"  {study.name}{swept}: {' and '.join(variant.parts)}, {runs}"
            if study.entry.search:
                if left := study.budget - len(study.configurations):
                    yield f"  {study.name}, up to {left} more that Optuna picks: validation, {runs}"
                yield f"  {study.name}, the winner: test, {runs}"
    yield f"At most {sum(study.estimate_run_count() for study in plan.studies):,} trials."
