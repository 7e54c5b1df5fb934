"""The Cypher files that waygraph ships, and a user's own queries."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, cast

import neo4j.graph
import neo4j.spatial
import neo4j.time

from waygraph.graph.catalog import Kind
from waygraph.graph.store import Row, Store
from waygraph.model.errors import InputError

_DEFAULT = re.compile(r"^// :param (\w+) => (.+)$", re.MULTILINE)
_NOT_CODE = re.compile(r"""//[^\n]*|/\*.*?\*/|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`""", re.DOTALL)


@dataclass(frozen=True)
class Query:
    """Cypher text. Its opening comment describes it, and `// :param name => JSON` lines give defaults.

    In a shipped query, `// :kind` lists the kinds of `$dataset` that it is for, and `// :phrase` is a search
    phrase for Bloom.
    """

    name: str
    text: str

    @property
    def description(self) -> str:
        """The first sentence of the opening comment."""
        return self.text.removeprefix("// ").splitlines()[0].partition(". ")[0].removesuffix(".") + "."

    @property
    def defaults(self) -> dict[str, Any]:
        """The parameters that need not be given."""
        try:
            return {name: json.loads(value) for name, value in _DEFAULT.findall(self.text)}
        except ValueError as error:
            raise InputError(f"{self.name}: a `// :param` default is not JSON ({error}). Mend it.") from error

    @property
    def parameters(self) -> list[str]:
        """Every parameter that the query uses."""
        return list(dict.fromkeys(re.findall(r"\$(\w+)", _NOT_CODE.sub(" ", self.text))))

    @property
    def kinds(self) -> list[Kind]:
        """The kinds of data set that it is for."""
        return cast(list[Kind], " ".join(self._directives("kind")).split())

    @property
    def phrases(self) -> list[str]:
        """What runs it in Bloom."""
        return self._directives("phrase")

    def filled(self, values: Mapping[str, Any]) -> str:
        """A shipped query without its comments, with `values` in the place of those parameters."""
        code = re.sub(r"^ *//.*\n", "", self.text, flags=re.MULTILINE).strip()
        return re.sub(r"\$(\w+)", lambda m: json.dumps(values[m[1]]) if m[1] in values else m[0], code)

    def _directives(self, name: str) -> list[str]:
        return re.findall(rf"^// :{name} (.+)$", self.text, re.MULTILINE)


def shipped_queries() -> dict[str, Query]:
    """The shipped queries by name."""
    folder = files("waygraph.graph").joinpath("cypher")
    texts = {file.name.removesuffix(".cypher"): file.read_text(encoding="utf-8") for file in folder.iterdir()}
    return {name: Query(name, texts[name]) for name in sorted(texts)}


def run_shipped(store: Store, name: str, /, **parameters: Any) -> list[Row]:
    """Run a shipped query."""
    query = shipped_queries()[name]
    return store.read(query.text, **query.defaults | parameters)


def run_query(
    store: Store, query: Query, parameters: Mapping[str, Any], *, write: bool
) -> tuple[list[str], list[Row]]:
    """Run any query, and return its columns and its rows as plain values."""
    given = query.defaults | dict(parameters)
    if missing := [name for name in query.parameters if name not in given]:
        raise InputError(f"{query.name} needs the parameter {missing[0]}. Add --param {missing[0]}=VALUE.")
    if unused := [name for name in parameters if name not in query.parameters]:
        raise InputError(
            f"{query.name} has no parameter {unused[0]}. It has: {', '.join(query.parameters) or 'none'}."
        )
    columns, rows = store.run_once(query.text, given, write=write)
    return columns, [_plain(row) for row in rows]


def _plain(value: Any) -> Any:
    match value:
        case neo4j.graph.Entity() | dict():
            return {key: _plain(item) for key, item in value.items()}
        case neo4j.graph.Path():
            return [_plain(node) for node in value.nodes]
        case neo4j.time.DateTime() | neo4j.time.Date() | neo4j.time.Time() | neo4j.time.Duration():
            return value.iso_format()
        case neo4j.spatial.Point() | list():
            return [_plain(item) for item in value]
    return value
