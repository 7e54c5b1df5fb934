"""A Bloom perspective for the stored graph, in the layout that Bloom 2.7 exports and later versions import."""

import re
import time
import uuid
from itertools import count
from typing import Any

from waygraph.graph.browser import LOOKS
from waygraph.graph.catalog import Dataset
from waygraph.graph.queries import Query, shipped_queries
from waygraph.graph.store import Store

Json = dict[str, Any]

_TYPES = {
    "integer": "bigint", "float": "number", "boolean": "boolean", "text": "string", "time": "DateTime",
    "point": "Point", "list": "array",
}  # fmt: skip
_PLACE = {"id": "text", "name": "text", "location": "point"}
_NODES = {
    "Junction": _PLACE,
    "Station": _PLACE,
    "Dataset": {"name": "text", "kind": "text", "count": "integer", "synthetic": "boolean"},
    "Path": {"nodes": "list"},
    "Trip": {},
    "State": {"dataset": "text", "order": "integer", "nodes": "list"},
}
_LABELS = {
    "network": ("Junction",), "paths": ("Path", "Junction"), "trips": ("Trip", "Station"), "layer": ("State",),
}  # fmt: skip
_RELATIONSHIPS = {
    "ROAD": {"name": "text", "highway": "text", "length": "float", "modes": "list"},
    "FLOW": {"count": "integer", "dataset": "text"},
    "NEXT": {"count": "float", "probability": "float"},
    "NEAR": {"metres": "float", "mode": "text"},
}
_SEGMENTS = (
    "Junction ROAD Junction", "Junction FLOW Junction", "Station FLOW Station", "Station NEAR Junction",
    "Trip FROM Station", "Trip TO Station", "Path STARTS_AT Junction", "Path ENDS_AT Junction",
    "State NEXT State", "Dataset ON_NETWORK Dataset", "Dataset DERIVED_FROM Dataset",
)  # fmt: skip
_COUNTED = {
    "FLOW": "MATCH ()-[r:FLOW {waygraph_key: key}]->() USING INDEX r:FLOW(waygraph_key)",
    "NEXT": "MATCH (s:State {waygraph_key: key})-[r:NEXT]->() USING INDEX s:State(waygraph_key, row) "
    "WHERE s.row IS NOT NULL",
}
_SCALE = """UNWIND $keys AS key {}
RETURN min(r.count) AS low, percentileDisc(r.count, 0.9) AS high, max(r.count) AS top,
       collect(DISTINCT CASE WHEN r.count IS :: INTEGER THEN 'integer' ELSE 'float' END) AS kinds"""
_STREETS = """MATCH (d:Dataset)-[:ON_NETWORK]->()
MATCH (a)-[flow:FLOW {waygraph_key: d.waygraph_key}]->(b) USING INDEX flow:FLOW(waygraph_key)
WITH a, b LIMIT 50000
UNWIND [(a)-[road:ROAD]->(b) WHERE road.name IS NOT NULL | road.name] AS street
RETURN DISTINCT street"""
_GREY = "#848484"


def perspective(store: Store, datasets: list[Dataset], scaled_to: list[Dataset]) -> Json:
    """Categories and phrases for what `datasets` hold, with the counts of `scaled_to` as the range of the styles."""
    now, numbers = int(time.time() * 1000), count(1)
    stamps, nodes = {"createdAt": now, "lastEditedAt": now}, _node_properties(datasets)
    segments = [words for words in map(str.split, _SEGMENTS) if {words[0], words[2]} <= nodes.keys()]
    kinds = {dataset.kind for dataset in datasets}
    categories = [
        {
            "id": next(numbers),
            "name": label,
            "labels": [label],
            "properties": [
                {"name": name, "exclude": False, "dataType": _TYPES[kind]} for name, kind in found.items()
            ],
            "color": LOOKS[label][0],
            "size": 1,
            "icon": "no-icon",
            "captionKeys": list(LOOKS[label][1]),
            "styleRules": [],
        }
        | stamps
        for label, found in nodes.items()
    ]
    return stamps | {
        "name": "waygraph",
        "id": str(uuid.uuid4()),
        "version": "2.7.0",
        "categories": categories,
        "labels": {label: _keys(label, list(found.items())) for label, found in nodes.items()},
        "relationshipTypes": [
            _relationship(store, name, scaled_to, now + next(numbers) * 10)
            for name in dict.fromkeys(words[1] for words in segments)
        ],
        "palette": {"colors": [colour for colour, _ in LOOKS.values()], "currentIndex": 0},
        "templates": [
            _template(query, phrase, now + next(numbers))
            for query in shipped_queries().values()
            if not query.kinds or kinds.intersection(query.kinds)
            for phrase in query.phrases
        ],
        "sceneActions": [],
        "hiddenRelationshipTypes": [],
        "hiddenCategories": [],
        "hideUncategorisedData": True,
        "isAuto": False,
        "parentPerspectiveId": None,
        "metadata": {
            "pathSegments": [
                dict(zip(("source", "relationshipType", "target"), words, strict=True)) for words in segments
            ],
            "indexes": [],
            "stats": {"labels": {}, "relationshipTypes": {}},
        },
    }


