"""What is chosen, and what is claimed."""

from dataclasses import replace

import numpy as np
import pytest
from synthetic_sweeps import (
    COLD_START,
    make_baseline,
    make_entry,
    make_run,
    make_search,
    make_sweep,
    make_trial,
)

from recsweep import InputError
from recsweep.reporting.caveats import collect_notes
from recsweep.reporting.console import print_summary
from recsweep.reporting.findings import collect_findings
from recsweep.reporting.selection import select_winner
from recsweep.reporting.verdict import build_verdict

EASE = make_baseline("ease", 0.2, 0.2)


def make_findings(*entries, **fields):
    (found,) = collect_findings(make_sweep(*entries, **fields))
    return found


def get_outcomes(found):
    return {each.label: result.outcome for each, result in found.comparisons.items()}


def test_a_clear_win_says_what_won_and_by_how_much():
    found = make_findings(make_baseline("popularity", 0.1, 0.1), EASE, make_entry("chrl", 0.3, 0.3))
    (comparison,) = [each for each in found.comparisons.values() if each.outcome == "better"]
    assert comparison.relative == pytest.approx(0.5, abs=0.03)
    assert build_verdict(found).headline == (
        f"chrl won: it beats ease, the best baseline, by {comparison.relative:.1%} on test data, "
        "and that is more than noise."
    )


def test_winning_on_every_seed_is_not_enough_against_a_deterministic_baseline():
    # Each user gains or loses the same under every seed, and the gains just outweigh the losses.
    luck = np.resize([0.052, -0.05], 400)
    chrl = [
        make_trial("chrl", t.seed, make_run(t.run.per_user["ndcg@10"] + luck), part=t.part)
        for t in EASE
    ]
    found = make_findings(EASE, chrl)
    (comparison,) = found.comparisons.values()
    assert (comparison.seeds_ahead, comparison.outcome) == (5, "within noise")
    assert build_verdict(found).headline.startswith("No clear winner")


def test_test_scores_choose_neither_the_winner_nor_the_baseline():
    found = make_findings(
        make_baseline("knn", 0.9, 0.1),
        EASE,
        make_entry("hrl", 0.8, 0.25),
        make_entry("chrl", 0.1, 0.3),
    )
    assert (select_winner(found.sweep).entry, found.reference.entry) == ("chrl", "ease")
    answer = build_verdict(found)
    assert "trails ease" in answer.headline
    assert any("knn has a higher test score" in line for line in answer.details)


def test_a_baseline_can_win():
    answer = build_verdict(make_findings(make_entry("chrl", 0.1, 0.1), EASE))
    assert answer.headline.startswith("ease won: it beats chrl, the runner-up")


def test_a_close_runner_up_is_in_the_headline():
    answer = build_verdict(
        make_findings(EASE, make_entry("hrl", 0.3, 0.29), make_entry("chrl", 0.3, 0.31))
    )
    assert answer.headline.endswith("It is not clearly ahead of hrl.")


def test_a_model_that_equals_the_baseline_does_not_win():
    twin = [replace(trial, entry="twin", baseline=False) for trial in EASE]
    found = make_findings(twin, EASE)
    assert select_winner(found.sweep).entry == "ease"
    assert "score the same for every test user" in build_verdict(found).headline


def test_the_winner_of_a_search_is_its_final_configuration():
    trials = make_search("chrl", 10)
    assert select_winner(make_sweep(EASE, trials)).settings == trials[-1].swept


def test_failed_seeds_count_against_a_model():
    found = make_findings(EASE, make_entry("chrl", 0.3, 0.3, failed=[0, 1]))
    assert select_winner(found.sweep).entry == "ease"
    (comparison,) = found.comparisons.values()
    assert comparison.difference.mean == pytest.approx(0.18 - 0.2, abs=0.01)
    assert build_verdict(found).warnings == ["4 trials failed (chrl); each counts as 0 or less."]


def test_a_baselines_failures_help_nobody():
    nais = make_entry("nais", 0.4, 0.4, failed=[0, 1, 2], baseline=True)
    found = make_findings(EASE, nais, make_entry("chrl", 0.3, 0.3))
    assert found.reference.entry == "nais"
    assert get_outcomes(found)["chrl"] == "not tested"
    assert build_verdict(found).headline.endswith("is not known: nais has failed seeds.")


