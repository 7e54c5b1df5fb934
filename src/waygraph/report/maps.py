"""The map of disagreement, packed small for `map.js`, and the table of the places that differ most."""

import base64
import json
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from waygraph.model.arrays import Ints, take_runs
from waygraph.report.page import Block, Figure, Finding, Table, listed
from waygraph.report.places import DIFFERENCES, Contrast
from waygraph.report.shapes import Shapes

MAX_BYTES = 17_000_000
"""What the map may add to the page. With the plotting library and all figures, that stays under 25 MB."""
_BLUE_TO_ORANGE = ("#08468c", "#3787c8", "#9cc9e8", "#a3a8ae", "#fdc180", "#f07818", "#a03400")
_BANDS = np.outer(10 ** np.arange(10), [1, 2, 5]).ravel()
_FIRST_TIER = 30_000
_STRIP_METRES = 250
_MOST_LABELS = 60
_BY_CHANCE = 1 / 40


def map_blocks(
    shapes: Shapes, contrasts: Sequence[Contrast], credit: str
) -> tuple[list[Finding], list[Block]]:
    """The sentences that name places, and the map with its table."""
    least, what = contrasts[0].least, "station" if shapes.dots else "road"
    shown = np.any([contrast.use > 0 for contrast in contrasts], axis=0)
    if not shown.any():
        return [], [
            f"There is no map: no {what} is known to have been used by {least} or more real travellers."
        ]
    tops = [contrast.largest(shapes.names, shapes.sizes) for contrast in contrasts]
    # The streets are public and are all drawn. A list of stations may come from the trips themselves.
    places = np.flatnonzero(shown) if shapes.dots else np.lexsort((-shapes.sizes, shapes.rank, ~shown))
    kept = len(places)
    while (size := len(json.dumps(spec := _spec(shapes, places[:kept], contrasts, tops)))) > MAX_BYTES:
        kept = int(0.95 * kept * MAX_BYTES / size)
    busy = sum(
        contrast.amounts("visits") for contrast in contrasts
    )  # a far, quiet place is not worth zooming out for
    corners = shapes.points[shapes.offsets[:-1]]
    extent = np.quantile(corners, [0.001, 0.999], axis=0, weights=busy, method="inverted_cdf")
    sides = [
        (contrasts[0].observed, shown),
        *((contrast.candidate, contrast.use > 0) for contrast in contrasts),
    ]
    hidden = [f"{side.usage.share[~drawn].sum():.0%} for {side.label}" for side, drawn in sides]
    caption = (
        f"Colour compares each {what}'s share of all visits, and size shows how busy it is. Scroll to zoom, drag to "
        f"move, and point at a {what} for its name. The menu also shows who goes where. A {what} with too few "
        f"travellers {'is left out' if shapes.dots else 'looks like one that nobody used'}. Of all visits, that "
        f"hides {listed(hidden)}. Chance alone colours up to one {what} in {1 / _BY_CHANCE:.0f}."
    )
    if kept < len(places):
        caption += f" The {len(places) - kept:,} least important roads are left out to keep the page small."
    spec |= {"extent": extent.ravel().tolist(), "credit": credit}
    blocks: list[Block] = [Figure("Map of disagreement", caption, spec, "map")]
    if len(top := pd.concat(tops)):
        table = top[["candidate", "name", "use"]].rename(columns={"use": "uses_it"})
        note = (
            "The largest clear gaps first."
            + " A street has the class of its stretch with the largest." * (not shapes.dots)
        )
        blocks.append(
            Table(
                f"The {'stations' if shapes.dots else 'streets'} that differ most", table, note, folded=True
            )
        )
    telling = [
        top
        for top, contrast in zip(tops, contrasts, strict=True)
        if len(top) and np.count_nonzero(contrast.gap) > 2 * _BY_CHANCE * np.count_nonzero(contrast.use)
    ]
    return list(map(_named, telling[:1])), blocks


def _named(top: pd.DataFrame) -> Finding:
    more, less = (list(top.loc[top["more"] == wanted, "name"][:2]) for wanted in (True, False))
    parts = [f"{word} use of {listed(names)}" for word, names in (("more", more), ("less", less)) if names]
    return Finding("note", "On the map,", f"“{top['candidate'].iloc[0]}” makes {', and '.join(parts)}.")


