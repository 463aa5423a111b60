"""The verdict in plain words: what won, by how much, and whether that is more than noise."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from recsweep.reporting import text
from recsweep.reporting.candidates import Candidate, aggregate, get_runs
from recsweep.reporting.caveats import collect_warnings
from recsweep.reporting.comparisons import Comparison, compare_all
from recsweep.reporting.findings import Findings
from recsweep.reporting.selection import rank_by_validation
from recsweep.words import format_count


class Verdict(NamedTuple):
    headline: str
    details: list[str]
    warnings: list[str]


def build_verdict(findings: Findings) -> Verdict:
    if not findings.sweep.finished:
        headline, *details = _describe_unfinished(findings)
    elif not any(get_runs(candidate.test) for candidate in findings.tested):
        headline, details = "There is no result: no test run completed.", []
    elif findings.ranking:
        headline, *details = _describe_winner(findings)
    else:
        headline, *details = _describe_no_winner(findings)
    return Verdict(headline, details + _describe_ablations(findings), collect_warnings(findings))


def _describe_unfinished(findings: Findings) -> list[str]:
    done = sum(len(get_runs(candidate.trials)) for candidate in findings.candidates)
    lines = [
        "This sweep is unfinished, so nothing has won yet.",
        f"It has {format_count(done, 'completed trial')}. The same command resumes it.",
    ]
    validated = [c for c in findings.candidates if c.validation and not (c.stopped or c.is_oracle)]
    for leader in rank_by_validation(validated, findings.sweep.objective)[:1]:
        scores = aggregate(leader.validation, findings.sweep.objective)
        lines.append(
            f"So far {leader.label} leads on validation data, with {findings.objective} "
            f"{text.format_score(scores.mean)} over {format_count(len(scores.values), 'seed')}."
        )
    return lines


def _describe_winner(findings: Findings) -> list[str]:
    best, *others = findings.ranking
    if not get_runs(best.test):
        return [f"{best.label} was best on validation data, but no test run of it completed."]
    sentence = f"Its test {findings.objective} is {_format_estimate(findings, best)}."
    if best.swept and best.label == best.entry:
        sentence += f" Its chosen settings are {text.format_settings(best.swept)}."
    # Validation picked this pair before any test score was read, so it needs no correction.
    pairs = [(best, candidate) for candidate in others if candidate.test][:1]
    runner_up = compare_all(pairs, findings.sweep.objective, findings.sweep.protocol)
    if best is not findings.reference and best in findings.comparisons:
        main = findings.comparisons[best]
        role = _get_role(findings)
    elif runner_up:
        main, role = runner_up[0], "the runner-up"
        # The table of comparisons has this pair too, and the verdict must agree with it.
        if tabulated := findings.comparisons.get(main.reference):
            main = replace(main, p_holm=max(main.p_holm, tabulated.p_holm))
    else:
        return [f"{best.label} had nothing to be compared with.", sentence]

    lines = [_format_headline(main, role), f"{sentence} {_format_margin(main)}"]
    for comparison in runner_up:
        if comparison.reference is not main.reference:
            lines.append(_format_margin(comparison, "the runner-up"))
            if main.outcome == "better" and comparison.outcome != "better":
                lines[0] += f" It is not clearly ahead of {comparison.reference.label}."
    top = max(findings.eligible, key=lambda c: findings.summaries[c].mean)
    if top is not main.reference and findings.summaries[top].mean > findings.summaries[best].mean:
        score = text.format_score(findings.summaries[top].mean)
        lines.append(
            f"{top.label} has a higher test score, {score}, "
            "but test scores never choose the winner."
        )
    if absent := [c.label for c in findings.tested if not c.validation]:
        lines.append(
            f"Not scored on validation data, and so unable to win: {text.join_names(absent)}."
        )
    return lines + _summarise_outcomes(findings)


def _describe_no_winner(findings: Findings) -> list[str]:
    """A grid or an ablation: every cell is reported, and the correction covers all of them."""
    top = max(findings.eligible, key=lambda c: findings.summaries[c].mean)
    highest = (
        f"{top.label} has the highest test {findings.objective}, {_format_estimate(findings, top)}."
    )
    if top in findings.comparisons:
        highest += f" {_format_margin(findings.comparisons[top])}"
    if not (findings.reference and (eligible := _list_eligible(findings))):
        return [highest]
    outcomes = [comparison.outcome for comparison in eligible]
    better, other = outcomes.count("better"), f"{findings.reference.label}, {_get_role(findings)},"
    if set(outcomes) == {"not tested"}:
        headline = f"Whether anything beats {other} is not known: {eligible[0].skip_reason}."
    elif better:
        headline = (
            f"{better} of {format_count(len(outcomes), 'configuration')} "
            f"{'beats' if better == 1 else 'beat'} {other} by more than noise."
        )
    else:
        headline = f"Nothing beats {other} by more than noise."
    reason = (
        "A grid or an ablation names no winner, since the highest of several test scores is "
        "biased upward. With `validation: true`, validation data picks one."
    )
    return [headline, highest, *_summarise_outcomes(findings), reason]


def _get_role(findings: Findings) -> str:
    if not (findings.reference and findings.reference.baseline):
        return (
            "the base" if findings.ablations and not findings.further_ablations else "listed first"
        )
    several = sum(candidate.baseline for candidate in findings.tested) > 1
    if several and not findings.reference.validation:
        return "the first baseline"
    return "the best baseline" if several else "the baseline"


def _format_headline(main: Comparison, role: str) -> str:
    name, other = main.candidate.label, f"{main.reference.label}, {role}"
    gain = f" by {_format_percent(main.relative)}" if main.relative > 0 else ""
    return {
        "better": f"{name} won: it beats {other},{gain} on test data, and that is more than noise.",
        "within noise": f"No clear winner: {name} was best on validation data, but on test data "
        f"its difference from {other}, is within noise.",
        "identical": f"No clear winner: {name} and {other}, score the same for every test user.",
        "worse": f"No clear winner: {name} was best on validation data, but on test data it "
        f"trails {other}, by more than noise.",
        "not tested": f"{name} was best on validation data, but whether it beats {other}, "
        f"is not known: {main.skip_reason}.",
    }[main.outcome]


def _format_percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else "under 0.1%"


def _format_margin(comparison: Comparison, role: str = "") -> str:
    other = f"{comparison.reference.label}, {role}," if role else comparison.reference.label
    if not (difference := comparison.difference):
        return f"Against {other} there is no test: {comparison.skip_reason}."
    prefix = f"Against {other} the difference is {text.format_signed(difference.mean)}"
    if comparison.skip_reason:
        return f"{prefix}, untested."
    p = text.format_p_value(comparison.p_holm)
    suffix = {"better": "more than noise", "worse": "more than noise"}.get(
        comparison.outcome, "within noise"
    )
    return (
        f"{prefix} (95% interval {text.format_range(*difference.interval, signs=True)}; "
        f"p {p if p.startswith('<') else '= ' + p}): {suffix}."
    )


def _format_estimate(findings: Findings, candidate: Candidate) -> str:
    mean = text.format_score(findings.summaries[candidate].mean)
    span = text.format_range(*findings.get_interval(candidate))
    return mean if span == text.NO_VALUE else f"{mean} (95% interval {span})"


def _format_counts(comparisons: list[Comparison]) -> str:
    outcomes = Counter(comparison.outcome for comparison in comparisons)
    return ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())


def _summarise_outcomes(findings: Findings) -> list[str]:
    if not findings.reference or len(eligible := _list_eligible(findings)) < 2:
        return []
    counts = _format_counts(eligible)
    return [f"Of the {len(eligible)} compared with {findings.reference.label}: {counts}."]


def _list_eligible(findings: Findings) -> list[Comparison]:
    """The comparisons without oracles, whose access to the quit rule excludes them from counts."""
    return [c for c in findings.comparisons.values() if not c.candidate.is_oracle]


def _describe_ablations(findings: Findings) -> list[str]:
    if not (findings.ablations and findings.sweep.finished):
        return []
    by_outcome: dict[str, list[str]] = {}
    for comparison in findings.ablations:
        change = (
            f" ({text.format_signed(comparison.difference.mean)})" if comparison.difference else ""
        )
        by_outcome.setdefault(comparison.outcome, []).append(comparison.candidate.label + change)
    listed = (f"{key.capitalize()}: {text.join_names(names)}." for key, names in by_outcome.items())
    return [f"Each variant was compared with its base. {' '.join(listed)}"]
