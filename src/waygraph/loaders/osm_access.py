"""Which modes may use an OpenStreetMap way, in each direction. Follows the OSM wiki's worldwide defaults."""

from collections.abc import Mapping

from waygraph.model.modes import ANY_MODE, BICYCLE, BUS, CAR, WALK

Tags = Mapping[str, str]

_STREETS = ("trunk", "primary", "secondary", "tertiary")
DEFAULT_MODES = {
    **dict.fromkeys(("motorway", "motorway_link"), CAR | BUS),
    **dict.fromkeys((*_STREETS, *(f"{street}_link" for street in _STREETS)), ANY_MODE),
    **dict.fromkeys(("unclassified", "residential", "living_street", "service", "road"), ANY_MODE),
    **dict.fromkeys(("busway", "bus_guideway"), BUS),
    **dict.fromkeys(("track", "path"), BICYCLE | WALK),
    "cycleway": BICYCLE,
    **dict.fromkeys(
        ("pedestrian", "footway", "steps", "corridor", "elevator", "platform", "bridleway"), WALK
    ),
}
"""Each `highway` value that is a way in use, and who may use it unless a tag says otherwise."""

_ACCESS_KEYS = {
    CAR: ("motorcar", "motor_vehicle", "vehicle"),
    BUS: ("bus", "psv", "motor_vehicle", "vehicle"),
    BICYCLE: ("bicycle", "vehicle"),
    WALK: ("foot",),
}
_ONEWAY_KEYS = {
    CAR: ("oneway:motorcar", "oneway:motor_vehicle", "oneway"),
    BUS: ("oneway:bus", "oneway:psv", "oneway:motor_vehicle", "oneway"),
    BICYCLE: ("oneway:bicycle", "oneway"),
    WALK: ("oneway:foot",),
}
_CONTRAFLOW_KEYS = {
    BICYCLE: ("cycleway", "cycleway:left", "cycleway:right", "cycleway:left:oneway", "cycleway:right:oneway"),
    BUS: ("busway", "busway:left", "busway:right"),
}
KEYS = frozenset({"highway", "access", "junction", "motorroad"}).union(
    *_ACCESS_KEYS.values(), *_ONEWAY_KEYS.values(), *_CONTRAFLOW_KEYS.values()
)
"""Every tag that the rules read."""

_OPEN = {"yes", "designated", "official", "permissive", "destination", "customers", "delivery", "dismount"}
_CLOSED = {
    "no",
    "private",
    "permit",
    "agricultural",
    "forestry",
    "emergency",
    "military",
    "use_sidepath",
    "psv",
    "bus",
}
_DIRECTIONS = {
    **dict.fromkeys(("yes", "true", "1"), 1),
    **dict.fromkeys(("-1", "reverse"), -1),
    **dict.fromkeys(("no", "false", "0", "reversible", "alternating", "opposite"), 0),
}


def way_modes(tags: Tags) -> tuple[int, int]:
    """The masks of the modes that may go along the way and against it."""
    forward = backward = 0
    for mode in _ACCESS_KEYS:
        if _may_enter(tags, mode):
            direction = _direction(tags, mode)
            forward |= mode if direction >= 0 else 0
            backward |= mode if direction <= 0 else 0
    return forward, backward


def _may_enter(tags: Tags, mode: int) -> bool:
    """The most specific access tag decides. The general `access` can close a way but not open a footway to cars."""
    if tags.get("highway") not in DEFAULT_MODES:
        return False
    usual = bool(DEFAULT_MODES[tags["highway"]] & mode)
    if tags.get("motorroad") == "yes":
        usual = usual and mode in (CAR, BUS)
    for key in (*_ACCESS_KEYS[mode], "access"):
        values = {value.strip() for value in tags.get(key, "").split(";")}
        if mode == BUS and values & {"psv", "bus"}:
            return True
        if values & _OPEN:
            return usual or key != "access"
        if values & _CLOSED:
            return False
    return usual


def _direction(tags: Tags, mode: int) -> int:
    """1 for only along the way, -1 for only against it, 0 for both."""
    for key in _ONEWAY_KEYS[mode]:
        if key == "oneway" and _has_contraflow_lane(tags, mode):
            return 0
        if tags.get(key) in _DIRECTIONS:
            return _DIRECTIONS[tags[key]]
    implied = tags.get("junction") in ("roundabout", "circular") or tags["highway"] == "motorway"
    return int(implied and mode != WALK)


def _has_contraflow_lane(tags: Tags, mode: int) -> bool:
    lanes = [tags.get(key, "") for key in _CONTRAFLOW_KEYS.get(mode, ())]
    return any(lane.startswith("opposite") or lane == "-1" for lane in lanes)
