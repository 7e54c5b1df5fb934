import csv
import re
import subprocess
import sys

import pandas as pd
import pytest
import typer.main
from support import made_up_trips, run, write

import waygraph
from waygraph.cli.main import app

CYPHER = "x'}) MATCH (n) DETACH DELETE n // `\\u0060 $key [bold]"


@pytest.fixture(scope="module")
def bikes(cli, tmp_path_factory):
    cli(
        "load",
        "trips",
        "bikes",
        write(tmp_path_factory.mktemp("bikes"), "a.csv", made_up_trips().to_csv(index=False)),
        "--tz",
        "Europe/Berlin",
    )
    return "bikes"


def commands(group=None, words=()):
    group = group or typer.main.get_command(app)
    for name, command in group.commands.items():
        yield from commands(command, (*words, name)) if hasattr(command, "commands") else [(*words, name)]


def test_help_imports_nothing_heavy():
    log = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "waygraph", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "analyze" in log.stdout
    assert not re.findall(r"\| +(numpy|pandas|neo4j|numba|pyarrow|scipy)$", log.stderr, re.MULTILINE)


@pytest.mark.parametrize("words", list(commands()), ids=" ".join)
def test_every_help_has_an_example(cli, words):
    assert f"waygraph {' '.join(words)}" in cli(*words, "--help").partition("Example:")[2]


def test_bad_input_is_one_line_and_status_one(tmp_path, cli):
    cli("db", "start")
    result = run("load", "trips", "x", write(tmp_path, "a.zip", "PK"), "--tz", "UTC", "--json")
    assert (result.returncode, result.stdout) == (1, "")
    assert re.fullmatch(r"Error: .*a\.zip is cut off or damaged.*again\.\n", result.stderr)


def test_text_that_looks_like_cypher_stays_text(cli, store, village, tmp_path):
    raw = made_up_trips(40).assign(usertype=[CYPHER, "other"] * 20, **{CYPHER: 1})
    raw["start station name"] = raw["end station name"] = CYPHER + "\x1b[2J"
    cli("load", "trips", CYPHER, write(tmp_path, "a.csv", raw.to_csv(index=False)), "--tz", "UTC")
    assert cli.json("group", "add", CYPHER, CYPHER, f'user_type = "{CYPHER}"')["count"] == 20
    assert "Cannot read the condition" in cli.error(
        "group", "add", CYPHER, "g", "age > 1}) DETACH DELETE n //"
    )
    assert "cannot be stored" in cli.error(
        "load", "trips", "y", tmp_path / "a.csv", "--tz", "UTC", "--column", f"{CYPHER}={CYPHER}"
    )
    assert "has no attribute" in cli.error("analyze", "mobility", CYPHER, "--by", CYPHER)
    printed = cli("analyze", "subpaths", f"{CYPHER}:{CYPHER}", "--order", 1)
    assert printed.count(CYPHER) > 2
    assert "\x1b" not in printed
    cli(
        "load",
        "paths",
        CYPHER,
        write(tmp_path, "b.csv", pd.DataFrame({"nodes": ["a b"], CYPHER: CYPHER}).to_csv(index=False)),
        "--replace",
    )
    assert waygraph.read_paths(store, CYPHER).table.iloc[0].tolist() == ["1", CYPHER]
    cli("drop", CYPHER)
    assert len(waygraph.read_network(store, village).ids) == 13


def test_groups(cli, bikes):
    raw = made_up_trips()
    assert cli.json("group", "add", bikes, "late", "hour >= 20 and start_station = 101")["count"] == sum(
        (raw["starttime"].dt.hour >= 20) & (raw["start station id"] == 101)
    )
    assert "add --replace" in cli.error("group", "add", bikes, "late", "age > 200")
    cli("group", "add", bikes, "late", "age > 200", "--replace")
    assert "is empty" in cli.error("analyze", "mobility", f"{bikes}:late")
    cli("group", "remove", bikes, "late")
    assert "It has: young, elderly" in cli.error("analyze", "orders", f"{bikes}:late")
    counts = {
        row["dataset"]: row["value"]
        for row in cli.json("analyze", "mobility", bikes, "--by", "gender")
        if row["metric"] == "trips"
    }
    moving = raw[raw["start station id"] != raw["end station id"]]
    assert counts == {
        "bikes[gender=female]": sum(moving["gender"] == 2),
        "bikes[gender=male]": sum(moving["gender"] == 1),
    }


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_exported_trips_load_again(cli, bikes, name, tmp_path, suffix):
    first, second = tmp_path / f"first.{suffix}", tmp_path / f"second.{suffix}"
    cli("export", bikes, first)
    assert "exists" in cli.error("export", bikes, first)
    cli("load", "trips", name, first, "--tz", "Europe/Berlin")
    cli("export", name, second)
    read = pd.read_csv if suffix == "csv" else pd.read_parquet
    pd.testing.assert_frame_equal(read(first), read(second), check_like=True)
    assert len(read(first)) == 600


