"""Rows that would give a wrong result if they were taken as loans, and the options for them."""

import re
import shlex
from collections import Counter

import numpy as np
import pyarrow.compute as pc

from recsweep.core.errors import InputError
from recsweep.core.histories import Array
from recsweep.data.formats.cells import CodedColumn
from recsweep.data.formats.table import Table, quote_names
from recsweep.data.inference.columns import Columns
from recsweep.data.inference.names import find_roles, fold_name
from recsweep.data.options import ALL_IDS, NO_COLUMN, ReadOptions

MAX_KINDS = 30
_LOAN = (
    r"(item|book|self|on)?(issued?|check(ed)?out|loan(ed)?|borrow(ed)?|charged?|lend|lent)s?"
    r"(item.*)?|cko|out|ausleihe|pret|emprunt|prestamo|prestito|uitlening|借书|借出|借阅|外借"
)
_RENEWAL = r"(auto)?renew.*|verlangerung|prolongation|renovacion|续借"
_RETURN = r".*(return|check(ed)?in|discharg|ruckgabe|retour|devoluc|restitu|inname|还).*|in|cki"
_OTHER = r".*(hold|reserv|request|cancel|payment|localuse|inhouse|transit|vormerk|prenota|预约).*"
_EVENTS = r"(event|action|activity|operation|trans(action)?|behaviou?r|操作)(type|code|name|类型)?"
_LABELS = r"label|target|y|(is)?(click|like|relevant|positive|borrow)(ed|d)?|isread"
_GENERIC = (
    r"(op|record|circ|txn|trx)?(typ|type|kind|code|command|art|类型)|(event|action)id|vorgang"
)
_ATTRIBUTE = r"item.*|book.*|.*(collection|location|category|shelf).*"
_PLACEHOLDER_ID = r"(?i)-1|0+|9{4,}|.*anonym.*|anon|guest|unknown|deleted|none|n/a"


def filter_rows(table: Table, options: ReadOptions, columns: Columns, kept: Array) -> Array:
    """Return a mask of the rows that meet `where`, which a column of event types requires."""
    mask = np.ones(len(table), bool)
    handled = {column for role, column in columns.items() if role != "rating"}
    for condition in (text for text in options.where if text != NO_COLUMN):
        if not (parts := re.fullmatch(r"(.+?)(!?=)(.*)", condition)):
            raise InputError(f"--read where={condition}: write COLUMN=A,B or COLUMN!=A,B.")
        handled.add(column := table.find_column(parts[1].strip(), "where"))
        cells = table.encode(column)
        requested = [value.strip().lower() for value in parts[3].split(",")]
        matches = CodedColumn(cells.codes, pc.utf8_lower(cells.values)).is_in(requested)
        if not matches.any() and not options.is_inherited("where", condition):
            examples = quote_names(cells.values[:MAX_KINDS].to_pylist())
            raise InputError(
                f"--read where={condition}: no row has that. Values include {examples}."
            )
        mask &= matches == (parts[2] == "=")
    for column in set() if NO_COLUMN in options.where else set(table.list_text_columns()) - handled:
        if len(set(table.sample.get_texts(column))) <= MAX_KINDS:
            _check_event_types(table, column, kept & mask, columns)
    return mask


