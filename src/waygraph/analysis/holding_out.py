"""Split trips into training and held-out trajectories."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from waygraph.model.arrays import Ints, sorted_unique
from waygraph.model.errors import InputError
from waygraph.model.trips import Trips


def split_by_vehicle(groups: Mapping[str, Trips], target: Trips, seed: int) -> tuple[dict[str, Trips], Trips]:
    """Each group's trips on a random half of the vehicles, and the target's on the other half.

    The groups may overlap: a vehicle is on the same side in all of them. So is a trip that has none.
    """
    salt = np.random.default_rng(seed).integers(2**63, dtype=np.uint64)
    ranks = _ranks(target, salt)
    distinct = sorted_unique(ranks)
    if len(distinct) < 2:
        raise InputError("The target has one trajectory, so none can be held out. Add --in-sample.")
    cut = distinct[len(distinct) // 2]
    return {name: trips.take(_ranks(trips, salt) < cut) for name, trips in groups.items()}, target.take(
        ranks >= cut
    )


def _ranks(trips: Trips, salt: np.uint64) -> Ints:
    """A random number that depends only on a trip's vehicle, or without one on its times."""
    keys = (trips.milliseconds("started_at") * 31 + trips.milliseconds("ended_at")).view(np.uint64)
    if (known := trips.vehicle >= 0).any():
        names = trips.table["vehicle"].cat.categories.to_numpy(object)
        keys[known] = pd.util.hash_array(names)[trips.vehicle[known]]
    ranks: Ints = pd.util.hash_array(keys ^ salt)
    return ranks