def test_one_seed_supports_no_claim_unless_seeds_change_nothing():
    single = make_baseline("ease", 0.2, 0.2, seeds=1)
    found = make_findings(
        single, make_baseline("knn", 0.1, 0.1, seeds=1), make_entry("chrl", 0.4, 0.4, seeds=1)
    )
    assert get_outcomes(found) == {"chrl": "not tested", "knn": "worse"}
    assert "interval" not in build_verdict(found).details[0]


def test_cold_start_pairs_each_seeds_own_users():
    cold = {"protocol": COLD_START, "users_vary": True}
    rivals = make_baseline("ease", 0.2, 0.2, **cold), make_entry("grid", 0.21, 0.21, **cold)
    found = make_findings(*rivals, protocol=COLD_START)
    (comparison,) = found.comparisons.values()
    assert 400 < comparison.difference.users < 2000
    # Users differ far more than the models do, and pairing takes that out.
    assert comparison.difference.sd_users < 0.7 * found.estimates[found.reference].sd_users
    assert comparison.outcome == "better"


def test_a_grid_without_validation_names_no_winner():
    cells = [make_entry("chrl", mean, swept={"categories": n}) for n, mean in ((2, 0.3), (4, 0.1))]
    found = make_findings(make_baseline("knn", 0.1, 0.1), EASE, *cells)
    assert build_verdict(found).headline == (
        "1 of 3 configurations beats ease, the best baseline, by more than noise."
    )
    with pytest.raises(InputError, match="validation: true"):
        select_winner(found.sweep)


def test_an_ablation_is_compared_with_its_base():
    variants = [
        make_entry("no clusters", 0.2, base="chrl"),
        make_entry("no joint", 0.3, base="chrl"),
    ]
    found = make_findings(make_entry("chrl", 0.3, 0.3), *variants)
    assert get_outcomes(found) == {"no clusters": "worse", "no joint": "within noise"}
    assert build_verdict(found).headline == "Nothing beats chrl, the base, by more than noise."
    with pytest.raises(InputError, match="picks no winner"):
        select_winner(found.sweep)


def test_a_sole_configuration_wins_without_validation():
    assert select_winner(make_sweep(make_entry("chrl", 0.3))).entry == "chrl"


def test_an_unfinished_sweep_has_a_leader_but_no_winner():
    found = make_findings(EASE, make_search("chrl", 6)[:-5], finished=False)
    answer = build_verdict(found)
    assert "unfinished" in answer.headline
    assert answer.details[1].startswith("So far chrl (rate=")
    with pytest.raises(InputError, match="unfinished"):
        select_winner(found.sweep)


def test_each_data_set_has_its_own_winner():
    other = {"data": "other"}
    sweep = make_sweep(
        EASE,
        make_entry("chrl", 0.3, 0.3),
        make_baseline("ease", 0.2, 0.2, **other),
        make_entry("chrl", 0.1, 0.1, **other),
    )
    assert [select_winner(sweep, record.name).entry for record in sweep.data] == ["chrl", "ease"]
    with pytest.raises(InputError, match="Name the data set"):
        select_winner(sweep)


def test_nothing_wins_when_everything_failed():
    found = make_findings(make_entry("chrl", 0.3, 0.3, failed=range(5)))
    assert build_verdict(found).headline.startswith("There is no result")
    with pytest.raises(InputError, match="Every trial"):
        select_winner(found.sweep)


def test_a_note_says_which_runs_it_is_about():
    trials = make_entry("chrl", 0.3, run={"notes": ["No gain."]})[:2] + make_entry("chrl", 0.3)[2:]
    assert collect_notes(make_findings(EASE, trials))[-1] == "chrl (2 of 5 runs): No gain."


def test_the_summary_prints_names_as_they_are_with_every_caveat(capsys):
    name = "[bold]x[/red] :smile: \x1b[2J"
    collapsing = make_entry(name, [0.3, 0.3, 0.3, 0.3, 0.05], 0.3, run={"notes": ["It reranks."]})
    print_summary(make_sweep(EASE, collapsing, test_scorings=3, notes=["lightgcn was left out."]))
    printed = capsys.readouterr().out
    assert "\x1b" not in printed
    for words in (
        "[bold]x[/red] :smile:",
        "toy (generated)",
        "leave-one-out, full ranking",
        "1/5",
        "scored 3 times",
        "Rows were shuffled.",
        "It reranks.",
        "lightgcn was left out.",
    ):
        assert words in printed
