"""De Bruijn layers 1 to 5 with the order test, against pathpyG; and the prediction experiment.

pathpyG is not on the package index: install it from its repository, pathpy/pathpyG, with torch 2.8.
Usage: python benchmarks/higher_order.py [--no-peer]
"""

import json
import os
import sys
import tempfile

import numpy as np
import pandas as pd
from harness import ONCE, check, command, has_peer, measure, scratch_server, show

PATHS, ORDER = 50_000, 5


def made_up_routes(count, seed=0):
    """Routes on a street grid that mostly go straight on, of 52 nodes on average, most near the centre."""
    rng, side = np.random.default_rng(seed), int(800 * (count / PATHS) ** 0.5)
    sizes = np.maximum(rng.lognormal(np.log(52) - 0.32, 0.8, count).round().astype(int), 2)
    starts = rng.normal(0, side / 6.5, (count, 2)).round().astype(int)
    routes = []
    for size, start in zip(sizes, starts, strict=True):
        moves = np.diag(rng.choice([-1, 1], 2))[(rng.random(size) < 0.2).cumsum() % 2 ^ rng.integers(2)]
        x, y = (start + moves.cumsum(axis=0) + 10 * side).T
        routes.append((x * 20 * side + y).tolist())
    return routes


def _paths(count):
    from waygraph import Paths

    return Paths.from_sequences(made_up_routes(count))


def layers(count):
    from dataclasses import replace

    from waygraph.analysis.de_bruijn import de_bruijn_layers

    paths = _paths(count)
    return lambda: [layer.counts(paths.weights).sum() for layer in de_bruijn_layers(replace(paths), ORDER)]


def layers_and_test(count):
    """From lists of ids, as pathpyG starts from them."""
    from waygraph import Paths
    from waygraph.analysis.de_bruijn import de_bruijn_layers
    from waygraph.analysis.order_test import order_test

    routes = made_up_routes(count)

    def job():
        paths = Paths.from_sequences(routes)
        found = de_bruijn_layers(paths, ORDER)
        table = order_test(found, [layer.counts(paths.weights) for layer in found], paths.weights)
        return [len(layer) for layer in found], int(table["order"][table["optimal"]].item())

    return job


def pathpyg(count):
    os.chdir(tempfile.gettempdir())  # pathpyG leaves a log in the working folder
    import pathpyG

    routes = made_up_routes(count)

    def job():
        data = pathpyG.PathData(pathpyG.IndexMap(sorted({node for route in routes for node in route})))
        data.append_walks(routes, [1.0] * len(routes))
        model = pathpyG.MultiOrderModel.from_path_data(data, max_order=ORDER)
        sizes = [model.layers[1].n, *(model.layers[order].m for order in range(1, ORDER + 1))]
        return sizes, model.estimate_order(data, max_order=ORDER)

    return job


def prediction(count):
    from waygraph.analysis.prediction import predict_next_step

    paths = _paths(count)
    return lambda: len(predict_next_step(paths, max_order=ORDER, splits=10))


def commands(folder):
    """Time the commands on two made-up sets, and return the measure of `analyze orders`."""
    for seed, name in enumerate(("routes", "others")):
        routes = made_up_routes(PATHS, seed)
        pd.DataFrame({"nodes": routes}).to_parquet(folder / f"{name}.parquet")
        load = measure(command, "load", "paths", name, folder / f"{name}.parquet", **ONCE)
        show(f"load paths, {sum(map(len, routes)):,} visits", load)
    for words in (
        "analyze subpaths routes",
        "query jaccard -p dataset=routes -p other=others -p order=2",
        "analyze predict routes",
        "analyze anomalies routes",
        "compare routes others",
    ):
        show(words, measure(command, *words.split(), **ONCE))
    return show("analyze orders routes", measure(command, "analyze", "orders", "routes", "--json"))


def main():
    show("layers and order test, a tenth", measure(layers_and_test, PATHS // 10))
    ours = show("layers and order test", measure(layers_and_test, PATHS))
    print(f"nodes and edges by order: {ours.result[0]}, optimal order {ours.result[1]}")
    counting = show("one count of the layers", measure(layers, PATHS))
    predicting = show("prediction, 5 orders and 10 splits", measure(prediction, PATHS))
    check("prediction, in counts of the layers", predicting.seconds / counting.seconds, at_most=15)
    with scratch_server() as folder:
        cli = commands(folder)
    assert [row["edges"] for row in json.loads(cli.result)] == ours.result[0][1:]
    if "--no-peer" not in sys.argv and has_peer("pathpyG"):
        peer = show("pathpyG", measure(pathpyg, PATHS, **ONCE))
        print(f"pathpyG's nodes and edges: {peer.result[0]}, optimal order {peer.result[1]}")
        check("in Python, times as fast as pathpyG", peer.seconds / ours.seconds, at_least=100)
        check("in Python, share of pathpyG's memory", ours.peak_mb / peer.peak_mb, at_most=0.2)
        check("from the command line, times as fast as pathpyG", peer.seconds / cli.seconds, at_least=20)


if __name__ == "__main__":
    main()
