"""How many long trajectories of one set of trips are, station for station, those of another."""

import numpy as np
import pandas as pd

from waygraph.analysis.cohorts import Cohort
from waygraph.model.arrays import Ints, owners

LONG = 5
"""Trips in a long trajectory. Shorter ones often agree by chance."""


def fingerprints(cohort: Cohort) -> Ints:
    """A 64-bit hash of the stations of each long trajectory, in their order."""
    trips, offsets = cohort.trajectories, cohort.trajectories.offsets()
    start = cohort.trips.station("start")[trips.row]
    ids = np.append(pd.util.hash_array(cohort.trips.stations.index.to_numpy(object)), np.uint64(0))
    position = (np.arange(len(trips)) - offsets[owners(offsets)]).astype(np.uint64)
    mixed = pd.util.hash_array(pd.util.hash_array(ids[start] + position) + ids[trips.station])
    docked = np.add.reduceat((start >= 0) & (trips.station >= 0), offsets[:-1], dtype=np.int64)
    hashes: Ints = np.add.reduceat(mixed, offsets[:-1])[docked >= LONG]
    return hashes


def copied_share(sample: Ints, source: Ints) -> float:
    """The share of one set's fingerprints that are among another's; NaN if it has none."""
    return float(np.isin(sample, source).mean()) if len(sample) else np.nan


def repeated_share(prints: Ints) -> float:
    """The share of fingerprints that another trajectory of the same set has too; NaN if there are none."""
    return float(pd.Series(prints).duplicated(keep=False).mean()) if len(prints) else np.nan
