"""What a refit keeps: the loans, the options, the settings and the erasures."""

import json

import pandas as pd
import pytest
from loan_logs import assert_same_model, drop_zeros, make_catalogue, make_year, split_months

import recsweep
from recsweep import InputError
from recsweep.cli.app import main
from recsweep.data.ids import fold_id
from recsweep.serving.storage.store import Store

pytestmark = pytest.mark.filterwarnings("ignore:Too few items")
YEAR = make_year()
MONTHS = split_months(YEAR)
FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
BOTH_REAL = drop_zeros(YEAR, ["user"]).replace({"user": {"8": "007", "9": "009"}})


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fit(data, model="item-knn", out="m", **options):
    return recsweep.fit(model, data, out=out, threads=1, **options)


def run_command(line):
    with pytest.raises(SystemExit) as exit_info:
        main(line.split())
    return exit_info.value.code


def remove_folded_hashes(saved):
    """Rewrite the erasures as formats 1 and 2 store them."""
    store = Store(saved.folder)
    manifest, parts = store.read(["erased"])
    erasures = {key: json.loads(parts["erased"])[key] for key in ("salt", "erased")}
    store.commit(manifest, {"erased": json.dumps(erasures).encode()})


@pytest.mark.parametrize(
    "export",
    [
        MONTHS[-1],
        pd.concat(MONTHS[-3:]),
        YEAR[YEAR.user < "00017"],
        YEAR.assign(user="1" + YEAR.user),
    ],
    ids=["one month", "most loans", "most users", "other users"],
)
def test_a_refit_that_loses_most_is_refused(export):
    saved = fit(YEAR)
    before = Store(saved.folder).read_manifest()
    with pytest.raises(InputError, match=r"--append .* --replace"):
        fit(export)
    assert Store(saved.folder).read_manifest() == before
    assert set(fit(export, replace=True).users) == set(export.user)


def test_a_rolling_window_is_accepted_with_a_note():
    fit(pd.concat(MONTHS[:-1]))
    notes = fit(drop_zeros(pd.concat(MONTHS[1:]))).about.notes
    assert any(note.startswith("Discarded") for note in notes)


def test_the_commands_of_a_monthly_routine(capsys):
    YEAR[:800].to_csv("year.csv", index=False)
    YEAR[800:].to_csv("month.csv", index=False)
    assert run_command("fit --data year.csv --append --out m") == 2
    assert run_command("fit item-knn --data year.csv --set neighbours=5 --out m") == 0
    assert run_command("fit item-knn --data month.csv --out m") == 2
    assert run_command("fit --data month.csv --append --replace --out m") == 2
    assert run_command("erase m --user 00040") == 2
    assert "--allow-unknown" in capsys.readouterr().err
    assert run_command("erase m --user 00039 --allow-unknown") == 0
    assert run_command("fit --data month.csv --append --out m") == 0
    expected = fit(YEAR[YEAR.user != "00039"], out="whole", settings={"neighbours": 5})
    assert "00039" in set(YEAR.user[800:]) - set(YEAR.user[:800])
    assert_same_model(recsweep.load_model("m"), expected)


def test_settings_are_kept_under_the_given_ones_and_for_one_model():
    fit(YEAR, settings={"neighbours": 5, "recency_decay": 0.5}, seed=4)
    about = fit(YEAR, settings={"recency_decay": 0.7}).about
    assert (about.settings["neighbours"], about.settings["recency_decay"]) == (5, 0.7)
    assert about.seed == 4
    about = fit(YEAR, "ease").about
    assert about.settings == fit(YEAR, "ease", out="new").about.settings
    assert any("settings are item-knn's" in note for note in about.notes)
    fit(YEAR, "ease", settings={"regularization": 3})
    assert fit(YEAR, "ease", reset_options=True).about.settings == about.settings


def test_reading_options_are_kept_for_the_log_and_the_catalogue():
    log = YEAR.rename(columns={"user": "Who", "item": "What"})
    books = make_catalogue().rename(columns={"title": "Heading"})
    reading = {"user": "Who", "item": "What", "leave_out": "00001"}
    fit(log, items=books, reading=reading, reading_items={"title": "Heading"})
    saved = fit(log, items=books, reading={"leave_out": "00002"})
    assert saved.has_titles and set(saved.users) == set(YEAR.user) - {"00001", "00002"}
    assert "00001" in fit(log, reading={"keep": "00001"}).users
    assert not fit(log, items="none").has_titles
    assert "00002" in fit(YEAR, reset_options=True).users


@pytest.mark.parametrize("has_header", [False, True])
def test_saved_column_numbers_apply_only_to_the_same_layout(has_header):
    item_first = YEAR[["item", "user", "date"]]
    item_first[:300].to_csv("first.csv", index=False, header=has_header)
    item_first[300:600].to_csv("second.csv", index=False, header=has_header)
    YEAR[600:].to_csv("third.csv", index=False)
    fit("first.csv", reading={"user": 2, "item": 1})
    for name in ("second.csv", "third.csv", "third.csv"):
        saved = fit(name, append=True)
    assert_same_model(saved, fit(YEAR, out="whole"))


def test_the_saved_date_order_reads_an_ambiguous_export(tmp_path):
    YEAR.to_csv("year.csv", index=False, date_format="%d/%m/%Y")
    (tmp_path / "week.csv").write_text(
        "user,item,date\n00099,0001,01/02/2026\n00099,0002,02/01/2026\n"
    )
    fit("year.csv")
    assert fit("week.csv", append=True).history("00099") == ["0002", "0001"]


