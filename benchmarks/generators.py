"""The generators: how close they come on real data, and how fast they sample.

Usage: python benchmarks/generators.py [cohort] [routes] [speed] [llm]

The first three run by default. llm trains both recipes on a part of the elderly's trips.
"""

import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from harness import DATA, ONCE, check, measure, scratch_server, show

import waygraph
from waygraph.analysis.cohorts import Cohort
from waygraph.analysis.copying import copied_share, fingerprints
from waygraph.analysis.holding_out import split_by_vehicle
from waygraph.analysis.mobility_metrics import METRICS, metric_values
from waygraph.generators.registry import PATH_MODELS

GROUPS = ["age >= 65", "18 <= age <= 35", "gender == 'female' and age >= 55", "user_type == 'customer'"]
SEEDS, SPLIT, LLM_BIKES = 20, 2027, 200


@cache
def riders(group=None):
    if group is None:
        return waygraph.make_trips(sorted(DATA.glob("citibike-jc/*.zip")), tz="America/New_York")[0]
    return riders().take(riders().table.eval(group).fillna(False).to_numpy(bool))


@cache
def taxis():
    network, _ = waygraph.make_network(DATA / "porto/porto_2022.osm.pbf")
    return network, waygraph.match_gps(
        DATA / "porto/porto_taxi_trips.csv.gz", network=network, detailed=True
    )[0]


def errors(sample, real):
    return 100 * (metric_values(Cohort.of(sample).sums) / metric_values(Cohort.of(real).sums) - 1)


def cohort():
    for group in GROUPS:
        real, rows, copies = riders(group), {}, []
        seeds = range(SEEDS if len(real) < 100_000 else 3)
        for model in ("markov", "cohort"):
            fitted = waygraph.fit_generator(model, real, population=riders())
            found = [errors(fitted.sample(real, np.random.default_rng(seed)), real) for seed in seeds]
            rows[f"{model}, in sample"] = np.mean(found, axis=0)
        rows["cohort, in sample, worst seed"] = np.abs(found).max(axis=0)
        found = []
        for seed in seeds:
            training, held = split_by_vehicle({"all": riders(), "group": real}, real, seed)
            fitted = waygraph.fit_generator("cohort", training["group"], population=training["all"])
            sample = fitted.sample(held, np.random.default_rng(seed))
            found.append(np.abs([errors(sample, held), errors(training["group"], held)]))
            seen = fingerprints(Cohort.of(training["group"]))
            copies.append([copied_share(fingerprints(Cohort.of(part)), seen) for part in (sample, held)])
        rows["cohort, held out, unsigned"], rows["floor, on the same halves"] = held_out = np.mean(
            found, axis=0
        )
        print(f"\n{group}: {len(real):,} trips, {len(seeds)} seeds, errors in percent")
        print(pd.DataFrame(rows, METRICS).T.round(1).to_string())
        check("in sample, worst metric", np.abs(rows["cohort, in sample"]).max(), at_most=3)
        check("held out, worst multiple of the floor", (held_out[0] / held_out[1]).max(), at_most=1.5)
        ours, theirs = np.nanmean(copies, axis=0)
        check("long trajectories copied, against those of the held-out bikes", ours, at_most=theirs)


def overlap(network, made, real):
    """The mean share of each real path's metres that the path made for it also takes."""
    keys = []
    for paths in (made, real):
        edges = network.find_edges(paths.nodes[paths.steps], paths.nodes[paths.steps + 1])
        keys.append(paths.owner[paths.steps].astype(np.int64) * len(network.targets) + edges)
    metres, owner = network.length[edges], real.owner[real.steps]
    shared = np.bincount(owner, metres * np.isin(keys[1], keys[0]))
    return np.nanmean(shared / np.bincount(owner, metres))


