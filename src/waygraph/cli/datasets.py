"""Commands on what is stored: list, show, drop, export, query and group."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import waygraph
from waygraph.cli.options import Detailed, Json, Name, Replace, Selection, example, group, pairs
from waygraph.cli.output import print_outcome, print_result, say
from waygraph.cli.views import present_dataset

app = typer.Typer()
groups = group("Define groups of trips or paths.")
Group = Annotated[str, typer.Argument(help="The group's name.", show_default=False)]


@app.command("list", epilog=example("list"))
def list_datasets(as_json: Json = False) -> None:
    """List the data sets."""
    with waygraph.connect() as store:
        print_result(
            waygraph.list_datasets(store), as_json=as_json, empty="No data sets yet. Try `waygraph demo`."
        )


@app.command(epilog=example("show jc"))
def show(name: Name, as_json: Json = False) -> None:
    """Show a data set's size, ledger, groups and provenance."""
    with waygraph.connect() as store:
        present_dataset(waygraph.show(store, name), as_json=as_json, whole=True)


@app.command(epilog=example("drop jc"))
def drop(name: Name, as_json: Json = False) -> None:
    """Remove a data set from the graph."""
    with waygraph.connect() as store:
        waygraph.drop(store, name)
    print_outcome({"dropped": name}, f"Dropped {name}.", as_json=as_json)


@app.command(
    epilog=example(
        "export jc:elderly elderly.csv", "export taxis taxis.gpkg", "export taxis turns.graphml --order 2"
    )
)
def export(
    selection: Selection,
    file: Annotated[
        Path, typer.Argument(help=".csv, .parquet, .geojson, .gpkg, .graphml or .ngram.", show_default=False)
    ],
    detailed: Detailed = False,
    order: Annotated[
        int | None, typer.Option(help="The de Bruijn layer to write as .graphml.", show_default="1")
    ] = None,
    replace: Replace = False,
    as_json: Json = False,
) -> None:
    """Write paths, trips or a network's roads to a file."""
    with waygraph.connect() as store:
        rows = waygraph.export(store, selection, file, detailed=detailed, order=order, replace=replace)
    print_outcome({"file": str(file), "rows": rows}, f"Wrote {rows:,} rows to {file}.", as_json=as_json)


@app.command(
    epilog=example("query subpaths -p dataset=taxis -p order=3", 'query "MATCH (d:Dataset) RETURN d.name"')
)
def query(
    source: Annotated[
        str | None,
        typer.Argument(metavar="[FILE_OR_NAME]", help="A shipped query, a file or Cypher. None lists them."),
    ] = None,
    param: Annotated[
        list[str] | None,
        typer.Option("--param", "-p", metavar="NAME=VALUE", help="JSON, or else text; repeatable."),
    ] = None,
    write: Annotated[bool, typer.Option("--write", help="Allow the query to change the graph.")] = False,
    text: Annotated[bool, typer.Option("--show", help="Print the query, and do not run it.")] = False,
    as_json: Json = False,
) -> None:
    """Run Cypher."""
    if source is None:
        print_result(waygraph.list_queries(), as_json=as_json)
    elif text:
        say(waygraph.find_query(source).text)
    else:
        parameters = {name: _json_or_text(value) for name, value in pairs(param, "--param").items()}
        with waygraph.connect() as store:
            print_result(waygraph.query(store, source, parameters, write=write), as_json=as_json)


def _json_or_text(value: str) -> Any:
    try:
        return json.loads(value)
    except ValueError:
        return value


@groups.command(
    epilog=example(
        "group add jc over50 'age >= 50'", "group add jc commute \"hour in (7, 8) and gender = 'female'\""
    )
)
def add(
    name: Name,
    group: Group,
    condition: Annotated[str, typer.Argument(help="A condition on attributes.", show_default=False)],
    replace: Replace = False,
    as_json: Json = False,
) -> None:
    """Define NAME:GROUP by a condition."""
    with waygraph.connect() as store:
        count = waygraph.add_group(store, name, group, condition, replace=replace)
    added = {"dataset": name, "group": group, "condition": condition, "count": count}
    print_outcome(added, f"{name}:{group} has {count:,} members.", as_json=as_json)


@groups.command(epilog=example("group remove jc over50"))
def remove(name: Name, group: Group) -> None:
    """Forget a group. Its trips or paths stay."""
    with waygraph.connect() as store:
        waygraph.remove_group(store, name, group)
    say(f"Removed {name}:{group}.")
