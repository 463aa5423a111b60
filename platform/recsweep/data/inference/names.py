"""The names that exports give to their columns."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

Role = Literal["user", "item", "time", "rating", "title", "author"]

_ID = "((record|primary)?(id|identifier|no|nr|num|number|nummer|code|key|idx|uuid))"
_ID_OF = "((record)?(id|no?|num|numero|code)(de|du)?)"
_ZH_ID = "(id|号|编号|证号|条码号?)"
_USER = (
    "(user|patron|borrower|student|pupil|reader|member|customer|account|visitor|reviewer"
    "|leser|benutzer|entleiher|lecteur|emprunteur|adherent|usuario|lector|lener|utente)"
)
_CARD = (
    f"({_USER}|library)?card{_ID}?|{_USER}barcode{_ID}?|barcode{_USER}"
    f"|({_USER}|bibliotheks)?ausweis{_ID}?|{_ID_OF}carte|(借书|借阅|一卡通)?[证卡]号"
)
_ITEM = "(item|book|movie|film|product|buch|livre|libro)"
_BARCODE = "(barcode|code(a|de)?barres?|codigodebarras|条形?码号?|财产号|登录号)"
_TITLE = f"{_ITEM}?title|titel|titre|titulo|titolo|正?题名|书名|图书名称"
_LOAN = "(loan(ed|start)?|check(ed)?out|issued?|borrow(ed|ing)?|lent|lending|charged?|out)"
_EVENT = "(transaction|event|rating|rated|review|read|purchase|interaction)"
_TIME_WORD = "(date|datetime|timestamp|day|on|at|gmt|utc)"
_LATER_DATE = (
    "due|return|checkin|checkedin|renew|modif|updat|fallig|frist|ruckgabe|retour|devoluc|vencim"
    "|inlever|scadenza|还|续借"
)
_OTHER_DATE = f"{_LATER_DATE}|expir|birth|born|dob|publi|releas|acqui|regist|joined|export|print"
_OTHER_DATE += "|pubdate|出版|出生|入藏"

# For each role, patterns from the best to the worst.
_PATTERNS: dict[Role, list[str]] = {
    "user": [
        f"{_USER}{_ID}?|{_ID_OF}{_USER}|uid|u|{_CARD}|(读者|用户|学生?){_ZH_ID}",
        "usr|primaryid(entifier)?",
        f"{_USER}name|读者|用户|借阅人",
    ],
    "item": [
        f"work{_ID}|(bib|biblio|bibliographic|title|titel|mms){_ID}|bib(record)?|catalog(ue)?key",
        f"(record|work){_ID}?|{_ID_OF}notice|(书目|记录|书目记录){_ZH_ID}",
        f"{_ITEM}{_ID}?|{_ID_OF}{_ITEM}|iid|i|(图书|书籍|物品)(id|编号)",
        f"(book|item)?isbn(13)?{_ID}?|asin|ean",
        "isbn10|parentasin",
        f"(item|book|copy)?{_BARCODE}{_ID}?|barcode{_ITEM}|(accession|medien){_ID}|图书{_BARCODE}",
        f"(target)?(copy|exemplar){_ID}?",
        f"{_TITLE}|{_ITEM}name",
        # Last, since in a loan log these describe the reader or the book.
        f"(course|track|article){_ID}?|{_ID_OF}(course|track|article)",
    ],
    "time": [
        f"{_LOAN}{_TIME_WORD}|date(of)?{_LOAN}|checkedout|issued|borrowed|loaned|checkout"
        "|loanstart|ausleihdatum|(ausgeliehen|entliehen)am|date(de|du|d)?(pret|emprunt)|uitleendatum"
        "|fecha(de)?prestamo|data(di)?prestito|(借书|借阅|借出|外借)(日期|时间)",
        f"{_EVENT}?(date|datetime)|date{_EVENT}|{_EVENT}(on|at)|datum|fecha|(操作)?(日期|时间)",
        f"{_LOAN}time",
        f"{_EVENT}?(timestamp|time)|ts|t|unix(review)?time|epoch",
    ],
    "rating": ["(user|my|book|star)?rating|stars|score|r|评分", "overall"],
    "title": [_TITLE, f"{_ITEM}?name"],
    "author": ["(book)?authors?(name)?|creator|writer|auteur|autore?|verfasser|作者|著者|责任者"],
}
_READER = (
    f"(last|current|previous)?({_USER}({_ID}|name)?|{_CARD})"
    f"|(on)?{_LOAN}(to|by)|(held|reserved|requested)(by|for)"
)
# Brackets hold a unit, as in `Date (UTC)`, unless they say whose id or which date it is.
_UNIT = rf"(?i)(?<=\w)\s*[(\[](?!{_USER}|{_ITEM}|{_LOAN}|{_OTHER_DATE}).*[)\]]$"


@lru_cache
def fold_name(name: str) -> str:
    """Return `name` without case, accents, punctuation, a bracketed unit or RecBole's `:type`."""
    name = re.sub(f"{_UNIT}|:(token|float)(_seq)?$", "", name.strip())
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))


def match_columns(names: Sequence[str], role: Role) -> list[int]:
    """Return the indices of the `names` that match `role` best. Several mean an ambiguity."""
    keys = [fold_name(name.replace("#", "no")) for name in names]
    if role == "item" and "bookid" in keys and "bestbookid" in keys:
        # Goodreads' `work_id` is not the id that Goodbooks' logs use.
        return [keys.index("bookid")]
    for pattern in _PATTERNS[role]:
        matches = [column for column, name in enumerate(keys) if re.fullmatch(pattern, name)]
        if matches:
            others = [keys[column] for column in matches]
            return [column for column in matches if not _has_better_name(keys[column], others)]
    return []


def _has_better_name(name: str, others: list[str]) -> bool:
    """`Patron ID` is better than `Patron`, which may be a name, and than a card, which changes."""
    better = f"{_USER}{_ID}" if re.fullmatch(_CARD, name) else re.escape(name) + _ID
    return any(re.fullmatch(better, other) for other in others)


def find_roles(names: Sequence[str]) -> set[Role]:
    return {role for role in _PATTERNS if match_columns(names, role)}


def is_loan_date_name(name: str) -> bool:
    return bool(re.fullmatch(_PATTERNS["time"][0], fold_name(name)))


def is_copy_name(name: str) -> bool:
    return bool(re.search(f"{_BARCODE}|copy|exemplar|medien|accession|isbn", fold_name(name)))


def is_user_name(name: str) -> bool:
    """Return whether `name` is a log's user column, or a catalogue's such as `Last borrower`."""
    return bool(match_columns([name], "user") or re.fullmatch(_READER, fold_name(name)))


def is_other_date_name(name: str) -> bool:
    """Return whether `name` denotes a date that is clearly not the loan's."""
    return bool(re.search(_OTHER_DATE, fold_name(name)))


def is_later_date_name(name: str) -> bool:
    return bool(re.search(_LATER_DATE, fold_name(name)))
