"""The allow-list of catalogue columns that are known to describe an item.

Any other column may name a user or be derived from the log, so it is stored, written and given to
models only on request. A header must match as a whole: `Author of last hold` is not `Author`.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache

from recsweep.words import format_list

MIN_FLAG_COUNT = 3
"""This many columns of 0 and 1 are one list of tags, as MovieLens's genres are."""

# Each field's headers, normalized as by `_normalize_header` and separated by whitespace.
# `Issues` is a count of loans.
_DESCRIPTIVE_HEADERS = {
    "title": """title titel titre titulo titolo tytul nazev titleproper 题名 正题名 书名 图书名称
        標題 書名 タイトル 서명 название заглавие""",
    "other_title": "originaltitle uniformtitle alternativetitle titreoriginal originaltitel",
    "subtitle": """subtitle soustitre untertitel subtitulo sottotitolo ondertitel podtytul 副题名
        副书名""",
    "author": """author creator writer auteur autor autore autoren autores verfasser forfatter
        forfattare tekija szerzo 作者 著者 责任者 저자 автор""",
    "contributor": """contributor additionalauthor otherauthor coauthor authorlast authorfirst
        authorsurname editor illustrator translator narrator artist composer performer director
        actor cast illustrateur traducteur herausgeber ubersetzer 译者""",
    "publisher": """publisher imprint brand manufacturer studio developer editeur verlag editorial
        editore editora uitgever wydawca wydawnictwo forlag nakladatel 出版社 出版者
        издательство""",
    "publication": """publicationyear publicationdate yearofpublication dateofpublication pubyear
        pubdate published publishedyear publisheddate yearpublished datepublished publishyear
        publishdate copyrightdate copyrightyear releaseyear releasedate videoreleasedate
        publicationplace placeofpublication countryofpublication erscheinungsjahr erscheinungsort
        anneedepublication datedepublication anneededition anneedeparution anodepublicacion
        rokwydania 出版年 出版年份 出版日期 出版时间 出版地""",
    "subject": """subject subjectheading heading genre subgenre genreform topic tag keyword theme
        attribute maincat sujet matiere motcle motscles materia tema genero genere soggetto assunto
        schlagwort schlagworter schlagworte thema onderwerp trefwoord trefwoorden temat gatunek amne
        emne 主题 主题词 关键词 标签 件名 ジャンル жанр тема""",
    "summary": """summary description abstract synopsis annotation blurb overview plot tagline
        feature contents tableofcontents resume resumen descripcion beschreibung zusammenfassung
        inhalt samenvatting 简介 内容简介 摘要 аннотация""",
    "series": "series serie seriestitle reihe reihentitel reeks seria collana 丛书 丛书名 丛编",
    "volume": """volume vol tome tomo tom band bd teil deel part partie issue(?!s) episode season
        heft volumetitle parttitle seriesno seriesnr seriesnum seriesnumber seriesindex
        seriesposition seriesvolume numberinseries booknumberinseries enumchron enumeration
        enumerationchronology volumepart numerodevolume numerodetome 卷 册 辑 卷号 卷次 卷名 册号
        册次 册名 辑号 辑次 分卷 分册 分辑 分卷号 分册号 分辑号 分卷名 分册名 分辑名 卷册 卷册号 巻
        巻次 том""",
    "edition": "edition auflage ausgabe edicion edizione editie wydanie 版次 版本",
    "call_number": """call callnumber callno permanentcallnumber localcallnumber shelfmark classmark
        shelflocator spinelabel cote signatur signatura signaturatopografica segnatura collocazione
        sygnatura plaatskenmerk 索书号 索書號 索取号 請求記号 청구기호 шифр""",
    "classification": """classification dewey deweydecimal ddc udc lcc bisac lcclassification
        systematik 分类 分类号 中图分类号""",
    "language": """language lang langue sprache idioma lengua lingua taal jezyk sprak 语言 语种 言語
        язык""",
    "audience": """audience targetaudience agegroup agerange agerating contentrating readinglevel
        readingage interestlevel lexile publiccible zielgruppe altersempfehlung 读者对象""",
    "format": """format material materialtype mediatype media medium itemtype itype resourcetype
        documenttype booktype binding support typededocument medienart medientyp formato
        文献类型""",
    "collection": "collection ccode shelf fiction fonds coleccion bestand",
    "category": """category categories subcategory categorie kategorie kategorien categoria
        kategoria kategori type class section 类别 类型""",
    "attribute": "age grade level year country jahr annee ano anno jaar rok 年份",
}
# These are kept for lists, but models don't see them.
_DISPLAY_HEADERS = {
    "isbn": "isbn eisbn",
    "identifier": """issn ean upc asin doi lccn oclc recordid recordno recordnumber bibid
        biblionumber mmsid workid title(?:id|no|nr|num|number|code) itemid bookid controlnumber url
        link permalink opacurl opaclink cover coverurl coverimage image imageurl smallimageurl imurl
        thumbnail""",
    "extent": """pages pagecount numpages numberofpages extent physicaldescription duration runtime
        price seiten prix preis precio 页数 价格""",
    "holding": """branch homebranch owningbranch currentbranch holdingbranch library homelibrary
        owninglibrary currentlibrary holdinglibrary location homelocation owninglocation
        currentlocation shelflocation shelvinglocation permanentlocation copies numberofcopies
        dateacquired acquisitiondate yearacquired dateadded bibliotheque localisation emplacement
        bibliothek zweigstelle standort biblioteca sucursal ubicacion vestiging filia 馆藏地
        馆藏地点 分馆""",
    "status": "status availability available statut disponibilite estado 状态 馆藏状态",
}
AMBIGUOUS_FIELDS = {"category", "attribute"}
"""Beside a column about a user, `Category` or `Age` may be the user's, unlike `Item category`."""
COPY_FIELDS = {"holding", "status"}
LIST_FIELDS = {*COPY_FIELDS, "collection", "format", "language", "call_number", "isbn"}
"""An item may have one value of these for each of its copies."""

