"""The higher-order paper's tables for several sets of paths, as the route study and the reports give them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd

from waygraph.analysis.coverage import describe_coverage
from waygraph.analysis.lengths import describe_lengths
from waygraph.analysis.orders import describe_orders
from waygraph.analysis.prediction import TRAINING_CURVE, predict_next_step
from waygraph.model.paths import Paths
from waygraph.model.threads import Mapper, on_threads
from waygraph.path_analyses import for_each

_LEAST_PATHS = 10
_CURVE_ORDER = 2


@dataclass(frozen=True, eq=False)
class PathTables:
    """`whole` sets by label, and `groups` of their paths, of which those with under ten paths are left out."""

    whole: Mapping[str, Paths]
    groups: Mapping[str, Paths]
    order: int
    network_nodes: int | None
    out_degree: "pd.Series[int] | None"
    seed: int
    mapper: Mapper = on_threads

    @property
    def sets(self) -> dict[str, Paths]:
        """The whole sets and the groups that are measured."""
        return dict(self.whole) | {
            label: paths
            for label, paths in self.groups.items()
            if len(paths) >= _LEAST_PATHS and paths.sizes.max() > self.order
        }

    def descriptions(self) -> dict[str, pd.DataFrame]:
        """The tables `lengths`, `orders` and `coverage`."""
        sizes = dict.fromkeys(self.whole, self.network_nodes)
        return {
            "lengths": for_each(self.sets, describe_lengths),
            "orders": self._each(partial(describe_orders, max_order=self.order, seed=self.seed)),
            "coverage": describe_coverage(
                self.whole, network_nodes=sizes, max_order=min(self.order, _CURVE_ORDER)
            ),
        }

    def predictions(
        self, splits: int = 10, shares: Sequence[float] = TRAINING_CURVE
    ) -> dict[str, pd.DataFrame]:
        """The tables `predict`, by order, and `curve`, by training share."""
        predict, order = partial(_predict, self.out_degree, splits, self.seed), min(self.order, _CURVE_ORDER)
        curve = self._each(partial(predict, order, shares))
        return {
            "predict": self._each(partial(predict, self.order, (0.5,))),
            "curve": curve[curve["order"] == order].reset_index(drop=True),
        }

    def _each(self, measure: Callable[[Paths], pd.DataFrame]) -> pd.DataFrame:
        # On one machine the sets take turns, since the splits of one already fill its cores.
        spread = partial(on_threads, threads=1) if self.mapper is on_threads else self.mapper
        tables = spread(measure, (paths.compact() for paths in self.sets.values()))
        return for_each(self.sets, lambda _: next(tables))


def _predict(
    out_degree: "pd.Series[int] | None",
    splits: int,
    seed: int,
    order: int,
    shares: Sequence[float],
    paths: Paths,
) -> pd.DataFrame:
    degree = None if out_degree is None else out_degree.reindex(paths.ids, fill_value=0).to_numpy()
    return predict_next_step(
        paths, max_order=order, train_shares=shares, splits=splits, out_degree=degree, seed=seed
    )
