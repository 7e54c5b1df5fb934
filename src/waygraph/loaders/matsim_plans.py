"""Legs, ages and genders from MATSim's plans (population formats 5 and 6)."""

import json
import re
from collections.abc import Iterator
from math import isnan, nan

from waygraph.loaders.matsim_events import Leg
from waygraph.loaders.matsim_xml import Attributes, walk
from waygraph.loaders.sources import Source
from waygraph.model.ledger import Ledger

People = dict[str, dict[str, str]]
"""For `age` and `gender`, each person's value as it is written."""

_TRAITS = {"age": "age", "sex": "gender", "gender": "gender"}
_CLOCK = re.compile(r"(\d+):(\d\d?)(?::(\d\d?(?:\.\d*)?))?")


def plan_legs(source: Source, people: People, ledger: Ledger) -> Iterator[Leg]:
    """The legs of each person's selected plan, or of the first if none is selected. Fills in `people`."""
    reader = _Plans(people, ledger)
    for _ in walk(source, "population", reader.start, reader.end):
        yield from reader.finished
        reader.finished.clear()


def read_people(source: Source) -> People:
    """Only the ages and genders."""
    reader = _Persons({})
    for _ in walk(source, "population", reader.start, reader.end):
        pass
    return reader.people


def seconds(text: str | None) -> float:
    """A time or duration as `HH:MM:SS`, `HH:MM` or seconds. Hours go on past 24."""
    if not text or text == "undefined":
        return nan
    if clock := _CLOCK.fullmatch(text):
        return int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3] or 0)
    if not re.fullmatch(r"\d+(\.\d*)?", text):
        raise ValueError(f"{text[:40]!r} is not a time like 25:30:00")
    return float(text)


class _Persons:
    def __init__(self, people: People) -> None:
        self.people = people
        self.person = ""
        self.before_plans = False
        self.trait: str | None = None

    def start(self, tag: str, attributes: Attributes) -> None:
        if tag == "attribute":
            self.trait = _TRAITS.get(attributes["name"].lower()) if self.before_plans else None
        elif tag == "person":
            self.person, self.before_plans = attributes["id"], True
            for name in _TRAITS.keys() & attributes.keys():
                self.people.setdefault(_TRAITS[name], {})[self.person] = attributes[name]
        elif tag == "plan":
            self.before_plans = False

    def end(self, tag: str, text: str) -> None:
        if tag == "attribute" and self.trait:
            self.people.setdefault(self.trait, {})[self.person] = text


class _Plans(_Persons):
    def __init__(self, people: People, ledger: Ledger) -> None:
        super().__init__(people)
        self.ledger = ledger
        self.finished: list[Leg] = []
        self.plans: list[list[Leg]] = []
        self.selected = 0
        self.clock = nan
        self.link = self.route_type = ""
        self.leg: Leg | None = None

    def start(self, tag: str, attributes: Attributes) -> None:
        super().start(tag, attributes)
        if tag == "plan":
            if attributes.get("selected") == "yes":
                self.selected = len(self.plans)
            self.plans.append([])
            self.clock, self.link, self.leg = nan, "", None
        elif tag in ("activity", "act"):
            self._activity(attributes)
        elif tag == "leg":
            if not self.plans:
                raise ValueError("a <leg> is outside any <plan>")
            departure = _known(seconds(attributes.get("dep_time")), self.clock)
            arrival = departure + seconds(attributes.get("trav_time"))
            self.leg = Leg(
                self.person, attributes["mode"], departure, arrival, [self.link, ""], teleported=True
            )
            self.plans[-1].append(self.leg)
        elif tag == "route" and (leg := self.leg):
            self.route_type = attributes.get("type", "")
            leg.links = [attributes.get("start_link", self.link), attributes.get("end_link", "")]
            leg.arrival = _known(leg.arrival, leg.departure + seconds(attributes.get("trav_time")))

    def end(self, tag: str, text: str) -> None:
        super().end(tag, text)
        if tag == "route" and text and (leg := self.leg):
            if text.startswith("PT1==="):
                _, _, line, route, *_ = text.split("===")
                leg.service = line, route
            elif text.startswith("{") and "transitLineId" in text:
                ride = json.loads(text)
                leg.service = str(ride["transitLineId"]), str(ride["transitRouteId"])
            elif self.route_type in ("links", ""):
                leg.links, leg.teleported = text.split(), False
        elif tag == "leg" and self.leg:
            self.clock, self.link = self.leg.arrival, self.leg.links[-1]
        elif tag == "person" and self.plans:
            self.finished += self.plans[self.selected]
            self.ledger.note("plans that are not selected, and so not read", len(self.plans) - 1)
            self.plans, self.selected = [], 0

    def _activity(self, attributes: Attributes) -> None:
        self.link = attributes.get("link", self.link)
        if self.leg and not self.leg.links[-1]:
            self.leg.links[-1] = self.link
        # A stage activity, such as `pt interaction`, takes no time and may be written with none.
        stay = _known(
            seconds(attributes.get("max_dur")), 0 if attributes["type"].endswith("interaction") else nan
        )
        end = seconds(attributes.get("end_time"))
        self.clock = _known(max(end, self.clock), self.clock + stay)


def _known(value: float, otherwise: float) -> float:
    return otherwise if isnan(value) else value