def test_exported_paths_and_roads(cli, name, village, tmp_path):
    text = "id,nodes,weight,remark\n=1+1,2 3 23,2,@SUM(A1)\n-7,1 3,1,-2+3\n"
    cli("load", "paths", name, write(tmp_path, "a.csv", text), "--network", village)
    for file, *options in (("coarse.csv",), ("fine.csv", "--detailed"), ("a.ngram",)):
        cli("export", name, tmp_path / file, *options)
    coarse, fine = (
        list(csv.DictReader((tmp_path / file).read_text().splitlines()))
        for file in ("coarse.csv", "fine.csv")
    )
    assert [(row["id"], row["nodes"], row["remark"]) for row in coarse] == [
        ("'=1+1", "3 23", "'@SUM(A1)"),
        ("-7", "1 3", "'-2+3"),
    ]
    assert [row["nodes"] for row in fine] == ["2 3 13 23", "1 2 3"]
    assert (tmp_path / "a.ngram").read_text() == "3,23,2.0\n1,3,1.0\n"
    cli("export", village, tmp_path / "roads.csv")
    assert pd.read_csv(tmp_path / "roads.csv").query("source == 23 and target == 5")["via"].tolist() == [
        "24 25 15"
    ]


def test_append_and_rejects(cli, name, tmp_path):
    raw = made_up_trips(60)
    cli("load", "trips", name, write(tmp_path, "a.csv", raw[:40].to_csv(index=False)), "--tz", "UTC")
    cli("group", "add", name, "women", "gender = 'female'")
    cli("generate", "markov", name, "--as", f"{name}m")
    later = write(tmp_path, "b.csv", raw[30:].to_csv(index=False) + "=cut,off\n")
    assert "--tz UTC" in cli.error("load", "trips", name, later, "--append", "--tz", "Asia/Tokyo")
    shown = cli.json("load", "trips", name, later, "--append", "--rejects", tmp_path / "rejects.csv")
    assert (shown["count"], shown["ledger"]["read"], shown["ledger"]["stored"]) == (60, 71, 60)
    assert [source["file"] for source in shown["provenance"]["sources"]] == ["a.csv", "b.csv"]
    assert "women" in shown["groups"]
    assert cli.json("show", f"{name}m")["derived_from"] == [name]
    assert pd.read_csv(tmp_path / "rejects.csv")[["row", "cells"]].to_numpy().tolist() == [[32, "'=cut,off"]]


def test_a_month_with_no_trips(cli, name, tmp_path):
    empty, full = (
        write(tmp_path, f"{count}.csv", made_up_trips(9)[:count].to_csv(index=False)) for count in (0, 9)
    )
    assert cli.json("load", "trips", name, empty, "--tz", "UTC")["count"] == 0
    assert "it is empty" in cli.error("analyze", "mobility", name)
    assert [cli.json("load", "trips", name, file, "--append")["count"] for file in (full, empty)] == [9, 9]
    assert "there are no trips" in cli.error("load", "trips", name, empty, "--tz", "UTC", "--replace")
    assert cli.json("analyze", "mobility", name)[1]["value"] > 100


def test_queries_are_read_only_unless_asked(cli, village, tmp_path):
    file = write(
        tmp_path,
        "mine.cypher",
        "// :param n => 2\nMATCH (j:Junction {id: $id})-[:ROAD {name: 'Mill Way'}]->() RETURN j.location AS at, $n AS n, '$no' AS text LIMIT 1;",
    )
    assert cli.json("query", file, "-p", "id=5") == [{"at": [10.007, 50], "n": 2, "text": "$no"}]
    assert "needs the parameter id" in cli.error("query", file)
    assert "--write" in cli.error("query", "CREATE (:Scratch)")
    assert cli.json("query", "CREATE (n:Scratch) DELETE n RETURN 1 AS done", "--write") == [{"done": 1}]
    assert "Invalid input" in cli.error("query", "MATCH (n RETURN n")
    assert "subpaths" in {row["name"] for row in cli.json("query")}
    assert "UNWIND" in cli("query", "subpaths", "--show")


def test_trips_are_routed_onto_streets(cli, store, demo, name):
    for group in ("young", "elderly"):
        shown = cli.json("route", f"demo-bikes:{group}", "--network", "demo-town", "--as", name + group)
    assert shown["provenance"]["routed"]
    assert "routed, not observed" in cli("show", name + group)
    assert (
        waygraph.read_paths(store, name + group).weights.sum()
        == shown["ledger"]["stored"]
        == len(waygraph.read_trips(store, "demo-bikes:elderly"))
    )
    near = store.read(
        "MATCH (d:Dataset {name: 'demo-bikes'}) MATCH (s:Station {waygraph_key: d.waygraph_key})-[:NEAR]->(j) RETURN s.name AS s, j.name AS j"
    )
    assert len(near) == 25
    assert all(sorted(row["s"].split(" & ")) == row["j"].split(" / ") for row in near)
    values = {
        row["metric"]: row["value"]
        for row in cli.json("analyze", "coverage", f"{name}young", f"{name}elderly")
    }
    assert 0.5 < values["jaccard_roads"] <= 1


