"""The separator of a text file, and quotes that break the rules of CSV."""

import csv
import re

import pyarrow as pa
import pyarrow.compute as pc

from recsweep.core.errors import InputError
from recsweep.data.formats.header import SAMPLE_ROWS

SEPARATORS = ",;\t|"
SAMPLE_BYTES = 2**14


def find_separator(data: bytes, spaces_separate: bool) -> str:
    """Return the separator of `data`, or "" if it has one column."""
    head = data[:SAMPLE_BYTES].decode(errors="ignore")
    if declared := re.match(r'"?sep=([,;|:\t ])"?[\r\n]', head):
        return declared[1]
    if re.match(r"\s*\w+::\S", head):
        return "::"
    lines = [line for line in head.replace("\0", "").splitlines() if line.strip()]
    whole_lines = len(lines) - (len(data) > SAMPLE_BYTES)
    sample = "\n".join(lines[: min(SAMPLE_ROWS, whole_lines) or 1]) + "\n"
    possible = [separator for separator in SEPARATORS if separator in sample]
    if len(possible) < 2:
        return possible[0] if possible else " " * (spaces_separate and " " in sample)

    import clevercsv

    dialect = clevercsv.Detector().detect(sample, delimiters=possible)
    if dialect is None or dialect.delimiter not in possible:
        raise InputError(
            f"its columns could be separated by {' or '.join(map(repr, possible))}. "
            "Say which with --read separator=comma (or semicolon, tab, pipe, space)."
        )
    return str(dialect.delimiter)


def repair_quotes(data: bytes, separator: bytes) -> tuple[bytes, list[int], dict[int, int]]:
    """Return valid CSV, the lines with stray quotes, and each multiline row's extra line count.

    A quote opens a value only if that value ends at a separator or line end, and spans no rows.
    """
    sep = re.escape(separator)
    value = rb'(?:"[^"%s]*(?:""[^"%s]*)*" *|[^"\n%s][^\n%s]*|)'
    short, long = value % (rb"\n", rb"\n", sep, sep), value % (b"", b"", sep, sep)
    whole = pa.array([data[: data.index(b"\n", data.rindex(b'"'))]], pa.large_binary())
    if pc.match_substring_regex(whole, rb"^%s(?:[\n%s]%s)*$" % (short, sep, short))[0].as_py():
        return data, [], {}
    record = re.compile(rb"(?m)%s(?:%s%s)*$" % (long, sep, long))
    one_line = re.compile(rb"%s(?:%s%s)*" % (short, sep, short))
    lenient = re.compile(rb'(?:^|%s)(?:"((?:(?!%s").)*?)"(?=%s|$)|([^%s]*))' % ((sep,) * 4))

    def split_cells(line: bytes) -> list[bytes]:
        unescaped = re.sub(rb'\\([\\"])', lambda match: match[1].replace(b'"', b'""'), line)
        if b'\\"' in line and one_line.fullmatch(unescaped):
            row = next(csv.reader([unescaped.decode()], delimiter=separator.decode()))
            return [cell.encode() for cell in row]
        return [quoted.replace(b'""', b'"') or bare for quoted, bare in lenient.findall(line)]

    valid_lines = re.compile(rb"(?:%s\n){0,1000}+" % one_line.pattern)
    chunks, repaired, multiline, offset, number = [], [], {}, 0, 1
    while (quote := data.find(b'"', offset)) >= 0:
        start = data.rfind(b"\n", 0, quote) + 1
        if (skipped := valid_lines.match(data, start)) and skipped[0]:
            chunks.append(data[offset : skipped.end()])
            offset, number = skipped.end(), number + chunks[-1].count(b"\n")
            continue
        end, number = data.index(b"\n", quote), number + data.count(b"\n", offset, start)
        match = record.match(data, start)
        first, *rest = match[0].split(b"\n") if match else [b""]
        if match and not (
            rest and _are_rows(split_cells(first), [split_cells(line) for line in rest])
        ):
            end, text = match.end(), match[0]
            multiline.update({number: len(rest)} if rest else {})
        else:
            quoted = (b'"%s"' % cell.replace(b'"', b'""') for cell in split_cells(data[start:end]))
            text = separator.join(quoted)
            repaired.append(number)
        chunks += [data[offset:start], text]
        offset, number = end, number + multiline.get(number, 0)
    return b"".join([*chunks, data[offset:]]), repaired, multiline


def _are_rows(first: list[bytes], rest: list[list[bytes]]) -> bool:
    """Return whether the lines `rest`, inside a pair of quotes, are rows like `first`."""

    def get_shape(cell: bytes) -> tuple[bool, ...]:
        return bool(re.search(rb"\d", cell)), not cell.strip(), b" " in cell.strip()

    opening = max((c for c, cell in enumerate(first) if cell.startswith(b'"')), default=0)
    shapes = {column: get_shape(cell) for column, cell in enumerate(first) if column != opening}
    similar = 0
    for row in rest:
        same = [get_shape(row[c]) == kind for c, kind in shapes.items() if c < len(row)]
        similar += len(row) > max(1, opening) and 3 * sum(same) >= 2 * len(same) > 0
    # A line or two of prose can look like rows of words, but not like rows with numbers.
    closes = b'"' in b"".join(rest[-1][opening : opening + 1])
    numbered = any(kind[0] for kind in shapes.values())
    return 2 * similar >= len(rest) and (similar > 2 or (closes and numbered))
