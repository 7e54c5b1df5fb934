"""Traces from GPX 1.0 and 1.1."""

from xml.parsers import expat

import numpy as np
import pandas as pd
import pyarrow as pa

from waygraph.loaders.cells import number_column
from waygraph.loaders.gps_tables import sound_rows
from waygraph.loaders.gps_times import written_seconds
from waygraph.loaders.gps_traces import Reading, Traces, file_stem, mode_class
from waygraph.loaders.sources import Source
from waygraph.loaders.tables import Table
from waygraph.model.errors import InputError
from waygraph.model.ledger import Ledger

_MAX_DEPTH = 100
_LINES, _POINTS = ("trk", "rte"), ("trkpt", "rtept")


def read_gpx(source: Source, reading: Reading, ledger: Ledger) -> Traces:
    """Each track or route is a trace. Segments of a track stay together if times show the gap between them."""
    gpx = _Gpx(source.name)
    try:
        gpx.parser.Parse(source.read(), True)
    except (expat.ExpatError, LookupError, ValueError) as error:  # the last two: an encoding that expat lacks
        raise InputError(
            f"{source.name} is cut off or is not XML ({error}). Download or save it again."
        ) from error
    ledger.note("waypoints, which belong to no track", gpx.waypoints)
    data = pa.table({field: pa.array(cells, pa.string()) for field, cells in gpx.cells.items()})
    table = Table(source.name, data, np.array(gpx.lines, np.int64), {field: field for field in gpx.cells}, [])
    lon, lat = number_column(table, "lon")[0], number_column(table, "lat")[0]
    seconds = (
        written_seconds(table, "time", "UTC")[0] if any(gpx.cells["time"]) else np.full(len(lon), np.nan)
    )

    breaks = [
        start for start in gpx.segments if start < len(lon) and np.isnan(seconds[start - 1] + seconds[start])
    ]
    tracks = pd.DataFrame(gpx.tracks, columns=["start", "name", "type"])
    starts = np.union1d(tracks["start"], breaks).astype(np.int64)
    starts = starts[starts < len(lon)]
    tracks = tracks.iloc[np.searchsorted(tracks["start"], starts, "right") - 1].reset_index(drop=True)
    described = pd.DataFrame(
        {
            "id": file_stem(source.name),
            "_place": [f"{source.name}, line {gpx.lines[start]}" for start in starts],
            "_dated": True,
            "name": tracks["name"].str.strip().replace("", None),
            "mode": [None if reading.mode else mode_class(kind) for kind in tracks["type"]],
        },
        index=tracks.index,
    )
    traces = Traces(source.name, lon, lat, seconds, np.append(starts, len(lon)), described)
    return traces.keep_fixes(sound_rows(table, False, {"no coordinates": np.isnan(lon + lat)}, ledger))


class _Gpx:
    """Collects the cells of points, and where each track and segment starts among them."""

    def __init__(self, name: str) -> None:
        self.name, self.waypoints = name, 0
        self.cells: dict[str, list[str]] = {"lon": [], "lat": [], "time": []}
        self.lines: list[int] = []
        self.segments: list[int] = []
        self.tracks: list[dict[str, int | str]] = []
        self._open: list[str] = []
        self._text: list[str] = []
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start, self._end
        self.parser.CharacterDataHandler, self.parser.EntityDeclHandler = self._text.append, self._entity

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if not self._open and tag != "gpx":
            raise InputError(f"{self.name} is not GPX: it opens with <{tag[:50]}>. Export the track as GPX.")
        if len(self._open) == _MAX_DEPTH:
            raise InputError(f"{self.name} nests more than {_MAX_DEPTH} elements. Export the track again.")
        self._open.append(tag)
        self._text.clear()
        if tag in _POINTS and self._open[1] in _LINES:
            for field, cells in self.cells.items():
                cells.append(attributes.get(field, ""))
            self.lines.append(self.parser.CurrentLineNumber)
        elif tag in _LINES and len(self._open) == 2:
            self.tracks.append({"start": len(self.lines), "name": "", "type": ""})
        elif tag == "trkseg":
            self.segments.append(len(self.lines))
        self.waypoints += tag == "wpt"

    def _end(self, _: str) -> None:
        tag = self._open.pop()
        if len(self._open) < 2 or self._open[1] not in _LINES:
            return
        if tag == "time" and self._open[-1] in _POINTS:
            self.cells["time"][-1] = "".join(self._text).strip()
        elif tag in ("name", "type") and len(self._open) == 2:
            self.tracks[-1][tag] = "".join(self._text)

    def _entity(self, *_: object) -> None:
        raise InputError(
            f"{self.name} declares XML entities, which GPX does not use. Export the track again."
        )
