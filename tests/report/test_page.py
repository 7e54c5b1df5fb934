"""Reports on a made-up village, as files and in Chromium."""

import base64
import csv
import html
import io
import json
import re
import zlib
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from support import made_up_trips, osm_xml, write

import waygraph
from waygraph.report import maps

MARKUP = "=1+1</script><img src=x onerror=\"document.title='hit'\"><b>&amp;"
SIMULATED = "sim<i>%{x}</script>"
# An avenue from west to east with a side street at each node, and a lane to one person's house.
WAYS = [
    ([10, 11, 12, 13, 14], {"name": "West Road"}),
    ([14, 15, 16, 17, 18], {"name": MARKUP}),
    *(([node, node + 10], {"name": f"Side {node}"}) for node in range(11, 18)),
    ([14, 4], {"name": "Lone Lane"}),
]


def routes(west, east):
    ways = [[10, 11, 12, 13], [21, 11, 12, 13], [22, 12, 13], [23, 13]]
    ways = (
        [[*way, 14, 24] for way in ways]
        + [way[:3] for way in ways[:2]]
        + [[21, 11, 12, 22], [22, 12, 13, 23]]
    )
    eastern = [[node + 4 for node in way] for way in ways]
    return [" ".join(map(str, way)) for way in ways * west + [way for way in eastern if 28 not in way] * east]


@pytest.fixture(scope="module")
def folder(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("private-folder")
    cli("load", "network", "hamlet", write(folder, "hamlet.osm", osm_xml(WAYS)))
    real = pd.DataFrame({"nodes": routes(10, 40), "mode": "car"})
    real["person"] = [f"secret-{row}" for row in real.index]
    loner = pd.DataFrame({"nodes": ["4 14 13"] * 30 + ["4 999"], "mode": "walk", "person": "secret-loner"})
    cli(
        "load",
        "paths",
        "seen",
        write(folder, "secret-diary.csv", pd.concat([real, loner]).to_csv(index=False)),
        "--network",
        "hamlet",
    )
    copies = pd.DataFrame({"nodes": routes(50, 1) + ["4 14 13"] * 30, "mode": "car"})
    copies["person"] = copies.index
    cli(
        "load",
        "paths",
        SIMULATED,
        write(folder, "sim.csv", copies.to_csv(index=False)),
        "--network",
        "hamlet",
    )
    return folder


@pytest.fixture(scope="module")
def report(cli, folder):
    file = folder / "report.html"
    assert str(file) in cli("compare", "seen", SIMULATED, "--by", "mode", "--max-order", 2, "--report", file)
    return file


def figures(file):
    found = re.findall(
        r'<h3>(.*?)</h3>.*?"application/json">(.*?)</script>', file.read_text("utf-8"), re.DOTALL
    )
    return {title: json.loads(spec) for title, spec in found}


def tables(file):
    found = re.findall(r'download="(.*?)\.csv" href="data:text/csv;base64,(.*?)"', file.read_text("utf-8"))
    return {title: base64.b64decode(data).decode("utf-8-sig") for title, data in found}


def classes(spec):
    """The classes that each name has in the map's first view."""

    def numbers(text):
        return np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8).reshape(4, -1)[0] // 2

    names, view = json.loads(zlib.decompress(base64.b64decode(spec["names"]))), spec["views"][0]
    labels, found = [None, *(kind["label"] for kind in view["classes"])], {}
    for name, code in zip(numbers(spec["name"]), numbers(view["code"]), strict=True):
        found.setdefault(names[name], set()).add(labels[code])
    return found


def test_a_loner_is_nowhere_in_the_file(report, folder):
    found = classes(figures(report)["Map of disagreement"])
    assert found["Lone Lane"] == {None}
    assert "under a quarter as much" in found[MARKUP]
    everything = report.read_text("utf-8").partition("<script>")[0] + "".join(tables(report).values())
    assert [word for word in ("secret", folder.name, "Lone Lane", "mode=walk") if word in everything] == []
    assert "1 of the groups by mode cannot be shown" in everything
    ledger = pd.read_csv(io.StringIO(tables(report)["Ledger"])).query("dataset == 'seen'")
    assert ledger.groupby("outcome")["count"].sum().to_dict() == {"read": 271, "stored": 270, "dropped": 1}


def test_the_threshold_is_an_option_and_a_small_selection_gets_no_figures(cli, folder):
    file, options = folder / "again.html", ("--max-order", 1, "--repeats", 2, "--report")
    cli("compare", "seen", SIMULATED, "--min-travellers", 1, *options, file)
    assert None not in classes(figures(file)["Map of disagreement"])["Lone Lane"]
    cli("compare", "seen:walk", SIMULATED, *options, file)
    assert figures(file) == {}
    assert "fewer than 5 travellers in seen:walk" in file.read_text("utf-8")


