"""Editions and copies of a work count as one; volumes and namesakes do not."""

import json

import numpy as np
import pandas as pd
import pytest
from custom_models import Table
from hypothesis import given
from hypothesis import strategies as st

import recsweep
from recsweep import Histories
from recsweep.core.histories import NO_ITEM
from recsweep.serving.contents.editions import Works
from recsweep.serving.contents.items import Items
from recsweep.serving.ranking.deduplication import select_distinct_items
from recsweep.serving.ranking.threshold import Threshold

pytestmark = pytest.mark.filterwarnings("ignore:Too few items", "ignore:The model found too few")


def find_works(rows, names="title|Author|Publisher|ISBN"):
    names = names.split("|")
    cells = [(row.split("|") + [""] * len(names))[: len(names)] for row in rows]
    columns = dict(zip(names, zip(*cells, strict=True), strict=True))
    return Items.from_columns(
        list(map(str, range(len(rows)))), columns, np.ones(len(rows))
    ).works.numbers


@pytest.mark.parametrize(
    "rows",
    [
        ["L'étranger /|Camus, Albert, 1913-1960", "L\u2019ETRANGER : roman|Albert Camus"],
        ["Été|Zoé, A.", "E\u0301te\u0301.|Zoe\u0301, Anne 19..-....\u200f", "Ete / par Zoé|Zoe"],
        ["Œuvres|Colette, 1873-1954", "Oeuvres|Colette"],
        ["The Hobbit|J.R.R. Tolkien, Alan Lee", "Hobbit, The [large print]|Tolkien, John R. R."],
        ["Pride & prejudice|Austen Jane", "Pride and Prejudice (2nd ed.)|Austen, J."],
        ["Droit|Wyler, Rémy avocat 1960-....", "Droit|Wyler, Rémy; Heinzer, Boris"],
        [
            "老人与海|[美] 海明威 著",
            "《老人与海》(第2版)|欧内斯特·海明威著; 余光中译",
            "老人与海 /|海明威",
        ],
        ["Dune", "DUNE /", "Dune|Herbert, Frank"],
        ["Japon||Michelin", "Japon /||Éditions Michelin"],
        ["Tables de calcul pour le lycée||Alpha", "Tables de calcul pour le lycée|Roy, P.|Beta"],
        ["Poems|Editor, An||978-0-306-40615-7", "Poems|Poet, A.||0306406152"],
        ["90 000 words", "90,000 words", "90000 words"],
        ["Beowulf|Anonymous", "Beowulf|[Unknown]"],
    ],
)
def test_these_are_one_work(rows):
    assert set(find_works(rows)) == {0}


@pytest.mark.parametrize(
    "rows",
    [
        [
            "Poems|Brontë, Emily",
            "Poems|Charlotte Brontë",
            "Poems|Emily Dickinson",
            "Poems",
            "Poems",
        ],
        ["Selected poems|Sylvia Plath, Ted Hughes", "Selected poems|Langston Hughes"],
        [
            "Naruto. 1|Kishimoto",
            "Naruto. 2|Kishimoto",
            "Naruto 1-2|Kishimoto",
            "Naruto 12|Kishimoto",
        ],
        ["Fate / Zero|Nasu", "Fate / Apocrypha|Nasu", "Fate|Nasu", "Fate : the end|Nasu"],
        ["Saga (Saga, #1)|Vaughan", "Saga (Saga, #2)|Vaughan", "Saga I|Vaughan", "Saga II|Vaughan"],
        ["Learn C|Shaw", "Learn C++|Shaw", "Learn C#|Shaw"],
        ["三体|刘慈欣", "三体Ⅱ|刘慈欣", "三体(上)|刘慈欣", "三体(下)|刘慈欣"],
        ["家|巴金著", "家|林海著", "诗选", "诗选"],
        ["かき|Sato", "かぎ|Sato", "कल|Rao", "काल|Rao"],
        ["Japon||Michelin", "Japon||Lonely Planet", "Japon|Bornoff, N.|National Geographic"],
        ["Rome|Gilbert, Sari", "Rome|Garwood, Duncan", "Rome"],
        ["", "", "?|Someone", "?|Someone", "[Untitled]", "[Untitled]"],
    ],
)
def test_these_are_different_works(rows):
    assert find_works(rows).tolist() == list(range(len(rows)))