_ITEM_WORDS = ("item", "book", "movie", "film", "product", "bib")
_PREFIX = f"(?:catalog(?:ue)?)?(?:{'|'.join(_ITEM_WORDS)}|main|primary|original)?"
_SUFFIX = r"(?:s|e?s?(?:name|code)s?)?(?:\d|10|13)?"
# Not for the other headers: `Library number` is a user's card.
_DESCRIPTIVE_SUFFIX = "(?:id|no|nr|num|number|heading|term|list|statement|text)s?"
_QUALIFIER = "(?:complete|full|valid|normalized|lcsh|lc|dewey|yyyy)?"
_PATTERNS = {
    field: re.compile(
        f"{_PREFIX}(?:{'|'.join(unicodedata.normalize('NFKC', headers).split())})"
        f"(?:{_SUFFIX}{f'|{_DESCRIPTIVE_SUFFIX}' * (field in _DESCRIPTIVE_HEADERS)}){_QUALIFIER}"
    )
    # `Title ID` is an identifier and `Series number` a volume, so those come first.
    for field, headers in (
        _DISPLAY_HEADERS | dict.fromkeys(["volume", "other_title"], "") | _DESCRIPTIVE_HEADERS
    ).items()
}
_GENRE_FLAG = re.compile(
    "(genre|subject|category|topic)s?.+|unknown|action|adventure|animation|biography|children'?s?"
    "|classics?|comedy|comics|crime|documentary|drama|family|fantasy|filmnoir|history|horror|humou?r"
    "|imax|music(al)?|mystery|nonfiction|poetry|romance|sci(ence)?fi(ction)?|science|sports?"
    "|thriller|travel|war|western|youngadult"
)
_USER_WORD = re.compile(
    "borrow|patron|reader|user|student|pupil|member|customer|loanedto|checkedout|email|phone"
    "|leser|entleih|benutzer|lecteur|emprunt|adherent|usuario|lector|lener|utente|读者|借阅人"
)
_WITHDRAWN = (
    "withdrawn|discarded|weeded|deleted|deaccessioned|retire|pilonne|desherbe|ausgeschieden"
    "|ausgesondert|makuliert|expurgado|剔除|剔旧|注销"
)
# Free text may name a user, as in `On loan to Ann`.
_STATUS = re.compile(
    f"{_WITHDRAWN}|(not|un)?available|(not)?(on|for)loan|(checked)?(in|out)|(item)?(not)?inplace"
    "|on(shelf|hold|holdshelf|order|display)|in(transit|repair|process|processing|stock|library)"
    "|issued|loaned|borrowed|reserved|overdue|lost|missing|damaged|reference(only)?|active|yes|no|y|n"
    r"|true|false|\d?|(in)?disponible|enpret|emprunte|prestado|verfugbar|(ausge|ent)liehen"
    "|在馆|在架|可借|借出"
)
_LENT_TO = re.compile(r"(?i)\b((loan(ed)?|lent|out|issued) to|borrowed by|held for)\b")
_RECBOLE_TYPE = re.compile(r":(token|float)(_seq)?$")


