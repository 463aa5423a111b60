"""Finer times, lists of items, columns of histories and given splits."""

import json
import random
import shlex

import pandas as pd
import pytest

from recsweep import InputError, describe_data, load_data
from recsweep.cli.options import parse_reading
from recsweep.data.options import format_options

RANDOM = random.Random(0)
HISTORIES = {
    str(user): [str(item) for item in RANDOM.sample(range(101, 131), RANDOM.randint(5, 9))]
    for user in range(1, 21)
}
ROWS = [(user, item, i) for user, items in HISTORIES.items() for i, item in enumerate(items)]
SHUFFLED_ROWS = RANDOM.sample(ROWS, len(ROWS))
PART_SLICES = {"train": slice(-2), "valid": slice(-2, -1), "test": slice(-1, None)}


def get_histories(source, reading=None):
    """Also check that the printed options repeat the reading."""
    data = load_data(source, reading)
    typed = parse_reading(shlex.split(format_options(data.read_options))[1::2])
    assert load_data(source, typed).digest == data.digest
    return data.to_frame().groupby("user")["item"].agg(list).to_dict()


def write_files(directory, texts):
    for name, text in texts.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    return directory


def count_parts(source):
    return pd.Series(load_data(source).parts).value_counts().to_dict()


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("timeframe", "{}0500"),
        ("timestamp", "{}"),
        ("step", "{}"),
        ("elapsed_ms", "1{}.5"),
        ("clock", "1{}:30:00"),
        ("created", "2023-03-01 1{}:30:00"),
    ],
)
def test_a_date_does_not_win_over_a_finer_time(name, cell, saved):
    lines = [f"{user},{item},2023-03-01,{cell.format(i)}\n" for user, item, i in SHUFFLED_ROWS]
    path = saved(f"user,item,date,{name}\n" + "".join(lines))
    with pytest.raises(InputError, match=f"--read (order|time)={name}"):
        load_data(path)
    assert get_histories(path, {"order": name}) == HISTORIES
    assert get_histories(path, {"time": "date", "order": "none"}) != HISTORIES


def test_a_finer_time_is_not_lost_without_a_date(saved):
    path = saved("user,item,timeframe\n" + "".join(f"{u},{i},{t}\n" for u, i, t in SHUFFLED_ROWS))
    with pytest.raises(InputError, match="--read order=timeframe"):
        load_data(path)
    assert get_histories(path, {"order": "timeframe"}) == HISTORIES


@pytest.mark.parametrize(("name", "sign"), [("timeframe", 1), ("watch_time", -1), ("pages", -1)])
def test_a_column_that_agrees_or_is_no_time_needs_no_option(name, sign, saved):
    lines = [f"{user},{item},2023-03-01,{50 + sign * i}\n" for user, item, i in ROWS]
    assert get_histories(saved(f"user,item,date,{name}\n" + "".join(lines))) == HISTORIES


@pytest.mark.parametrize(
    ("join", "separator"),
    [(" ".join, "space"), ("|".join, "pipe"), (", ".join, "comma"), (str, "comma")],
)
def test_a_cell_that_lists_items_is_not_one_id(join, separator, saved):
    lines = [f"{user}\t{join(items)}\n" for user, items in HISTORIES.items()]
    path, reading = saved("user\titem\n" + "".join(lines)), {"separator": "tab", "item": "item"}
    with pytest.raises(InputError, match=f"--read item_separator={separator}"):
        load_data(path, reading)
    assert get_histories(path, reading | {"item_separator": separator}) == HISTORIES
    assert len(load_data(path, reading | {"item_separator": "none"}).item_ids) == len(HISTORIES)


def test_a_column_that_is_declared_a_list_is_split(saved):
    lines = [f"{user}\t{' '.join(items)}\n" for user, items in HISTORIES.items()]
    assert get_histories(saved("user_id:token\titem_id:token_seq\n" + "".join(lines))) == HISTORIES
    lines = [json.dumps({"user": u, "seq": list(map(int, its))}) for u, its in HISTORIES.items()]
    assert get_histories(saved("\n".join(lines)), {"item": "seq"}) == HISTORIES


