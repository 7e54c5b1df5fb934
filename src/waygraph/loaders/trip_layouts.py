"""The headers under which operators publish each field. Letter case, spaces and punctuation do not count."""

from collections.abc import Mapping

from waygraph.loaders.tables import Aliases

_SIDES = {
    "start": ("start", "from", "departure", "origin", "checkout"),
    "end": ("end", "stop", "to", "return", "arrival", "destination"),
}
_OF_EACH_SIDE = {
    "station": ("{} station id", "{} station number", "{} station code", "{} kiosk id", "{} id"),
    "name": ("{} station name", "{} station", "{} kiosk", "{} hub", "{} name"),
    "lon": ("{} station longitude", "{} longitude", "{} lng", "{} lon", "{} long"),
    "lat": ("{} station latitude", "{} latitude", "{} lat"),
    "date": ("{} date", "{} date time", "{} datetime", "{} timestamp"),
    "time": ("{} time", "{} time local"),
}
_OTHERS = {
    "start_station": ("ciclo estacion retiro", "idunplug station", "emplacement pk start"),
    "end_station": ("ciclo estacion arribo", "idplug station", "emplacement pk end"),
    "start_name": ("from", "origin"),
    "end_name": ("to", "destination"),
    "start_date": ("started at", "fecha retiro", "unplug date", "checkout date local", "start", "departure"),
    "end_date": ("ended at", "fecha arribo", "plug date", "return date local", "end", "return", "arrival"),
    "start_time": ("hora retiro", "trip start time", "start time ms"),
    "end_time": ("hora arribo", "trip stop time", "end time ms"),
    "duration": (
        "trip duration", "duration", "duration sec", "duration seconds", "trip duration seconds", "travel time",
    ),
    "id": ("ride id", "trip id", "rental id", "number"),
    "vehicle": ("bike id", "bike number", "bike", "bici", "bicycle id", "vehicle id"),
    "vehicle_type": ("rideable type", "bike type", "bike model"),
    "user_type": (
        "user type", "member casual", "member type", "passholder type", "subscriber type", "subscription type",
    ),
    "birth_year": ("birth year", "member birth year", "year of birth"),
    "age": ("edad usuario", "rider age"),
    "gender": ("member gender", "genero usuario", "sex"),
}  # fmt: skip

TRIP_COLUMNS: Aliases = {
    f"{side}_{field}": (
        *(pattern.format(word) for pattern in patterns for word in words),
        *_OTHERS.get(f"{side}_{field}", ()),
    )
    for field, patterns in _OF_EACH_SIDE.items()
    for side, words in _SIDES.items()
} | {field: spellings for field, spellings in _OTHERS.items() if not field.startswith(("start_", "end_"))}

STATION_COLUMNS: Aliases = {
    "id": ("station id", "id", "number", "station number", "code", "kiosk id"),
    "short_name": ("short name", "terminal name"),
    "legacy_id": ("legacy id",),
    "name": ("station name", "name", "nimi", "nombre"),
    "lon": ("longitude", "lon", "lng", "long", "longitud", "x"),
    "lat": ("latitude", "lat", "latitud", "y"),
}

_STORED_NAMES = {"started_at": "start_date", "ended_at": "end_date"}

GENDERS = {
    **dict.fromkeys(("1", "1.0", "m", "male", "man", "masculino"), "male"),
    **dict.fromkeys(("2", "2.0", "f", "female", "woman", "femenino"), "female"),
    **dict.fromkeys(("0", "0.0", "u", "unknown", "?"), None),
}
"""Other spellings are kept as they are, in lower case."""


def with_columns(columns: Mapping[str, str]) -> Aliases:
    """The aliases, led by the headers that a user named. A field that is not known becomes an attribute."""
    columns = {_STORED_NAMES.get(field, field): header for field, header in columns.items()}
    named = {field: (header, *TRIP_COLUMNS.get(field, ())) for field, header in columns.items()}
    return named | {field: spellings for field, spellings in TRIP_COLUMNS.items() if field not in named}