def strip_recbole_type(header: str) -> str:
    """Return `genre` for `genre:token_seq`."""
    return _RECBOLE_TYPE.sub("", header)


def _normalize_header(header: str) -> str:
    """Drop case, Latin accents and punctuation. Text in brackets stays, as it may name a user."""
    text = unicodedata.normalize("NFKD", strip_recbole_type(header.strip()).replace("#", "no"))
    text = unicodedata.normalize("NFC", re.sub("(?<=[a-zA-Z])[\u0300-\u036f]+", "", text))
    return "".join(filter(str.isalnum, text.casefold().replace("ł", "l")))


@lru_cache(4096)
def get_field(header: str) -> str | None:
    """Return the field that a column's `header` names, such as `author`, or None if unknown."""
    normalized = _normalize_header(header)
    return next((field for field, regex in _PATTERNS.items() if regex.fullmatch(normalized)), None)


def is_descriptive(header: str) -> bool:
    """Return whether `header` is known to describe an item's content, so that models may see it."""
    return get_field(header) in _DESCRIPTIVE_HEADERS or is_genre_flag(header)


def is_genre_flag(header: str) -> bool:
    """Return whether `header` names one genre, as `Comedy` and `genre_3` do."""
    return bool(_GENRE_FLAG.fullmatch(_normalize_header(header)))


def is_user_header(header: str) -> bool:
    """Return whether an unknown `header` suggests that the table has data about users."""
    return not get_field(header) and bool(_USER_WORD.search(_normalize_header(header)))


def find_flag_columns(columns: Mapping[str, Iterable[str]]) -> list[str]:
    """Return the `columns` that hold only 0 and 1, if there are `MIN_FLAG_COUNT` of them."""
    flags = [name for name, cells in columns.items() if all(c in ("0", "1", "") for c in cells)]
    return flags if len(flags) >= MIN_FLAG_COUNT else []


def find_allowed_columns(columns: Mapping[str, Iterable[str]], has_users: bool = False) -> set[str]:
    """Return the names of the `columns` that may be stored and written by default.

    Args:
        columns: The cells under each header.
        has_users: Whether the table is known to have a column of users.
    """
    has_users = has_users or any(map(is_user_header, columns))
    allowed = {name for name, cells in columns.items() if _is_allowed(name, cells, has_users)}
    return allowed.union(find_flag_columns({n: columns[n] for n in columns if is_genre_flag(n)}))


def _is_allowed(header: str, cells: Iterable[str], has_users: bool) -> bool:
    field = get_field(header)
    if field == "status":
        return all(map(_STATUS.fullmatch, _split_statuses(cells)))
    if field == "holding":
        return not any(map(_LENT_TO.search, set(cells)))
    if field in AMBIGUOUS_FIELDS and has_users:
        return _normalize_header(header).startswith(_ITEM_WORDS)
    return field is not None


def _split_statuses(cells: Iterable[str]) -> set[str]:
    return {_normalize_header(value) for cell in set(cells) for value in cell.split(";")}


def find_withdrawn_rows(columns: Mapping[str, Iterable[str]]) -> set[int]:
    """Return the indices of the rows that a `Status` or `Withdrawn` column marks as withdrawn."""
    rows: set[int] = set()
    for name, column in columns.items():
        if get_field(name) == "status":
            pattern = _WITHDRAWN
        elif re.fullmatch(f"(is|date)?({_WITHDRAWN})(status|date|on)?", _normalize_header(name)):
            pattern = rf"{_WITHDRAWN}|y|yes|true|x|oui|ja|si|是|\d*[1-9]\d*"
        else:
            continue
        cells = list(column)
        marked = {
            cell
            for cell in set(cells)
            if all(re.fullmatch(pattern, value) for value in _split_statuses([cell]))
        }
        rows.update(row for row, cell in enumerate(cells) if cell in marked)
    return rows


def describe_omitted_columns(headers: list[str]) -> str:
    """Return the note that the columns `headers` were left out, and how to name them."""
    return (
        f"Left out {format_list(headers)}: only columns that are known to describe the item are "
        "kept. "
        "If one says nothing about a reader, give --items with --read-items keep=COLUMN to store "
        "and publish it, or with features=COLUMNS for models to see it too."
    )
