"""MARC 21 records, binary or MARCXML, as a table of their bibliographic fields."""

import codecs
import io
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.sax import SAXException

import pyarrow as pa

from recsweep.core.errors import InputError
from recsweep.core.items import LIST_SEPARATOR
from recsweep.data.formats import limits
from recsweep.data.formats.table import Table
from recsweep.words import format_count, format_list

if TYPE_CHECKING:
    from pymarc import Field, Record

HEAD_BYTES = 2**16
AMBIGUOUS_MATCH_SHARE = 0.9
"""A field that matches this share of the best field's ids is as likely to be the log's."""

_BINARY = re.compile(rb"\d{5}[^\x1e\n]{7}\d{5}[^\x1e\n]{7}(\w{3}\d{9})+\x1e")
_XML = re.compile(rb"(?s)(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?\s*<.*<(\w+:)?(controlfield|datafield)\s")
_FIELD_SPEC = re.compile(r"(\d{3})\s*\$?([a-z0-9]*)")
ISBN_SPEC = "020$a"
_RECORD_ID_SPECS = ("001", "999$c", "907$a", "035$a", ISBN_SPEC)
_COPY_SPECS = {
    "952$p": ("o", "h"),
    "999$i": ("a", "v"),
    "949$i": ("a", "v"),
    "945$i": ("ab", "c"),
    "852$p": ("hi", "3"),
    "876$p": ("", "3"),
}
"""Where systems export a copy's barcode, with the subfields of its call number and its volume."""
_COLUMNS = {
    "Title": "245$abnp",
    "Author": "100$a 110$ab 111$a",
    "Contributors": "700$a 710$ab",
    "Edition": "250$a",
    "Publisher": "260$b 264$b",
    "Series": "490$av 440$av",
    "Subjects": "600$atvxyz 610$abvxyz 611$avxyz 630$avxyz 650$avxyz 651$avxyz 653$a",
    "Genres": "655$a",
    "Summary": "520$a",
    "Dewey": "082$a",
    "Call number": "090$ab 092$ab 099$a 050$ab",
    "ISBN": "020$aq",
}
_FORMATS = {"a": "text", "t": "text", "c": "score", "d": "score", "e": "map", "f": "map"}
_FORMATS |= {"g": "video", "i": "spoken audio", "j": "music", "k": "image", "m": "software"}
_AUDIENCES = dict.fromkeys("abcj", "juvenile") | {"d": "adolescent", "e": "adult", "g": "general"}
# An added entry may name a donor or a former owner, who may be a user.
_PROVENANCE = re.compile(r"(?i)\b(fmo|dnr|own|owner|donor)\b")


def read_marc(
    source: Any, encoding: str | None, id_spec: Any, item_ids: Collection[str], named: Sequence[str]
) -> Table | None:
    """Return a row for each item of a MARC file, with its id first; None for any other source.

    Args:
        source: The catalogue's source. The file may be compressed.
        encoding: That of binary records, in place of the one that their leaders state.
        id_spec: The field of the ids, such as `952$p`. Unset, the one that matches `item_ids`.
        item_ids: The log's ids.
        named: The columns that the user named. Those such as `952$a` are added.
    """
    if not isinstance(source, str | os.PathLike) or not (content := _read_content(Path(source))):
        return None
    try:
        # Leader/05 marks a deleted record, and leader/06 one of holdings or of an authority.
        records = [
            record
            for record in _parse_records(content, encoding)
            if record.leader[5] != "d" and record.leader[6] not in "uvxyz"
        ]
        if not any("245" in record for record in records):
            raise InputError("no record has a title in field 245. Only MARC 21 can be read.")
        id_spec = _choose_id_spec(records, item_ids) if id_spec is None else _parse_spec(id_spec)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    extra = {name: _parse_spec(name) for name in named if _FIELD_SPEC.fullmatch(name)}
    rows, unidentified_count = [], 0
    for record in records:
        ids = _get_ids(record, id_spec, item_ids)
        unidentified_count += not ids
        cells = _describe_record(record)
        for item, field in ids.items():
            row = {f"MARC {id_spec}": item, **cells, **_describe_copy(field, id_spec)}
            for name, spec in extra.items():
                # Another subfield of a barcode's field describes that copy alone.
                is_copy = id_spec in _COPY_SPECS and spec.startswith(field.tag)
                copy_values = field.get_subfields(*spec[4:])
                row[name] = _join_distinct(copy_values) if is_copy else _join_values(record, spec)
            rows.append(row)
    if not rows:
        raise InputError(f"{source}: no MARC record has the field {id_spec}.")
    names = list(dict.fromkeys(name for row in rows for name in row))
    columns = [pa.chunked_array([[row.get(name, "") for row in rows]]) for name in names]
    note = (
        f"Left out {format_count(unidentified_count, 'MARC record')} without the field {id_spec}."
    )
    notes = (note,) if unidentified_count else ()
    return Table(names, columns, True, range(1, len(rows) + 1), {"kind": "MARC"}, notes=notes)


