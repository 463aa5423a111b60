"""MARC 21 catalogues, binary and XML."""

import bz2
import gzip

import pandas as pd
import pytest
from pymarc import Field, Indicators, Record, Subfield, record_to_xml

from recsweep import InputError, load_data


def make_record(number, *fields, leader="00000nam a2200000 a 4500"):
    """Each field is written as `245 aTitle|bSubtitle`."""
    record = Record(leader=leader)
    record.add_field(Field("001", data=number))
    for text in fields:
        tag, body = text.split(" ", 1)
        subfields = [Subfield(part[0], part[1:]) for part in body.split("|")]
        record.add_field(Field(tag, Indicators(" ", " "), subfields))
    return record


def make_records():
    first = make_record(
        "r1",
        "020 a0-306-40615-2|q(pbk.)",
        "100 aZoé, A.,|d1900-",
        "245 aÉté :|broman /|cpar A. Zoé.",
        "264 bPlon,|c©1999.",
        "541 aGift of Secret Donor",
        "650 aSummer|vFiction.",
        "650 aSea.",
        "700 aSecret, Owner,|eformer owner.",
        "952 pB1|oF ZOE v.1|aNorth|xLost by Secret Reader",
        "952 pB2|oF ZOE v.2|aSouth",
        "999 c71",
    )
    first.add_field(Field("008", data=f"{'990101s1999':22}j{'fre':>15} d"))
    deleted = make_record("r3", "245 aGone", leader="00000dam a2200000 a 4500")
    return [first, make_record("r2", "245 a三体", "952 pB3", "999 c72"), deleted]


def encode_binary(records):
    return b"".join(record.as_marc() for record in records)


def encode_xml(records):
    body = b"".join(map(record_to_xml, records))
    return b'<collection xmlns="http://www.loc.gov/MARC21/slim">%b</collection>' % body


@pytest.fixture
def read(tmp_path):
    def read_catalogue(content, ids="r1 r2", name="catalogue.dat", **options):
        (tmp_path / name).write_bytes(content)
        log = pd.DataFrame({"user": "ann", "item": ids.split()})
        catalogue = load_data(log, items=tmp_path / name, reading_items=options).catalogue
        return pd.DataFrame(catalogue.columns, catalogue.ids)[catalogue.has_row]

    return read_catalogue


@pytest.mark.parametrize(
    ("name", "encode"),
    [
        ("a.mrc", encode_binary),
        ("a.xml", encode_xml),
        ("a.mrc.gz", lambda records: gzip.compress(encode_binary(records))),
        ("a.xml.bz2", lambda records: bz2.compress(encode_xml(records))),
        ("lines.mrc", lambda records: encode_binary(records).replace(b"\x1d", b"\x1d\r\n")),
        ("utf16.xml", lambda records: encode_xml(records).decode().encode("utf-16")),
    ],
)
def test_only_bibliographic_fields_of_current_records_are_read(read, name, encode):
    table = read(encode(make_records()), "r1 r2 r3", name)
    assert table.title.to_dict() == {"r1": "Été : roman", "r2": "三体"}
    assert table.loc["r1"].to_dict() == {
        "title": "Été : roman",
        "Author": "Zoé, A.",
        "Publisher": "Plon",
        "Subjects": "Summer -- Fiction; Sea",
        "ISBN": "0-306-40615-2 (pbk.)",
        "Publication year": "1999",
        "Language": "fre",
        "Audience": "juvenile",
        "Format": "text",
    }


@pytest.mark.parametrize("item", ["r1", "71", "071", "B2", "0306406152", "9780306406157"])
def test_the_field_that_holds_the_logs_ids_is_found(read, item):
    assert read(encode_binary(make_records()), item).title[item] == "Été : roman"


def test_a_barcode_brings_its_call_number_and_other_fields_can_be_named(read):
    table = read(encode_binary(make_records()), "B1 B3", keep="952a")
    assert table["Call number"].to_dict() == {"B1": "F ZOE v.1", "B2": "F ZOE v.2", "B3": ""}
    assert table["952a"].to_dict() == {"B1": "North", "B2": "South", "B3": ""}


def test_two_fields_that_match_different_records_need_the_option(read):
    records = [make_record("1", "245 aEmma", "999 c2"), make_record("2", "245 aKim", "999 c1")]
    with pytest.raises(InputError, match="--read-items item=001 or --read-items item=999c"):
        read(encode_binary(records), "1 2")
    assert read(encode_binary(records), "1 2", item="001").title["1"] == "Emma"
    assert read(encode_binary(records), "1 2", item="999$c").title["1"] == "Kim"


def test_marc_8_is_decoded_and_a_wrong_leader_needs_the_encoding(read):
    content = bytearray(encode_binary([make_record("r1", "245 aZoé")]))
    content[9:10] = b" "
    assert read(content.replace("é".encode(), b"\xe2e")).title["r1"] == "Zoé"
    with pytest.raises(InputError, match="--read-items encoding=utf-8"):
        read(content)
    assert read(content, encoding="utf-8").title["r1"] == "Zoé"
    latin = content.replace("é".encode(), b"\xe9s")
    assert read(latin, encoding="latin-1").title["r1"] == "Zoés"


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (encode_binary(make_records())[:-9], {}, "MARC record 3 is malformed"),
        (encode_xml(make_records())[:-9], {}, "MARCXML is malformed"),
        (encode_binary([make_record("r1", "200 aUNIMARC")]), {}, "Only MARC 21"),
        (encode_binary([make_record("x", "245 aEmma")]), {}, "--read-items item=952p"),
        (encode_binary(make_records()), {"item": "barcode"}, "name a MARC field"),
        (encode_binary(make_records()), {"item": "949i"}, "no MARC record has the field 949"),
    ],
    ids=range(6),
)
def test_bad_input_names_its_cause(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)
