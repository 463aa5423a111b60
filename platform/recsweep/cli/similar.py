"""The `similar` command."""

from functools import partial
from typing import Annotated

import typer

from recsweep.cli import lists
from recsweep.cli.options import AsJson, Directory
from recsweep.core.errors import InputError


def similar(
    directory: Directory,
    item: Annotated[str | None, typer.Option(metavar="ID", help="An item.")] = None,
    everyone: Annotated[bool, typer.Option("--all", help="A list for every item.")] = False,
    k: lists.Length = 10,
    explain: lists.Explain = False,
    scores: lists.Scores = False,
    where: lists.Where = None,
    available: lists.Available = None,
    exclude: lists.Exclude = None,
    reasons_where: lists.ReasonsWhere = None,
    reasons_exclude: lists.ReasonsExclude = None,
    all_editions: lists.AllEditions = False,
    no_popular: lists.NoPopular = False,
    min_readers: lists.MinReaders = None,
    columns: lists.Columns = None,
    out: lists.Out = None,
    as_json: AsJson = False,
) -> None:
    """List the items that go with one item, or with each item of the catalogue."""
    params = dict(locals())
    if (item is not None) == everyone:
        raise InputError("Give either --item ID or --all.")
    from recsweep.algos.privacy.min_readers import DEFAULT_MIN_READERS
    from recsweep.serving.ids import parse_id
    from recsweep.serving.saved import ModelService

    saved = ModelService(directory)
    build = partial(saved.list_similar, None if everyone else parse_id(item))
    # The file describes no user, so it is private only with `scores` or a low `min_readers`.
    threshold = (
        saved.store.read_manifest().about.min_readers if min_readers is None else min_readers
    )
    lists.output_lists(saved, build, params, private=scores or threshold < DEFAULT_MIN_READERS)
