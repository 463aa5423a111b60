"""From a file of any supported format, known by its first bytes, or from several, to a table."""

import bz2
import glob
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from recsweep.core.errors import InputError
from recsweep.data.formats import limits
from recsweep.data.formats.columnar import (
    read_frame,
    read_json_document,
    read_json_lines,
    read_parquet,
    read_python_lines,
)
from recsweep.data.formats.delimited import read_delimited
from recsweep.data.formats.encoding import (
    ENCODING_HINT,
    HEAD_BYTES,
    LEGACY,
    UNICODE,
    Encoding,
    detect_encoding,
)
from recsweep.data.formats.joining import find_parts, is_split, join_tables
from recsweep.data.formats.layouts import MOVIELENS_HEADERS, read_sequences
from recsweep.data.formats.table import Table, prefix_errors, quote_names
from recsweep.data.formats.workbook import read_html, read_workbook
from recsweep.data.options import Reading, ReadOptions, parse_read_options

Use = Literal["log", "list", "catalogue"]

_ZIP = b"PK\3\4"
_DECOMPRESSORS: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh\d1AY": bz2, rb"\xfd7zXZ": lzma}
_READ_ERRORS = OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile
_NO_TABLE = r"(?i)(^|[/\\])([._~]|readme|licen[cs]e)|\.(md|pdf|docx?|png|jpg|py|ini|db)$|/$"


def read_table(source: Any, reading: Reading = None, use: Use = "catalogue") -> Table:
    """Return the cells of a table, before its columns are given a meaning.

    Args:
        source: A DataFrame, a file, a directory or a pattern of files.
        reading: Options for reading it.
        use: A `log` may hold a history on each line, a `catalogue` may be one JSON document, and
            spaces separate no columns in a `list`.
    """
    options = parse_read_options(reading)
    if not isinstance(source, str | os.PathLike):
        return source if isinstance(source, Table) else read_frame(source)
    path = Path(source).expanduser()
    with prefix_errors(source):
        try:
            if path.is_dir():
                return _read_directory(path, options, use)
            if not path.exists() and (names := expand_glob(path)):
                root = Path(os.path.commonpath([Path(name).parent for name in names]))
                names = [os.path.relpath(name, root) for name in names]
                return _read_files(names, lambda name: (root / name).open("rb"), options, use, True)
            with path.open("rb") as file:
                limits.check_size(path.stat().st_size, limits.MAX_BYTES, "bytes")
                return _read_file(file, options, use)
        except FileNotFoundError:
            raise InputError("there is no such file.") from None
        except _READ_ERRORS as error:
            reason = getattr(error, "strerror", None) or f"it is damaged or cut short: {error}"
            raise InputError(f"it can't be read ({reason}).") from None


def expand_glob(pattern: Path) -> list[str]:
    return list(filter(os.path.isfile, glob.glob(str(pattern), recursive=True)))  # noqa: PTH207


def _read_directory(path: Path, options: ReadOptions, use: Use) -> Table:
    """Read the tables in `path`, and in subdirectories that hold a split or the only tables."""
    names = sorted(file.name for file in path.iterdir() if file.is_file())
    subdirectories = sorted(f.name for f in path.iterdir() if f.is_dir() and _is_table(f.name))
    if is_split(subdirectories) or not any(map(_is_table, names)):
        files = (file for name in subdirectories for file in (path / name).rglob("*"))
        names += [file.relative_to(path).as_posix() for file in files if file.is_file()]
        subdirectories = []
    table = _read_files(names, lambda name: (path / name).open("rb"), options, use, False)
    notes = (
        [f"Passed over the subdirectories {quote_names(subdirectories)}."] if subdirectories else []
    )
    return replace(table, notes=(*table.notes, *notes))


def _is_table(name: str) -> bool:
    return not re.search(_NO_TABLE, name)


