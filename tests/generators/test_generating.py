"""Generators through the command line and the graph: saved, reused, and a user's own."""

import json
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

import waygraph
from waygraph import InputError, Paths, Trips

ELDERLY = "demo-bikes:elderly"


@dataclass
class Backwards:
    """A user's generator: each path to imitate, the other way round."""

    repeats: int

    @classmethod
    def fit(cls, data, repeats=1):
        return cls(repeats)

    def sample(self, like, rng, count=None):
        return Paths.from_sequences([path[::-1] for path in like.sequences()] * self.repeats)


@dataclass
class Replay:
    """A user's generator that returns what it was trained on."""

    trips: Trips

    @classmethod
    def fit(cls, data):
        return cls(data)

    def sample(self, like, rng, count=None):
        return replace(self.trips, table=self.trips.table.astype({"start_station": "str", "vehicle": "str"}))


def contents(store, name):
    if waygraph.show(store, name)["kind"] == "trips":
        return waygraph.read_trips(store, name).table.to_csv()
    return waygraph.read_paths(store, name, detailed=True).sequences()


@pytest.mark.parametrize(
    ("model", "selection"),
    [("cohort", ELDERLY), ("markov", ELDERLY), ("multi-order", ELDERLY)]
    + [
        (model, "demo-routes:bicycle") for model in ("route-choice", "multi-order", "shortest", "random-walk")
    ],
)
def test_a_saved_model_gives_the_same_sample(cli, store, demo, name, tmp_path, model, selection):
    common = selection, "--seed", 5, "--count", 40
    made = cli.json("generate", model, *common, "--as", name, "--save", tmp_path / "model")
    again = cli.json("generate", tmp_path / "model", *common, "--as", name + "b")
    assert contents(store, name) == contents(store, name + "b")
    assert (made["synthetic"], made["derived_from"]) == (True, [selection.partition(":")[0]])
    assert again["provenance"]["command"] == f"generate {model}"
    assert again["provenance"]["model"] == made["provenance"]["model"] | {"saved_as": "model"}


def test_models_saved_in_format_1_still_sample(tmp_path):
    with ZipFile(Path(__file__).with_name("format-1.zip")) as saved:
        saved.extractall(tmp_path)
    trips = waygraph.load_generator(tmp_path / "trips", Replay).trips
    for model in ("cohort", "markov"):
        sample = waygraph.load_generator(tmp_path / model).sample(trips, np.random.default_rng(0))
        assert len(sample) == np.count_nonzero(trips.distance)
    like = Paths.from_sequences([[1, 2, 3, 4, 5, 6]])
    for model in ("route-choice", "multi-order", "shortest", "random-walk"):
        assert waygraph.load_generator(tmp_path / model).sample(like, np.random.default_rng(0)).sequences()[
            0
        ][:2] == [1, 2]


def test_saving_replaces_only_a_saved_model_and_loading_names_what_is_wrong(cli, demo, name, tmp_path):
    command, folder = ("generate", "markov", ELDERLY, "--as", name, "--count", 5), tmp_path / "model"
    (tmp_path / "thesis.txt").write_text("years of work")
    assert "no saved generator" in cli.error(*command, "--save", tmp_path, "--replace")
    cli(*command, "--save", folder)
    reuse = "generate", folder, ELDERLY, "--as", name + "b"
    assert "--replace" in cli.error("generate", "markov", ELDERLY, "--as", name + "b", "--save", folder)
    cli(*command, "--save", folder, "--replace")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "thesis.txt"]
    (folder / "arrays.npz").write_bytes((folder / "arrays.npz").read_bytes()[:-99])
    assert "not a whole saved markov" in cli.error(*reuse)
    (folder / "generator.json").write_text(json.dumps({"format": 2}))
    assert "Upgrade waygraph" in cli.error(*reuse)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("multi-order", "demo-routes", "--set", "order=two"), "must be a whole number"),
        (("multi-order", "demo-routes", "--set", "depth=2"), "It has: order."),
        (("cohort", "demo-routes"), "needs trips"),
        (("shortest", "demo-bikes"), "--network"),
        (("gan", "demo-bikes"), "Choose from cohort"),
    ],
)
def test_a_bad_request_stores_nothing(cli, demo, name, arguments, message):
    assert message in cli.error("generate", *arguments, "--as", name)
    assert "no data set" in cli.error("show", name)


