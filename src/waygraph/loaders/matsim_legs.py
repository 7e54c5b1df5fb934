"""Decide which legs are travel on roads, and in which mode (higher-order paper, section 2.2)."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
import pandas as pd

from waygraph.loaders.matsim_events import Leg
from waygraph.loaders.matsim_network import MODES, Links
from waygraph.loaders.matsim_transit import Schedule
from waygraph.model.arrays import Bools, offsets_of
from waygraph.model.errors import InputError
from waygraph.model.ledger import Ledger
from waygraph.model.paths import Paths

NOT_A_BUS = "by rail, or other transit that is no bus"
ONE_LINK = "begins and ends on one link, so it goes nowhere"
UNKNOWN_LINK = "a link is not in the MATSim network"
BROKEN = "its links do not join in the MATSim network"

_RAIL = frozenset({"rail", "train", "tram", "subway", "metro", "light_rail", "funicular", "ferry", "gondola"})
_COLUMNS = {
    "id": "str", "person": "str", "mode": "str", "matsim_mode": "str",
    "departure": "float64", "arrival": "float64", "teleported": "bool",
}  # fmt: skip
_LEGS_A_BATCH = 2_000


def road_legs(legs: Iterable[Leg], links: Links, schedule: Schedule, ledger: Ledger) -> Paths:
    """The legs by car, bicycle, bus or on foot, as paths whose nodes are links. The rest are counted.

    They are packed into arrays a batch at a time, which takes four bytes a link.
    """
    rows, visits, sizes, tables = _road_rows(legs, links, schedule, ledger), [], [], []
    ids, source, target = (
        links.table.index.to_numpy(),
        links.table["source"].to_numpy(),
        links.table["target"].to_numpy(),
    )
    while True:
        batch = list(islice(rows, _LEGS_A_BATCH))
        table = pd.DataFrame([row for row, _ in batch], columns=list(_COLUMNS)).astype(_COLUMNS)
        nodes = np.fromiter(chain.from_iterable(found for _, found in batch), np.int32)
        part = Paths(ids, nodes, offsets_of([len(found) for _, found in batch]), table)
        apart = part.steps[target[nodes[part.steps]] != source[nodes[part.steps + 1]]]
        broken = np.bincount(part.owner[apart], minlength=len(part)) > 0
        part = without(part, broken & ~table["teleported"].to_numpy(), BROKEN, ledger)
        visits.append(part.nodes)
        sizes.append(part.sizes)
        tables.append(part.table)
        if len(batch) < _LEGS_A_BATCH:
            break
    table = pd.concat(tables, ignore_index=True)
    _check_same_run(links, ledger, int((~table["teleported"]).sum()))
    return Paths(ids, np.concatenate(visits), offsets_of(np.concatenate(sizes)), table)


def without(legs: Paths, marked: Bools, reason: str, ledger: Ledger) -> Paths:
    """Count the marked legs as dropped, and return the others."""
    ledger.drop(reason, int(marked.sum()), (f"leg {name}" for name in legs.table["id"][marked]))
    return legs.take(np.flatnonzero(~marked)) if marked.any() else legs


def _road_rows(
    legs: Iterable[Leg], links: Links, schedule: Schedule, ledger: Ledger
) -> Iterator[tuple[tuple[object, ...], list[int]]]:
    """For each leg on roads, its values of `_COLUMNS` and the positions of its links."""
    position = {link: row for row, link in enumerate(links.table.index)}
    allowed, made = dict(zip(position, links.table["modes"], strict=True)), Counter[str]()
    for leg in legs:
        ledger.read += 1
        made[leg.person] += 1
        name, mode = f"{leg.person}/{made[leg.person]}", MODES.get(leg.mode.lower())
        if leg.service or leg.mode == "pt":
            mode, leg.fault = "bus", leg.fault or _follow_bus(leg, schedule, allowed)
        if fault := leg.fault or _fault(leg, mode):
            ledger.drop(fault, 1, [f"leg {name}"])
            continue
        try:
            found = [position[link] for link in leg.links]
        except KeyError as link:
            ledger.drop(UNKNOWN_LINK, 1, [f"leg {name}, link {link}"])
        else:
            yield (name, leg.person, mode, leg.mode, leg.departure, leg.arrival, leg.teleported), found


def _fault(leg: Leg, mode: str | None) -> str | None:
    if mode is None:
        return NOT_A_BUS if leg.mode in _RAIL else f"the mode {leg.mode!r} is not car, bicycle, walk or bus"
    if not all(leg.links):
        return "an end has no link: the plan was never routed"
    if len(leg.links) < 2 or (len(leg.links) == 2 and leg.links[0] == leg.links[1]):
        return ONE_LINK
    if leg.teleported and mode not in ("walk", "bicycle"):
        return f"the mode {leg.mode!r} was teleported, so it has no route"
    return None


def _follow_bus(leg: Leg, schedule: Schedule, allowed: dict[str, frozenset[str]]) -> str | None:
    """Give a teleported passenger the links of the service, and say why a transit leg is left out.

    The schedule says what is a bus. Without it, or where it only says `pt`, the modes of the links do.
    """
    service = schedule.get(leg.service) if leg.service else None
    mode = (
        service.mode.lower()
        if service and service.mode.lower() not in ("", "pt", "car")
        else leg.mode.lower()
    )
    named_bus = "bus" in mode or mode == "coach"
    if not named_bus and (mode in _RAIL or (service and mode != "pt")):
        return NOT_A_BUS
    if len(set(leg.links)) == 1:
        return ONE_LINK
    if leg.teleported and service and (ridden := service.between(*leg.links)):
        leg.links, leg.teleported = ridden, False
    if not named_bus:
        shared = frozenset.intersection(*(allowed.get(link, frozenset({"bus"})) for link in leg.links))
        if shared & _RAIL and "bus" not in shared:
            return NOT_A_BUS
        if not leg.teleported and (shared & _RAIL or not shared & {"bus", "car"}):
            return "neither a schedule (--schedule) nor the links say if this transit is a bus"
    if not leg.teleported:
        return None
    if schedule or not leg.service:
        return "teleported transit that follows no route of a schedule"
    return "transit whose route is only in the schedule (--schedule)"


def _check_same_run(links: Links, ledger: Ledger, fitting: int) -> None:
    reasons = [reason for reason in (UNKNOWN_LINK, BROKEN) if reason in ledger.dropped]
    if (misfits := sum(ledger.dropped[reason] for reason in reasons)) > fitting:
        raise InputError(
            f"{links.file} is not the network of this run: {misfits:,} legs do not fit it, as {reasons[0]} "
            f"({ledger.examples[reasons[0]][0]}). Name the run's output_network.xml.gz with --matsim-network."
        )
