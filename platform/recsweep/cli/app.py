"""The `recsweep` command."""

import sys
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from recsweep.cli.data import data
from recsweep.cli.evaluate import evaluate
from recsweep.cli.feedback import erase, feedback
from recsweep.cli.fit import fit
from recsweep.cli.recommend import recommend
from recsweep.cli.report import report
from recsweep.cli.reproduce import reproduce
from recsweep.cli.similar import similar
from recsweep.cli.tune import tune
from recsweep.core.errors import InputError
from recsweep.runtime.garbage import reduce_full_collections


class StrictCommand(TyperCommand):
    """Refuses a repeated single-valued option, of which Typer would keep only the last value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, occurrences = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(occurrences).items():
            if count > 1 and isinstance(option, TyperOption) and not option.multiple:
                names = "/".join([*option.opts, *option.secondary_opts])
                raise InputError(f"{names} is given {count} times. Give it only once.")
        return super().parse_args(ctx, args)


app = typer.Typer(
    help="Compare, tune and use recommenders.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (tune, reproduce, data, evaluate, report, fit, recommend, similar, feedback, erase):
    app.command(cls=StrictCommand)(command)


def _print_version(requested: bool) -> None:
    if requested:
        from importlib.metadata import version

        print("recsweep", version("recsweep"))
        raise typer.Exit


@app.callback()
def _declare_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> None:
    reduce_full_collections()
    try:
        app(arguments, prog_name="recsweep")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
