"""Which column holds what."""

import re
from typing import Any

import numpy as np

from recsweep.core.errors import InputError
from recsweep.data.formats.joining import PART_COLUMN, parse_part
from recsweep.data.formats.table import Table, quote_names
from recsweep.data.inference.names import Role, fold_name, match_columns
from recsweep.data.inference.time_column import detect_dates, find_time_column
from recsweep.data.inference.values import NUMBER
from recsweep.data.options import NO_COLUMN, ReadOptions

ROLES: tuple[Role, ...] = ("user", "item", "time", "rating")
EXTRA_ROLES = ("part", "order", "history")
MAX_RATING = 10
_SPLIT = r"(data|eval)?(split|partition)|evalset|xlabel|is(train|test)"
_PRODUCT = r"B0[0-9A-Z]{8}|\d{9}X|97[89]\d{10}"

Columns = dict[str, Any]
"""For each role, a column or None."""


def choose_columns(table: Table, options: ReadOptions) -> Columns:
    """Return each role's column. One error lists all ambiguities, so one rerun resolves them."""
    if len(table.names) < 2:
        raise InputError(
            "it has one column, and a log needs a user and an item on each row. "
            "If it has more, say what separates them with --read separator=."
        )
    chosen: Columns = {"part": table.names.index(PART_COLUMN)} if PART_COLUMN in table.names else {}
    for role in (*ROLES, *EXTRA_ROLES):
        if name := getattr(options, role):
            unused = name.casefold() == NO_COLUMN and name not in table.names
            try:
                chosen[role] = (
                    None if unused and role not in ROLES[:2] else table.find_column(name, role)
                )
            except InputError:
                # A later export may have renamed the column.
                if role in EXTRA_ROLES or not options.is_inherited(role, name):
                    raise
    taken = [column for column in chosen.values() if column is not None]
    if len(set(taken)) < len(taken):
        raise InputError("--read names one column for two purposes.")
    problems = []
    for role in (role for role in ROLES if role not in chosen):
        available = [
            column for column in table.list_text_columns() if column not in chosen.values()
        ]
        try:
            chosen[role] = (_find_by_name if table.has_header else _find_by_position)(
                table, role, available, chosen
            )
        except InputError as error:
            if not table.has_header:
                raise
            problems.append(str(error))
    if missing := [role for role in ROLES[:2] if chosen.get(role, 0) is None]:
        advice = " ".join(f"--read {role}=COLUMN" for role in missing)
        problems.append(
            f"no column is known as the {' or the '.join(missing)}. The columns are "
            f"{quote_names(table.names)}. Choose with {advice}."
        )
    if problems:
        raise InputError(" Also, ".join(problems))
    if "part" not in chosen:
        chosen["part"] = _find_part_column(table, chosen)
    return {role: chosen.get(role) for role in (*ROLES, *EXTRA_ROLES)}


def _find_part_column(table: Table, chosen: Columns) -> int | None:
    """Return the column that marks a given split, which must not be joined and split again."""
    for column in (c for c in table.list_text_columns() if c not in chosen.values()):
        sample = set(table.sample.get_texts(column))
        is_named = re.fullmatch(_SPLIT, fold_name(table.names[column]))
        if len(sample) > 4 or not (is_named or any(parse_part(text) >= 0 for text in sample)):
            continue
        values = table.encode(column).values.to_pylist()
        parts = {-1 if " " in value else parse_part(value) for value in values}
        if {0, 2} <= parts and -1 not in parts:
            return column
        if len(values) > 1 and (is_named or {0, 2} <= parts):
            raise InputError(
                f"the column {table.names[column]!r} may mark a split, but holds "
                f"{quote_names(values)}. "
                "Write train, validation or test in it, or say --read part=none to ignore it."
            )
    return None


def _find_by_name(table: Table, role: Role, available: list[int], chosen: Columns) -> int | None:
    if role == "time":
        return find_time_column(table, available)
    matches = [
        available[index] for index in match_columns([table.names[c] for c in available], role)
    ]
    if len(matches) > 1:
        raise InputError(
            f"the {role} column is ambiguous. Say {table.format_choices(role, matches)}."
        )
    if role == "item" and matches:
        others = [column for column in available if column != matches[0]]
        if runners_up := match_columns([table.names[column] for column in others], "item"):
            if not _sample_ids(table, matches[0]):
                return _find_by_name(table, role, others, chosen)
            _check_item_column(table, chosen.get("user"), matches[0], others[runners_up[0]])
    return matches[0] if matches else None


