"""The real Neo4j Browser, as a new user meets it."""

import csv
import gzip
import re
import zipfile
from pathlib import Path
from urllib.parse import urlsplit

import waygraph
from waygraph.graph.browser import CHAPTERS
from waygraph.graph.queries import shipped_queries


def shortens(caption, name):
    """Browser cuts each word that is too long for its line, and the caption as a whole."""
    letters = iter(name)
    return caption[:3] == name[:3] and all(letter in letters for letter in caption)


def test_the_guide_has_every_query_once():
    assert sorted(name for names in CHAPTERS.values() for name in names) == list(shipped_queries())


def test_one_password_opens_the_guide_and_its_queries_draw_names(
    cli, demo, store, local_server, chromium, tmp_path
):
    password = Path(local_server["password_file"]).read_text()
    printed = cli("db", "browser", "--no-open")
    assert local_server["browser"] in printed
    assert password not in printed
    page, reached = chromium.new_page(viewport={"width": 1500, "height": 900}), []
    page.set_default_timeout(120_000)
    page.on("request", lambda request: reached.append(request))  # noqa: PLW0108 (Playwright refuses built-in methods)
    page.goto(local_server["browser"])
    page.fill("[data-testid=password]", password)
    page.click("[data-testid=connect]")
    frames = page.locator("[data-testid=frame]")

    def captions(dataset):
        page.click("pre.runnable i")
        frames.first.locator("g.node text").first.wait_for()
        page.screenshot(path=tmp_path / f"{dataset}.png")
        return [re.sub(r"\s|…", "", text) for text in frames.first.locator("g.node").all_text_contents()]

    def names(dataset):
        rows = waygraph.query(store, "draw_flows", {"dataset": dataset})
        return {f"{node.get('name', '')}({node['id']})".replace(" ", "") for node in [*rows["a"], *rows["b"]]}

    frames.first.get_by_text("Successfully set your parameters").wait_for()
    example = waygraph.query(store, "examples")["dataset"][0]
    for dataset in (example, "demo-routes", "demo-bikes"):
        if dataset != example:
            page.click("#monaco-main-editor")
            page.keyboard.insert_text(f":param dataset => '{dataset}'")
            page.keyboard.press("Control+Enter")
            frames.first.get_by_text("Successfully set your parameters").wait_for()
        shown, expected = captions(dataset), names(dataset)
        assert len(shown) == len(expected)
        assert [text for text in shown if not any(shortens(text, name) for name in expected)] == []
    assert all("Ave" in text for text in shown)

    page.get_by_text("Next", exact=True).click()
    page.get_by_text("First look: draw_datasets").wait_for()
    outside = [request for request in reached if urlsplit(request.url).hostname not in ("localhost", None)]
    assert [request.url for request in outside if request.failure != "csp"] == []


def test_the_library_is_written_for_other_servers(cli, tmp_path):
    cli("db", "queries", tmp_path / "out")
    with (tmp_path / "out/waygraph-saved-cypher.csv").open(newline="") as file:
        folder, *rows = csv.DictReader(file)
    saved = {row["name"]: row["query"] for row in rows}
    assert {name: query.text for name, query in shipped_queries().items()}.items() <= saved.items()
    assert saved["flows parameters"] == ':param dataset => "EDIT";\n:param top => 20;'
    assert {row["parentId"] for row in rows} == {folder["id"]}
    with zipfile.ZipFile(tmp_path / "out/waygraph-favorites.zip") as archive:
        assert archive.read("waygraph/flows.cypher").decode() == f"// flows\n{saved['flows']}"
    assert 'relationship.ROAD {\n  caption: "{name}";\n}' in (tmp_path / "out/waygraph.grass").read_text()
    assert "exists" in cli.error("db", "queries", tmp_path / "out")


def test_saved_cypher_has_the_columns_of_a_real_export(tmp_path, data):
    real = gzip.decompress((data / "neo4j-formats/saved_cypher_with_folders.csv.gz").read_bytes()).decode()
    waygraph.export_queries(tmp_path)
    ours = (tmp_path / "waygraph-saved-cypher.csv").read_text()
    assert [re.sub("^(Quant|waygraph),", "", line) for line in ours.splitlines()[:2]] == [
        re.sub("^(Quant|waygraph),", "", line) for line in real.splitlines()[:2]
    ]
