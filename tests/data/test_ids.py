"""Missing values, spellings, encodings and accounts that are not readers."""

import json
import random
import re
import string

import pytest

from recsweep import InputError, load_data
from recsweep.data.formats.files import read_table
from recsweep.data.ids import normalize_id
from recsweep.data.inference.user_check import check_user_ids
from recsweep.data.options import inherit_options

LOANS = [(f"{user:05}", f"b{(user * 7 + i * 3) % 20}") for user in range(1, 31) for i in range(3)]
TITLES = {
    "cp1250": ["Żółta łódź podwodna", "Pieśń o śmierci", "Příliš hlučná samota", "Książę i żebrak"],
    "iso8859-2": ["Pieśń o śmierci", "Książę i żebrak", "Ziemia obiecana", "Chłopi"],
    "cp1252": ["Les Misérables", "À la recherche", "Le Père Goriot", "Cien años de soledad"],
    "cp1254": ["Kırmızı Saçlı Kadın", "İnce Memed", "Çalıkuşu", "Tutunamayanlar"],  # noqa: RUF001
    "cp1251": ["Война и мир", "Шинель", "Мёртвые души", "Отцы и дети"],
    "koi8-r": ["Война и мир", "Шинель", "Мёртвые души", "Отцы и дети"],
    "cp850": ["Die Bücherdiebin", "Der Prozeß", "Größe", "Les Misérables"],
    "big5": ["紅樓夢", "三國演義", "水滸傳", "西遊記"],
    "cp932": ["吾輩は猫である", "こころ", "雪国", "羅生門"],
}


def format_log(*extra_rows, header="user,item\n"):
    return header + "".join(",".join(row) + "\n" for row in [*LOANS, *extra_rows])


@pytest.mark.parametrize(
    "marker", ["NaN", "nan", "n/a", "N/A", "NA", "null", "None", "<NA>", "(blank)", "-", "?"]
)
def test_a_missing_value_is_neither_a_user_nor_an_item(marker, saved):
    path = saved(format_log((marker, "b1"), ("00001", marker)))
    data = load_data(path)
    assert data.digest == load_data(saved(format_log())).digest
    assert data.reading["left_out"]["without an id"]["lines"] == [92, 93]
    assert marker in load_data(path, {"keep": marker}).user_ids


def test_a_word_among_names_is_an_id(saved):
    names = ["Ann", "Bo", "Cy", "Di", "Ed", "Nan"]
    path = saved("user,item\n" + "".join(f"{name},1\n" for name in names))
    assert list(load_data(path).user_ids) == names


@pytest.mark.parametrize(
    ("spelling", "expected"),
    [("００００１", "00001"), ("٠٠٠٠١", "00001"), ("Ｐ－７", "P-7"), ("学１２", "学12")],  # noqa: RUF001
)
def test_the_width_and_script_of_digits_do_not_split_a_user(spelling, expected, saved):
    data = load_data(saved(format_log((spelling, "b98"), (expected, "b99"))))
    assert data.digest == load_data(saved(format_log((expected, "b98"), (expected, "b99")))).digest
    assert normalize_id(f" {spelling}\xa0") == expected


def test_ids_that_became_floats_in_one_file_do_not_split_a_user(saved, tmp_path):
    saved("user,item,date\n7,a,2024-01-01\n")
    saved("user,item,date\n7.0,b,2024-02-01\nNaN,c,2024-02-02\n")
    assert list(load_data(tmp_path).user_ids) == ["7"]


def test_ids_that_lost_their_zeros_in_some_rows_are_refused(saved):
    path = saved(format_log(("1", "b1"), ("2", "b1"), ("3", "b1")))
    with pytest.raises(InputError, match="'00001' and '1'"):
        load_data(path)
    assert len(load_data(path, {"keep": "all"}).user_ids) == 33


@pytest.mark.parametrize("encoding", TITLES)
@pytest.mark.parametrize("count", [1, 2, 4, 40])
def test_a_legacy_encoding_gives_the_right_text_or_an_error(encoding, count, saved):
    titles = [*(TITLES[encoding] * 10)[:count], "The Hobbit", "War and Peace"]
    text = "item;title\n" + "".join(f"b{i};{title}\n" for i, title in enumerate(titles))
    path = saved(text.encode(encoding))
    assert read_table(path, {"encoding": encoding}).get_texts(1) == titles
    try:
        assert read_table(path).get_texts(1) == titles
    except InputError as error:
        assert "--read encoding=" in str(error)


