"""Arguments and options that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

import waygraph

Name = Annotated[str, typer.Argument(help="The data set's name.", show_default=False)]
Selections = Annotated[
    list[str], typer.Argument(metavar="SELECTION...", help="NAME or NAME:GROUP.", show_default=False)
]
Selection = Annotated[str, typer.Argument(help="NAME or NAME:GROUP.", show_default=False)]
NewName = Annotated[str, typer.Option("--as", help="The name of the new data set.", show_default=False)]
Json = Annotated[bool, typer.Option("--json", help="Print JSON on standard output.")]
Replace = Annotated[
    bool, typer.Option("--replace", help="Replace what has this name, once the new is whole.")
]
Synthetic = Annotated[bool, typer.Option("--synthetic", help="Mark the data as simulated or made up.")]
Detailed = Annotated[bool, typer.Option("--detailed", help="Keep the redundant nodes between junctions.")]
By = Annotated[str | None, typer.Option(help="Split by an attribute, such as mode, gender, year or hour.")]
Seed = Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Seed of the random numbers.")]
MaxOrder = Annotated[
    int | None, typer.Option(help="The highest order.", show_default="5, or the longest path's")
]
Order = Annotated[int, typer.Option(help="Steps in a subpath.")]
Report = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE.html",
        help="Also write a report page.",
        show_default=False,
        callback=lambda file: file and waygraph.check_report(file),
    ),
]
MinTravellers = Annotated[
    int, typer.Option(min=1, help="The report shows no place or group with fewer travellers.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Do the work on this Dask cluster.", show_default=False)
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A setting of the model.", show_default=False),
]
Top = Annotated[int, typer.Option(min=1, max=2**31, help="How many to list.")]


def group(text: str) -> typer.Typer:
    """A group of commands."""
    return typer.Typer(help=text, no_args_is_help=True)


def example(*commands: str) -> str:
    """The closing lines of a command's help."""
    return "\n\n".join(f"Example: waygraph {command}" for command in commands)


def pairs(texts: Iterable[str] | None, option: str) -> dict[str, str]:
    """Repeated `NAME=VALUE` options as a mapping."""
    parts = [text.partition("=") for text in texts or ()]
    for name, sign, _ in parts:
        if not (name and sign):
            raise typer.BadParameter(f"write {name!r} as NAME=VALUE", param_hint=option)
    return {name.strip(): value for name, _, value in parts}
