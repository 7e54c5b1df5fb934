import ipaddress
import json
import os
import socket
import stat

import psutil
import pytest
import requests
from support import made_up_trips, write

import waygraph
from waygraph.graph.processes import find_process
from waygraph.graph.server import LocalServer
from waygraph.graph.server_config import free_ports, java_options


@pytest.mark.usefixtures("local_server")
def test_the_server_is_private_and_silent(store, cli, home):
    status = cli.json("db", "start")
    server = LocalServer(home)
    process = find_process(server.running().process)
    listening = [
        ipaddress.ip_address(link.laddr.ip)
        for link in process.net_connections()
        if link.status == psutil.CONN_LISTEN
    ]
    assert [(getattr(address, "ipv4_mapped", None) or address).is_loopback for address in listening] == [
        True,
        True,
    ]
    assert stat.S_IMODE(server.password_file.stat().st_mode) == 0o600
    assert server.password() not in json.dumps([status, process.cmdline(), process.environ()])
    settings = store.read(
        "SHOW SETTINGS YIELD name, value WHERE name =~ '.*(telemetry|usage_report).*' RETURN value"
    )
    assert {row["value"] for row in settings} == {"false"}
    page = requests.get(status["browser"], timeout=30)
    assert "Neo4j Browser" in page.text
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]
    assert status["browser"] in cli("db", "browser", "--no-open")


def test_memory_follows_the_machine(monkeypatch):
    monkeypatch.delenv("WAYGRAPH_HEAP")
    assert [java_options(gib << 30)[0] for gib in (1, 16, 512)] == ["-Xmx512m", "-Xmx4096m", "-Xmx8192m"]


def test_a_taken_port_is_replaced():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert len({port, *free_ports((port, 0))}) == 3
    assert free_ports((port,)) == [port]


def test_a_server_that_cannot_start_says_why(cli, monkeypatch, tmp_path):
    monkeypatch.delenv("NEO4J_URI", raising=False)
    monkeypatch.setenv("WAYGRAPH_HOME", str(tmp_path))
    monkeypatch.setenv("WAYGRAPH_HEAP", "plenty")
    assert "-Xmxplenty" in cli.error("list")


@pytest.fixture
def own_server(cli, home, monkeypatch, tmp_path):
    """The test server, reached as a user's own."""
    if "NEO4J_URI" not in os.environ:
        monkeypatch.setenv("NEO4J_URI", cli.json("db", "start")["uri"].replace("bolt", "neo4j"))
        monkeypatch.setenv("NEO4J_PASSWORD", LocalServer(home).password())
    monkeypatch.setenv("NEO4J_USERNAME", "neo4j")
    monkeypatch.setenv("NEO4J_DATABASE", "neo4j")
    monkeypatch.setenv("WAYGRAPH_HOME", str(tmp_path / "unused"))


@pytest.mark.usefixtures("own_server")
def test_other_nodes_on_a_users_server_are_left_alone(cli, store, name, tmp_path):
    theirs = "MATCH (n {theirs: true}) RETURN labels(n) AS labels, properties(n) AS held, COUNT { (n)--() } AS links ORDER BY elementId(n)"
    store.write(
        """UNWIND [1, 2] AS copy WITH {theirs: true, name: $name, dataset: $name, id: '100', row: 0, key: 1} AS held
        CREATE (d:Dataset), (t:Trip)-[:FROM]->(s:Station)-[:FLOW {dataset: $name}]->(j:Junction), (p:Path), (x:State)
        SET d = held, t = held, s = held, j = held, p = held, x = held""",
        name=name,
    )
    before, file = store.read(theirs), write(tmp_path, "trips.csv", made_up_trips(30).to_csv(index=False))
    assert name not in cli("list")
    assert cli.json("load", "trips", name, file, "--tz", "UTC")["count"] == 30
    cli("load", "trips", name, file, "--tz", "UTC", "--replace")
    with waygraph.connect() as own:
        assert len(waygraph.read_trips(own, name)) == 30
    cli("drop", name)
    assert (len(before), store.read(theirs)) == (12, before)
    assert "not running" in cli("db", "stop")
    assert cli.json("db", "status")["running"]
    assert not (tmp_path / "unused").exists()
    store.write("MATCH (n {theirs: true}) DETACH DELETE n")


@pytest.mark.usefixtures("own_server")
@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("NEO4J_USERNAME", "nobody", "refused the login"),
        ("NEO4J_PASSWORD", "secret", "Check NEO4J_USERNAME and NEO4J_PASSWORD"),
        ("NEO4J_DATABASE", "absent", "NEO4J_DATABASE"),
        ("NEO4J_URI", "localhost", "Write it like"),
        ("NEO4J_URI", "bolt://neo4j:secret@localhost", "Move it to"),
    ],
)
def test_wrong_settings_are_named(cli, monkeypatch, variable, value, cause):
    monkeypatch.setenv(variable, value)
    message = cli.error("list")
    assert cause in message
    assert "secret" not in message


@pytest.mark.usefixtures("own_server")
def test_a_users_server_is_backed_up_with_its_own_tools(cli, tmp_path):
    assert "neo4j-admin database dump" in cli.error("db", "backup", tmp_path / "a.zip")
    assert "neo4j-admin database load" in cli.error("db", "restore", tmp_path / "a.zip", "--replace")
    assert not list(tmp_path.iterdir())


@pytest.mark.usefixtures("own_server")
def test_a_server_that_is_down_is_named(cli, monkeypatch):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        monkeypatch.setenv("NEO4J_URI", f"bolt://127.0.0.1:{reserved.getsockname()[1]}")
        assert "does not answer" in cli.error("list")
        assert not cli.json("db", "status")["running"]
