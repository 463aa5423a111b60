"""Which of a catalogue's items are editions or copies of one work."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from recsweep.core.arrays import compute_offsets
from recsweep.core.histories import Array, Histories
from recsweep.data.catalogue.columns import get_field
from recsweep.data.catalogue.features import PLACEHOLDER
from recsweep.serving.contents.texts import TextColumn, fold_text
from recsweep.serving.contents.volumes import VOLUME_MARK, find_trailing_numbers, find_volume_marks
from recsweep.words import format_count

MIN_DISTINCTIVE_WORDS = 5
"""Two different works seldom share a title of this length. Two Chinese characters are a word."""

# What a title says about its edition or its form, and not about the work.
_FORM = (
    "(an? )?novel|roman[s]?|romanzo|novela|recit|essai|a story|a memoir|texte integral|unabridged"
    "|large print|gros caracteres|paperback|hardcover|e-?book|audiobook|[精平]装本?|[修增]订[版本]"
    r"|(\d+\w{0,3}\.?|first|second|third|new|nouvelle|revised|anniversary|illustrated|special)"
    r" (ed|edition|aufl|auflage)|(原书)?第 ?[\d一二三四五六七八九十]+ ?版"
)
_EDITION_SUFFIX = re.compile(rf"[:,(\[][ (\[]*({_FORM})\.?[ )\]]*(?=$|[:/,.(\[])")
_ARTICLE = re.compile(r"^the |, the(?= *($|[:/(]))")
# Anything but letters and digits, except for the signs of `C++` and `C#`.
_PUNCTUATION = re.compile(
    r"(?:[\s!\"$-*,-/:-@\[-`{-~¡-¿\u2010-\u206f\u3001-\u3003\u3008-\u301f・])+"
)
_ISOLATED_SIGN = re.compile(r"(?<![a-z+])[+#]+")
_SPACE = re.compile(r"(?<!\d) | (?!\d)| (?=000)")  # Volumes 1-2 are not volume 12.
_HAN = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
_GENERIC = re.compile(
    "(the|complete?s?|selected|collected|new|short|and|et|choisie?s|gesammelte|samtliche"
    "|poems|poetry|poesies?|gedichte|works|oeuvres|werke|stories|tales|contes|nouvelles|essays"
    "|essais|letters|lettres|briefe|plays|theatre|romans|novels|journal|memoirs|memoires"
    "|autobiograph(?:y|ie)|untitled|notitle|sanstitre|ohnetitel|unknown|none|null|na"
    "|[全选文诗]集|[诗文]选|散文[集选]|无题)*"
)
_ANNOTATION = re.compile(r"\(.*?\)|\[.*?\]|\u3014.*?\u3015|【.*?】|\d+")
_ROLE = re.compile(r"等? ?(编著|主编|原著|[著编撰绘])(?=$|[ ,])")
_PUBLISHER_STOPWORDS = re.compile(
    r"\b(eds?|edit\w+|verlag|press(es)?|books|pub(lish\w+)?|univ\w*|co|inc|ltd"
    r"|the|and|of|des?|du|la|les?|et|l|d)\b"
)


@dataclass(frozen=True, eq=False)
class Works:
    """A catalogue's items, grouped into works."""

    numbers: Array
    """For each item, the first item of its work."""

    @cached_property
    def _editions(self) -> Histories:
        """Row `w` holds the items of work `w`."""
        count = len(self.numbers)
        indptr = compute_offsets(np.bincount(self.numbers, minlength=count))
        items = np.argsort(self.numbers, kind="stable").astype(np.int32)
        return Histories(indptr, items, count, self.numbers)

    @cached_property
    def has_editions(self) -> bool:
        """Whether some work has more than one item."""
        return bool((self.numbers != np.arange(len(self.numbers))).any())

    def get_notes(self) -> list[str]:
        """Return a fit's notes on the editions that it found."""
        sizes = self._editions.lengths[self._editions.lengths > 1]
        note = (
            f"{sizes.sum():,} items are editions or copies of {format_count(len(sizes), 'work')}. "
            "Lists treat each work as one, unless you give --all-editions."
        )
        return [note] if len(sizes) else []

    def expand_editions(self, rows: Histories) -> Histories:
        """Return `rows` with each item replaced by all those of its work, some perhaps twice."""
        if not self.has_editions:
            return rows
        editions = self._editions.take(self.numbers[rows.items])
        return Histories(editions.indptr[rows.indptr], editions.items, rows.n_items, rows.users)

    def mark_first(self, lists: Array) -> Array:
        """Return a mask of the first item of each work, in each row of `lists`."""
        works = self.numbers[lists]
        order = np.argsort(works, axis=1, kind="stable")
        first = np.empty(lists.shape, bool)
        is_new = np.diff(np.take_along_axis(works, order, 1), prepend=-1) != 0
        np.put_along_axis(first, order, is_new, 1)
        return first


