"""`waygraph load`: files into the graph."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import waygraph
from waygraph.cli import load_gps, load_matsim
from waygraph.cli.options import Json, Name, Replace, Scheduler, Synthetic, example, group, pairs
from waygraph.cli.views import present_dataset

app = group("Load networks, paths, trips, GPS traces and MATSim runs.")
app.add_typer(load_gps.app)
app.add_typer(load_matsim.app)


@app.command(epilog=example("load network porto porto.osm.pbf", 'load network jc --place "Jersey City, NJ"'))
def network(
    name: Name,
    file: Annotated[Path | None, typer.Argument(help=".osm.pbf, OSM XML or OSMnx GraphML.")] = None,
    place: Annotated[str | None, typer.Option(help="Download this place from OpenStreetMap instead.")] = None,
    mode: Annotated[
        list[str] | None, typer.Option(help="Keep only car, bicycle, walk or bus; repeatable.")
    ] = None,
    synthetic: Synthetic = False,
    replace: Replace = False,
    as_json: Json = False,
) -> None:
    """Load a street network."""
    with waygraph.connect() as store:
        shown = waygraph.load_network(
            store, name, file, place=place, modes=mode, synthetic=synthetic, replace=replace
        )
    present_dataset(shown, as_json=as_json)


@app.command(
    epilog=example("load paths flights flights.ngram", "load paths taxis routes.csv --network porto")
)
def paths(
    name: Name,
    files: Annotated[list[Path], typer.Argument(help="N-gram lines, CSV or Parquet; folders and zips too.")],
    network: Annotated[str | None, typer.Option(help="The stored network that the paths lie on.")] = None,
    lines: Annotated[
        bool, typer.Option("--lines", help="Read a .csv as one path a line, with no header.")
    ] = False,
    weighted: Annotated[bool, typer.Option("--weighted", help="Each line ends in its weight.")] = False,
    weights: Annotated[
        Literal["copies", "survey"] | None,
        typer.Option(help="What a weight means.", show_default="copies if all are whole"),
    ] = None,
    synthetic: Synthetic = False,
    replace: Replace = False,
    as_json: Json = False,
) -> None:
    """Load paths given as sequences of node ids."""
    with waygraph.connect() as store:
        shown = waygraph.load_paths(
            store,
            name,
            files,
            network=network,
            lines=lines,
            weighted=weighted,
            weights=weights,
            synthetic=synthetic,
            replace=replace,
        )
    present_dataset(shown, as_json=as_json)


@app.command(
    epilog=example("load trips jc JC-*.zip --tz America/New_York", "load trips jc --citibike JC 2016-2020")
)
def trips(
    name: Name,
    files: Annotated[list[Path] | None, typer.Argument(help="An operator's files, folders or zips.")] = None,
    tz: Annotated[str | None, typer.Option(help="The zone of the files' times, such as Europe/Oslo.")] = None,
    stations: Annotated[
        Path | None, typer.Option(help="A station table or GBFS station_information.json.")
    ] = None,
    citibike: Annotated[
        tuple[str, str] | None, typer.Option(metavar="JC|NYC PERIOD", help="Download these years or months.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=HEADER", help="Name a column that is not found; repeatable."),
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, typer.Option(help="For files that do not show if the day comes first.")
    ] = None,
    rejects: Annotated[
        Path | None, typer.Option(help="Write the rows left out, with reasons, to this CSV.")
    ] = None,
    append: Annotated[bool, typer.Option("--append", help="Add to the data set, doubling no trip.")] = False,
    synthetic: Synthetic = False,
    replace: Replace = False,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Load bike-share trips and their stations."""
    with waygraph.connect() as store:
        shown = waygraph.load_trips(
            store,
            name,
            files or (),
            tz=tz,
            stations=stations,
            citibike=citibike,
            columns=pairs(column, "--column"),
            date_order=date_order,
            rejects=rejects,
            append=append,
            synthetic=synthetic,
            replace=replace,
            scheduler=scheduler,
        )
    present_dataset(shown, as_json=as_json)
