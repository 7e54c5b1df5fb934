"""A MATSim run as paths on a network."""

from dataclasses import replace

import numpy as np
import pandas as pd

from waygraph.loaders.matsim_events import event_legs
from waygraph.loaders.matsim_files import RunFiles
from waygraph.loaders.matsim_legs import road_legs
from waygraph.loaders.matsim_network import Links
from waygraph.loaders.matsim_placing import place_legs
from waygraph.loaders.matsim_plans import People, plan_legs, read_people
from waygraph.loaders.matsim_transit import read_schedule
from waygraph.loaders.sources import existing_file
from waygraph.model.ledger import Ledger
from waygraph.model.network import Network
from waygraph.model.paths import Paths
from waygraph.model.progress import progress

MAX_AGE = 120
_GENDERS = {"m": "male", "male": "male", "f": "female", "female": "female"}


def read_run(run: RunFiles, links: Links, network: Network) -> tuple[Paths, Ledger]:
    """One path a leg, at the network's detailed level, with its traveller's age and gender where known."""
    ledger = Ledger("legs")
    with progress("Reading legs"):
        schedule = read_schedule(existing_file(run.schedule)) if run.schedule else {}
        people: People = {}
        if run.has_events:
            people = read_people(existing_file(run.plans)) if run.plans else {}
            found = event_legs(existing_file(run.legs))
        else:
            found = plan_legs(existing_file(run.legs), people, ledger)
        legs = road_legs(found, links, schedule, ledger)
    paths = place_legs(legs, links, network, ledger)
    _check_scale(links, ledger)
    return replace(paths, table=_with_people(paths.table, people, ledger)), ledger


def _check_scale(links: Links, ledger: Ledger) -> None:
    """Many links are straight, so the wrong coordinate system shows as lengths that the ends do not have."""
    lengths = links.table["length"].to_numpy()
    measured = (links.straight > 0) & (lengths > 0)
    scale = np.percentile(links.straight[measured] / lengths[measured], 75) if measured.any() else 1
    if not 0.8 < scale < 1.25:
        ledger.note(
            f"in {links.crs} the links are {scale:.2g} times their stated length; check --crs", ledger.stored
        )


def _with_people(table: pd.DataFrame, people: People, ledger: Ledger) -> pd.DataFrame:
    for trait, values in people.items():
        written = table["person"].map(values).astype("str")
        read = _ages(written) if trait == "age" else written.str.lower().map(_GENDERS).astype("str")
        unread = written[written.notna() & read.isna()]
        ledger.note(f"the person's {trait} is not understood, so left blank", len(unread), unread.unique())
        if read.notna().any():
            table = table.assign(**{trait: read})
    return table


def _ages(written: "pd.Series[str]") -> "pd.Series[int]":
    years = pd.to_numeric(written, errors="coerce")
    return (years.where(years.between(0, MAX_AGE)) // 1).astype("Int64")
