import gzip
from itertools import pairwise
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pyproj
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from support import VILLAGE, osm_xml, write

from waygraph import InputError
from waygraph.loaders.matsim import read_run
from waygraph.loaders.matsim_files import find_run
from waygraph.loaders.matsim_legs import BROKEN, NOT_A_BUS, ONE_LINK, UNKNOWN_LINK
from waygraph.loaders.matsim_network import read_links, road_network
from waygraph.loaders.matsim_placing import NO_WAY, OUTSIDE, check_overlap
from waygraph.loaders.networks import read_network
from waygraph.loaders.sources import existing_file
from waygraph.model.levels import path_lengths
from waygraph.model.modes import ANY_MODE


def network_xml(links, *, prefix="", crs="EPSG:4326"):
    """Links are named `3-5`, or given with a length and modes. Nodes lie on `osm_xml`'s grid, 100 m apart."""
    links = {name: links[name] if isinstance(links, dict) else {} for name in links}
    used = sorted({int(node) for name in links for node in name.split("-")[:2]})
    lines = [f'<node id="{prefix}{n}" x="{10 + n % 10 * 0.0014}" y="{50 + n // 10 * 0.0009}"/>' for n in used]
    lines.append("</nodes><links>")
    for name, given_values in links.items():
        a, b = map(int, name.split("-")[:2])
        values = {"length": 100 * np.hypot(a % 10 - b % 10, a // 10 - b // 10), "modes": "car"} | given_values
        text = " ".join(f'{key}="{value}"' for key, value in values.items())
        lines.append(f'<link id="{name}" from="{prefix}{a}" to="{prefix}{b}" {text}/>')
    declared = f'<attributes><attribute name="coordinateReferenceSystem">{crs}</attribute></attributes>'
    return f"<network>{declared * bool(crs)}<nodes>\n" + "\n".join(lines) + "\n</links></network>"


def leg(links, mode="car"):
    return f'<leg mode="{mode}"><route type="links">{links}</route></leg>'


def jump(first, last, mode="walk", text=""):
    return f'<leg mode="{mode}"><route type="generic" start_link="{first}" end_link="{last}">{text}</route></leg>'


def population(*legs):
    return f'<population><person id="p"><plan>{"".join(legs)}</plan></person></population>'


def chain(*nodes):
    return [f"{a}-{b}" for a, b in pairwise(nodes)]


def read(file, streets=None, crs=None, **files):
    run = find_run(file, **files)
    links = read_links(existing_file(run.network), crs, anywhere=streets is None)
    return read_run(run, links, streets or road_network(links)[0])


def load(folder, links, plans, ways=None, **options):
    write(folder, "network.xml", network_xml(links, **options))
    streets = ways and read_network(write(folder, "map.osm", osm_xml(ways)), modes=ANY_MODE)[0]
    return read(write(folder, "plans.xml", plans), streets)


def by_id(paths):
    return dict(zip(paths.table["id"], paths.sequences(), strict=True))


def test_simplified_links_are_filled_in_and_told_apart_by_length(tmp_path):
    links = {
        "1-3": {},
        "3-5": {},
        "3-5-alley": {"length": 283},
        "5-6": {},
        "3-23": {},
        "23-5": {"length": 400},
    }
    plans = population(leg("1-3 3-5 5-6"), leg("1-3 3-5-alley 5-6"), leg("1-3 3-23 23-5"), leg("3-5"))
    paths, ledger = load(tmp_path, links, plans, VILLAGE)
    assert paths.sequences() == [[3, 4, 5, 6], [3, 14, 5, 6], [3, 13, 23, 24, 25, 15, 5]]
    assert not paths.table[["routed", "matched"]].any(axis=None)
    assert paths.table["simulated_metres"].tolist() == [300, 383, 600]
    assert (ledger.read, ledger.dropped) == (4, {ONE_LINK: 1})


@pytest.mark.parametrize("prefix", ["n", "1"])
def test_other_ids_are_placed_by_geometry_even_if_they_look_like_the_maps(tmp_path, prefix):
    """With the prefix 1, the simulation's node 13 is the map's 3, and the map has another node 13."""
    route = chain(1, 2, 3, 13, 23, 24, 25, 15, 5, 6)
    paths, _ = load(tmp_path, route, population(leg(" ".join(route))), VILLAGE, prefix=prefix)
    assert paths.sequences() == [[2, 3, 13, 23, 24, 25, 15, 5, 6]]
    assert paths.table["matched"].all()


def test_a_street_that_the_map_has_turned_is_kept_and_noted(tmp_path):
    links = {"6-5": {}, "5-23": {"length": 400}, "23-33": {}}
    paths, ledger = load(
        tmp_path, links, population(leg("6-5 5-23 23-33")), [*VILLAGE[:1], VILLAGE[2], ([23, 33], {})]
    )
    assert paths.sequences() == [[5, 15, 25, 24, 23, 33]]
    assert ledger.notes == {"use a street or direction that the network closes to their mode": 1}


def test_routes_off_the_map_or_across_a_gap_in_it_are_counted(tmp_path):
    away, across = chain(2, 3, 13, 23, 33, 43, 53, 63, 73, 83), chain(3, 4, 5, 6, 7, 8, 9)
    plans = population(leg(" ".join(away)), leg(" ".join(across)), leg("2-3 3-4"))
    paths, ledger = load(tmp_path, away + across, plans, [*VILLAGE, ([7, 8, 9], {})])
    assert by_id(paths) == {"p/3": [3, 4]}
    assert ledger.dropped == {OUTSIDE: 1, NO_WAY: 1}


def test_teleported_legs_take_the_shortest_way_for_their_mode(tmp_path):
    links = ["5-15", "23-24", "33-93"]
    plans = population(
        jump("5-15", "23-24", "access_walk"), jump("5-15", "23-24", "bike"), jump("5-15", "33-93"),
        jump("5-15", "5-15"), jump("5-15", "23-24", "ride"), jump("5-15", "23-24", "rail"), leg("5-15", "truck"),
    )  # fmt: skip
    paths, ledger = load(tmp_path, links, plans, VILLAGE)
    assert paths.sequences() == [[15, 25, 24], [15, 5, 4, 3, 13, 23, 24]]
    assert paths.table["mode"].tolist() == ["walk", "bicycle"]
    assert paths.table["routed"].all()
    assert ledger.dropped == {
        OUTSIDE: 1, ONE_LINK: 1, NOT_A_BUS: 1, "the mode 'ride' was teleported, so it has no route": 1,
        "the mode 'truck' is not car, bicycle, walk or bus": 1,
    }  # fmt: skip


GRID = nx.relabel_nodes(nx.grid_2d_graph(4, 4), lambda place: 10 * place[0] + place[1] + 1).to_directed()


@settings(max_examples=20)
@given(st.lists(st.lists(st.integers(0, 3), min_size=2, max_size=9), min_size=1, max_size=4), st.booleans())
def test_any_drive_is_kept_as_driven_and_any_walk_is_as_short_as_can_be(tmp_path_factory, turns, on_map):
    drives = []
    for choices in turns:
        drives.append(nodes := [12])
        for choice in choices:
            nodes.append(sorted(GRID[nodes[-1]])[choice % GRID.out_degree(nodes[-1])])
    walks = [nodes for nodes in drives if nodes[1] != nodes[-1]]
    legs = [leg(" ".join(chain(*nodes))) for nodes in drives]
    legs += [jump(chain(*nodes)[0], chain(*nodes)[-1]) for nodes in walks]
    ways = [(list(edge), {}) for edge in GRID.to_undirected().edges] if on_map else None
    links = [f"{a}-{b}" for a, b in GRID.edges]
    found = load(tmp_path_factory.mktemp("grid"), links, population(*legs), ways)[0].sequences()
    assert found[: len(drives)] == [nodes[1:] for nodes in drives]
    for walk, nodes in zip(found[len(drives) :], walks, strict=True):
        assert walk in nx.all_shortest_paths(GRID, nodes[1], nodes[-1])


def schedule_xml(**routes):
    body = "".join(
        f'<transitRoute id="{name}"><transportMode>{mode}</transportMode><route>'
        + "".join(f'<link refId="{link}"/>' for link in links)
        + "</route></transitRoute>"
        for name, (mode, links) in routes.items()
    )
    return f'<transitSchedule><transitLine id="L">{body}</transitLine></transitSchedule>'


def test_the_schedule_gives_bus_passengers_their_links_and_leaves_out_rail(tmp_path):
    ring, stops = chain(2, 3, 4, 5, 14, 3, 4, 5, 6), ["1-1", "1-6"]
    links = {name: {} for name in ring} | {name: {"modes": "bus,artificial"} for name in stops}
    routes = {"ring": ("bus", ring), "tram": ("tram", ring), "drawn": ("Bus Service", stops)}
    write(tmp_path, "transitSchedule.xml", schedule_xml(**routes))
    plans = population(
        jump("3-4", "5-6", "pt", "PT1===s===L===ring===t"),
        jump("4-5", "14-3", "pt", '{"transitRouteId":"ring","transitLineId":"L"}'),
        jump("3-4", "5-6", "pt", "PT1===s===L===tram===t"),
        jump("1-1", "1-6", "pt", "PT1===s===L===drawn===t"),
        jump("3-4", "5-6", "pt"),
    )
    paths, ledger = load(tmp_path, links, plans, VILLAGE)
    assert paths.sequences() == [[4, 5, 6], [5, 14, 3], [1, 2, 3, 4, 5, 6]]
    assert set(paths.table["mode"]) == {"bus"}
    assert paths.table["routed"].tolist() == [False, False, True]
    assert ledger.dropped == {NOT_A_BUS: 1, "teleported transit that follows no route of a schedule": 1}


@pytest.mark.parametrize(
    ("modes", "reason"),
    [("car", None), ("bus,pt", None), ("tram", "by rail"), ("pt", "neither a"), ("bus,tram", "neither a")],
)
def test_without_a_schedule_the_links_tell_bus_from_rail(tmp_path, modes, reason):
    links = {"1-2": {"modes": modes}, "2-3": {"modes": modes}}
    paths, ledger = load(tmp_path, links, population(leg("1-2 2-3", "pt")), VILLAGE)
    assert paths.sequences() == ([] if reason else [[2, 3]])
    assert [text.startswith(reason) for text in ledger.dropped] == [True] * bool(reason)


PEOPLE = """<population>
<person id="007"><attributes><attribute name="age">70</attribute><attribute name="sex">f</attribute></attributes>
  <plan selected="no"><leg mode="car"><route type="links">2-3 3-4</route></leg></plan>
  <plan selected="yes"><attributes><attribute name="age">3</attribute></attributes>
    <activity type="home" link="1-2" end_time="23:59"/>
    <leg mode="car"><route type="links" trav_time="01:01:30">1-2 2-3</route></leg>
    <activity type="work" link="2-3" max_dur="00:10:00"/><leg mode="walk" trav_time="undefined"/>
    <activity type="home" link="3-4"/></plan></person>
<person id="old format" sex="m" age="-1">
  <plan><act type="home" link="1-2"/><leg mode="bike" dep_time="26:00:00" trav_time="60"/><act type="w" link="3-4"/>
  <leg mode="walk"/></plan></person>
<person id="no plan"/></population>"""


def test_plans_give_the_selected_legs_with_times_age_and_gender(tmp_path):
    paths, ledger = load(tmp_path, chain(1, 2, 3, 4), PEOPLE)
    assert by_id(paths) == {"007/1": [2, 3], "007/2": [3, 4], "old format/1": [2, 3, 4]}
    assert paths.table["departure"].tolist() == [86_340, 90_630, 93_600]
    np.testing.assert_equal(paths.table["arrival"].to_numpy(), [90_030, np.nan, 93_660])
    assert paths.table["age"].fillna(-9).tolist() == [70, 70, -9]
    assert paths.table["gender"].tolist() == ["female", "female", "male"]
    assert ledger.dropped == {"an end has no link: the plan was never routed": 1}
    assert ledger.notes["plans that are not selected, and so not read"] == 1
    assert ledger.examples["the person's age is not understood, so left blank"] == ["-1"]


@pytest.mark.parametrize("count", [0, 2_000, 4_001])
def test_no_leg_is_lost_between_batches(tmp_path, count):
    paths, _ = load(tmp_path, chain(1, 2, 3), population(*[leg("1-2 2-3")] * count))
    assert by_id(paths) == {f"p/{number + 1}": [2, 3] for number in range(count)}


def test_a_few_legs_that_do_not_fit_are_counted_and_many_mean_another_network(tmp_path):
    good, bad = leg("1-2 2-3"), [leg("1-2 3-4"), leg("1-2 2-9")]
    assert load(tmp_path, chain(1, 2, 3, 4), population(good, good, *bad))[1].dropped == {
        BROKEN: 1,
        UNKNOWN_LINK: 1,
    }
    with pytest.raises(InputError, match=r"network.xml is not the network of this run.*'2-9'"):
        load(tmp_path, chain(1, 2, 3, 4), population(good, *bad))


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("network", "EPSG:4326", "Atlantis", "coordinate system 'Atlantis' is unknown.*--crs"),
        ("network", "EPSG:4326", "Madeira", "coordinate system 'Madeira' is unknown"),
        ("network", "EPSG:4326", "EPSG:99", "coordinate system 'EPSG:99' is unknown"),
        ("network", "EPSG:4326", "", "declares no coordinate system.*--crs"),
        ("network", 'y="50.0"', 'y="5000000"', "off the Earth"),
        ("network", 'y="50.0"', 'y="50,0"', "line 2: y='50,0' is not a number"),
        ("network", 'to="2"', 'to="99"', "joins the node '99'"),
        ("network", 'from="1"', "", "lacks 'from'"),
        ("network", 'id="2-3"', 'id="1-2"', "two links '1-2'"),
        ("network", 'modes="car"', 'modes="rail"', "has no road"),
        ("network", "</links></network>", "", "cut off"),
        ("network", "<network>", "<config>", "not a MATSim network file"),
        ("plans", "</population>", "", "cut off"),
        ("plans", "23:59", "noon", "line 5: 'noon' is not a time"),
        ("plans", "<population>", "<plans>", "format 4"),
        ("plans", "<population>", "<network>", "not MATSim events or plans"),
        (
            "plans",
            "<population>",
            '<!DOCTYPE p [<!ENTITY e SYSTEM "map.osm">]><population>',
            "XML entity 'e'",
        ),
        pytest.param("plans", "no plan", "x" * (2 << 20), "longer than 1 MiB", id="long"),
    ],
)
def test_bad_files_are_refused_with_their_cause(tmp_path, file, old, new, message):
    for name, text in {"network": network_xml(chain(1, 2, 3, 4)), "plans": PEOPLE}.items():
        write(tmp_path, f"{name}.xml", text.replace(old, new) if name == file else text)
    with pytest.raises(InputError, match=f"{file}.xml.*{message}"):
        read(tmp_path)


