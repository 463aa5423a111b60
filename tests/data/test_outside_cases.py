"""Exports that are not part of the project, with a table of commands and right results."""

import csv
import json
import os
import re
import shlex
from pathlib import Path

import pytest

import recsweep
from recsweep.cli.app import main

DIRECTORY = os.environ.get("RECSWEEP_READER_CASES")
pytestmark = pytest.mark.skipif(not DIRECTORY, reason="RECSWEEP_READER_CASES is not set")
LINES = Path(DIRECTORY, "EXPECTED.tsv").read_text().splitlines()[1:] if DIRECTORY else []
CASES = [row[1:3] for row in csv.reader(LINES, delimiter="\t", quoting=csv.QUOTE_NONE)]


def parse_first_advice(message):
    """The first options of each doubt, as a user would copy them."""
    option = r"--read(?:-items)? (?:'[^']+'|\w+=[^\s;]*[^\s;,.])"
    if gbk := re.search(r"encoding=NAME, such as (\w+)", message):
        return ["--read", f"encoding={gbk[1]}"]
    doubts = message.split(" Also, ")
    return shlex.split(" ".join(re.search(f"{option}( {option})*", doubt)[0] for doubt in doubts))


@pytest.mark.parametrize(("command", "right"), CASES, ids=[case[0][9:] for case in CASES])
def test_the_result_is_right_at_once_or_after_one_advice(
    command, right, capsys, monkeypatch, tmp_path
):
    def run(arguments):
        with pytest.raises(SystemExit) as ended:
            main(arguments)
        return ended.value.code, capsys.readouterr()

    monkeypatch.chdir(DIRECTORY)
    arguments = [str(tmp_path) if word == "m" else word for word in shlex.split(command)[1:]]
    arguments += ["--json"] * (arguments[0] == "data")
    code, printed = run(arguments)
    if code and "SQLite" in right:
        assert "SQLite database" in printed.err
        return
    if code:
        assert ";" in right or "stop" in right, printed.err
        code, printed = run(arguments + parse_first_advice(printed.err))
    assert not code, printed.err
    if arguments[0] == "data":
        about = json.loads(printed.out)
        span = about["time_span"]
        found = "users {users}, items {items}, interactions {interactions}, ".format_map(about)
        found += f"{span['first'][:10]} to {span['last'][:10]}" if span else "no dates"
        assert found == right.partition(";")[0]
        return
    saved = recsweep.load_model(tmp_path)
    count = re.search(r"\d+ of 20", right)
    assert f"matched {count[0] if count else '20 of 20'}" in " ".join(saved.about.notes)
    titles = (
        saved.recommend(history=["0000000011"], k=19, min_readers=1)
        .set_index("item")
        .title.dropna()
    )
    assert len(titles) >= 18 and not titles.str.contains(r"[\\\n]").any()
    if title := re.search(r"(\d+) is titled: (.*)", right):
        assert titles[title[1]] == title[2]
