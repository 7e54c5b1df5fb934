"""Put trips between stations onto streets, by the shortest route."""

import numpy as np
import pandas as pd

from waygraph.model.ledger import Ledger
from waygraph.model.modes import mode_mask
from waygraph.model.network import Network
from waygraph.model.paths import Paths, with_ids
from waygraph.model.routing import shortest_routes
from waygraph.model.snapping import nearest, usable_junctions
from waygraph.model.trips import ENDS, Trips


def route_trips(
    trips: Trips, network: Network, mode: str, within: float
) -> tuple[Paths, Ledger, pd.DataFrame]:
    """One path for each pair of junctions that trips run between, weighted by their number.

    Also returns the ledger of trips, and the `junction` and `metres` of each station that has one near.
    """
    junctions, ledger = usable_junctions(network, mode_mask([mode])), Ledger("trips", read=len(trips))
    ends, unplaced = [], np.zeros(len(trips), np.bool_)
    for end in ENDS:
        place, lon, lat = trips.places(end)
        junction, metres = nearest(network, junctions, lon, lat, within)
        ends.append(junction[place])
        unplaced |= np.isnan(lon[place])
    count = len(trips.stations)
    near = pd.DataFrame(
        {"junction": network.ids[junction[:count]], "metres": metres[:count]}, trips.stations.index
    )

    keep = np.ones(len(trips), np.bool_)
    for reason, fails in {
        "an end has no coordinates": unplaced,
        f"an end is over {within:g} m from any junction that {mode} can use": np.minimum(*ends) < 0,
        "both ends are at one junction, so the route is unknown": ends[0] == ends[1],
    }.items():
        ledger.drop(reason, (keep & fails).sum())
        keep &= ~fails
    pairs, copies = np.unique(ends[0][keep] * len(network.ids) + ends[1][keep], return_counts=True)
    nodes, offsets = shortest_routes(network, *np.divmod(pairs, len(network.ids)), modes=mode_mask([mode]))
    table = with_ids(pd.DataFrame({"weight": copies.astype(np.float64), "mode": mode, "routed": True}))
    return Paths(network.ids, nodes, offsets, table), ledger, near[junction[:count] >= 0]