def test_a_simulation_elsewhere_is_refused_and_swapped_axes_are_named(tmp_path):
    streets, text = (
        read_network(write(tmp_path, "map.osm", osm_xml(VILLAGE)), modes=ANY_MODE)[0],
        network_xml(["1-2"]),
    )
    swapped = text.replace(" x=", " z=").replace(" y=", " x=").replace(" z=", " y=")
    for content, crs, message in ((text, "EPSG:3857", "Check --crs"), (swapped, None, "x and y are swapped")):
        links = read_links(existing_file(write(tmp_path, "network.xml", content)), crs)
        with pytest.raises(InputError, match=f"outside the network 'village'.*{message}"):
            check_overlap(links, streets, "village")


def test_a_coordinate_system_of_the_wrong_scale_is_noted(tmp_path):
    notes = load(tmp_path, chain(1, 2, 3), population(leg("1-2 2-3")), crs="EPSG:3857")[1].notes
    assert notes == {"in EPSG:3857 the links are 1.4e-05 times their stated length; check --crs": 1}


def test_a_folder_gives_the_output_files_of_its_one_run(tmp_path):
    kinds = ("events", "plans", "network", "transitSchedule", "experienced_plans", "config")
    files = [write(tmp_path, f"a.b.output_{kind}.xml", "<events/>") for kind in kinds]
    for other in ("a.b.network.xml", "z.output_network.xml", "._a.b.output_events.xml"):
        write(tmp_path, other, "")
    assert find_run(tmp_path).all() == files[:4]
    with pytest.raises(InputError, match=r"no network of the same run.*--matsim-network"):
        find_run(write(tmp_path, "c.output_events.xml", "<events/>"))
    with pytest.raises(InputError, match=r"several runs: a.b.output_events.xml, c.output_events.xml"):
        find_run(tmp_path)