def routes():
    network, paths = taxis()
    rng, rows = np.random.default_rng(SPLIT), {}
    training, held = map(paths.take, np.array_split(rng.permutation(len(paths)), 2))
    made = {"the training paths": training} | {
        model: waygraph.fit_generator(model, training, network=network).sample(held, rng)
        for model in PATH_MODELS
    }
    real, seen = waygraph.to_junctions(held, network), set(map(tuple, training.sequences()))
    for model, sample in made.items():
        coarse = waygraph.to_junctions(sample, network)
        table = waygraph.compare_paths(real, coarse, max_order=2).set_index("metric")
        rows[model] = {
            "subpath_jsd_2": table.loc["subpath_jsd_2", "value"],
            "floor": table.loc["subpath_jsd_2", "floor"],
            "overlap": overlap(network, sample, held) if model in ("shortest", "route-choice") else np.nan,
            "metres": coarse.table["metres"].mean(),
            "in training": np.mean([tuple(path) in seen for path in sample.visiting().sequences()]),
        }
    print(f"\nPorto: {len(training):,} training paths; the held-out have {real.table['metres'].mean():.0f} m")
    print(f"{np.mean([tuple(path) in seen for path in held.sequences()]):.4f} of those equal a training path")
    print((table := pd.DataFrame(rows).T).round(4).to_string())
    excess = table["subpath_jsd_2"] - table["floor"]
    check(
        "route-choice, share of shortest's excess", excess["route-choice"] / excess["shortest"], at_most=0.5
    )


def sampling(model, write):
    """A million trips like all riders', or 50,000 paths like the taxis'; or with `write`, storing them."""
    from waygraph.graph.catalog import get_dataset
    from waygraph.graph.lifecycle import Entry
    from waygraph.saving import provenance, save

    store, network, stored = waygraph.connect(), None, None
    if model in PATH_MODELS:
        (network, data), count, stored = taxis(), 50_000, get_dataset(store, "porto")
    else:
        data, count = riders().take(np.arange(1_000_000)), None
    fitted = waygraph.fit_generator(model, data, network=network)
    sample = fitted.sample(data, np.random.default_rng(0), count)
    if not write:
        return lambda: len(fitted.sample(data, np.random.default_rng(1), count))
    entry = Entry(model, waygraph.Ledger("rows"), provenance("benchmark", options={}), network=stored)
    return lambda: save(store, entry, sample if network is None else sample.visiting(), network)["count"]


def speed():
    with scratch_server(), waygraph.connect() as store:
        waygraph.load_network(store, "porto", DATA / "porto/porto_2022.osm.pbf")
        waygraph.save_dataset(store, "warm-up", riders().take(np.arange(500_000)), synthetic=False)
        for model, share in {"markov": 0.1, "cohort": 0.1, "random-walk": 1, "multi-order": 1}.items():
            drawn = measure(sampling, model, False)
            show(f"{model}: sample {drawn.result:,}", drawn)
            written = show("write them", measure(sampling, model, True, **ONCE))
            check("sampling, share of the write's time", drawn.seconds / written.seconds, at_most=share)


def llm():
    elderly, rates = riders(GROUPS[0]), {}
    bikes = np.random.default_rng(0).choice(np.unique(elderly.vehicle), LLM_BIKES, replace=False)
    data = elderly.take(np.isin(elderly.vehicle, bikes))
    with tempfile.TemporaryDirectory() as folder:
        waygraph.fit_generator(
            "llm", data, folder=Path(folder), epochs=0.01
        )  # fetches the model, and warms up
        for recipe in ("stations", "paper"):
            start = time.perf_counter()
            model = waygraph.fit_generator("llm", data, folder=Path(folder), recipe=recipe, epochs=1)
            trained = time.perf_counter()
            made = len(model.sample(data, np.random.default_rng(0)))
            rates[recipe] = np.array([len(data) / (trained - start), made / (time.perf_counter() - trained)])
            print(
                f"{recipe}: trained on {len(data)} trips and wrote {made}; a second: {rates[recipe].round(1)}"
            )
    for job, ratio in zip(("training", "sampling"), rates["stations"] / rates["paper"], strict=True):
        check(f"{job}, times the trips a second of the paper's recipe", ratio, at_least=3)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("cohort", "routes", "speed"):
        {"cohort": cohort, "routes": routes, "speed": speed, "llm": llm}[part]()