def _node_properties(datasets: list[Dataset]) -> dict[str, dict[str, str]]:
    nodes = {"Dataset": _NODES["Dataset"]}
    for dataset in datasets:
        labels = _LABELS[dataset.kind]
        nodes = {label: _NODES[label] for label in labels} | nodes
        own = (
            {"id": dataset.details["ids"]}
            if dataset.kind == "network"
            else dataset.details.get("properties", {})
        )
        nodes[labels[0]] = nodes[labels[0]] | own
    return nodes


def _keys(holder: str, properties: list[tuple[str, str]]) -> list[Json]:
    return [{"propertyKey": name, "type": holder, "dataType": _TYPES[kind]} for name, kind in properties]


def _relationship(store: Store, name: str, scaled_to: list[Dataset], serial: int) -> Json:
    """Bloom tells whole counts from fractional ones, so each has its own rule."""
    properties, rules = list(_RELATIONSHIPS.get(name, {}).items()), []
    if name in _COUNTED:
        scale = store.read(_SCALE.format(_COUNTED[name]), keys=[dataset.key for dataset in scaled_to])[0]
        rules = [_rule(scale, kind, serial + number) for number, kind in enumerate(scale["kinds"])]
        properties = list(dict.fromkeys([*properties, *(("count", kind) for kind in scale["kinds"])]))
    return {
        "id": name,
        "name": name,
        "properties": _keys(name, properties),
        "color": _GREY,
        "size": 1,
        "captionKeys": [properties[0][0] if properties else "0_REL_TYPE_CAPTION_KEY"],
        "styleRules": rules,
    }


def _rule(scale: Json, kind: str, serial: int) -> Json:
    """Width and colour by `count`. Counts have a long tail, so the middle colour is at their ninth decile."""
    low, high, top = (str(scale[name]) for name in ("low", "high", "top"))
    return {
        "id": f"rule:{serial}", "type": "range", "basedOn": f"count_{_TYPES[kind]}",
        "minPoint": low, "maxPoint": top,
        "applySize": True, "size": 1, "minSize": 1, "maxSize": 4, "minSizeValue": low, "maxSizeValue": top,
        "applyColor": True, "color": _GREY, "minColor": "#C6DBEF", "midColor": "#4292C6", "maxColor": "#08306B",
        "minColorValue": low, "midColorValue": high, "maxColorValue": top,
        "applyCaption": False, "captionKeys": ["count"], "valuesMapper": [], "existingValues": [],
        "isTimeZoneConvertEnabled": False, "selectedTimeZone": "Z",
    }  # fmt: skip


def _template(query: Query, phrase: str, serial: int) -> Json:
    """A search phrase. The parameters that it does not name keep their defaults."""
    asked = re.findall(r"\$(\w+)", phrase)
    suggestions = {
        "dataset": f"MATCH (d:Dataset) WHERE d.kind IN {query.kinds} RETURN d.name",
        "street": _STREETS,
    }
    return {
        "id": f"tmpl:{serial}",
        "name": query.description,
        "text": phrase,
        "cypher": query.filled({name: value for name, value in query.defaults.items() if name not in asked}),
        "params": [
            {
                "name": f"${name}",
                "dataType": "String",
                "collapsed": False,
                "suggestionLabel": None,
                "suggestionProp": None,
                "suggestionBoolean": False,
                "cypher": suggestions.get(name),
            }
            for name in asked
        ],
        "createdAt": serial,
        "isUpdateQuery": None,
        "hasCypherErrors": False,
    }