def _read_files(
    names: list[str], opener: Any, options: ReadOptions, use: Use, join_all: bool
) -> Table:
    def read_member(name: str, file_options: ReadOptions, expect_sequences: bool) -> Table:
        with prefix_errors(name), opener(name) as file:
            return _read_file(file, file_options, use, expect_sequences)

    names = list(filter(_is_table, names)) or names[:1]
    parts = dict(zip(names, find_parts(names), strict=True)) if is_split(names) else {}
    # A split's directory often has tables of ids beside its sequences.
    unsplit = options.model_copy(update={"layout": None}) if parts else options
    tables, has_sequences = {}, False
    # The training files come first, as the others may be too short to show their layout.
    for name in sorted(names, key=lambda name: parts.get(name, 0)):
        is_extra = parts.get(name, 0) < 0
        tables[name] = read_member(name, unsplit if is_extra else options, has_sequences)
        has_sequences |= not is_extra and tables[name].format["kind"] == "sequences"
        limits.check_size(sum(map(len, tables.values())), limits.MAX_ROWS, "rows")
    advice = "Name one of the files, or all that are meant by a pattern such as 'DIRECTORY/*.csv'."
    table = join_tables(tables, options, join_all, "Narrow the pattern." if join_all else advice)
    return replace(table, format=table.format | {"files": len(tables)})


def _read_file(file: Any, options: ReadOptions, use: Use, expect_sequences: bool = False) -> Table:
    start = file.peek(16)
    if start.startswith(b"PAR1"):
        return read_parquet(file)
    if start.startswith(b"SQLite format"):
        raise InputError("it is a SQLite database. Export its table as CSV.")
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        return read_workbook(file, options)
    if start.startswith(_ZIP):
        archive = zipfile.ZipFile(file)
        sizes = [(member.file_size, member.compress_size) for member in archive.infolist()]
        limits.check_unpacked(*map(sum, zip(*sizes, strict=True)))
        if {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
            return read_workbook(file, options)
        if isinstance(file, zipfile.ZipExtFile):
            raise InputError("it is an archive inside an archive. Unpack it first.")
        return _read_files(archive.namelist(), archive.open, options, use, False)

    data, (encoding, encoding_error) = _decode_text(file, start, options, use)
    if encoding_error and use == "catalogue":
        raise InputError(encoding_error)
    is_json = use == "catalogue" and re.match(rb"\s*[{\[]", data)
    if is_json and (document := read_json_document(data)):
        table = document
    elif re.match(rb'\s*\{\s*"', data):
        table = read_json_lines(data)
    elif re.match(rb"\s*\{\s*u?'", data):
        table = read_python_lines(data)
    elif re.match(rb"(?i)\s*(\[\s*[{\[]|<(\?xml|!doctype|html|table|meta|head|style|div))", data):
        table = read_html(data, options)
    else:
        histories = read_sequences(data, options, expect_sequences) if use == "log" else None
        table = histories or read_delimited(data, encoding, options, use != "list")
    if encoding_error:
        return replace(table, encoding_error=encoding_error)
    if encoding == options.encoding or encoding in UNICODE:
        return table
    note = f"Assumed the encoding {encoding}. If the text is in another, say {ENCODING_HINT}"
    return replace(table, notes=(note, *table.notes), format=table.format | {"encoding": encoding})


def _choose_encoding(head: bytes, file_name: str, options: ReadOptions) -> Encoding:
    given = options.encoding
    if given and not options.is_inherited("encoding", given):
        return Encoding(given)
    detected = detect_encoding(head, ("cp1252",) if file_name in MOVIELENS_HEADERS else LEGACY)
    # A later export may have been saved as Unicode.
    return Encoding(given) if given and detected.name not in UNICODE else detected


def _decode_text(file: Any, start: bytes, options: ReadOptions, use: Use) -> tuple[bytes, Encoding]:
    """Return `file` as UTF-8 with Unix line ends. Limits are checked per block, to fail early."""
    stream = next(
        (m.open(file) for magic, m in _DECOMPRESSORS.items() if re.match(magic, start)), file
    )
    unpacked, data, limit = (
        io.BufferedReader(stream, HEAD_BYTES),
        io.BytesIO(),
        limits.MAX_LINE_BYTES,
    )
    encoding = _choose_encoding(unpacked.peek(), Path(file.name).name, options)
    try:
        with io.TextIOWrapper(unpacked, encoding.name) as text:
            while block := (text.read(limit // 4) + text.readline(limit + 2)).encode():
                data.write(block)
                limits.check_unpacked(data.tell(), data.tell() if stream is file else file.tell())
                if not re.match(rb"\s*[\[<{]" if use == "catalogue" else rb"\s*[\[<]", start):
                    # Only the last line of a block can be too long.
                    last_line = len(block) - block.rfind(b"\n", 0, -1) - 2
                    limits.check_size(last_line, limit, "bytes on one line")
    except UnicodeError:
        raise InputError(
            f"it is not a table, or is in another encoding. Say {ENCODING_HINT}"
        ) from None
    return data.getvalue().removeprefix("\ufeff".encode()), encoding