def _spec(
    shapes: Shapes, places: Ints, contrasts: Sequence[Contrast], tops: Sequence[pd.DataFrame]
) -> dict[str, Any]:
    """`places` come by importance. They go in tiers that double in size, and within a tier by neighbourhood."""
    tier = np.log2(np.arange(len(places)) // _FIRST_TIER + 1).astype(np.int64)
    x, y = shapes.points[shapes.offsets[places]].T
    places = places[np.lexsort((x, y // _STRIP_METRES, tier))]
    rows, offsets = take_runs(shapes.offsets, places)
    points = shapes.points[rows]
    starts = np.diff(points[offsets[:-1]], axis=0, prepend=0)
    steps = np.delete(np.diff(points, axis=0), offsets[1:-1] - 1, axis=0)
    name, names = pd.factorize(shapes.names.iloc[places].fillna(""))
    unit = "visits" if shapes.dots else "travellers"
    bands = [(np.digitize(contrast.amounts(unit)[places], _BANDS) - 1).clip(0) for contrast in contrasts]
    return {
        "sizes": _pack(np.diff(offsets)),
        "tier": _pack(tier),
        "name": _pack(name),
        "names": _deflate(json.dumps(list(names)).encode()),
        **{axis: [_pack(starts[:, i]), _pack(steps[:, i])] for i, axis in enumerate("xy")},
        "dots": shapes.dots,
        "unit": "starts and ends" if shapes.dots else unit,
        "bands": [f"{band:,}" for band in _BANDS[: max(np.max(bands), 1) + 1]],
        "views": [
            view | {"band": _pack(band), "labels": _labels(shapes, contrast, top)}
            for contrast, band, top in zip(contrasts, bands, tops, strict=True)
            for view in _views(contrast, places)
        ],
    }


def _views(contrast: Contrast, places: Ints) -> list[dict[str, Any]]:
    ours, theirs = contrast.observed.label, contrast.candidate.label

    def classes(labels: Sequence[str], colours: Sequence[str]) -> list[dict[str, Any]]:
        return [
            {"label": label, "colour": colour, "layer": abs(row - len(labels) // 2)}
            for row, (label, colour) in enumerate(zip(labels, colours, strict=True))
        ]

    few = f"under {contrast.least} travellers of"
    differences = [*DIFFERENCES[:-1], DIFFERENCES[-1] + f", or {few} {ours}" * contrast.candidate.vouches]
    users = [f"{ours}, and {few} {theirs}", "both, or too few to tell", f"{theirs}, and {few} {ours}"]
    return [
        {
            "title": f"Difference: {theirs} against {ours}",
            "legend": f"Use by {theirs}, against {ours}",
            "classes": classes(differences, _BLUE_TO_ORANGE),
            "code": _pack(contrast.difference[places]),
        },
        {
            "title": f"Coverage: {theirs} and {ours}",
            "legend": "Used by",
            "classes": classes(users, _BLUE_TO_ORANGE[1::2])[: 2 + contrast.candidate.vouches],
            "code": _pack(contrast.use[places]),
        },
    ]


def _labels(shapes: Shapes, contrast: Contrast, top: pd.DataFrame) -> list[dict[str, Any]]:
    """The places that differ most. Stations have no streets around them to steer by, so all get a label."""
    places = top["place"].to_numpy(np.int64)
    if shapes.dots:
        places = pd.unique(np.append(places, np.flatnonzero(contrast.use)))[:_MOST_LABELS]
    points = shapes.points[shapes.offsets[places]].tolist()
    return [
        {"text": name, "x": x, "y": y} for name, (x, y) in zip(shapes.names.iloc[places], points, strict=True)
    ]


def _pack(values: Ints) -> str:
    """Integers with the sign in the lowest bit, and all first bytes before all second bytes, compress best."""
    signed = values.astype("<i4")
    return _deflate(((signed << 1) ^ (signed >> 31)).view(np.uint8).reshape(-1, 4).T.tobytes())


def _deflate(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data, 4)).decode()