def test_analyses_by_mode_and_level(cli, demo):
    orders = cli.json("analyze", "orders", "demo-routes", "--by", "mode", "--max-order", 2)
    assert {row["dataset"]: row["order"] for row in orders if row["optimal"]} == {
        "demo-routes[mode=bicycle]": 2,
        "demo-routes[mode=car]": 2,
    }
    coarse, fine = (cli.json("analyze", "lengths", "demo-routes", *level) for level in ([], ["--detailed"]))
    assert (fine[0]["mean"] > 3 * coarse[0]["mean"], fine[1]) == (True, coarse[1])
    blind = cli.json(
        "analyze", "predict", "demo-walks", "--detailed", "--max-order", 1, "--train-share", 0, "--splits", 1
    )
    assert 1 / 4 < blind[0]["accuracy"] < 1 / 2
    curve = cli.json("analyze", "predict", "demo-routes", "--curve", "--max-order", 2, "--splits", 2)
    assert curve[1]["accuracy"] < 0.35 < 0.65 < curve[-3]["accuracy"]
    strongest = cli.json("analyze", "anomalies", "demo-routes", "--against", "demo-walks")[0]
    counted = cli.json("analyze", "subpaths", "demo-routes", "demo-walks", "--top", 9999)
    share = {row["dataset"]: row["share"] for row in counted if row["subpath"] == strongest["subpath"]}
    total = sum(row["count"] for row in counted if row["dataset"] == "demo-routes")
    assert [strongest["count"], strongest["expected"]] == pytest.approx(
        [total * share.get(name, 0) for name in ("demo-routes", "demo-walks")]
    )
    assert {row["dataset"] for row in cli.json("compare", "demo-routes", "demo-walks", "--by", "mode", "--repeats", 2)} == {
        "demo-walks[mode=bicycle]", "demo-walks[mode=car]",
    }  # fmt: skip


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("analyze orders demo-routes --max-order 21", "from 1 to 20"),
        ("analyze orders bikes --max-order 20", "No path of bikes has 20 steps"),
        ("analyze subpaths bikes --order 20", "No path of bikes has 20 steps"),
        ("analyze orders demo-town", "needs paths or trips"),
        ("analyze mobility demo-routes", "needs trips or GPS traces"),
        ("analyze coverage demo-routes bikes", "on no network"),
        ("compare demo-routes bikes", "Load both onto one network"),
        ("generate markov demo-routes --as x", "needs trips"),
        ("generate magic bikes --as x", "Choose from"),
        ("generate markov bikes --as a:b", "a colon"),
        ("load trips x a.csv", "--tz"),
        ("load network x", "either a file or --place"),
        ("export bikes a.xlsx", ".csv or .parquet"),
    ],
)
def test_misuse_gets_a_message(cli, demo, bikes, command, cause):
    assert cause in cli.error(*command.split())


def test_the_demo(cli, demo, home):
    report = home.resolve() / "demo-report.html"
    assert str(report) in demo
    assert "“demo-walks” differs clearly from “demo-routes”" in report.read_text("utf-8")
    assert re.search(
        "“demo-choice” (is within the noise|shows no clear difference)", report.read_text("utf-8")
    )
    assert "exists" in cli.error("demo", "--report", write(home, "mine.html", "<p>mine"))
    assert demo.count("made-up") >= 2
    assert re.search(r"radius_of_gyration .* -2\d\.\d% .* beyond", demo)
    assert "db browser" in demo
    assert "load trips" in demo


def test_the_demo_runs_again_but_replaces_no_data_of_a_users(cli, demo, tmp_path):
    cli("load", "paths", "demo-markov", write(tmp_path, "mine.ngram", "a,b\n"), "--replace")
    assert "a data set of yours" in cli.error("demo")
    cli("drop", "demo-markov")
    assert cli("demo") == demo


def test_the_route_study_agrees_with_its_parts(cli, demo):
    before, pair = cli.json("list"), ("demo-routes", "demo-walks")
    table = pd.DataFrame(cli.json("study", "routes", *pair, "--max-order", 2))
    orders = table[table["table"] == "orders"].set_index(["dataset", "order"])
    alone = pd.DataFrame(cli.json("analyze", "orders", "demo-routes:car", "--max-order", 2))
    assert orders.loc["demo-routes[mode=car]", "log_likelihood"].tolist() == pytest.approx(
        alone["log_likelihood"].tolist()
    )
    assert orders.loc["random walk", "optimal"].tolist() == [True, False]
    assert table.query("table == 'lengths' and dataset == 'random walk'")["paths"].tolist() == [6000, 6000]
    coverage = table.query("table == 'coverage' and dataset == 'demo-routes' and other == 'demo-walks'")
    assert coverage["value"].tolist() == pytest.approx(
        [row["value"] for row in cli.json("analyze", "coverage", *pair) if row["other"]]
    )
    assert set(table["table"]) == {"lengths", "orders", "coverage", "predict", "curve", "compare"}
    assert cli.json("list") == before