def test_a_missing_extra_is_named(cli, demo, name, monkeypatch):
    monkeypatch.setitem(sys.modules, "peft", None)
    monkeypatch.delitem(sys.modules, "waygraph.generators.llm", raising=False)
    assert "pip install '.[llm]'" in cli.error("generate", "llm", ELDERLY, "--as", name)


def test_a_users_generator_is_stored_unless_it_leaves_the_roads(store, village, name, tmp_path):
    def load(name, *nodes):
        (tmp_path / "paths.csv").write_text("nodes\n" + "\n".join(nodes))
        waygraph.load_paths(store, name, tmp_path / "paths.csv", network=village)

    load(name, "1 2 3 13 23")
    made = waygraph.generate(
        store, Backwards, name, name + "b", settings={"repeats": 2}, save_to=tmp_path / "own"
    )
    assert (made["provenance"]["command"], made["network"]) == ("generate Backwards", village)
    assert contents(store, name + "b") == [[23, 13, 3, 2, 1]] * 2
    fitted = waygraph.load_generator(tmp_path / "own", Backwards)
    assert waygraph.generate(store, fitted, name, name + "c")["count"] == 2


def test_a_sample_off_the_network_is_refused(store, village, demo, name):
    class Teleport(Backwards):
        def sample(self, like, rng, count=None):
            return Paths.from_sequences([like.sequences()[0][:: len(like.sequences()[0]) - 1]])

    with pytest.raises(InputError, match=r"Teleport steps from \d+ to \d+, which is no road"):
        waygraph.generate(store, Teleport, "demo-routes", name)


def test_the_study_finds_whom_a_model_fails(cli, demo):
    rows = pd.DataFrame(cli.json("study", "cohorts", "demo-bikes", "--target", "elderly", "--seeds", 3))
    scores = rows[rows["table"] == "scores"].set_index(["metric", "model", "trained_on"]).sort_index()
    assert (scores["held_out"].all(), set(scores["seeds"]), len(scores.loc["speed"])) == (True, {3}, 6)
    assert (scores["low"] <= scores["value"] + 1e-9).all()
    # The made-up elderly ride at 3.0 m/s, and the others at 3.8, along streets and not in a straight line.
    assert scores.loc[("speed", "cohort", "young"), "error"] == pytest.approx(3.8 / 3.0 - 1, abs=0.08)
    ours = scores.xs(("cohort", "elderly"), level=(1, 2)).loc[
        ["step_length", "speed", "radius_of_gyration", "entropy"]
    ]
    assert (ours["error"].abs() < ours["floor_high"]).all()
    assert scores.loc[("radius_of_gyration", "markov", "elderly"), "error"] < -0.15
    text = cli(
        "study",
        "cohorts",
        "demo-bikes",
        "--model",
        "markov",
        "--train-on",
        "all",
        "--in-sample",
        "--seeds",
        1,
    )
    assert "markov, trained on all" in text
    assert "Scored in sample" in text
    assert "None of the models" in cli.error("study", "cohorts", "demo-bikes", "--set", "epochs=1")


def test_the_study_shows_up_a_model_that_replays_its_training_data(store, demo):
    def scores(held_out):
        table = waygraph.study_cohorts(
            store, "demo-bikes", models=[Replay], train_on=["elderly"], seeds=1, held_out=held_out
        )
        return table["scores"].set_index("metric")

    seen, unseen = scores(False), scores(True)
    assert seen.loc["step_length", "error"] == 0 != unseen.loc["step_length", "error"]
    assert unseen.loc["copied_share", ["value", "floor"]].tolist() == [1, 0]
