"""A made-up town in the Atlantic, with made-up travellers, written as the files that users would bring."""

from itertools import product
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np
import pandas as pd

from waygraph.model.modes import BICYCLE, CAR
from waygraph.model.network import Network
from waygraph.model.paths import Paths
from waygraph.model.routing import shortest_routes

ZONE = "Atlantic/Azores"
_SIDE = 16
_BRIDGES = (2, 8, 13)
_TREES = (
    "Alder", "Birch", "Cedar", "Dogwood", "Elm", "Fir", "Ginkgo", "Hazel",
    "Ironwood", "Juniper", "Kapok", "Larch", "Maple", "Nutmeg", "Oak", "Pine",
)  # fmt: skip


def _place(column: float, row: float) -> tuple[float, float]:
    return -32 + 0.0026 * (column + 0.4 * np.sin(row / 3)), 41 + 0.002 * (row + 0.3 * np.cos(column / 2.5))


def write_streets(file: Path) -> None:
    """A curving grid with main roads, one-way streets, and a river that three bridges cross."""
    root, ways = Element("osm", version="0.6"), []
    nodes: dict[tuple[float, float], int] = {}
    for line, step in product(range(_SIDE), range(_SIDE - 1)):
        for vertical in (True, False):
            if vertical and step == _SIDE // 2 and line not in _BRIDGES:
                continue
            points = [(line, step + part / 4) if vertical else (step + part / 4, line) for part in range(5)]
            main = line in _BRIDGES if vertical else line % 5 == 2
            tags = {
                "highway": "secondary" if main else "residential",
                "name": f"{_TREES[line]} {'Avenue' if vertical else 'Street'}",
            }
            if not main and line % 6 in (3, 4) and 0 < line < _SIDE - 1 and not vertical:
                tags["oneway"] = "yes" if line % 2 else "-1"
            ways.append(([nodes.setdefault(point, len(nodes) + 1) for point in points], tags))
    for point, node in nodes.items():
        lon, lat = _place(*point)
        SubElement(root, "node", id=str(node), lon=f"{lon:.7f}", lat=f"{lat:.7f}")
    for number, (refs, tags) in enumerate(ways, 1):
        way = SubElement(root, "way", id=str(number))
        way.extend(Element("nd", ref=str(ref)) for ref in refs)
        way.extend(Element("tag", k=key, v=value) for key, value in tags.items())
    ElementTree(root).write(file, encoding="utf-8", xml_declaration=True)


def write_routes(file: Path, network: Network, rng: np.random.Generator) -> None:
    """Travellers with tastes of their own: drivers like main roads, and cyclists avoid them."""
    main = (network.streets["highway"] == "secondary").to_numpy()[network.street]
    junctions, tables = np.flatnonzero(network.junction), []
    for person in range(300):
        mode, mask, main_cost = ("car", CAR, 0.6) if person % 3 else ("bicycle", BICYCLE, 1.5)
        taste = rng.lognormal(0, 0.3, len(network.roads))[network.roads.of_edge]
        home, *others = rng.choice(junctions, 11, replace=False)
        cost = network.length * taste * np.where(main, main_cost, 1)
        nodes, offsets = shortest_routes(network, np.full(10, home), np.array(others), modes=mask, cost=cost)
        routes = [
            " ".join(map(str, route))
            for route in Paths(network.ids, nodes, offsets, pd.DataFrame()).sequences()
        ]
        tables.append(pd.DataFrame({"person": f"made-up-{person + 1}", "mode": mode, "nodes": routes}))
    pd.concat(tables).to_csv(file, index=False)


def write_trips(file: Path, rng: np.random.Generator) -> None:
    """A bike share whose few older riders go less far, more slowly, and in the middle of the day."""
    spots = np.array(list(product(range(1, _SIDE, 3), range(1, _SIDE, 3))))
    blocks = np.abs(spots[:, None] - spots).sum(axis=2)
    bikes, days = 200, 150
    here, tables = rng.integers(len(spots), size=bikes), []
    for day in pd.date_range("2024-04-01", periods=days):
        old = rng.random(bikes) < 0.08
        age = np.where(old, rng.integers(65, 85, bikes), rng.integers(18, 60, bikes))
        pull = np.exp(-blocks[here] / np.where(old, 1.5, 3.5)[:, None]) * (blocks[here] > 0)
        there = (pull.cumsum(axis=1) > rng.random((bikes, 1)) * pull.sum(axis=1, keepdims=True)).argmax(
            axis=1
        )
        hour = np.where(old, rng.normal(13, 2.5, bikes), rng.normal(rng.choice([8, 17.5], bikes), 1.2)).clip(
            5, 22
        )
        seconds = (
            blocks[here, there] * 220 / np.where(old, 3.0, 3.8) * rng.lognormal(0, 0.15, bikes)
        ).round()
        start = day + pd.to_timedelta((hour * 3600).round(), unit="s")
        table = pd.DataFrame({"started_at": start, "ended_at": start + pd.to_timedelta(seconds, unit="s")})
        for end, station in (("start", here), ("end", there)):
            table[f"{end}_station_id"] = station + 1
            table[f"{end}_station_name"] = [
                f"{_TREES[column]} Avenue & {_TREES[row]} Street" for column, row in spots[station]
            ]
            table[f"{end}_lon"], table[f"{end}_lat"] = np.round(
                [_place(*spot) for spot in spots[station]], 7
            ).T
        tables.append(
            table.assign(bike_id=[f"made-up-{bike + 1}" for bike in range(bikes)], birth_year=2024 - age)
        )
        here = there
    pd.concat(tables).to_csv(file, index=False)
