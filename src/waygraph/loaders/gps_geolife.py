"""Traces from GeoLife: `<person>/Trajectory/<start>.plt`, with modes in `<person>/labels.txt`."""

import re
from pathlib import PurePath

import numpy as np
import pandas as pd

from waygraph.loaders.cells import number_column
from waygraph.loaders.gps_tables import open_table, require, sound_rows, texts
from waygraph.loaders.gps_times import written_seconds
from waygraph.loaders.gps_traces import Reading, Traces, file_stem
from waygraph.loaders.sources import Source
from waygraph.loaders.times import join_date
from waygraph.model.errors import InputError
from waygraph.model.ledger import Ledger

LABELS_FILE = "labels.txt"
UNLABELLED = "unlabelled"

_FIELDS = ("lat", "lon", "flag", "altitude", "days", "date", "time")
_PREAMBLE = re.compile(rb"(?:[\r\n]*[^\r\n]+){6}(?:\r\n?|\n|$)")
_LABEL_COLUMNS = {"start": ("start time",), "end": ("end time",), "mode": ("transportation mode",)}


def labels_name(plt: Source) -> str:
    """The name that the labels of a `.plt` file's person have, if there are any."""
    return str(PurePath(plt.name).parent.parent / LABELS_FILE)


def read_labels(source: Source) -> pd.DataFrame:
    """The `start`, `end` and `mode` of each labelled stretch, in order."""
    table = open_table(source, _LABEL_COLUMNS)[0]
    require(table, *_LABEL_COLUMNS, remedy="Use GeoLife's own file.")
    times = {field: written_seconds(table, field, "UTC")[0] for field in ("start", "end") if len(table.data)}
    return (
        pd.DataFrame(times, columns=["start", "end"])
        .assign(mode=texts(table.data["mode"]))
        .dropna()
        .sort_values("start")
    )


def read_plt(source: Source, labels: pd.DataFrame | None, reading: Reading, ledger: Ledger) -> Traces:
    """Six lines of preamble, then one fix a line with its time in UTC. A trace ends where its label does."""
    data = source.read()
    preamble = _PREAMBLE.match(data)
    if not preamble or b"WGS" not in preamble[0].upper():
        raise InputError(
            f"{source.name} is cut off or lacks the six opening lines of a .plt file. Use the original."
        )
    headed = b"\n" * 5 + ",".join(_FIELDS).encode() + b"\n" + data[preamble.end() :]
    table, open_end = open_table(source, dict.fromkeys(_FIELDS, ()), headed)
    if len(table.ragged) > len(table.data):
        raise InputError(
            f"{source.name}, row {table.ragged[0][0]}: a fix must have seven cells. Use the original file."
        )
    lon, lat = number_column(table, "lon")[0], number_column(table, "lat")[0]
    seconds = np.empty(0)
    if len(lon):
        seconds = written_seconds(join_date(table, "date", "time"), "time", "UTC", reading.date_order)[0]
    keep = sound_rows(
        table,
        open_end,
        {"no coordinates": np.isnan(lon + lat), "no readable time": np.isnan(seconds)},
        ledger,
    )
    lon, lat, seconds = lon[keep], lat[keep], seconds[keep]

    described, starts = pd.DataFrame(index=[0]), np.zeros(1, np.int64)
    if labels is not None and len(labels) and len(lon):
        label = np.searchsorted(labels["start"], seconds, "right") - 1
        label[seconds > labels["end"].to_numpy()[label]] = -1
        starts = np.flatnonzero(np.diff(label, prepend=-2))
        described = pd.DataFrame({"mode": np.append(labels["mode"].to_numpy(), UNLABELLED)[label[starts]]})
    described = described.assign(id=file_stem(source.name), _place=source.name, _dated=True)
    folder = PurePath(source.name).parent
    if folder.name.lower() == "trajectory" and folder.parent.name:
        described = described.assign(person=folder.parent.name, id=f"{folder.parent.name}/" + described["id"])
    return Traces(source.name, lon, lat, seconds, np.append(starts, len(lon)), described)
