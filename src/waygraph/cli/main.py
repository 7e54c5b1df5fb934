"""The `waygraph` command. Nothing heavy is imported until a command runs."""

import errno
import io
import sys
from typing import Annotated

import typer

import waygraph
from waygraph.cli import analyze, compare, datasets, db, demo, generate, load, study
from waygraph.cli.options import example
from waygraph.cli.output import printable, say

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, epilog=example("demo")
)
for commands in (demo.app, datasets.app, generate.app, compare.app):
    app.add_typer(commands)
for name, commands in {
    "db": db.app,
    "load": load.app,
    "group": datasets.groups,
    "analyze": analyze.app,
    "study": study.app,
}.items():
    app.add_typer(commands, name=name)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"waygraph {version('waygraph')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Does this synthetic mobility move like real people, and for whom does it fail?"""


def main() -> None:
    """Run a command. A fault that the user can mend ends it with one message and status 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="waygraph")
    except (waygraph.WaygraphError, OSError) as error:
        full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        sys.exit(f"Error: {printable(str(error))}{'. Free some space, and run the command again.' * full}")
    except MemoryError:
        sys.exit("Error: waygraph ran out of memory. Take fewer files or a smaller selection at a time.")