def test_other_columns_tell_volumes_apart():
    rows = ["Akira|Otomo|v. 1", "Akira|Otomo|01", "Akira|Otomo|2.0", "Akira|Otomo|2", "Akira|Otomo"]
    assert find_works(rows, "title|Author|Volume").tolist() == [0, 0, 2, 2, 4]
    rows = ["Akira|O|Akira ; 1", "Akira|O|Akira ; 2", "Kim|K|Folio ; 7", "Kim|K|Penguin ; 9"]
    assert find_works(rows, "title|Author|Series").tolist() == [0, 1, 2, 2]
    rows = ["Saga|V|The start", "Saga|V|The end", "Saga : the end|V", "Saga|V|a novel", "Saga|V"]
    assert find_works(rows, "title|Author|Subtitle").tolist() == [0, 1, 1, 3, 3]


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("Call number", "BD ROE v.1|BD ROE v.2|BD ROE v.10|BD ROE"),
        ("Call number", "PR6 .R64 1990 vol. 1 c.2|PR6 .R64 1990 vol. 2 c.2|PR6 .R64 1991 pt.3"),
        ("Cote", "BD ROE T1|BD ROE T2|BD ROE t. 3|BD ROE tome IV"),
        ("Signatur", "Roe Bd. 1|Roe Bd. 2|Roe Teil 3"),
        ("Shelfmark", "741.5 ROE/1|741.5 ROE/2|741.5 ROE 03|741.5 ROE (4)|741.5 ROE"),
        ("Call no.", "F ROE I|F ROE II|F ROE #3"),
        ("Call #", "R 030 ENC A-K|R 030 ENC L-Z"),
        ("索书号", "I247.5/12:1|I247.5/12:2|I247.5/12/3"),
        ("ISBN", "9780000000011 (v. 1)|9780000000028 (v. 2)"),
        ("Edition", "2nd ed., vol. 1|2nd ed., vol. 2"),
        ("Description", "v.1|v.2"),
        ("Series", "Roe's tales ; 1|Roe's tales ; 2"),
        ("Teil", "1|2"),
    ],
)
def test_a_volume_mark_keeps_volumes_distinct(column, cells):
    rows = [f"Sea Saga;;Roe, Ann;;{cell}".replace(";;", "|") for cell in cells.split("|")]
    assert find_works(rows, f"title|Author|{column}").tolist() == list(range(len(rows)))


@pytest.mark.parametrize(
    "cells",
    [
        "F AUS|F AUS c.2|F AUS copy 3|F AUS Ex. 4|LP AUS|",
        "PR4034 .E5 1996|PR4034 .E53 2003b|PR4034 .T45",
        "823.7|823.8|823.7 AUS|823.7 AUS 2nd ed.|823.7 AUS 3rd ed.",
        "823.7 A93|823.7 A94",
        "A 10231|A 10232",
        "I561.4/12|I561.4/345|I561.4/12=2",
        "BD ROE v.2|BD ROE v.2 c.2|J ROE vol. 02|ROE tome II",
    ],
)
def test_call_numbers_of_copies_and_editions_do_not_part_them(cells):
    rows = [f"Emma|Austen|{cell}" for cell in cells.split("|")]
    assert set(find_works(rows, "title|Author|Call number")) == {0}


def test_a_number_that_the_title_or_the_isbn_explains_parts_nothing():
    names = "title|Author|Call number|ISBN"
    assert set(find_works(["Akira 2|O|M OTO v.2", "Akira 2|O"], names)) == {0}
    assert set(find_works([f"Emma|A|F AUS {copy}|0306406152" for copy in (1, 2)], names)) == {0}


@given(st.integers(0, 10**6), st.integers(1, 6))
def test_a_list_is_the_best_edition_of_each_of_the_best_works(seed, k):
    rng, n = np.random.default_rng(seed), 40
    table = rng.permutation(n * n).reshape(n, n) + 1
    labels = rng.choice(8, n, p=[0.65, *[0.05] * 7])
    grouped = Works((labels[:, None] == labels).argmax(1))
    threshold = Threshold(
        Items.from_columns(list(map(str, range(n))), {}, np.ones(n)), np.ones(n), False
    )
    rows = [[item] for item in rng.integers(0, n, 5)]
    inputs = Histories.from_lists(rows, n)
    had = grouped.expand_editions(inputs)
    top = select_distinct_items(
        Table(table), threshold, inputs, had, threshold.pool, k, grouped, popular=True
    )
    for (own,), found in zip(rows, top.items.tolist(), strict=True):
        best = {}
        for item in np.argsort(-table[own]):
            best.setdefault(labels[item], item)
        del best[labels[own]]
        assert found == [*best.values(), *[NO_ITEM] * k][:k]


@pytest.mark.parametrize("name", ["item-knn", "popularity"])
@pytest.mark.parametrize("least", [1, 3])
def test_nobody_is_offered_a_work_twice_and_lists_stay_full(name, least, board, tmp_path):
    work = {item: f"Work {int(item) % 4} {int(item) // 8}" for item in board.item_ids}
    books = pd.DataFrame({"item": work.keys(), "title": work.values()})
    saved = recsweep.fit(name, board, out=tmp_path / "m", items=books, min_readers=least)
    assert "56 items are editions or copies of 28 works" in " ".join(saved.about.notes)

    def count_new_titles(**options):
        lists = saved.recommend_all(**options).groupby("user").title.agg(list)
        had = {user: {work[item] for item in saved.history(user)} for user in saved.users}
        return {len(set(titles) - had[user]) for user, titles in lists.items()}

    assert count_new_titles() == {10}
    assert min(count_new_titles(all_editions=True)) < 10
    assert work["000"] not in set(saved.similar("000", k=50).title)
    first = saved.recommend("reader-000").iloc[0]
    saved.feedback("reader-000", disliked=first["item"])
    assert first.title not in set(saved.recommend("reader-000", k=50).title)


def test_the_works_of_a_format_1_directory_are_found_when_it_is_loaded():
    about = {"ids": list("abc"), "columns": {"title": ["Emma /", None, "EMMA"]}}
    items = Items.from_parts({"items": json.dumps(about), "items/readers": np.ones(3)})
    assert items.works.numbers.tolist() == [0, 1, 0] and not items.public.any()
