"""The `recommend` command."""

from functools import partial
from typing import Annotated

import typer

from recsweep.cli import lists
from recsweep.cli.options import AsJson, Directory, split_commas
from recsweep.core.errors import InputError


def recommend(
    directory: Directory,
    user: Annotated[str | None, typer.Option(metavar="ID", help="A known user.")] = None,
    history: Annotated[
        list[str] | None, typer.Option(metavar="ID,ID", help="A newcomer's items, oldest first.")
    ] = None,
    everyone: Annotated[bool, typer.Option("--all", help="A list for every user.")] = False,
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
    """List items for a user, for a new user's history, or for all users."""
    params = dict(locals())
    if (user is not None) + bool(history) + everyone != 1:
        raise InputError("Give one of --user ID, --history ID,ID and --all.")
    from recsweep.serving.ids import parse_id, parse_ids
    from recsweep.serving.saved import ModelService

    saved = ModelService(directory)
    if history:
        build = partial(saved.list_for_history, parse_ids(split_commas(history, saved.item_ids)))
    else:
        build = partial(saved.list_for_users, None if everyone else [parse_id(user)])
    lists.output_lists(saved, build, params, private=True)
