"""What Neo4j Browser is given: a guide and saved queries made of the shipped queries, and a style sheet."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Iterator
from html import escape

from waygraph.graph.queries import Query, shipped_queries

GUIDE = "waygraph.html"
CHAPTERS = {
    "First look": ("draw_flows", "draw_datasets", "datasets", "find_places", "examples"),
    "Routes": ("draw_path", "draw_routes", "draw_roads", "flows", "streets", "endpoints"),
    "Higher order": ("subpaths", "next_steps", "draw_states"),
    "Simulated and observed": ("differences", "jaccard", "coverage", "visits"),
    "Cohorts": ("draw_station", "cohort_stations", "cohort_hours", "cohort_ages"),
}
LOOKS = {
    "Junction": ("#56B4E9", ("name", "id")),
    "Station": ("#E69F00", ("name", "id")),
    "Dataset": ("#F0E442", ("name",)),
    "Path": ("#CC79A7", ("id",)),
    "Trip": ("#D9C8AE", ("started_at",)),
    "State": ("#8DCC93", ("nodes",)),
}
"""The colour of each label, and the properties that caption it."""

_OPENING = """<p>Each page holds one query, which <code>waygraph query</code> also runs. The play button runs it,
and a click on its text copies it to the editor. If the graph is empty, run <code>waygraph demo</code>.</p>
<p><b>Set the parameters</b> picks examples from your graph. To change one, type
<code>:param dataset =&gt; 'NAME'</code> and run the query again.</p>"""


def style() -> dict[str, dict[str, str]]:
    """The rules of the style sheet, by selector."""
    node = {"diameter": "80px", "border-width": "0px", "text-color-internal": "#000000", "font-size": "10px"}
    line = {"color": "#A5ABB6", "shaft-width": "1px", "font-size": "10px", "padding": "3px"}
    counted = {"color": "#0072B2", "shaft-width": "3px", "caption": "{count}"}
    return {
        "node": node | {"color": "#A5ABB6", "border-color": "#9AA1AC"},
        "relationship": line | {"text-color-external": "#000000", "caption": "<type>"},
        "relationship.ROAD": {"caption": "{name}"},
        "relationship.FLOW": counted,
        "relationship.NEXT": counted,
    } | {
        f"node.{label}": {"color": colour, "caption": " ".join(map(_placeholder, captions))}
        for label, (colour, captions) in LOOKS.items()
    }


def login_commands(guide_url: str) -> str:
    """What Browser is to run after each login, as `browser.post_connect_cmd` takes it."""
    first = next(_library())[1]
    return "; ".join(
        [
            f"style {json.dumps(style())}",
            "config autoComplete: false",  # or it adds every data set's flows to each drawing
            "clear",
            _setting_parameters(first),
            f"guide {guide_url}",
        ]
    )


def guide() -> str:
    """The guide's HTML, with one slide a query. It holds no data, as it is served without a login."""
    library = list(_library())
    slides = [_slide(chapter, query) for chapter, query in library]
    pages = {query.name: page for page, (_, query) in enumerate(library, 1)}
    contents = "".join(
        f"<li>{chapter}: pages {pages[names[0]]} to {pages[names[-1]]}</li>"
        for chapter, names in CHAPTERS.items()
    )
    slides[0] = f"{_OPENING}<ul>{contents}</ul>{slides[0]}"
    body = "\n".join(f'<slide><div style="padding: 0 16px">{slide}</div></slide>' for slide in slides)
    return f'<title>waygraph</title>\n<article class="guide"><carousel>\n{body}\n</carousel></article>\n'


def library_files() -> dict[str, bytes]:
    """By file name: the style sheet, and the queries as Browser 5's favourites and as later versions' saved Cypher."""
    sheet = "".join(
        f"{selector} {{\n"
        + "".join(
            f"  {name}: {json.dumps(value) if name == 'caption' else value};\n"
            for name, value in rule.items()
        )
        + "}\n"
        for selector, rule in style().items()
    )
    table, packed = io.StringIO(), io.BytesIO()
    rows = csv.writer(table, lineterminator="\n")
    rows.writerows([("name", "query", "id", "parentId", "isFolder"), ("waygraph", "", 0, "", "true")])
    with zipfile.ZipFile(packed, "w") as archive:
        for number, (name, text) in enumerate(_saved(), 1):
            rows.writerow((name, text, number, 0, "false"))
            archive.writestr(f"waygraph/{name}.cypher", f"// {name}\n{text}")
    return {
        "waygraph.grass": sheet.encode(),
        "waygraph-saved-cypher.csv": table.getvalue().encode(),
        "waygraph-favorites.zip": packed.getvalue(),
    }


def _library() -> Iterator[tuple[str, Query]]:
    queries = shipped_queries()
    return ((chapter, queries[name]) for chapter, names in CHAPTERS.items() for name in names)


def _placeholder(name: str) -> str:
    """Browser cuts long captions, and a missing bracket shows that an id is not whole."""
    return "({id})" if name == "id" else f"{{{name}}}"


def _slide(chapter: str, query: Query) -> str:
    about = " ".join(re.findall(r"^// (?!:)(.*)", query.text.partition("\n// :")[0], re.MULTILINE))
    button = ""
    if query.parameters:
        names = ", ".join(f"<code>{name}</code>" for name in query.parameters)
        button = f'<p><a exec-topic="{_text(_setting_parameters(query))}">Set the parameters</a> {names}</p>'
    return (
        f"<h3>{chapter}: {query.name}</h3><p>{_text(about)}</p>{button}"
        f'<pre class="code runnable" style="white-space: pre-wrap; font-size: 11px">{_text(query.filled({}))}</pre>'
    )


def _text(text: str) -> str:
    """Browser deletes whatever looks like an event handler, such as ` one = two`, even from text."""
    return escape(text).replace("=", "&#61;")


def _setting_parameters(query: Query) -> str:
    """A command, without its colon, that sets each parameter to its default or to an example from the graph."""
    values = ", ".join(
        f"{json.dumps(query.defaults[name])} AS `{name}`"
        if name in query.defaults and name != "dataset"
        else name
        for name in query.parameters
    )
    examples = shipped_queries()["examples"].filled({"kind": next(iter(query.kinds), "paths")})
    names = ", ".join(query.parameters)
    return f"param [{{{names}}}] => {{ CALL () {{ {' '.join(examples.split())} }} RETURN {values} }}"


def _saved() -> Iterator[tuple[str, str]]:
    """Each query, after a command that sets its parameters for the user to edit."""
    for _, query in _library():
        if query.parameters:
            lines = (
                f":param {name} => {json.dumps(query.defaults.get(name, 'EDIT'))};"
                for name in query.parameters
            )
            yield f"{query.name} parameters", "\n".join(lines)
        yield query.name, query.text
