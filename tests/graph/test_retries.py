"""What a cluster does to a client: connections break, and a commit that held goes unanswered."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from itertools import count
from urllib.parse import urlsplit

import numpy as np
import pytest
from support import VILLAGE, osm_xml, write

import waygraph
from waygraph.graph.records import Anchors, write_relationships
from waygraph.graph.server import LocalServer
from waygraph.graph.store import Address, Store

COMMIT = b"\x00\x02\xb0\x12\x00\x00"
SIZE = "RETURN COUNT { (n WHERE NOT n:WaygraphStore) } AS nodes, COUNT { ()-->() } AS links"


@contextmanager
def breaking(address):
    """A way to the server that breaks just before one commit and just after the next, and lets the third through."""
    commits, target = count(), urlsplit(address.uri)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((target.hostname, target.port)) as server:
                muted = threading.Event()
                answers = threading.Thread(target=self.answer, args=(server, muted))
                answers.start()
                while data := self.request.recv(1 << 16):
                    if data.endswith(COMMIT) and (turn := next(commits) % 3) < 2:
                        muted.set()
                        if turn:
                            server.sendall(data)
                            answers.join()
                        break
                    server.sendall(data)
                with suppress(OSError):
                    server.shutdown(socket.SHUT_RDWR)

        def answer(self, server, muted):
            with suppress(OSError):
                while (data := server.recv(1 << 16)) and not muted.is_set():
                    self.request.sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        with Store(
            Address(f"bolt://127.0.0.1:{relay.server_address[1]}", "neo4j", address.password)
        ) as store:
            yield store
        relay.shutdown()
    assert next(commits) > 40


def test_repeated_transactions_double_nothing(store, home, village, name, tmp_path):
    server, before = LocalServer(home), store.read(SIZE)
    address = Address.from_environment() or Address(server.start().uri, "neo4j", server.password())
    streets, routes = write(tmp_path, "a.osm", osm_xml(VILLAGE)), write(tmp_path, "a.ngram", "1,3,5\n1,3\n")
    roads = "MATCH (d:Dataset {name: $name}), (a:Junction {waygraph_key: d.waygraph_key})-[:ROAD]->(b) RETURN a.id, b.id ORDER BY a.id, b.id"
    with breaking(address) as broken:
        waygraph.load_network(broken, name, streets)
        for _ in range(2):
            waygraph.load_paths(broken, f"{name}p", routes, network=name, replace=True)
        assert store.read(roads, name=name) == store.read(roads, name=village)
        assert waygraph.read_paths(store, f"{name}p").sequences() == [[1, 3, 5], [1, 3]]
        assert waygraph.query(store, "flows", {"dataset": f"{name}p"})["count"].tolist() == [2, 1]
        waygraph.drop(broken, f"{name}p")
        waygraph.drop(broken, name)
    assert store.read(SIZE) == before


def test_an_anchor_that_names_another_node_fails_the_batch(store, village):
    before = store.read(SIZE)
    (other,) = store.read("MATCH (j:Junction) RETURN id(j) AS id LIMIT 1")
    anchors, loop = Anchors("Junction", -1, np.array([other["id"]])), np.zeros(1, int)
    with pytest.raises(waygraph.ServerError):
        write_relationships(store, "ROAD", -1, anchors, (loop, loop), "", lambda _: {})
    assert store.read(SIZE) == before