def test_an_ambiguous_encoding_matters_only_in_a_logs_ids(saved):
    path = saved("user,item,author\n1,a,Wałęsa\n".encode("cp1250"))
    assert list(load_data(path).item_ids) == ["a"]
    with pytest.raises(InputError, match="--read encoding=cp1250 for 'Wałęsa'"):
        load_data(path, {"item": "author"})


def test_text_in_two_encodings_is_refused(saved):
    text = "item,title\n1,Les Misérables à Noël\n".encode() + "2,Père\n".encode("cp1252")
    with pytest.raises(InputError, match="encoding"):
        read_table(saved(text))


@pytest.mark.parametrize(
    "account", ["ANONYMOUS", "REPAIR", "Story time", "ILL01", "Fernleihe", "OPRAVA2", "-1", "99999"]
)
def test_a_service_account_must_be_left_out_or_kept(account, saved):
    path = saved(format_log((account, "b1")))
    with pytest.raises(InputError, match=f"--read leave_out='?{re.escape(account)}"):
        check_user_ids(load_data(path))
    for reading in ({"leave_out": account}, {"keep": account}, {"keep": "all"}):
        check_user_ids(load_data(path, reading))


def test_a_service_account_is_found_by_its_name_or_among_names(saved):
    rows = [f"{u},{i},{'Bindery' if u == '00007' else 'Bill Willis'}\n" for u, i in LOANS]
    with pytest.raises(InputError, match="leave_out=00007,"):
        check_user_ids(load_data(saved("user,item,Patron name\n" + "".join(rows))))
    with pytest.raises(InputError, match="leave_out=repair,"):
        check_user_ids(load_data(saved("user,item\nann,1\nbill,1\nrepair,2\n")))


@pytest.mark.parametrize(
    "make_id",
    [
        lambda rng, number: str(number),
        lambda rng, number: f"{rng.choice(['S', 'T', 'S', 'S'])}{number}",
        lambda rng, number: f"{rng.getrandbits(32):08x}",
        lambda rng, number: (
            "A" + "".join(rng.choices(string.ascii_uppercase + string.digits, k=12))
        ),
    ],
)
def test_ordinary_ids_pass(make_id, saved):
    rng = random.Random(0)
    rows = [f"{make_id(rng, number)},b{number % 9}\n" for number in range(10_500)]
    check_user_ids(load_data(saved("user,item\n" + "".join(rows))))


def test_a_headerless_file_needs_its_columns_confirmed(saved):
    path = saved("".join(f"{item},{user}\n" for user, item in LOANS))
    with pytest.raises(InputError, match="--read user=2 --read item=1 if '00001' is"):
        check_user_ids(load_data(path))
    check_user_ids(load_data(path, {"user": 2, "item": 1}))
    catalogue = saved("item,title\n" + "".join(f"b{i},Title {i}\n" for i in range(20)))
    check_user_ids(load_data(saved(format_log(header="")), items=catalogue))


def test_sequences_need_their_layout_confirmed(saved):
    path = saved("b1 1 2 3 4 5\nb2 2 3\nb3 1 4 5\n")
    with pytest.raises(InputError, match="--read layout=sequences if 'b1' is a user"):
        check_user_ids(load_data(path))
    check_user_ids(load_data(path, {"layout": "sequences"}))


def test_saved_options_suit_a_later_export(saved):
    text = "Loans\nPatron;Book;Date;Type\nILL;a;13/01/2024;out\n007;b;14/01/2024;out\n"
    text += "Zoë;b;14/01/2024;hold\nZoë;a;15/01/2024;out\n"
    reading = {"leave_out": "ILL,007", "where": "Type!=hold"}
    options = load_data(saved(text.encode("cp1252")), reading).reusable_read_options
    options = json.loads(json.dumps(options))
    later = saved(
        "user,Book,Date,Type\nZoë,c,01/02/2024,out\n7,c,02/02/2024,out\n8,c,02/02/2024,out"
    )
    frame = load_data(later, inherit_options(options, {"leave_out": "8"})).to_frame()
    assert frame.astype(str).to_numpy().tolist() == [["Zoë", "c", "2024-02-01"]]
    with pytest.raises(InputError, match="'9' is neither"):
        load_data(later, inherit_options(options, {"leave_out": "9"}))


def test_leave_out_takes_files_and_ids_together(saved):
    accounts = [str(saved("user\n1\n")), "00002,00003"]
    assert load_data(saved(format_log()), {"leave_out": accounts}).user_ids[0] == "00004"


def test_the_note_on_options_names_no_account(saved):
    data = load_data(saved(format_log(header="")), {"leave_out": "00001"})
    assert "--read user=1 --read item=2" in " ".join(data.notes)
    assert "00001" not in " ".join(data.notes)
