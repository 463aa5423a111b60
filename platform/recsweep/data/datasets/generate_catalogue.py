"""A synthetic catalogue for a generated log.

Like a real one, it is a noisy signal of each book's subject and independent of its popularity.
"""

import numpy as np
import pyarrow as pa

from recsweep.core.histories import Array
from recsweep.core.items import LIST_SEPARATOR
from recsweep.core.seeding import make_rng
from recsweep.data.formats.table import Table

SHARE_NEVER_BORROWED = 0.15
SHARE_WITHOUT_SUBJECTS = 0.1
SHARE_MISLABELLED = 0.15
"""Their first heading is another than the subject for which readers borrow them."""
SHARE_WITH_SECOND_HEADING = 0.5
SHARE_TITLED_BY_TOPIC = 0.3
SHARE_RANDOM_AUTHOR = 0.2
"""Their author usually writes on another subject."""
SHARE_WITHOUT_AUTHOR = 0.05
BOOKS_PER_AUTHOR = 3
SHARE_EDITIONS = 0.03
SHARE_LATER_VOLUMES = 0.05


def _split_words(text: str) -> Array:
    return np.array(text.split(), object)


TOPICS = _split_words(
    "Dragons Detectives Planets Horses Pirates Robots Football Dinosaurs Ghosts Oceans Castles "
    "Gardens Spies Volcanoes Music Cooking Wizards Trains Birds Painting Mountains Insects Kings "
    "Inventors Deserts Dogs Islands Theatre Numbers Forests Ships Medicine Cities Weather Chess "
    "Rivers Aircraft Dance Myths Farms"
)
FORMS = _split_words(
    "Fiction History Science Comics Poetry Biography Handbooks Humour Travel Essays"
)
AUDIENCES = _split_words("children teens adults")
ADJECTIVES = _split_words(
    "Silent Hidden Last Golden Broken Little Distant Wild Secret Bright Lost Frozen Curious Long "
    "Crooked Hollow Restless Silver Narrow Brave Quiet Burning Second Endless Painted Sleeping "
    "Stolen Northern Empty Clever Bitter Gentle Scarlet Unlikely Patient Borrowed Early Strange"
)
NOUNS = _split_words(
    "Harbour Lantern Winter Promise Road Letter Bridge Summer Door Shadow Orchard Map Tower Voyage "
    "Mirror Morning Key Valley Storm Song Window Meadow Clock Feather Market Secret Ladder Shore "
    "Riddle Candle Path Well Crown Echo Compass Attic Thread Bell Harvest Stone Gate Journey Tide"
)
FIRST_NAMES = _split_words(
    "Ada Ben Carla Dev Elena Farid Greta Hugo Ines Jonas Kira Luis Mei Nils Olga Pavel Rosa Sami "
    "Tara Umar Vera Wen Yara Zoran Amara Boris Chloe Diego Esme Felix Hana Ivan Leila Marco Nora"
)
INITIALS = _split_words("A. B. C. D. E. F. G. H. J. K. L. M. N. P. R. S. T. V. W.")
NAME_STARTS = _split_words(
    "Ash Black Brad Brook Cald Craw Dun Els Fair Fern Gold Green Hal Hart Haw Kings Lang Lock Mar "
    "Mill North Oak Pem Rad Red Sand Shel Stan Thorn Wake West Whit Win Wood"
)
NAME_ENDS = _split_words(
    "bury by combe dale den field ford gate ham hurst ley more ridge ton well wick"
)


def generate_catalogue(subjects: Array) -> Table:
    """Return a row for each book, given its subject, and for some more that nobody borrowed."""
    rng = make_rng(0, "library catalogue")
    never_borrowed = rng.choice(subjects, round(SHARE_NEVER_BORROWED * len(subjects)))
    subjects = np.concatenate([subjects, never_borrowed])
    count = len(subjects)
    # Books are grouped by subject, so that editions and volumes are adjacent.
    order = np.lexsort((rng.random(count), subjects))
    groups = subjects[order]

    def draw_mask(share: float) -> Array:
        return rng.random(count) < share

    kind = np.where(np.diff(groups, prepend=-1) == 0, rng.random(count), 1)
    edition = kind < SHARE_EDITIONS
    later_volume = ~edition & (kind < SHARE_EDITIONS + SHARE_LATER_VOLUMES)
    first = np.maximum.accumulate(np.where(edition | later_volume, 0, np.arange(count)))
    volumes = np.cumsum(later_volume)
    in_series = np.isin(first, first[later_volume])
    numbering = np.where(in_series, ", volume " + _stringify(1 + volumes - volumes[first]), "")

    labelled = np.where(draw_mask(SHARE_MISLABELLED), rng.permutation(groups), groups)
    others = rng.permutation(groups)
    second = draw_mask(SHARE_WITH_SECOND_HEADING) & (others != labelled)
    headings = _make_headings(labelled) + np.where(
        second, LIST_SEPARATOR + _make_headings(others), ""
    )
    audiences = np.where(draw_mask(SHARE_MISLABELLED), rng.permutation(groups), groups) % len(
        AUDIENCES
    )
    columns = {
        "title": _generate_titles(groups, rng)[first] + numbering,
        "author": np.where(draw_mask(SHARE_WITHOUT_AUTHOR), "", _generate_authors(groups, rng))[
            first
        ],
        "subjects": np.where(draw_mask(SHARE_WITHOUT_SUBJECTS), "", headings)[first],
        "audience": AUDIENCES[audiences][first],
        "year": _stringify(2022 - rng.geometric(1 / 12, count).clip(max=70)),
    }
    inverse = np.argsort(order)
    cells = [_stringify(np.arange(1, count + 1)), *(array[inverse] for array in columns.values())]
    arrays = [pa.chunked_array([array.tolist()], pa.string()) for array in cells]
    return Table(["item", *columns], arrays, True, range(1, count + 1), {"kind": "generated"})


def _stringify(numbers: Array) -> Array:
    return numbers.astype(str).astype(object)


def _make_headings(subjects: Array) -> Array:
    forms, topics = np.divmod(subjects, len(TOPICS))
    headings: Array = TOPICS[topics] + " -- " + FORMS[forms % len(FORMS)]
    return headings


def _generate_titles(groups: Array, rng: np.random.Generator) -> Array:
    adjectives, (nouns, others) = (
        rng.choice(ADJECTIVES, len(groups)),
        rng.choice(NOUNS, (2, len(groups))),
    )
    plain, style = "The " + adjectives + " " + nouns, rng.random(len(groups))
    titles: Array = np.where(style > 0.6, plain + " and the " + others, plain)
    topical = style < SHARE_TITLED_BY_TOPIC
    titles[topical] = (TOPICS[groups % len(TOPICS)] + " of the " + adjectives + " " + nouns)[
        topical
    ]
    return titles


def _generate_authors(groups: Array, rng: np.random.Generator) -> Array:
    """Return each book's author. Each subject has its own, with skewed numbers of books."""
    count, sizes = len(groups), np.bincount(groups)
    usual = np.where(rng.random(count) < SHARE_RANDOM_AUTHOR, rng.permutation(groups), groups)
    writers = -(-sizes // BOOKS_PER_AUTHOR)
    authors = (writers.cumsum() - writers)[usual] + (
        rng.random(count) ** 2 * writers[usual]
    ).astype(int)
    given, initial, start, end = (
        rng.choice(words, writers.sum())
        for words in (FIRST_NAMES, INITIALS, NAME_STARTS, NAME_ENDS)
    )
    names: Array = (given + " " + initial + " " + start + end)[authors]
    return names