@pytest.mark.parametrize("kind", ["events", "plans"])
def test_the_toy_town_has_the_paths_worked_out_by_eye(data, kind):
    paths, ledger = read(data / f"matsim/tiny/testtown.output_{kind}.xml.gz")
    expected = {
        "chris/1": ("car", [2, 3, 4]), "chris/2": ("car", [4, 3, 2, 1, 2]),
        "nick/1": ("car", [2, 1, 5]), "nick/2": ("car", [5, 1, 2]),
        "fatema/1": ("bicycle", [2, 3, 4]), "fatema/2": ("bicycle", [4, 3, 2]),
    }  # fmt: skip
    for rider in ("fred", "gerry"):
        expected |= {f"{rider}/2": ("bus", [2, 3, 4]), f"{rider}/5": ("bus", [3, 2, 1])}
        expected |= {f"{rider}/4": ("walk", [4, 3]), f"{rider}/6": ("walk", [1, 2])}
    found = zip(paths.table["mode"], paths.sequences(), strict=True)
    assert dict(zip(paths.table["id"], found, strict=True)) == expected
    assert (ledger.read, ledger.stored, ledger.dropped[ONE_LINK]) == (22 if kind == "events" else 18, 14, 4)


def test_nantes_drives_are_as_long_as_matsim_says(data):
    file = data / "matsim/nantes/output_plans.xml.gz"
    links = read_links(existing_file(find_run(file).network), "EPSG:2154")
    streets, stated, ages = road_network(links)[0], {}, {}
    for person in ElementTree.fromstring(gzip.decompress(file.read_bytes())).iter("person"):
        ages[person.get("id")] = int(person.find("attributes/attribute[@name='age']").text)
        for number, route in enumerate(person.findall("plan[@selected='yes']/leg/route"), 1):
            stated[f"{person.get('id')}/{number}"] = float(route.get("distance"))
    paths, ledger = read_run(find_run(file), links, streets)
    cars = paths.take(np.flatnonzero(paths.table["mode"] == "car"))
    assert ledger.read == len(stated)
    assert paths.table["age"].tolist() == paths.table["person"].map(ages).tolist()
    assert len(cars) > 500
    expected = cars.table["id"].map(stated).to_numpy()
    np.testing.assert_allclose(cars.table["simulated_metres"], expected)
    # The rest pass a loop, or the longer of two links between the same nodes.
    assert np.isclose(path_lengths(streets, cars), expected).mean() > 0.99