class _Name(NamedTuple):
    surname: str
    words: frozenset[str]


class _Record(NamedTuple):
    """The fields that distinguish the works that share a title."""

    author: _Name | None
    publisher: frozenset[str]
    isbns: frozenset[str]


def find_works(columns: Mapping[str, TextColumn], count: int) -> Works:
    """Group `count` items by title, volume and first author, if `columns` has a `title`."""
    numbers = np.arange(count, dtype=np.int32)
    if "title" not in columns:
        return Works(numbers)

    def get_columns(field: str) -> list[TextColumn]:
        return [column for name, column in columns.items() if get_field(name) == field]

    def join_cells(field: str, separator: str = " ") -> list[str]:
        named = get_columns(field)
        return list(map(separator.join, zip(*named, strict=True))) if named else [""] * count

    # The shortest header, so `Author` and not `Author ID`.
    author_name = min((n for n in columns if get_field(n) == "author"), key=len, default=None)
    authors = list(columns[author_name]) if author_name else [""] * count
    titles = {}
    by_title = defaultdict(list)
    described = zip(columns["title"], join_cells("subtitle"), authors, strict=True)
    for item, (title, subtitle, author) in enumerate(described):
        if words := title and _normalize_title(
            f"{title} : {subtitle}" if subtitle else title, author
        ):
            titles[item] = words
            by_title[_SPACE.sub("", words)].append(item)

    cells = {field: join_cells(field, ";") for field in ("call_number", "edition", "isbn")}
    cells |= {field: join_cells(field) for field in ("volume", "series", "publisher")}
    summaries = get_columns("summary")
    by_volume = defaultdict(list)
    for title, items in by_title.items():
        if len(items) > 1:
            volumes = _find_volumes(items, titles[items[0]], cells, summaries)
            for item, volume in zip(items, volumes, strict=True):
                by_volume[title, volume].append(item)

    publishers, isbns = cells["publisher"], cells["isbn"]
    for items in (items for items in by_volume.values() if len(items) > 1):
        records = [_parse_record(authors[item], publishers[item], isbns[item]) for item in items]
        works = _group_records(_normalize_title(columns["title"][items[0]], ""), records)
        first_items: dict[object, int] = {}
        for item, record in zip(items, records, strict=True):
            numbers[item] = first_items.setdefault(works.get(record, item), item)
    return Works(numbers)


def _find_volumes(
    items: list[int], title_words: str, cells: dict[str, list[str]], summaries: list[TextColumn]
) -> list[frozenset[str]]:
    """Return the volume numbers of each of the `items`, which share a title."""
    call_numbers, series = ([cells[field][i] for i in items] for field in ("call_number", "series"))
    trailing = zip(find_trailing_numbers(call_numbers), find_trailing_numbers(series), strict=True)
    # Under one ISBN, a bare number after the call number counts the copies.
    isbns = {cells["isbn"][item] for item in items}
    are_copies = len(isbns) == 1 and all(isbns)
    volumes = []
    for item, (in_call_number, in_series) in zip(items, trailing, strict=True):
        texts = [cells[field][item] for field in ("call_number", "edition", "isbn")]
        # An item's `Description` is its volume in some systems.
        texts += [text[item] for text in summaries if VOLUME_MARK.fullmatch(fold_text(text[item]))]
        stated = {_parse_volume(cells["volume"][item], cells["series"][item], title_words)} - {""}
        marks = find_volume_marks(";".join(texts)) or (set() if are_copies else in_call_number)
        marks = marks or in_series
        # A number that the title has too must not separate this item from an unmarked copy.
        marks = marks if marks - set(title_words.split()) else set()
        volumes.append(frozenset(stated | marks))
    return volumes


def _strip_punctuation(text: str) -> str:
    return _PUNCTUATION.sub(" ", text).strip()


def _normalize_title(title: str, author: str) -> str:
    title = fold_text(title)
    # What follows a slash is left out only if it names the author: `Fate / Zero` is all title.
    before, slash, after = title.partition(" / ")
    if slash and (name := _parse_author(author)) and name.surname in after:
        title = before
    title = _ARTICLE.sub("", _EDITION_SUFFIX.sub("", title))
    return _strip_punctuation(_ISOLATED_SIGN.sub(" ", title.replace("&", " and ")))