@pytest.mark.parametrize(
    "cell", ["978 0 14 0449{0} {1}", "Book {0}", "Tales, volume {0}", "{0}.9 R{1}"]
)
def test_an_id_with_spaces_or_commas_is_no_list(cell, saved):
    lines = [f"{user}\t{cell.format(item, int(item) % 10)}\n" for user, item, _ in ROWS]
    data = load_data(saved("user\titem\n" + "".join(lines)))
    assert len(data.item_ids) == len({item for _, item, _ in ROWS})


@pytest.mark.parametrize(("name", "separator"), [("item_id_list:token_seq", " "), ("seen", "|")])
def test_a_column_of_histories_is_not_dropped(name, separator, tmp_path):
    texts = {f"shop.{part}.inter": f"user_id\t{name}\titem_id\n" for part in PART_SLICES}
    for user, item, index in (row for row in SHUFFLED_ROWS if row[2]):
        part = {1: "test", 2: "valid"}.get(len(HISTORIES[user]) - index, "train")
        history = separator.join(HISTORIES[user][:index])
        texts[f"shop.{part}.inter"] += f"{user}\t{history}\t{item}\n"
    write_files(tmp_path, texts)
    with pytest.raises(InputError, match=f"20 have no row.*--read history={name}"):
        load_data(tmp_path)
    assert get_histories(tmp_path, {"history": name}) == HISTORIES
    assert list(load_data(tmp_path, {"history": name}).parts).count(0) == len(ROWS) - 40
    assert len(load_data(tmp_path, {"history": "none"}).histories.items) == len(ROWS) - 20


def test_a_list_that_describes_the_item_is_no_history(saved):
    lines = [f"{user},{item},{item} 101 102\n" for user, item, _ in ROWS]
    assert get_histories(saved("user,item,related\n" + "".join(lines))) == HISTORIES


@pytest.mark.parametrize("name", ["{}/shop.csv", "{}/shop/part-0.csv", "test/shop_{}set.csv"])
def test_a_split_may_be_in_subdirectories(name, tmp_path):
    texts = {
        name.format(part): "user,item\n"
        + "".join(f"{user},{item}\n" for user, items in HISTORIES.items() for item in items[rows])
        for part, rows in PART_SLICES.items()
    }
    write_files(tmp_path, texts)
    for source in (tmp_path, tmp_path / "**/*.csv"):
        assert get_histories(source) == HISTORIES
        assert load_data(load_data(source).to_frame()).digest == load_data(source).digest
        assert count_parts(source) == {0: len(ROWS) - 40, 1: 20, 2: 20}


@pytest.mark.parametrize("gap", [" ", ":", "\t"])
@pytest.mark.parametrize("lengths", [(1,), (2,), (2, 3), (0, 1, 2)])
def test_test_sequences_may_be_short(gap, lengths, tmp_path):
    texts = {"train.txt": "", "test.txt": "", "item_list.txt": "org_id remap_id\nB01 1\nB02 2\n"}
    test_count = 0
    for user, items in HISTORIES.items():
        cut = len(items) - lengths[int(user) % len(lengths)]
        test_count += len(items) - cut
        texts["train.txt"] += f"{user}{gap}{' '.join(items[:cut])}\n"
        texts["test.txt"] += f"{user}{gap}{' '.join(items[cut:])}\n"
    assert get_histories(write_files(tmp_path, texts)) == HISTORIES
    assert count_parts(tmp_path)[2] == test_count


def test_files_that_are_only_partly_a_split_are_not_joined_silently(tmp_path):
    text = "user,item,date\n1,{},2024-01-01\n"
    write_files(tmp_path, {"train.csv": text.format("a"), "holdout.csv": text.format("b")})
    with pytest.raises(InputError, match="--read part=none"):
        load_data(tmp_path / "*.csv")
    assert load_data(tmp_path / "*.csv", {"part": "none"}).parts is None


def test_a_column_that_marks_a_split_by_numbers_is_not_ignored(saved):
    with pytest.raises(InputError, match="'x_label' may mark a split"):
        load_data(saved("user,item,x_label\n1,a,0\n1,b,1\n1,c,2\n"))


def test_lines_of_python_literals(saved):
    lines = [repr({"username": u, "product_id": i, "text": "it's", "ok": None}) for u, i, _ in ROWS]
    assert get_histories(saved("\n".join(lines))) == HISTORIES
    with pytest.raises(InputError, match="line 2 is not a Python dict"):
        describe_data(saved(lines[0] + "\n{'username': print(1)}\n"))