def test_portos_metro_drivers_are_not_travellers(data):
    paths, ledger = read(data / "matsim/porto/metro_run.output_events.xml.gz", crs="EPSG:3857")
    assert (ledger.read, len(paths), list(ledger.dropped.values())) == (1063, 3, [1060])


def test_nearly_all_porto_legs_inside_the_2022_map_load_onto_it_along_their_routes(data):
    folder = data / "matsim/porto"
    run = find_run(folder / "commuters.it0.plans.xml.gz", network=folder / "metro_run.output_network.xml.gz")
    streets = read_network(data / "porto/porto_2022.osm.pbf", modes=ANY_MODE)[0]
    links = read_links(existing_file(run.network), "EPSG:3857")
    paths, ledger = read_run(run, links, streets)

    to_metres = pyproj.Transformer.from_crs(4326, 3763, always_xy=True).transform
    mapped, simulated = (np.column_stack(to_metres(part.lon, part.lat)) for part in (streets, links))
    edges = shapely.STRtree(
        shapely.linestrings(np.stack([mapped[streets.sources], mapped[streets.targets]], 1))
    )
    near = set(edges.query(shapely.points(simulated), "dwithin", 50)[0].tolist())
    target, routes = links.table["target"].to_dict(), {}
    for person in ElementTree.fromstring(gzip.decompress(run.legs.read_bytes())).iter("person"):
        for number, route in enumerate(person.iter("route"), 1):
            routes[f"{person.get('id')}/{number}"] = [target[link] for link in route.text.split()]
    inside = {name for name, nodes in routes.items() if near.issuperset(nodes)}
    assert (ledger.read, ledger.stored) == (len(routes), len(paths))
    assert len(inside.intersection(paths.table["id"])) >= 0.95 * len(inside) > 10_000
    assert (streets.find_edges(paths.nodes[paths.steps], paths.nodes[paths.steps + 1]) >= 0).all()

    sample = paths.take(np.arange(0, len(paths), 20))
    lines = shapely.linestrings(mapped[sample.nodes], indices=sample.owner)
    apart = [
        shapely.distance(line, shapely.points(simulated[routes[name]]))
        for line, name in zip(lines, sample.table["id"], strict=True)
    ]
    assert (np.concatenate(apart) < 25).mean() > 0.98
