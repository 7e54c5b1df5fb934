"""Legs from MATSim's events. Only the legs that are under way are held."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import nan

from waygraph.loaders.matsim_scanner import scan_events
from waygraph.loaders.sources import Source
from waygraph.model.errors import InputError

DRIVER = "driven by a transit or fleet driver, who is no traveller"
STUCK = "the agent got stuck"
UNFINISHED = "the events end before the agent arrives"

_BOARDS = ("PersonEntersVehicle", "PersonEntersPtVehicle", "vehicle enters traffic")
_ALIGHTS = ("PersonLeavesVehicle", "PersonLeavesPtVehicle")
_ENDS = ("arrival", "stuckAndAbort")
_TYPES = (
    "entered link",
    "departure",
    "actend",
    "TransitDriverStarts",
    "pt_transit",
    *_ENDS,
    *_BOARDS,
    *_ALIGHTS,
)
_COLUMNS = (
    ["time"],
    ["link"],
    ["vehicle", "vehicleId"],
    ["person", "driverId"],
    ["legMode", "actType", "transitLineId", "line"],
    ["transitRouteId", "route"],
)


@dataclass(slots=True, eq=False)
class Leg:
    """One stage of a journey, in one mode. It runs from the end of its first link to the end of its last.

    If the way between is not known, it is `teleported` and has only those two links. `service` is the transit
    line and route that was ridden. `fault` says why the leg is of no use.
    """

    person: str
    mode: str
    departure: float = nan
    arrival: float = nan
    links: list[str] = field(default_factory=list)
    teleported: bool = False
    service: tuple[str, str] | None = None
    fault: str | None = None


def event_legs(source: Source) -> Iterator[Leg]:
    """One leg for each departure, as it ends. A leg gains every link that its vehicle enters meanwhile."""
    traffic = _Traffic(source)
    riders = traffic.riders
    for rows in scan_events(source, _TYPES, _COLUMNS):
        for row in rows:
            if row[0] == "entered link":
                for rider in riders.get(row[3], ()):
                    rider.links.append(row[2])
            elif leg := traffic.follow(*row):
                yield leg
    for person in list(traffic.legs):
        yield traffic.end(person, UNFINISHED)


class _Traffic:
    """Who is on which leg, and in which vehicle."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.legs: dict[str, Leg] = {}
        self.riders: dict[str, list[Leg]] = {}
        self.vehicle_of: dict[str, str] = {}
        self.service_of: dict[str, tuple[str, str]] = {}
        self.drivers: set[str] = set()

    def follow(
        self, kind: str, time: str, link: str, vehicle: str, person: str, label: str, route: str
    ) -> Leg | None:
        """Take in an event, and return the leg that it ends."""
        leg = self.legs.get(person)
        if kind == "departure":
            abandoned = leg and self.end(person, UNFINISHED)
            fault = DRIVER if person in self.drivers else None
            self.legs[person] = Leg(person, label, self._seconds(time, person), links=[link], fault=fault)
            return abandoned
        if kind == "TransitDriverStarts":
            self.drivers.add(person)
            self.service_of[vehicle] = label, route
        elif (
            kind == "actend" and label == "BeforeVrpSchedule"
        ):  # the first act of a taxi's or shuttle's driver
            self.drivers.add(person)
        elif leg is None:
            return None
        elif kind in _BOARDS and person not in self.vehicle_of and not leg.fault:
            self.vehicle_of[person] = vehicle
            self.riders.setdefault(vehicle, []).append(leg)
            leg.service = self.service_of.get(vehicle)
        elif kind in _ALIGHTS:
            self._alight(leg)
        elif kind == "pt_transit":  # eqasim teleports passengers, and names their service
            leg.service = label, route
        elif kind == "arrival":
            leg.arrival = self._seconds(time, person)
            if leg.links[-1] != link:
                leg.links, leg.teleported = [leg.links[0], link], True
            return self.end(person, None)
        elif kind == "stuckAndAbort":
            return self.end(person, STUCK)
        return None

    def end(self, person: str, fault: str | None) -> Leg:
        """Close a person's leg."""
        leg = self.legs.pop(person)
        leg.fault = leg.fault or fault
        self._alight(leg)
        return leg

    def _alight(self, leg: Leg) -> None:
        if (vehicle := self.vehicle_of.pop(leg.person, None)) is not None:
            self.riders[vehicle].remove(leg)
            if not self.riders[vehicle]:
                del self.riders[vehicle]

    def _seconds(self, time: str, person: str) -> float:
        try:
            return float(time)
        except ValueError:
            raise InputError(
                f"{self.source.name}: an event of person {person!r} has the time {time[:40]!r}. "
                "Write times as seconds, like 25200.0."
            ) from None
