"""Choosing among configurations, by validation scores alone."""

import math
import statistics

from recsweep.core.errors import InputError
from recsweep.core.settings import suggest_name
from recsweep.reporting.candidates import Candidate, aggregate, get_runs, group_trials
from recsweep.sweep.storage.record import Sweep


def select_winner(sweep: Sweep, data: str | None = None) -> Candidate:
    """Return the final configuration with the best mean on validation data.

    A failed seed counts as 0, or as the worst seed if that is negative. `data` names the data set,
    and is required if `sweep` has several.
    """
    names = [record.name for record in sweep.data]
    if data is None and len(names) == 1:
        data = names[0]
    if data not in names:
        raise InputError(
            f"Name the data set whose winner you want: {', '.join(names)}."
            f"{suggest_name(data or '', names)}"
        )
    if not sweep.finished:
        raise InputError("This sweep is unfinished, so it has no winner. Run it again to resume.")
    finalists = [candidate for candidate in group_trials(sweep, data) if candidate.final]
    if not any(get_runs(candidate.trials) for candidate in finalists):
        raise InputError(f"Every trial on {data} failed, so there is no winner. See the report.")
    if ranking := rank_finalists(finalists, sweep.objective):
        return ranking[0]
    raise InputError(
        "A grid or an ablation picks no winner, and test scores never choose one. Sweep with "
        "`validation: true`, or name the model and its settings yourself."
    )


def rank_finalists(finalists: list[Candidate], objective: str) -> list[Candidate]:
    """The finalists in order of validation score, or none if too few were validated.

    A grid's cells need not be validated, and baselines don't win by being the only ones that were.
    """
    if len(finalists) == 1 and get_runs(finalists[0].trials):
        return finalists
    finalists = [candidate for candidate in finalists if not candidate.is_oracle]
    ranking = rank_by_validation(finalists, objective)
    all_validated = all(candidate.validation for candidate in finalists)
    has_alternatives = len(ranking) > 1 and not all(candidate.baseline for candidate in ranking)
    return ranking if all_validated or has_alternatives else []


def rank_by_validation(configs: list[Candidate], objective: str) -> list[Candidate]:
    """The validated `configs`, best first. A tie goes to a baseline, then to the earlier."""
    return sorted(
        (candidate for candidate in configs if get_runs(candidate.validation)),
        key=lambda c: (-aggregate(c.validation, objective).mean, not c.baseline),
    )


def select_reference(baselines: list[Candidate], objective: str) -> Candidate:
    """Return the one of `baselines` that is best on validation data, or else the first.

    Only completed seeds count here, so that one crash does not let a weaker baseline be chosen.
    """

    def get_mean_score(candidate: Candidate) -> float:
        scores = [run.metrics[objective] for run in get_runs(candidate.validation)]
        return statistics.fmean(scores or [-math.inf])

    return max(baselines, key=get_mean_score)
