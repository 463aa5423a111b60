import json
import shlex
import stat
import subprocess
import sys

import pandas as pd
import pytest

from recsweep.cli.app import main

LOANS = 'Patron,Item\nann,a\nann,"b,1"\nbob,"b,1"\nbob,a\nbob,c\ncat,a\n007,d\n007,c\n'
BOOKS = 'Item,Title\na,Emma\n"b,1","=HYPERLINK(""x"")"\nc,\x1b[2JÉlan [red]\nd,Kim\n'
IMPORTS = """
import sys
from recsweep.cli.app import main
try:
    main(sys.argv[1:])
finally:
    print(*sorted({"numpy", "pandas", "pyarrow", "ray", "torch"} & sys.modules.keys()))
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run_command(line, status=0):
        with pytest.raises(SystemExit) as ending:
            main(shlex.split(line))
        printed = capsys.readouterr()
        assert ending.value.code == status, printed.err
        return printed

    monkeypatch.chdir(tmp_path)
    (tmp_path / "loans.csv").write_text(LOANS)
    (tmp_path / "books.csv").write_text(BOOKS)
    options = "--items books.csv --set regularization=1 --min-readers 1"
    fitted = run_command(f"fit ease --data loans.csv {options} --out m")
    assert "matched 4 of 4 items" in fitted.err and "4 users and 4 items" in fitted.out
    (tmp_path / "loans.csv").unlink()
    return run_command


def test_a_known_id_with_a_comma_needs_no_quotes_on_its_own(run):
    plain, quoted = (run(f"recommend m --history {ids} --json") for ids in ("b,1", """'"b,1"'"""))
    assert plain.out == quoted.out and "Skipped" not in plain.err
    assert "Added 1 item" in run("feedback m --user cat --liked b,1").out


def test_lists_are_not_written_over_the_log(run, tmp_path):
    (tmp_path / "loans.csv").write_text(LOANS)
    assert "the model's log" in run("recommend m --all --out loans.csv", 2).err
    assert (tmp_path / "loans.csv").read_text() == LOANS


def test_json_is_one_document_and_notices_go_beside_it(run):
    printed = run("recommend m --history 'a, nope' -k 1 --explain --json")
    (first,) = json.loads(printed.out)["items"]
    assert (first["item"], first["title"]) == ("b,1", '=HYPERLINK("x")')
    assert first["score"] > 0 and first["reason"] == "Because of “Emma”."
    assert "'nope'" in printed.err
    (popular,) = json.loads(run("recommend m --history nope -k 1 --json").out)["items"]
    assert (popular["item"], popular["score"], popular["source"]) == ("a", None, "popular")


def test_a_terminal_gets_titles_without_their_control_characters(run):
    printed = run("recommend m --all -k 2").out
    assert "User 007" in printed and "Élan [red]" in printed and "\x1b" not in printed


@pytest.mark.parametrize("name", ["l.csv", "l.xlsx", "l.parquet"])
def test_everyones_lists_go_to_a_private_file(run, name, tmp_path):
    run(f"recommend m --all -k 1 --explain --out {name}")
    read = {
        "l.csv": lambda: pd.read_csv(name, dtype=str),
        "l.xlsx": lambda: pd.read_excel(name, dtype=str, engine="calamine"),
        "l.parquet": lambda: pd.read_parquet(name),
    }[name]().set_index("user")
    assert sorted(read.index) == ["007", "ann", "bob", "cat"]
    assert read.title["cat"] == "'" * (name == "l.csv") + '=HYPERLINK("x")'
    assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o600


@pytest.mark.parametrize("request_line", ["similar n --item 17", "recommend n --user 42"])
def test_scores_are_shown_and_written_only_on_request(run, request_line, tmp_path):
    run("fit item-knn --data demo --out n")
    for option, is_shown in (("", False), ("--scores", True)):
        rows = json.loads(run(f"{request_line} {option} --json --out l.csv").out)["items"]
        assert (rows[0]["score"] is not None) == is_shown
        assert pd.read_csv("l.csv").score.notna().any() == is_shown
        third_word = run(f"{request_line} {option}").out.split()[2]
        assert third_word == (
            f"{rows[0]['score']:.4g}" if is_shown else rows[0]["title"].split()[0]
        )
    assert stat.S_IMODE((tmp_path / "l.csv").stat().st_mode) == 0o600


def test_a_public_json_file_has_no_notices(run, tmp_path):
    (tmp_path / "withheld.csv").write_text("item\nd\nsecret\n")
    printed = run("similar m --all --min-readers 3 --exclude withheld.csv --out l.json")
    assert "secret" in printed.err and "secret" not in (tmp_path / "l.json").read_text()


def test_feedback_and_erasure(run):
    printed = run("""feedback m --user dan --liked '"b,1",nope' --liked a""")
    assert "Added 2 items to the history of new user 'dan'" in printed.out
    assert "'nope'" in printed.err
    listed = json.loads(run("recommend m --user dan --json").out)["items"]
    assert [row["item"] for row in listed] == ["c", "d"]
    assert "Erased 2 users" in run("erase m --user dan --user 007").out
    assert "knows no user 'dan'" in run("recommend m --user dan", 2).err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("recommend m", "Give one of"),
        ("recommend m --all --user ann", "Give one of"),
        ("recommend m --user 7", "knows no user '7'"),
        ("recommend m --all --out lists.txt", "must end in"),
        ("recommend m --all --available books.csv --out books.csv", "would replace"),
        ("recommend missing --all", "no such directory"),
        ("feedback . --user ann --liked a", "not a saved model"),
        ("fit ease --out n", "a model and its --data"),
        ("fit ease --from m --out n", "a model and its --data"),
        ("fit easy --data demo --out n", "Did you mean 'ease'"),
        ("fit ease --data demo --out n --seed -1", "seed must be"),
        ("fit ease --data demo --out n --items missing.csv", "no such file"),
        ("fit ease --data demo --out books.csv/n", "Can't write"),
    ],
)
def test_mistakes_get_one_message_and_change_nothing(run, line, message, tmp_path):
    before = sorted(tmp_path.rglob("*"))
    printed = run(line, 2)
    assert message in printed.err and printed.err.count("\n") == 1 and not printed.out
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("line", "loaded"),
    [
        ("--help", ""),
        ("recommend m --user ann --explain", "numpy"),
        ("fit item-knn --data demo --items none --out n", "numpy pyarrow"),
    ],
)
def test_commands_load_only_the_libraries_that_they_need(run, line, loaded):
    command = [sys.executable, "-c", IMPORTS, *line.split()]
    assert subprocess.check_output(command, text=True).splitlines()[-1] == loaded


def test_disliked_items_leave_the_list(run):
    assert "Recorded 1 disliked item" in run("feedback m --user cat --disliked c").out
    listed = json.loads(run("recommend m --user cat --json").out)["items"]
    assert [row["item"] for row in listed] == ["b,1", "d"]
    assert "at least one" in run("feedback m --user cat", 2).err


def test_min_readers_can_be_raised_for_one_request(run):
    listed = json.loads(run("recommend m --user 007 --min-readers 3 --json").out)["items"]
    assert [(row["item"], row["source"]) for row in listed] == [("a", "popular")]


def test_lists_too_long_for_a_worksheet_are_refused_before_any_is_made(run, monkeypatch):
    monkeypatch.setattr("recsweep.spreadsheets.XLSX_ROWS", 8)
    assert "Wrote 8 rows" in run("recommend m --all --out l.xlsx").err
    monkeypatch.setattr("recsweep.spreadsheets.XLSX_ROWS", 7)
    monkeypatch.setattr("recsweep.algos.baselines.ease.Ease.score", None)
    assert "this table has 8" in run("recommend m --all --out l.xlsx", 2).err


@pytest.mark.parametrize(
    ("limit", "suggested"),
    [("spreadsheets.XLSX_ROWS", "lists.csv"), ("serving.lists.MAX_ROW_COUNT", "--user=1")],
)
def test_fit_suggests_a_command_that_works(run, limit, suggested, monkeypatch):
    monkeypatch.setattr(f"recsweep.{limit}", 5999)
    line = run("fit popularity --data demo --out n").out.partition("Next: recsweep ")[2]
    assert suggested in line
    run(line)
