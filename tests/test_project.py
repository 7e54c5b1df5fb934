"""The project as a whole: its manual, its layers, its wheel and its Docker files."""

import ast
import os
import re
import shlex
import subprocess
import sys
import zipfile

import pytest
from support import ROOT

import waygraph

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MAY_IMPORT = {
    "model": set(),
    "loaders": {"model"},
    "analysis": {"model"},
    "generators": {"model", "analysis"},
    "graph": {"model"},
    "report": {"model"},
    "cli": set(),
}


def blocks(page):
    return re.findall(r"^```(sh|python|cypher)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_examples_run(page, cli, store, demo, tmp_path, monkeypatch, request):
    if any("db browser" in text for _, text in blocks(page)):
        request.getfixturevalue("local_server")
    monkeypatch.chdir(tmp_path)
    for language, text in blocks(page):
        if language == "python":
            exec(compile(text, page.name, "exec"), {})
        elif language == "cypher":
            assert store.read(text)
        else:
            for program, *arguments in map(shlex.split, text.splitlines()):
                assert program == "waygraph"
                assert cli(*arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", text.lower().replace(" ", "-")) for text in headings]


def test_the_manual_names_every_public_function():
    text = (ROOT / "docs/python.md").read_text()
    assert [name for name in waygraph.__all__ if callable(getattr(waygraph, name)) and name not in text] == []


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_layers_import_only_those_below(layer):
    modules = {
        node.module
        for file in (ROOT / "src/waygraph" / layer).glob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.ImportFrom)
    }
    assert {module.split(".")[1] for module in modules if module.startswith("waygraph.")} - {
        layer
    } <= MAY_IMPORT[layer]


def test_the_wheel_runs_the_demo_outside_the_checkout(demo, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT], check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    script = "import waygraph.cli.main as cli; print(cli.__file__); cli.main()"
    result = subprocess.run(
        [sys.executable, "-c", script, "demo"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        text=True,
        check=True,
    )
    location, _, printed = result.stdout.partition("\n")
    assert location.startswith(str(tmp_path))
    assert printed == demo


@pytest.mark.usefixtures("local_server")
def test_compose_sets_neo4j_up_like_the_local_server(store):
    text = (ROOT / "docker/compose.yaml").read_text()
    ours = {
        name.replace("_", ".").replace("..", "_"): value.strip('"')
        for name, value in re.findall(r"NEO4J_([a-z_]+): (.*)", text)
    }
    local = {row["name"]: row["value"] for row in store.read("SHOW SETTINGS YIELD name, value")}
    assert len(ours) == 9
    assert ours.keys() <= local.keys()
    assert {name for name in ours if ours[name] != local[name]} == {
        name for name in ours if re.search("memory|header", name)
    }
    assert re.findall(r'- "(.*):\d+:\d+"', text) == ["127.0.0.1"] * 2
