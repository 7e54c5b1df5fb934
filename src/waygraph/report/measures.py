"""Each metric in a planner's words."""

from typing import NamedTuple


class Measure(NamedTuple):
    """A metric's name, and the side of mobility that it speaks for. A `distance` lies between two data sets."""

    name: str
    theme: str
    distance: bool = False


COPIES = "copied_share"
TRIP_MEASURES = {
    "step_length": Measure("trip distance", "trip distance"),
    "speed": Measure("speed", "speed"),
    "radius_of_gyration": Measure("radius of gyration", "range of travel"),
    "entropy": Measure("entropy", "variety of destinations"),
    "dwell_time": Measure("dwell time", "time between trips"),
}
UNITS = {"step_length": "m", "speed": "m/s", "radius_of_gyration": "m", "entropy": "bits", "dwell_time": "s"}
_MEASURES = TRIP_MEASURES | {
    "hourly_jsd": Measure("divergence of start hours", "time of day", distance=True),
    "mean_nodes": Measure("mean length in nodes", "path length"),
    "p99_nodes": Measure("99th percentile in nodes", "path length"),
    "mean_metres": Measure("mean length in metres", "path length"),
    "p99_metres": Measure("99th percentile in metres", "path length"),
    "nodes_visited": Measure("nodes visited", "places visited"),
    "coverage": Measure("share of all nodes visited", "places visited"),
    "jaccard_distance_0": Measure("mismatch of nodes", "places visited", distance=True),
    "subpath_jsd_0": Measure("divergence of node visits", "places visited", distance=True),
    "optimal_order": Measure("optimal order", "predictability"),
    COPIES: Measure("share of exact copies", "copying", distance=True),
}
_BY_ORDER = {
    "next_step_entropy": Measure("next-step entropy at order {}", "predictability"),
    "accuracy": Measure("next-step accuracy at order {}", "predictability"),
    "jaccard_distance": Measure("mismatch of {}-step subpaths", "routes taken", distance=True),
    "subpath_jsd": Measure("divergence of {}-step subpaths", "routes taken", distance=True),
}


def measure(metric: str, *, trips: bool) -> Measure:
    """The words for a metric of a comparison of trips, or of paths."""
    family, _, order = metric.rpartition("_")
    if trips and metric == "subpath_jsd_1":
        return Measure("divergence of station pairs", "station pairs", distance=True)
    if metric not in _MEASURES and family in _BY_ORDER:
        return _BY_ORDER[family]._replace(name=_BY_ORDER[family].name.format(order))
    return _MEASURES.get(metric, Measure(metric.replace("_", " "), metric.replace("_", " ")))


def titled(metric: str) -> str:
    """One of the five trip metrics with its unit, as a heading."""
    return f"{TRIP_MEASURES[metric].name.capitalize()} ({UNITS[metric]})"