def test_left_out_accounts_stay_out_when_absent_respelled_or_moved(tmp_path):
    staff = tmp_path / "staff.csv"
    staff.write_text("user\n00001\n00002\n")
    reading = {"leave_out": ["staff.csv", "00003,00004"]}
    fit(YEAR[:500], reading=reading)
    fit(YEAR[500:].query("user > '00004'"), append=True, reading=reading)
    staff.write_text("user\n00001\n00002\n00005\n")
    fit(drop_zeros(YEAR[500:]), append=True)
    staff.unlink()
    saved = fit(YEAR, append=True)
    assert min(saved.users) == "00006"
    assert any("staff.csv has moved" in note for note in saved.about.notes)
    with pytest.raises(InputError, match="'0999' is neither a file nor an account"):
        fit(YEAR, reading={"leave_out": "0999"})


def test_a_new_left_out_account_leaves_the_saved_loans_in_their_spelling():
    fit(YEAR[:500])
    assert "00007" not in fit(drop_zeros(YEAR), append=True, reading={"leave_out": "7"}).users
    assert "00007" not in fit(YEAR, append=True).users


def test_a_left_out_account_does_not_take_a_real_user_with_it():
    fit(BOTH_REAL, reading={"leave_out": "007"})
    assert "7" in fit(BOTH_REAL.query("user != '007'")).users


def test_feedback_and_the_catalogue_follow_an_export_without_zeros():
    saved = fit(YEAR, items=make_catalogue())
    disliked = saved.history("00001")[0]
    saved.feedback("00001", "0055", disliked)
    expected = saved.history("00001")
    fit(drop_zeros(YEAR))
    assert "00001" not in saved.users and saved.history("1") == expected
    assert saved.recommend_all(k=3).title.notna().all()


@pytest.mark.parametrize("is_legacy", [False, True])
@pytest.mark.parametrize(
    ("prefix", "spelling"),
    [("", "7"), ("", "7.0"), ("", "007"), ("", "00007".translate(FULL_WIDTH)), ("P", "p00007")],
)
def test_an_erasure_holds_in_another_spelling(prefix, spelling, is_legacy):
    year, user = YEAR.assign(user=prefix + YEAR.user), f"{prefix}00007"
    saved = fit(year)
    saved.erase(user)
    if is_legacy:
        remove_folded_hashes(saved)
    expected = saved.users
    for append in (False, True):
        assert fit(year.replace({"user": {user: spelling}}), append=append).users == expected


def test_the_folded_ids_that_erasures_store_never_change():
    ids = ["007", "0", "000", "7.0", "00007".translate(FULL_WIDTH), "Straße", "P007", "7.5"]
    assert list(map(fold_id, ids)) == ["7", "0", "0", "7", "7", "strasse", "p007", "7.5"]


@pytest.mark.parametrize("is_legacy", [False, True])
@pytest.mark.parametrize(("erased", "other"), [("007", "7"), ("7", "007")])
def test_an_erasure_spares_another_reader_whose_id_is_spelled_alike(erased, other, is_legacy):
    saved = fit(BOTH_REAL)
    with pytest.warns(UserWarning, match=f"'{other}' counts as another user"):
        saved.erase(erased)
    if is_legacy:
        remove_folded_hashes(saved)
    history = saved.history(other)
    for export in (BOTH_REAL, BOTH_REAL[BOTH_REAL.user != erased]):
        for append in (False, True):
            fit(export, append=append)
            assert erased not in saved.users and saved.history(other) == history
    with pytest.raises(InputError, match="--ambiguous-ids"):
        fit(drop_zeros(BOTH_REAL, ["user"]))


@pytest.mark.parametrize(("decision", "expected"), [("same", False), ("different", True)])
def test_a_new_id_beside_the_erased_one_needs_one_decision(decision, expected):
    fit(BOTH_REAL[BOTH_REAL.user != "7"]).erase("007")
    with pytest.raises(InputError, match="'7' may stand for an erased user"):
        fit(BOTH_REAL)
    assert ("7" in fit(BOTH_REAL, ambiguous_ids=decision).users) == expected
    assert ("7" in fit(BOTH_REAL).users) == expected


def test_an_unknown_user_is_erased_only_on_request():
    saved = fit(YEAR[YEAR.user != "00007"])
    with pytest.raises(InputError, match="--allow-unknown"):
        saved.erase("00007")
    with pytest.raises(InputError, match="It has '00008'"):
        saved.erase("8", allow_unknown=True)
    with pytest.warns(UserWarning, match="knows no user '00007'"):
        saved.erase("00007", allow_unknown=True)
    assert "00007" not in fit(YEAR).users and "7" not in fit(drop_zeros(YEAR)).users


def test_an_erased_id_leaves_the_saved_options():
    log = YEAR.replace({"user": {"00007": "VISITOR"}})
    saved = fit(log, reading={"keep": "VISITOR"})
    saved.erase("VISITOR")
    for _ in range(2):
        assert not any(b"VISITOR" in path.read_bytes() for path in saved.folder.iterdir())
        fit(log)


def test_service_accounts_stop_a_fit_and_an_append():
    log = YEAR.replace({"user": {"00007": "ANONYMOUS"}})
    with pytest.raises(InputError, match="--read leave_out=ANONYMOUS"):
        fit(log)
    fit(YEAR)
    with pytest.raises(InputError, match="--read leave_out=ANONYMOUS"):
        fit(log, append=True)