def _check_event_types(table: Table, column: int, rows: Array, columns: Columns) -> None:
    codes, values = table.encode(column)
    counts = np.bincount(codes[rows], minlength=len(values)).tolist()
    kinds = Counter({v: n for v, n in zip(values.to_pylist(), counts, strict=True) if v and n})
    name = fold_name(table.names[column])
    if not 1 < len(kinds) <= MAX_KINDS or find_roles([name]) - {"rating"}:
        return
    loans = [kind for kind in kinds if re.fullmatch(_LOAN, fold_name(kind))]
    others = [kind for kind in kinds if not re.fullmatch(f"{_LOAN}|{_RENEWAL}", fold_name(kind))]
    # A loan's status becomes `returned`, and it is still a loan.
    events = _OTHER if re.search("stat[eu]|状态", name) else f"{_RETURN}|{_OTHER}"
    positive = [kind for kind in kinds if re.fullmatch(r"(?i)1(\.0+)?|true|yes", kind)]
    negative = [kind for kind in kinds if re.fullmatch(r"(?i)(0|-1)(\.0+)?|false|no", kind)]
    if inverse := re.fullmatch("is(hold|reservation|return)", name):
        positive, negative = negative, positive
    labelled = inverse or column == columns["rating"] or re.fullmatch(_LABELS, name)
    labels = labelled and len(positive + negative) == len(kinds) > len(positive) > 0
    users, items, cells = (
        table.get_texts(c, slice(5000)) for c in (columns["user"], columns["item"], column)
    )
    by_item = _compute_cardinality(cells, items)
    named = bool(others and re.fullmatch(_EVENTS, name))
    if others and re.fullmatch(_GENERIC, name):
        # The type of a book or of a reader stays the same, and that of an event does not.
        coded = max(map(len, kinds)) <= 3 and 5 * len(kinds) <= kinds.total()
        varies = coded and min(by_item, _compute_cardinality(cells, users)) > 1.1
        named = varies or _compute_cardinality(cells, users, items) > 1.1
    mixed = loans and any(re.fullmatch(events, fold_name(kind)) for kind in others)
    of_items = re.fullmatch(_ATTRIBUTE, name) and by_item == 1 and len(set(items)) < len(items) / 2
    if labels or named or (mixed and not of_items):
        shown = ", ".join(f"{kind[:40]!r} ({count:,})" for kind, count in kinds.most_common())
        advice = table.format_choices(
            "where", [column], "=" + ",".join(loans or positive or ["VALUE,VALUE"])
        )
        raise InputError(
            f"the column {table.names[column]!r} holds kinds of event: {shown}. Say which "
            f"count, as in {advice}, or --read where=none if all do."
        )


def _compute_cardinality(cells: list[str], *ids: list[str]) -> float:
    """Return the mean number of distinct `cells` for each combination of `ids`."""
    return len(set(zip(cells, *ids, strict=True))) / len(set(zip(*ids, strict=True)))


def check_placeholder_users(users: CodedColumn, kept: Array, options: ReadOptions) -> None:
    """Raise `InputError` if a very large account may pool deleted or anonymised readers' loans."""
    counts = np.bincount(users.codes[kept])
    ranked = np.argsort(-counts)[: np.count_nonzero(counts)]
    if len(ranked) < 5:
        return
    baseline, total = counts[ranked[3 + len(ranked) // 100]], counts.sum()
    kept_ids = set(options.get_kept_ids())
    large = {}
    for id_, count in zip(users.values.take(ranked[:10]).to_pylist(), counts[ranked], strict=False):
        is_flagged = re.fullmatch(_PLACEHOLDER_ID, id_) or count > total / 5
        limit = 3 * baseline if is_flagged else max(10 * baseline, total / 20)
        if count > max(20, limit) and kept_ids.isdisjoint([id_, ALL_IDS]):
            large[id_] = count
    if large:
        ids = shlex.quote(",".join(large))
        raise InputError(
            f"{sum(large.values()) / total:.0%} of the rows belong to "
            f"{quote_names(large, ' and ')}, which may stand for anonymised readers. "
            f"Say --read leave_out={ids}, with any other accounts to leave out, "
            f"or --read keep={ids} for a real reader."
        )


def check_leading_zeros(ids: CodedColumn, name: str, options: ReadOptions) -> None:
    """Raise `InputError` if many ids occur both with and without their leading zeros.

    Args:
        ids: The values of a column of users or items.
        name: That column's name.
        options: With `keep=all`, the two spellings are different ids.
    """
    padded = ids.values.filter(pc.match_substring_regex(ids.values, r"^0+[1-9]\d*$"))
    pairs = padded.filter(pc.is_in(pc.ascii_ltrim(padded, "0"), ids.values))
    if len(pairs) >= max(3, len(padded) / 50) and ALL_IDS not in options.keep:
        example = pairs[0].as_py()
        raise InputError(
            f"{len(pairs):,} ids in the column {name!r} also occur without leading zeros, such as "
            f"{example!r} and {example.lstrip('0')!r}. Export it again with ids as text, or say "
            "--read keep=all if they differ."
        )


def check_grouped_ids(table: Table, column: int, ids: Array, empty: Array, of_users: bool) -> None:
    """Raise `InputError` if `ids` seem to be printed only on the first row of each group."""
    named = ids[~empty]
    if empty.sum() >= max(5, len(empty) / 5) and not empty[0]:
        repeats = (ids[1:] == ids[:-1]) & ~empty[1:]
        if not repeats.any() and (of_users or len(np.unique(named)) > 0.9 * len(named)):
            raise InputError(
                f"{empty.sum():,} rows are empty in the column {table.names[column]!r}. Say "
                f"{table.format_choices('fill_down', [column])} if each belongs to the row above, "
                "as in a grouped report, or --read fill_down=none to leave them out."
            )
