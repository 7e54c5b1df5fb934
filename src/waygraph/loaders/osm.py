"""OpenStreetMap extracts, as PBF or XML.

libosmium rewrites the highways as OPL, its one-line-a-way text, and Arrow takes that apart. No way or
node becomes a Python object, which is several times faster than iterating over them.
"""

import re
import tempfile
import unicodedata
from pathlib import Path

import numpy as np
import osmium
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from waygraph.loaders.osm_access import DEFAULT_MODES, KEYS, way_modes
from waygraph.model.arrays import Ints, filter_runs, offsets_of, owners
from waygraph.model.errors import InputError
from waygraph.model.ledger import Ledger
from waygraph.model.network import Network


def read_osm(path: Path, file_format: str, modes: int) -> tuple[Network, Ledger]:
    """Read every way with a `highway` tag. `file_format` is libosmium's, such as `pbf` or `osm.gz`."""
    try:
        ways = _highways(osmium.io.File(str(path.absolute()), file_format))
        way, nodes = _way_nodes(ways["nodes"].combine_chunks())
        if file_format != "pbf" and nodes["lon"].isna().any():
            _locate_late_nodes(osmium.io.File(str(path.absolute()), file_format), nodes)
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise InputError(
            f"{path} is cut off or is not OpenStreetMap data ({error}). Download it again."
        ) from error

    tags = pc.split_pattern(pc.utf8_slice_codeunits(ways["tags"].combine_chunks(), 1), ",")
    rule, rules = _tag_sets(tags, KEYS)
    street, streets = _tag_sets(tags, frozenset({"name", "highway"}))
    forward, backward = (
        np.array([way_modes(tags) for tags in rules], np.uint8).reshape(-1, 2)[rule] & modes
    ).T
    in_use = np.array([tags["highway"] in DEFAULT_MODES for tags in rules], np.bool_)[rule]

    located = nodes["lon"].notna().to_numpy()
    node, ids = pd.factorize(nodes["id"])
    step = np.flatnonzero((way[:-1] == way[1:]) & located[:-1] & located[1:] & (node[:-1] != node[1:]))
    drawn, usable = np.bincount(way[step], minlength=len(ways)) > 0, (forward | backward) > 0
    ledger = Ledger("ways", read=len(ways))
    for reason, dropped in {
        "not a street or path in use": ~in_use,
        "closed to every mode that is loaded": in_use & ~usable,
        "no two consecutive nodes are in the file": usable & ~drawn,
    }.items():
        ledger.drop(
            reason, dropped.sum(), (f"way {ways['id'][row].as_py()[1:]}" for row in np.flatnonzero(dropped))
        )
    clipped = np.bincount(way[~located], minlength=len(ways)) > 0
    ledger.note("cut where its nodes are not in the file", (clipped & usable & drawn).sum())

    row = np.empty(len(ids), np.int64)
    row[node] = np.arange(len(node))
    edges = {
        "source": np.concatenate([node[step], node[step + 1]]),
        "target": np.concatenate([node[step + 1], node[step]]),
        "modes": np.concatenate([forward[way[step]], backward[way[step]]]),
        "street": np.tile(street[way[step]], 2),
    }
    names = pd.DataFrame(streets, columns=["name", "highway"], dtype="str")
    return Network.from_edges(nodes.iloc[row], pd.DataFrame(edges, copy=False), names), ledger


def _highways(file: osmium.io.File) -> pa.Table:
    locations = osmium.NodeLocationsForWays(osmium.index.create_map("flex_mem"))
    locations.ignore_errors()
    filters = osmium.filter.EntityFilter(osmium.osm.WAY), osmium.filter.KeyFilter("highway")
    columns = dict.fromkeys(("id", "tags", "nodes"), pa.large_string())
    with tempfile.TemporaryDirectory() as folder:
        text = Path(folder, "ways.opl")
        layout = osmium.io.File(str(text), "opl,add_metadata=false,locations_on_ways=true")
        with (
            osmium.io.Reader(file, osmium.osm.NODE | osmium.osm.WAY) as reader,
            osmium.SimpleWriter(layout) as writer,
        ):
            osmium.apply(reader, locations, *filters, writer)
        if not text.stat().st_size:
            return pa.schema(columns).empty_table()
        return pyarrow.csv.read_csv(
            text,
            pyarrow.csv.ReadOptions(column_names=list(columns), block_size=1 << 22),
            pyarrow.csv.ParseOptions(delimiter=" ", quote_char=False),
            pyarrow.csv.ConvertOptions(column_types=columns),
        )


def _way_nodes(lists: pa.Array) -> tuple[Ints, pd.DataFrame]:
    """For each node of each way: the way's row, and the node's id and place."""
    joined = pc.binary_join(pa.LargeListArray.from_arrays([0, len(lists)], lists), pa.scalar("", lists.type))
    # `Nn1x2y3,n4x5y6` becomes the lines `1,2,3` and `4,5,6`.
    lines = joined[0].as_buffer().to_pybytes().translate(bytes.maketrans(b"nxy", b"\n,,"), b"N,")
    kinds = pyarrow.csv.ConvertOptions(column_types={"id": "int64", "lon": "float64", "lat": "float64"})
    nodes = pyarrow.csv.read_csv(pa.py_buffer(b"id,lon,lat" + lines + b"\n"), convert_options=kinds)
    return owners(offsets_of(pc.count_substring(lists, "n").to_numpy())), nodes.to_pandas()


def _locate_late_nodes(file: osmium.io.File, nodes: pd.DataFrame) -> None:
    """Find what one pass cannot: nodes after their ways (Overpass) or with negative ids (JOSM)."""
    wanted = set(nodes["id"][nodes["lon"].isna()].tolist())
    found = {
        node.id: (node.location.lon, node.location.lat)
        for node in osmium.FileProcessor(file, osmium.osm.NODE)
        if node.id in wanted and isinstance(node, osmium.osm.Node) and node.location.valid()
    }
    places = pd.DataFrame.from_dict(found, orient="index", columns=["lon", "lat"], dtype="float64")
    for axis in places:
        nodes[axis] = nodes[axis].fillna(nodes["id"].map(places[axis]))


def _tag_sets(tags: pa.ListArray, keys: frozenset[str]) -> tuple[Ints, list[dict[str, str]]]:
    """The distinct sets of those tags that have one of `keys`, and which set each way has."""
    pairs = tags.flatten()
    wanted = pc.match_substring_regex(pairs, f"^({'|'.join(keys)})=").to_numpy(zero_copy_only=False)
    kept = pa.LargeListArray.from_arrays(filter_runs(tags.offsets.to_numpy(), wanted), pairs.filter(wanted))
    sets = pc.binary_join(kept, pa.scalar(",", pairs.type)).dictionary_encode()
    parsed = [
        {key: _unescape(value) for key, _, value in (pair.partition("=") for pair in text.split(","))}
        for text in sets.dictionary.to_pylist()
    ]
    return sets.indices.to_numpy(), parsed


def _unescape(text: str) -> str:
    plain = re.sub(r"%([0-9a-f]+)%", lambda code: chr(int(code[1], 16)), text) if "%" in text else text
    return unicodedata.normalize("NFC", plain)
