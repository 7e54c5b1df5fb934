"""The transit schedule: which services are buses, and the links that they run along."""

from dataclasses import dataclass, field

from waygraph.loaders.matsim_xml import Attributes, walk
from waygraph.loaders.sources import Source


@dataclass
class Service:
    """One route of a transit line."""

    mode: str = ""
    links: list[str] = field(default_factory=list)

    def between(self, first: str, last: str) -> list[str] | None:
        """The links from one stop's to another's. On a route that passes them twice, the fewest."""
        start, stretches = None, []
        for position, link in enumerate(self.links):
            if link == last and start is not None:
                stretches.append(self.links[start : position + 1])
            if link == first:
                start = position
        return min(stretches, key=len, default=None)


Schedule = dict[tuple[str, str], Service]


def read_schedule(source: Source) -> Schedule:
    """Each service, by the ids of its line and route."""
    schedule: Schedule = {}
    line, service = "", Service()

    def start(tag: str, attributes: Attributes) -> None:
        nonlocal line, service
        if tag == "link":
            service.links.append(attributes["refId"])
        elif tag == "transitLine":
            line = attributes["id"]
        elif tag == "transitRoute":
            service = schedule[line, attributes["id"]] = Service()

    def end(tag: str, text: str) -> None:
        if tag == "transportMode":
            service.mode = text

    for _ in walk(source, "transitSchedule", start, end):
        pass
    return schedule
