"""The one seam through which all Cypher runs. Values only ever travel as parameters."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import TracebackType
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

import neo4j
from neo4j.exceptions import AuthError, ConfigurationError, DriverError, Neo4jError

from waygraph.graph.server import USERNAME, LocalServer
from waygraph.model.errors import InputError, ServerError

T = TypeVar("T")
Row = dict[str, Any]
Run = Callable[..., list[Row]]
"""Runs one query, given as text and keyword parameters, inside a transaction."""

_RETRY_SECONDS = 15

# Two writers meet in a deadlock now and then, and the driver retries. Without a handler it would say so on stderr.
logging.getLogger("neo4j").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Address:
    """A server of the user's own."""

    uri: str
    username: str
    password: str = field(repr=False)
    database: str | None = None

    @classmethod
    def from_environment(cls) -> Self | None:
        """The server that `NEO4J_URI` names, if it is set."""
        uri = os.environ.get("NEO4J_URI")
        if not uri:
            return None
        if "@" in urlsplit(uri).netloc:
            raise ServerError("NEO4J_URI holds a login. Move it to NEO4J_USERNAME and NEO4J_PASSWORD.")
        if "NEO4J_PASSWORD" not in os.environ:
            raise ServerError(
                "NEO4J_URI is set but NEO4J_PASSWORD is not. Set it, or unset NEO4J_URI for the local server."
            )
        username = os.environ.get("NEO4J_USERNAME") or USERNAME
        return cls(uri, username, os.environ["NEO4J_PASSWORD"], os.environ.get("NEO4J_DATABASE") or None)


class Store:
    """A connection to Neo4j, which is opened on first use. Threads may share it."""

    def __init__(self, target: Address | LocalServer) -> None:
        self._target = target
        self._opened: tuple[neo4j.Driver, Address] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection. A local server keeps running."""
        if self._opened:
            self._opened[0].close()
            self._opened = None

    def read(self, query: str, /, **parameters: Any) -> list[Row]:
        """Run a query that may not write. It is retried after a passing fault."""
        with self._session() as session:
            return session.execute_read(lambda transaction: _rows(transaction.run(query, parameters)))

    def write(self, query: str, /, **parameters: Any) -> list[Row]:
        """Run a query in a transaction of its own, retried after a passing fault."""
        return self.transaction(lambda run: run(query, **parameters))

    def transaction(self, work: Callable[[Run], T]) -> T:
        """Call `work` in one transaction, again after a passing fault. If it raises, nothing changes."""
        with self._session() as session:
            return session.execute_write(
                lambda transaction: work(
                    lambda query, /, **parameters: _rows(transaction.run(query, parameters))
                )
            )

    def run_once(
        self, query: str, parameters: Mapping[str, Any], *, write: bool
    ) -> tuple[list[str], list[Row]]:
        """Run a user's query as it is, in an auto-commit transaction. Returns its columns and rows."""
        with self._session(neo4j.WRITE_ACCESS if write else neo4j.READ_ACCESS) as session:
            result = session.run(query, dict(parameters))
            return list(result.keys()), _rows(result)

    @contextmanager
    def _session(self, access: str = neo4j.WRITE_ACCESS) -> Iterator[neo4j.Session]:
        try:
            driver, address = self._opened or self._open()
            with driver.session(
                database=address.database,
                default_access_mode=access,
                bookmark_manager=driver.execute_query_bookmark_manager,
            ) as session:
                yield session
        except (Neo4jError, DriverError) as error:
            raise self._explain(error) from error

    def _open(self) -> tuple[neo4j.Driver, Address]:
        address = self._target
        if isinstance(address, LocalServer):
            address = Address(address.start().uri, USERNAME, address.password(), "neo4j")
        try:
            driver = neo4j.GraphDatabase.driver(
                address.uri,
                auth=(address.username, address.password),
                notifications_min_severity="OFF",
                telemetry_disabled=True,
                max_transaction_retry_time=_RETRY_SECONDS,
                initial_retry_delay=0.05,
            )
        except ValueError as error:
            raise ConfigurationError(str(error)) from error
        try:
            driver.get_server_info()
        except BaseException:
            driver.close()
            raise
        self._opened = driver, address
        return self._opened

    def _explain(self, error: Neo4jError | DriverError) -> Exception:
        target = self._target
        if isinstance(target, LocalServer):
            login = f"Check that {target.password_file} holds its password."
            lost = f"Run the command again, which restarts it. Its logs are in {target.log_file.parent}."
        else:
            login = "Check NEO4J_USERNAME and NEO4J_PASSWORD."
            lost = f"Check that it runs at {target.uri}, or unset NEO4J_URI to use the local server."
        if isinstance(error, AuthError):
            return ServerError(f"Neo4j refused the login. {login}")
        if isinstance(error, ConfigurationError):
            return ServerError(f"NEO4J_URI cannot be used ({error}). Write it like neo4j://localhost:7687.")
        if isinstance(error, DriverError):
            return ServerError(f"Neo4j does not answer. {lost}")
        if error.code.endswith("DatabaseNotFound"):
            return ServerError(f"Neo4j has no such database: {error.message} Check NEO4J_DATABASE.")
        if error.code.endswith("Statement.AccessMode"):
            return InputError("This query would change the graph. Add --write to allow that.")
        if "Memory" in error.code:
            return ServerError(
                "Neo4j ran out of memory. Give it more heap: for the local server, set WAYGRAPH_HEAP (such as 8g) "
                "and run `waygraph db stop`."
            )
        return ServerError(f"Neo4j refused: {error.message}")


def _rows(result: neo4j.Result) -> list[Row]:
    keys = result.keys()
    return [dict(zip(keys, record, strict=True)) for record in result]
