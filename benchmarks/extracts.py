"""Reading OpenStreetMap extracts, against pyrosm and OSMnx.

Usage: python benchmarks/extracts.py [EXTRACT.osm.pbf ...]

OSMnx reads only XML, so it is given the extract's highways as XML; the conversion is not timed.
"""

import sys
import tempfile
from pathlib import Path

import osmium
from harness import DATA, ONCE, check, has_peer, measure, show

EXTRACTS = [DATA / "osm/rnv.osm.pbf", DATA / "porto/porto_2022.osm.pbf"]


def ours(file):
    from waygraph import make_network

    return lambda: len(make_network(file)[0].roads)


def pyrosm(file):
    from pyrosm import OSM

    return lambda: len(OSM(str(file)).get_network("all", nodes=True)[1])


def osmnx(file):
    from osmnx import graph_from_xml

    return lambda: len(graph_from_xml(file, retain_all=True).edges)


def highways_as_xml(file, target):
    with osmium.BackReferenceWriter(str(target), str(file), remove_tags=True) as writer:
        for way in osmium.FileProcessor(str(file), osmium.osm.WAY).with_filter(
            osmium.filter.KeyFilter("highway")
        ):
            writer.add(way)
    return target


def main():
    for file in map(Path, sys.argv[1:] or EXTRACTS):
        mine = show(f"{file.name}: read and simplify", measure(ours, file))
        if has_peer("pyrosm"):
            peer = show("pyrosm, which does not simplify", measure(pyrosm, file))
            check("times as fast as pyrosm", peer.seconds / mine.seconds, at_least=2)
        with tempfile.TemporaryDirectory() as folder:
            text = highways_as_xml(file, Path(folder, "highways.osm"))
            peer = show("OSMnx, read and simplify", measure(osmnx, text, **ONCE))
        check("times as fast as OSMnx", peer.seconds / mine.seconds, at_least=20)


if __name__ == "__main__":
    main()
