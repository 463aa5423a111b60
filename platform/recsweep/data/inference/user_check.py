"""Checks on a log's users before a model is saved, whose lists other people will see."""

import re
import shlex
from collections import Counter

import numpy as np

from recsweep.core.errors import InputError
from recsweep.core.histories import Array
from recsweep.data.formats.cells import CodedColumn
from recsweep.data.formats.table import Table, quote_names
from recsweep.data.inference.names import fold_name
from recsweep.data.interactions import Interactions
from recsweep.data.options import ALL_IDS, parse_read_options

MAX_LISTED_ACCOUNTS = 40
_SERVICE_WORD = (
    r"anonym\w*|anon|guest|unknown|deleted|dummy|admin|internal|repairs?|mending|bindery|damaged"
    r"|missing|withdrawn|discard(ed)?|display|storage|cataloging|cataloguing|(in)?transit"
    r"|inter-?library|ill|fernleihe|buchbinder(ei)?|reparatur|r[eé]paration|reliure|an[oó]nimo"
    r"|匿名|馆际互借"
)
_SERVICE_ID = rf"{_SERVICE_WORD}|test|staff|lost|system|library|branch|na|null|none|nil|undefined"
_USER_LABEL = r"(user|patron|borrower|reader|account)(name|type|category|group)?|(sur|last)name"


def check_user_ids(data: Interactions) -> None:
    """Raise `InputError` unless the users of `data` can be taken for individual readers."""
    if not data.reading or data.reading.get("known_layout"):
        return
    if data.reading.get("by_position") and not _is_confirmed_by_catalogue(data):
        if data.reading["kind"] == "sequences":
            raise InputError(
                f"{data.name} does not say whose ids start its lines, and a wrong guess would list "
                f"users as items. Say --read layout=sequences if {data.user_ids[0]!r} is a user."
            )
        user, item = data.column("user"), data.column("item")
        raise InputError(
            f"{data.name} has no header, so its user column is unknown, and a wrong guess would "
            f"list users as items. Say --read user={user} --read item={item} if "
            f"{data.user_ids[0]!r} is a user, or --read user={item} --read item={user} if "
            f"{data.item_ids[0]!r} is."
        )
    options = data.read_options
    kept_ids = set(parse_read_options({"keep": options.get("keep", ())}).get_kept_ids())
    if ALL_IDS in kept_ids:
        return
    user_ids = data.user_ids.tolist()
    flagged_ids = _find_unusual_ids(user_ids) | set(data.reading.get("service_accounts", ()))
    if accounts := [id_ for id_ in user_ids if id_ in flagged_ids and id_ not in kept_ids]:
        ids = shlex.quote(",".join(accounts)) if len(accounts) <= MAX_LISTED_ACCOUNTS else "FILE"
        raise InputError(
            f"{data.name}: {len(accounts):,} of the users may be service accounts, which would "
            f"count toward min_readers: {quote_names(accounts)}. Say --read leave_out={ids}, with "
            "any "
            f"other accounts to leave out, or --read keep={ALL_IDS if ids == 'FILE' else ids} "
            "for real readers."
        )


def find_labelled_accounts(table: Table, columns: list[int], users: CodedColumn) -> list[str]:
    """Return the users whose name or category marks them as a service account.

    Args:
        table: The log.
        columns: Its unused columns.
        users: The user of each row.
    """
    labelled: Array = np.zeros(len(table), bool)
    for column in columns:
        if re.fullmatch(_USER_LABEL, fold_name(table.names[column])):
            labelled |= table.encode(column).matches(rf"(?i)(^|\PL)({_SERVICE_WORD})(\PL|$)")
    return list(users.values.take(np.unique(users.codes[labelled])).to_pylist())


def _is_confirmed_by_catalogue(data: Interactions) -> bool:
    """Return whether the catalogue lists most of the items and few of the users."""
    if data.catalogue is None:
        return False
    listed_ids = {
        id_
        for id_, has_row in zip(data.catalogue.ids, data.catalogue.has_row, strict=True)
        if has_row
    }
    user_share, item_share = (
        len(listed_ids.intersection(ids)) / len(ids) for ids in (data.user_ids, data.item_ids)
    )
    return item_share > 0.5 and user_share < 0.1


def _find_unusual_ids(ids: list[str]) -> set[str]:
    """Return the ids that are service words, sentinel numbers, or words among numbered ids."""
    shapes = [re.sub(r"\d+", "0", id_) for id_ in ids]
    counts = Counter(shapes)
    common = {s for s, count in counts.items() if "0" in s and count >= max(3, len(ids) / 20)}
    is_numbered = sum(counts[shape] for shape in common) >= 0.7 * len(ids)
    unusual_shapes = set()
    for shape in counts:
        words = re.findall(r"[^\W\d_]+", shape.lower())
        is_rare = is_numbered and shape not in common
        is_word = "0" not in shape or shape == "-0" or any(len(word) > 2 for word in words)
        # Random ids such as `A2ILL7K9` hold short words by chance.
        is_service = shape.count("0") < 2 and words and re.fullmatch(_SERVICE_ID, words[0])
        if (is_rare and is_word) or (is_service and counts[shape] < max(2, len(ids) / 2)):
            unusual_shapes.add(shape)
    unusual = {id_ for id_, shape in zip(ids, shapes, strict=True) if shape in unusual_shapes}
    # In a dense range of numbers, 0 and 9999 are ordinary ids.
    hundreds = Counter(id_.zfill(3)[:-2] for id_ in ids)
    sentinels = (id_ for id_ in ids if re.fullmatch(r"0+|9{4,}", id_))
    return unusual | {id_ for id_ in sentinels if hundreds[id_.zfill(3)[:-2]] == 1}
