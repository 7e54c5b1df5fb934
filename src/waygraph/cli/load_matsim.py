"""`waygraph load matsim`."""

from pathlib import Path
from typing import Annotated

import typer

import waygraph
from waygraph.cli.options import Json, Name, Replace, example
from waygraph.cli.views import present_dataset

app = typer.Typer()

_BESIDE = "the run's, if it is beside FILE"


@app.command(
    epilog=example(
        "load matsim run output/ --crs EPSG:2154",
        "load matsim commuters plans.xml.gz --matsim-network network.xml.gz --network porto",
    )
)
def matsim(
    name: Name,
    file: Annotated[Path, typer.Argument(help="Events or plans (.xml, .gz, .zst), or an output folder.")],
    matsim_network: Annotated[
        Path | None, typer.Option(help="The network that the simulation ran on.", show_default=_BESIDE)
    ] = None,
    network: Annotated[
        str | None,
        typer.Option(help="The stored network to lay the legs on.", show_default="MATSim's, as NAME-network"),
    ] = None,
    crs: Annotated[
        str | None,
        typer.Option(
            metavar="EPSG:n", help="The MATSim network's coordinate system.", show_default="its own"
        ),
    ] = None,
    schedule: Annotated[
        Path | None, typer.Option(help="The transit schedule, to tell bus from rail.", show_default=_BESIDE)
    ] = None,
    plans: Annotated[
        Path | None, typer.Option(help="Plans, for the age and gender of events.", show_default=_BESIDE)
    ] = None,
    replace: Replace = False,
    as_json: Json = False,
) -> None:
    """Load the legs of a MATSim run as paths."""
    with waygraph.connect() as store:
        shown = waygraph.load_matsim(
            store,
            name,
            file,
            matsim_network=matsim_network,
            network=network,
            crs=crs,
            schedule=schedule,
            plans=plans,
            replace=replace,
        )
    present_dataset(shown, as_json=as_json)
