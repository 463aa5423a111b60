"""A sweep's results on each data set."""

from dataclasses import dataclass
from functools import cached_property

from recsweep.evaluation.protocol import Part
from recsweep.evaluation.ranking.metric_names import RANKING_METRICS
from recsweep.evaluation.run import describe_protocol
from recsweep.reporting import text
from recsweep.reporting.candidates import Candidate, aggregate, get_runs, group_trials
from recsweep.reporting.comparisons import Comparison, compare_all, estimate_score
from recsweep.reporting.selection import rank_finalists, select_reference
from recsweep.statistics.crossed_t import Estimate
from recsweep.statistics.importance import compute_importance
from recsweep.statistics.seeds import SeedSummary
from recsweep.sweep.storage.record import DataRecord, Sweep, Trial


@dataclass(frozen=True)
class Exploration:
    """An entry's configurations and the trials that compare them."""

    entry: str
    part: Part
    trials: dict[Candidate, list[Trial]]

    @property
    def settings(self) -> list[str]:
        return list(dict.fromkeys(name for c in self.trials for name in c.swept))


@dataclass(frozen=True)
class Findings:
    sweep: Sweep
    data: DataRecord

    @cached_property
    def candidates(self) -> list[Candidate]:
        return group_trials(self.sweep, self.data.name)

    @cached_property
    def ranking(self) -> list[Candidate]:
        """The final configurations that were compared on validation data, best first."""
        return rank_finalists([c for c in self.candidates if c.final], self.sweep.objective)

    @cached_property
    def tested(self) -> list[Candidate]:
        """The configurations that have test trials, in an order independent of test scores."""
        return [c for c in dict.fromkeys(self.ranking + self.candidates) if c.test]

    @property
    def eligible(self) -> list[Candidate]:
        """`tested`, without the oracles, which have access to the quit rule."""
        return [c for c in self.tested if not c.is_oracle] or self.tested

    @cached_property
    def reference(self) -> Candidate | None:
        """The best baseline on validation or, without baselines, the sweep's first entry."""
        usable = [c for c in self.candidates if c.test and get_runs(c.trials)]
        usable = [candidate for candidate in usable if not candidate.is_oracle]
        baselines = [candidate for candidate in usable if candidate.baseline]
        baselines = baselines or [c for c in usable if c.entry == usable[0].entry]
        return select_reference(baselines, self.sweep.objective) if baselines else None

    @cached_property
    def summaries(self) -> dict[Candidate, SeedSummary]:
        return {c: aggregate(c.test, self.sweep.objective) for c in self.tested}

    @cached_property
    def estimates(self) -> dict[Candidate, Estimate | None]:
        return {c: estimate_score(c, self.sweep.objective) for c in self.tested}

    @cached_property
    def comparisons(self) -> dict[Candidate, Comparison]:
        """Every other configuration against the reference, on the objective."""
        return self.compare_to_reference(self.sweep.objective)

    def compare_to_reference(self, metric: str) -> dict[Candidate, Comparison]:
        if not (reference := self.reference):
            return {}
        pairs = [(c, reference) for c in self.tested if c is not reference]
        return {c.candidate: c for c in compare_all(pairs, metric, self.sweep.protocol)}

    @cached_property
    def ablations(self) -> list[Comparison]:
        """Each variant against its base, at the same swept settings where the base has them."""
        pairs = []
        for variant in (candidate for candidate in self.tested if candidate.base):
            bases = [c for c in self.tested if c.entry == variant.base]
            if bases:
                matches = [c for c in bases if variant.swept.items() <= c.swept.items()]
                pairs.append((variant, select_reference(matches or bases, self.sweep.objective)))
        return compare_all(pairs, self.sweep.objective, self.sweep.protocol)

    @property
    def further_ablations(self) -> list[Comparison]:
        """`ablations`, unless `comparisons` has the same pairs."""
        pairs = {(c.candidate, c.reference) for c in self.ablations}
        same = pairs == {(candidate, self.reference) for candidate in self.comparisons}
        return [] if same else self.ablations

    @cached_property
    def explorations(self) -> list[Exploration]:
        """Searches, on validation data, and grids, on test data."""
        result = []
        for entry in dict.fromkeys(candidate.entry for candidate in self.candidates):
            configs = [candidate for candidate in self.candidates if candidate.entry == entry]
            searched = not all(candidate.final for candidate in configs)
            parts = {c: c.validation if searched else c.test for c in configs}
            trials = {candidate: part for candidate, part in parts.items() if part}
            if len(trials) > 1:
                result.append(Exploration(entry, "validation" if searched else "test", trials))
        return result

    @cached_property
    def importances(self) -> dict[str, dict[str, float]]:
        result = {}
        for search in self.explorations:
            means = [aggregate(t, self.sweep.objective).mean for t in search.trials.values()]
            result[search.entry] = compute_importance([c.swept for c in search.trials], means)
        return {entry: shares for entry, shares in result.items() if shares}

    @property
    def explored_parts(self) -> str:
        """The data from which `importances` is computed."""
        parts = {s.part for s in self.explorations if s.entry in self.importances}
        return "validation (searches) and test (grids)" if len(parts) > 1 else "".join(parts)

    @property
    def failures(self) -> list[Trial]:
        return [trial for c in self.candidates for trial in c.trials if not trial.run]

    @property
    def objective(self) -> str:
        return text.format_metric(self.sweep.objective)

    def format_label(self, candidate: Candidate) -> str:
        """The label of `candidate`, with its count of failed test seeds if it has any."""
        failed = self.summaries[candidate].failed
        return candidate.label + (f" ({failed} failed)" if failed else "")

    def get_interval(self, candidate: Candidate) -> tuple[float, float]:
        """The 95% interval of a test score; NaN where one seed gives no variance over seeds."""
        result = self.estimates[candidate]
        if not result or (result.seeds == 1 and candidate.seeded):
            return float("nan"), float("nan")
        low, high = result.interval
        if self.sweep.objective.partition("@")[0] not in RANKING_METRICS:
            return low, high
        return max(low, 0.0), min(high, 1.0)

    @cached_property
    def label(self) -> str:
        """The protocol's description."""
        return describe_protocol(
            self.sweep.protocol, [run for c in self.candidates for run in get_runs(c.trials)]
        )

    @cached_property
    def test_users_vary(self) -> bool:
        """In a cold-start directory of format 1, each seed drew its own test users."""
        users = (trial.users for c in self.tested for trial in c.test if trial.run)
        return len({rows.tobytes() for rows in users if rows is not None}) > 1

    def describe(self, part: str = "test") -> str:
        """Return the provenance line of a table or figure on the data of `part`."""
        state = "" if self.sweep.finished else "; unfinished sweep"
        return f"{self.data.name}, hash {self.data.data_hash}; {self.label}; {part} data{state}"


def collect_findings(sweep: Sweep) -> list[Findings]:
    return [Findings(sweep, record) for record in sweep.data]