def _read_content(path: Path) -> bytes | None:
    """Return a MARC file's bytes. The reader of tables reports a file that can't be opened."""
    with suppress(OSError, pa.ArrowException):
        if not (path := path.expanduser()).is_file():
            return None
        with pa.input_stream(path) as stream:
            content = bytearray(stream.read(HEAD_BYTES))
            # Without its NULs, UTF-16 markup reads as ASCII.
            if not (_BINARY.match(content) or _XML.match(content.replace(b"\0", b""))):
                return None
            while block := stream.read(limits.MAX_LINE_BYTES):
                content += block
                limits.check_unpacked(len(content), path.stat().st_size)
            return bytes(content)
    return None


def _parse_records(content: bytes, encoding: str | None) -> "Iterator[Record]":
    import pymarc

    if not _BINARY.match(content):
        try:
            yield from pymarc.parse_xml_to_array(io.BytesIO(content))  # type: ignore[no-untyped-call]
        except (SAXException, KeyError, ValueError, pymarc.PymarcException) as error:
            raise InputError(f"its MARCXML is malformed ({error}).") from None
        return
    try:
        codec = encoding and codecs.lookup(encoding).name
    except LookupError:
        raise InputError(f"--read encoding={encoding}: there is no such encoding.") from None
    # pymarc takes its default, spelt `iso8859-1`, to mean MARC-8.
    options: dict[str, Any] = {"file_encoding": codec.replace("iso8859-1", "L1")} if codec else {}
    # Some exports end each record with a line break.
    reader = pymarc.MARCReader(re.sub(rb"\x1d[\r\n\x1a]+", b"\x1d", content), **options)
    for number, record in enumerate(reader, 1):
        if record is None:
            raise InputError(f"MARC record {number} is malformed ({reader.current_exception}).")
        if not codec and record.leader[9] != "a" and _is_multibyte_utf8(reader.current_chunk):
            raise InputError(
                f"the leader of MARC record {number} says MARC-8, but its text is UTF-8. "
                "Add --read encoding=utf-8."
            )
        yield record


def _is_multibyte_utf8(content: bytes) -> bool:
    return not content.isascii() and "\ufffd" not in content.decode(errors="replace")


def _parse_spec(value: Any) -> str:
    """Return `952$p` for `952p`, `001` for 1, and the first subfield where none is given."""
    text = str(value).strip().lower().zfill(3)
    if text == "isbn":
        return ISBN_SPEC
    if not (parts := _FIELD_SPEC.fullmatch(text)):
        raise InputError(f"--read item={value}: name a MARC field, such as 001, 020a or 952p.")
    return parts[1] if parts[1] < "010" else f"{parts[1]}${parts[2] or 'a'}"


def _get_ids(record: "Record", spec: str, item_ids: Collection[str]) -> "dict[str, Field]":
    """Return a record's ids in the field `spec`, each with the field that holds it."""
    tag, _, codes = spec.partition("$")
    ids = {
        value.strip(): field
        for field in record.get_fields(tag)
        for value in (field.get_subfields(*codes) if codes else [field.data or ""])
        if value.strip()
    }
    if spec == ISBN_SPEC:
        ids = {isbn: field for value, field in ids.items() for isbn in _list_isbn_forms(value)}
    if spec not in (ISBN_SPEC, "035$a"):
        return ids
    # These are synonyms, so a record that is not in the log is one new item.
    known = [item for item in ids if item in item_ids]
    return {item: ids[item] for item in known or list(ids)[:1]}