def test_figures_show_the_studys_own_numbers(cli, folder, monkeypatch):
    monkeypatch.setattr(maps, "MAX_BYTES", 2000)
    file = folder / "study.html"
    rows = pd.DataFrame(
        cli.json("study", "routes", "seen", SIMULATED, "--max-order", 2, "--detailed", "--report", file)
    )
    found = figures(file)
    assert len(found) == 7
    assert "mode=walk" not in "".join(tables(file).values())
    assert "least important roads are left out" in file.read_text("utf-8")
    line = found["Predicting the next step"]["data"][0]
    accuracy = rows.query("table == 'predict' and dataset == 'seen'")["accuracy"]
    assert (line["name"], np.frombuffer(base64.b64decode(line["y"]["bdata"])).tolist()) == (
        "seen",
        accuracy.tolist(),
    )


def test_a_cohort_report(cli, name, tmp_path):
    cli(
        "load", "trips", name, write(tmp_path, "a.csv", made_up_trips(900).to_csv(index=False)), "--tz", "UTC"
    )
    cli("study", "cohorts", name, "--model", "markov", "--seeds", 2, "--report", file := tmp_path / "a.html")
    found = figures(file)
    assert {"Mobility signatures", "Synthetic against real trips", "Coverage and overlap"} < found.keys()
    assert set(classes(found["Map of disagreement"])) == {f"Dock {number}" for number in range(8)}
    assert re.search("“markov” .* when trained on", html.unescape(file.read_text("utf-8")))


def test_paths_with_no_network(cli, name, tmp_path):
    cli("load", "paths", name, write(tmp_path, "a.ngram", "a,c,d\nb,c,e\n" * 4))
    cli("generate", "random-walk", name, "--as", f"{name}-walks")
    cli("compare", name, f"{name}-walks", "--report", file := tmp_path / "a.html")
    assert "There is no map" in file.read_text("utf-8")
    assert "Coverage and overlap" in figures(file)


@pytest.mark.parametrize(
    ("file", "cause"), [("a.pdf", ".html"), ("no/a.html", "does not exist"), ("mine.html", "exists")]
)
def test_a_bad_path_is_refused_first(store, tmp_path, file, cause):
    write(tmp_path, "mine.html", "<p>mine")
    with pytest.raises(waygraph.InputError, match=cause):
        waygraph.report_comparison(store, tmp_path / file, None, "no such data")
    assert [(found.name, found.read_text()) for found in tmp_path.iterdir()] == [("mine.html", "<p>mine")]


@pytest.fixture(scope="module")
def page(chromium, report):
    """Whatever the tests do on the page, it asks for nothing and raises nothing."""
    page, faults = chromium.new_page(viewport={"width": 1100, "height": 900}, offline=True), []
    page.on(
        "request",
        lambda request: (
            request.url.startswith(("blob:", "data:", report.as_uri())) or faults.append(request.url)
        ),
    )
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.message))
    page.goto(report.as_uri())
    page.wait_for_selector("body[data-ready]", timeout=120_000)
    yield page
    assert faults == []


def test_markup_stays_text(page):
    assert page.title() == f"{SIMULATED} against seen"
    assert MARKUP in page.inner_text("#findings")
    assert page.locator("main img, main i, main b").count() == 0
    assert page.locator(".plot .main-svg").count() >= 6
    assert set(page.locator(".legendtext").all_text_contents()) == {"seen", SIMULATED}


def test_the_map_zooms_and_names_streets(page):
    scale, label = page.locator(".map .scale"), page.locator(".map text", has_text=MARKUP)

    def point_at_street():
        box = label.bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] + 3)
        return page.inner_text(".tip")

    page.locator(".map canvas").scroll_into_view_if_needed()
    assert point_at_street().startswith(
        f"{MARKUP}\nUse by {SIMULATED}, against seen: under a quarter as much\nAt least"
    )
    before = scale.text_content()
    page.mouse.wheel(0, -400)
    page.wait_for_function(
        "before => document.querySelector('.map .scale').textContent != before", arg=before
    )
    assert int(scale.text_content().split()[0]) < int(before.split()[0]) / 2
    page.click("text=Reset")
    assert scale.text_content() == before
    page.select_option(".map select", index=1)
    page.wait_for_selector(".map text:text-is('Used by')")


def test_exports(page):
    def download(button):
        with page.expect_download() as started:
            button.click()
        return started.value.path().read_bytes()

    for figure in (page.locator(".map"), page.locator(".plot").last):
        svg = ElementTree.fromstring(download(figure.get_by_role("button", name="SVG")))
        assert SIMULATED in "".join(svg.itertext())
        assert svg.findall(".//{*}path")
        png = download(figure.get_by_role("button", name="PNG"))
        assert png.startswith(b"\x89PNG")
        assert int.from_bytes(png[16:20]) == 2 * int(svg.get("width"))
    page.click("text=The streets that differ most")
    data = download(page.locator("details", has_text="The streets that differ most").get_by_text("CSV"))
    assert f"'{MARKUP}" in [row["name"] for row in csv.DictReader(io.StringIO(data.decode("utf-8-sig")))]
