import zipfile

import numpy as np
import pandas as pd
import pytest

from recsweep import InputError
from recsweep.spreadsheets import XLSX_ROWS, write_table

FORMULAS = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "\t=1", " =1", "=1\n2"]
HARMLESS = ["007", "-5", "Élan; =1", 'a "b"', "NA", "{=1+1}", "<r><t>x</t></r>", "http://a.b"]


@pytest.fixture
def table():
    text = FORMULAS + HARMLESS
    return pd.DataFrame({"=title": text, "score": -np.arange(len(text)) / 2})


def test_csv_marks_formulas_as_text_and_nothing_else(table, tmp_path):
    write_table(table, tmp_path / "t.csv")
    read = pd.read_csv(tmp_path / "t.csv", keep_default_na=False)
    assert read["'=title"].tolist() == ["'" + text for text in FORMULAS] + HARMLESS
    assert read.score.tolist() == table.score.tolist()


@pytest.mark.parametrize("kind", ["object", "category"])
def test_csv_marks_formulas_in_any_kind_of_text_column(kind, tmp_path):
    write_table(pd.DataFrame({"a": pd.Series(["=1", None, 2], dtype=kind)}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text("utf-8-sig") == '"a"\n"\'=1"\n\n"2"\n'


def test_xlsx_holds_the_text_unchanged_and_no_formula(table, tmp_path):
    write_table(table, tmp_path / "t.xlsx")
    read = pd.read_excel(tmp_path / "t.xlsx", engine="calamine", keep_default_na=False)
    pd.testing.assert_frame_equal(read, table)
    sheet = zipfile.ZipFile(tmp_path / "t.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"<f>" not in sheet and b"<f " not in sheet and b"hyperlink" not in sheet


def test_parquet_is_exact(table, tmp_path):
    write_table(table, tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "t.parquet"), table)


@pytest.mark.parametrize(
    ("name", "rows", "message"),
    [
        ("t.xls", 1, "must end in"),
        ("missing/t.csv", 1, "no directory"),
        ("t.xlsx", XLSX_ROWS + 1, "worksheet holds"),
    ],
)
def test_refusals_write_nothing(name, rows, message, tmp_path):
    with pytest.raises(InputError, match=message):
        write_table(pd.DataFrame({"a": np.zeros(rows)}), tmp_path / name)
    assert not list(tmp_path.iterdir())