def _list_isbn_forms(text: str) -> list[str]:
    """Return an ISBN without hyphens and qualifiers, as written, and in its other length."""
    if not (written := re.match(r"\d[\d-]{8,15}[\dxX]", text)):
        return []
    plain = written[0].replace("-", "").upper()
    forms = [plain, written[0]]
    if len(plain) == 10:
        total = sum(int(digit) * (1, 3)[i % 2] for i, digit in enumerate(f"978{plain[:9]}"))
        forms.append(f"978{plain[:9]}{-total % 10}")
    elif len(plain) == 13 and plain.startswith("978"):
        total = sum(int(digit) * weight for weight, digit in enumerate(plain[3:12], 1))
        forms.append(plain[3:12] + "0123456789X"[total % 11])
    return forms


def _choose_id_spec(records: "list[Record]", item_ids: Collection[str]) -> str:
    unpadded = {item.lstrip("0") for item in item_ids}
    matches = {
        spec: {
            item.lstrip("0"): index
            for index, record in enumerate(records)
            for item in _get_ids(record, spec, item_ids)
            if item.lstrip("0") in unpadded
        }
        for spec in (*_RECORD_ID_SPECS, *_COPY_SPECS)
    }
    best = max(matches, key=lambda spec: len(matches[spec]))
    if not matches[best]:
        raise InputError(
            f"none of the MARC fields {', '.join(matches)} holds the log's items, whose ids look "
            f"like {format_list(sorted(item_ids)[:3])}. Name the field, as in --read item=952p."
        )
    for spec, indices in matches.items():
        conflicts = any(matches[best].get(item, index) != index for item, index in indices.items())
        if conflicts and len(indices) >= AMBIGUOUS_MATCH_SHARE * len(matches[best]):
            options = " or ".join(f"--read item={name.replace('$', '')}" for name in (best, spec))
            raise InputError(
                f"the MARC fields {best} and {spec} both match the log's items, but in different "
                f"records. Add {options}."
            )
    return best


def _describe_record(record: "Record") -> dict[str, str]:
    cells = {name: _join_values(record, specs) for name, specs in _COLUMNS.items()}
    fixed = "".join(field.data or "" for field in record.get_fields("008")).ljust(40)
    year = re.search(r"\d{4}", f"{fixed[7:11]} {_join_values(record, '260$c 264$c')}")
    languages = [fixed[35:38].strip(" |#")]
    languages += [code for field in record.get_fields("041") for code in field.get_subfields("a")]
    # In a serial or a map, 008/22 is not the audience.
    has_audience = record.leader[6] not in "ef" and record.leader[7] not in "bis"
    return cells | {
        "Publication year": year[0] if year else "",
        "Language": _join_distinct(languages),
        "Audience": _AUDIENCES.get(fixed[22], "") if has_audience else "",
        "Format": _FORMATS.get(record.leader[6], ""),
    }


def _describe_copy(field: "Field", id_spec: str) -> dict[str, str]:
    """Return a copy's call number and volume, as the volumes of a set often share a record."""
    codes = zip(("Call number", "Volume"), _COPY_SPECS.get(id_spec, ()), strict=False)
    return {name: text for name, tags in codes if (text := " ".join(field.get_subfields(*tags)))}


def _join_values(record: "Record", specs: str) -> str:
    values = []
    for spec in specs.split():
        tag, _, codes = spec.partition("$")
        for field in record.get_fields(tag):
            if not codes:
                values.append(field.data or "")
            elif not _is_provenance(field):
                separator = " -- " if tag.startswith("6") else " "
                values.append(separator.join(map(str.strip, field.get_subfields(*codes))))
    # A field ends with the punctuation that leads to the next. An initial keeps its full stop.
    return _join_distinct(re.sub(r"(?<=\w\w)\.$", "", text.rstrip(" /:;,=")) for text in values)


def _is_provenance(field: "Field") -> bool:
    return field.tag.startswith("7") and (
        "5" in field or any(map(_PROVENANCE.search, field.get_subfields("e", "4")))
    )


def _join_distinct(values: Iterable[str]) -> str:
    return LIST_SEPARATOR.join(dict.fromkeys(filter(None, values)))
