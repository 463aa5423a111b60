"""The `feedback` and `erase` commands."""

import shlex
import sys
from typing import Annotated

import typer

from recsweep.cli.options import Directory, split_commas
from recsweep.words import format_count


def feedback(
    directory: Directory,
    user: Annotated[str, typer.Option(metavar="ID", help="A known user, or a new one.")],
    liked: Annotated[
        list[str] | None, typer.Option(metavar="ID,ID", help="The items that they liked.")
    ] = None,
    disliked: Annotated[
        list[str] | None, typer.Option(metavar="ID,ID", help="Items never to list for them again.")
    ] = None,
) -> None:
    """Record the items that a user liked or disliked."""
    from recsweep.serving.explanations.messages import describe_skipped
    from recsweep.serving.ids import parse_id, parse_ids
    from recsweep.serving.saved import ModelService
    from recsweep.words import format_list

    saved = ModelService(directory)
    likes, dislikes = (
        parse_ids(split_commas(ids or [], saved.item_ids)) for ids in (liked, disliked)
    )
    receipt = saved.record_feedback(parse_id(user), likes, dislikes)
    if receipt.unknown:
        print(describe_skipped(receipt.unknown), file=sys.stderr)
    owner = f"{'new user' if receipt.new_user else 'user'} {receipt.user!r}"
    if receipt.disliked:
        print(f"Recorded {format_count(len(receipt.disliked), 'disliked item')} for {owner}.")
    if likes:
        print(f"Added {format_count(len(receipt.added), 'item')} to the history of {owner}.")
    if receipt.already_had:
        print(f"It held {format_list(receipt.already_had)} already.")


def erase(
    directory: Directory,
    user: Annotated[list[str], typer.Option(metavar="ID", help="Whom to erase; may be repeated.")],
    allow_unknown: Annotated[
        bool, typer.Option("--allow-unknown", help="Also record ids that the model has not seen.")
    ] = False,
) -> None:
    """Remove a user from a saved model, and from every later fit into its directory."""
    from recsweep.serving.ids import parse_ids
    from recsweep.serving.saved import ModelService

    users = set(parse_ids(user))
    for notice in ModelService(directory).erase(users, allow_unknown=allow_unknown):
        print(notice, file=sys.stderr)
    print(f"Erased {format_count(len(users), 'user')} from the histories, groups and feedback.")
    print("They no longer count towards min_readers. Fit again to take them out of the weights,")
    command = shlex.join(["recsweep", "fit", "--out", str(directory)])
    print(f"and before you publish lists of similar items again: {command}")