def _parse_volume(volume: str, series: str, title_words: str) -> str:
    """Return the volume. A `series` number counts only if the title is the series' name."""
    if series and (words := _strip_punctuation(fold_text(series))).removeprefix("the ").startswith(
        title_words
    ):
        volume = volume or " ".join(re.findall(r"\d+", words))
    if not volume:
        return ""
    volume = re.sub(r"^(v|vol|volume|t|tome|bd|band|no)\.? ?(?=\d)|\.0$", "", fold_text(volume))
    return re.sub(r"\b0+(?=\d)", "", _strip_punctuation(volume))


def _parse_author(authors: str) -> _Name | None:
    """Parse the first author of `Camus, Albert, 1913-1960` or of `Albert Camus, Stuart Gilbert`."""
    first = re.split(r"[;/|&、]| and ", _ANNOTATION.sub(" ", fold_text(authors)))[0]
    parts = [
        words
        for part in _ROLE.sub("", first.strip()).split(",")
        if (words := _strip_punctuation(part))
    ]
    if not parts or PLACEHOLDER.fullmatch(parts[0]):
        return None
    return _Name(parts[0].split()[-1], frozenset(" ".join(parts[:2]).split()))


def _parse_record(author: str, publisher: str, isbns: str) -> _Record:
    # The nine digits that the short and the long form of an ISBN have in common.
    isbn_cores = re.findall(r"\b(?:97[89])?(\d{9})[\dxX]\b", isbns.replace("-", ""))
    publisher_words = frozenset(
        _PUBLISHER_STOPWORDS.sub("", _strip_punctuation(fold_text(publisher))).split()
    )
    return _Record(_parse_author(author), publisher_words, frozenset(isbn_cores))


def _is_same_person(one: _Name, other: _Name) -> bool:
    if one.words <= other.words or other.words <= one.words:
        return True
    surnames = {one.surname, other.surname} & one.words & other.words
    initials = [{word[0] for word in name.words - surnames} for name in (one, other)]
    return bool(surnames and initials[0] & initials[1])


def _group_records(title: str, records: list[_Record]) -> dict[_Record, _Record]:
    """Map `records` to their works' representatives, omitting those that identify no work."""
    generic = bool(_GENERIC.fullmatch(title.replace(" ", "")))
    length = len(_HAN.sub(" ", title).split()) + len(_HAN.findall(title)) / 2
    parents = {record: record for record in records if record.author or record.isbns or not generic}

    def find_root(record: _Record) -> _Record:
        while parents[record] != record:
            parents[record] = parents[parents[record]]
            record = parents[record]
        return record

    def merge_sets(one: _Record, other: _Record) -> None:
        parents[find_root(one)] = find_root(other)

    by_isbn: dict[str, _Record] = {}
    by_name: dict[_Name, _Record] = {}
    names_by_word = defaultdict(list)
    for record in parents:
        for isbn in record.isbns:
            merge_sets(record, by_isbn.setdefault(isbn, record))
        if record.author:
            merge_sets(record, by_name.setdefault(record.author, record))
    for name in by_name:
        for word in name.words:
            names_by_word[word].append(name)
    for name, record in by_name.items():
        for other in names_by_word[name.surname]:
            if _is_same_person(name, other):
                merge_sets(record, by_name[other])

    def is_compatible(one: frozenset[str], other: frozenset[str]) -> bool:
        """Whether these publishers may have issued one work, if no author is known."""
        return length >= MIN_DISTINCTIVE_WORDS or not (one and other) or bool(one & other)

    # A record without an author joins an author's work only if no other author matches.
    authored = {(record.publisher, find_root(record)) for record in parents if record.author}
    roots = {root for _, root in authored}
    anonymous: dict[frozenset[str], _Record] = {}
    for record in [] if generic else [key for key in parents if find_root(key) not in roots]:
        matches = {
            root for publisher, root in authored if is_compatible(record.publisher, publisher)
        }
        if len(matches) == 1:
            merge_sets(record, matches.pop())
        else:
            merge_sets(record, anonymous.setdefault(record.publisher, record))
    for first, second in combinations(anonymous, 2):
        if is_compatible(first, second):
            merge_sets(anonymous[first], anonymous[second])
    return {record: find_root(record) for record in parents}
