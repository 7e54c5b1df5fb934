"""`waygraph load gps`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import waygraph
from waygraph.cli.options import Json, Name, Replace, Scheduler, Synthetic, example, pairs
from waygraph.cli.views import present_dataset

app = typer.Typer()


@app.command(
    epilog=example(
        "load gps taxis train.csv --network porto", "load gps rides *.gpx --network porto --mode bicycle"
    )
)
def gps(
    name: Name,
    files: Annotated[
        list[Path],
        typer.Argument(help="CSV, Parquet, GPX, GeoLife .plt or NetMob 2025; folders and zips too."),
    ],
    network: Annotated[str, typer.Option(help="The stored network to match to.", show_default=False)],
    mode: Annotated[
        str | None, typer.Option(help="car, bicycle, walk or bus.", show_default="as the file states, or car")
    ] = None,
    crs: Annotated[
        str | None, typer.Option(help="The coordinate system, such as EPSG:3857.", show_default="degrees")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD=HEADER", help="Name the column of lon, lat, time, id, person...; repeatable."
        ),
    ] = None,
    tz: Annotated[
        str | None, typer.Option(help="The local time zone, such as Europe/Lisbon.", show_default="UTC")
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, typer.Option(help="For files that do not show if the day comes first.")
    ] = None,
    stop_minutes: Annotated[
        float, typer.Option(help="A stop or gap this long ends a trip; 0 never cuts.")
    ] = 5,
    synthetic: Synthetic = False,
    replace: Replace = False,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Match GPS traces to a network and load them as paths."""
    with waygraph.connect() as store:
        shown = waygraph.load_gps(
            store,
            name,
            files,
            network=network,
            mode=mode,
            crs=crs,
            columns=pairs(column, "--column"),
            tz=tz,
            date_order=date_order,
            stop_minutes=stop_minutes,
            synthetic=synthetic,
            replace=replace,
            scheduler=scheduler,
        )
    present_dataset(shown, as_json=as_json)