def _check_item_column(table: Table, user: int | None, best: int, other: int) -> None:
    """Raise `InputError` if the values of `best` suggest that `other` may be the item column."""
    users, best_ids, alt_ids = (_sample_ids(table, column) for column in (user, best, other))
    distinct, alt_distinct = len(set(best_ids.values())), len(set(alt_ids.values()))
    pairs, alt_pairs = (
        {(users.get(r), id_) for r, id_ in ids.items()} for ids in (best_ids, alt_ids)
    )
    if len(best_ids) < 0.9 * len(alt_ids) and len(alt_ids) - len(best_ids) > 2:
        problem = "is often empty"
    elif distinct == len(best_ids) and alt_distinct < 0.9 * len(alt_ids) and table.has_header:
        problem = "never repeats, so it may number the loans"
    elif len(pairs) == len(dict(pairs)) < len(alt_pairs) / 2:
        problem = "has one value for each user, so it may describe them"
    elif 10 < len(pairs) == distinct < len(alt_pairs) / 1.5 and len(dict(pairs)) > 5:
        problem = "has no value that two users share, so it may number their sessions"
    elif match_columns([table.names[other]], "title") and 2 * distinct < alt_distinct:
        problem = "has the same value for many titles"
    else:
        return
    raise InputError(
        f"the item column is ambiguous: {table.names[best]!r} {problem}. "
        f"Say {table.format_choices('item', [other, best])}."
    )


def _sample_ids(table: Table, column: int | None) -> dict[int, str]:
    """Return the ids in the first 5,000 rows of `column`, by row."""
    texts = [] if column is None else table.get_texts(column, slice(5000))
    return {row: text for row, text in enumerate(texts) if text not in ("", "NULL")}


def _find_by_position(
    table: Table, role: Role, available: list[int], chosen: Columns
) -> int | None:
    """Find `role` in the order user, item, and then rating or time by their values."""
    cells = {column: list(filter(None, table.sample.get_texts(column))) for column in available}
    available = [column for column in available if cells[column]]
    numeric = [c for c in available if all(re.match(NUMBER, text) for text in cells[c])]
    numbers = {c: np.array([text.replace(",", ".") for text in cells[c]], float) for c in numeric}
    ratings = [column for column in numeric if np.abs(numbers[column]).max() <= MAX_RATING]
    dated = [column for column in available if detect_dates(table.sample, column) is not None]
    if role in ROLES[:2]:
        matches = [column for column in available[:1] if column in numeric or column not in dated]
        is_clear = bool(matches) and len(available) <= 4
        products = [any(re.fullmatch(_PRODUCT, text) for text in cells[c]) for c in available[:2]]
        if role == "user" and "item" not in chosen and products == [True, False]:
            raise InputError(
                "it has no header, and its first column holds ISBNs or ASINs. Say --read user=2 "
                "--read item=1, or --read user=1 --read item=2 if those are the users."
            )
        if role == "user" and len(set(available) - set(dated) - set(ratings)) > 2:
            # The first column may number the loans.
            is_clear &= len(set(cells[available[0]])) < len(cells[available[0]])
        if is_clear and role == "item" and available[1:] and available[1] not in dated:
            _check_item_column(table, chosen["user"], available[0], available[1])
    elif role == "time":
        # MovieLens's layout: whatever follows the rating orders the rows.
        matches = dated or [
            column for column in available[1:] if ratings[:1] == [2] and column == 3
        ]
        is_clear = len(matches) == 1 or (not matches and available == ratings)
    else:
        matches, is_clear = ratings, len(ratings) <= 1
    if not is_clear:
        raise InputError(
            f"it has no header, and its {role} column is unclear. Number the columns from 1, as "
            "in --read user=1 --read item=2 --read time=3 --read rating=none, or give the "
            "header's line with --read header=."
        )
    return matches[0] if matches else None
