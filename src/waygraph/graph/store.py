"""The one seam through which all Cypher runs. Values only ever travel as parameters."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from types import TracebackType
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

import neo4j
from neo4j.exceptions import (
    AuthError,
    ClientError,
    ConfigurationError,
    DriverError,
    IncompleteCommit,
    Neo4jError,
)

from waygraph.graph.server import MORE_HEAP, USERNAME, LocalServer
from waygraph.model.errors import InputError, ServerError

T = TypeVar("T")
Row = dict[str, Any]
Run = Callable[..., list[Row]]
"""Runs one query, given as text and keyword parameters, inside a transaction."""

_RETRY_SECONDS = 30  # long enough for a cluster to choose a new leader
_SHUT = ("Could not append transaction", "encountered a critical error")

# Two writers meet in a deadlock now and then, and the driver retries. Without a handler it would say so on stderr.
logging.getLogger("neo4j").addHandler(logging.NullHandler())


class MistypedError(ServerError):
    """A query met a value of a type that it cannot work on."""


class ServerLostError(ServerError):
    """The server has gone or broken down, so there is no point in asking it to clean up."""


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
    """A connection to Neo4j, which is opened on first use and after the server was lost. Threads may share it."""

    def __init__(self, target: Address | LocalServer) -> None:
        self._target = target
        self._opened: tuple[neo4j.Driver, Address] | None = None
        self._lost: str | None = None
        self._turn = threading.Lock()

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
        return self._retried(lambda session: session.execute_read(lambda tx: _run(tx, query, **parameters)))

    def write(self, query: str, /, **parameters: Any) -> list[Row]:
        """Run a query as a `transaction` of its own."""
        return self.transaction(lambda run: run(query, **parameters))

    def transaction(self, work: Callable[[Run], T]) -> T:
        """Call `work` in one transaction, again after a passing fault. If it raises, nothing changes.

        The fault may come just after the commit, so doing `work` twice must be as good as once.
        """
        return self._retried(lambda session: session.execute_write(lambda tx: work(partial(_run, tx))))

    def run_once(
        self, query: str, parameters: Mapping[str, Any], *, write: bool
    ) -> tuple[list[str], list[Row]]:
        """Run a user's query as it is, in an auto-commit transaction. Returns its columns and rows."""
        with self._session(neo4j.WRITE_ACCESS if write else neo4j.READ_ACCESS) as session:
            result = session.run(query, dict(parameters))
            return list(result.keys()), _rows(result)

    def _retried(self, attempt: Callable[[neo4j.Session], T]) -> T:
        """The driver alone would give up on an unanswered commit, and wait for a local server that has died."""
        first_fault = None
        with self._session() as session:
            while True:
                try:
                    return attempt(session)
                except (Neo4jError, DriverError) as error:
                    first_fault = first_fault or time.monotonic()
                    passing = error.is_retryable() or isinstance(error, IncompleteCommit)
                    dead = isinstance(self._target, LocalServer) and self._target.cause_of_death()
                    if not passing or dead or time.monotonic() - first_fault > _RETRY_SECONDS:
                        raise

    @contextmanager
    def _session(self, access: str = neo4j.WRITE_ACCESS) -> Iterator[neo4j.Session]:
        try:
            with self._turn:
                if self._lost:
                    self.close()
                    self._lost = None
                driver, address = self._opened or self._open()
            # Bookmarks make a cluster's member catch up before it answers. After a restore they would stall.
            bookmarks = (
                None if isinstance(self._target, LocalServer) else driver.execute_query_bookmark_manager
            )
            with driver.session(
                database=address.database, default_access_mode=access, bookmark_manager=bookmarks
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
                max_transaction_retry_time=1,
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

    def _breakdown(self, error: Neo4jError | DriverError) -> str | None:
        """What to do if the local server has died, or if Neo4j has shut a database that it could not write."""
        server = self._target
        shut = not isinstance(error, ClientError) and any(sign in str(error) for sign in _SHUT)
        if isinstance(server, LocalServer):
            shut |= getattr(error, "code", "").endswith("DatabaseUnavailable")  # it failed while starting
            return server.cause_of_death() or (server.abandon() if shut else None)
        return (
            "Neo4j cannot write any more. Check that its disk is not full, and restart it." if shut else None
        )

    def _explain(self, error: Neo4jError | DriverError) -> Exception:
        target = self._target
        with self._turn:  # every thread gives the cause that the first one found
            cause = self._lost = self._lost or self._breakdown(error)
        if cause:
            return ServerLostError(cause)
        if isinstance(target, LocalServer):
            login = (
                f"Put its password in {target.password_file}, or delete that file and run `waygraph db stop` "
                "to get a new one."
            )
            lost = f"Run `waygraph db stop` and try again. Its logs are in {target.log_file.parent}."
        else:
            login = "Check NEO4J_USERNAME and NEO4J_PASSWORD."
            lost = f"Check that it runs at {target.uri}, or unset NEO4J_URI to use the local server."
        if isinstance(error, AuthError) or "AuthenticationRateLimit" in getattr(error, "code", ""):
            return ServerError(f"Neo4j refused the login. {login}")
        if isinstance(error, ConfigurationError):
            return ServerError(f"NEO4J_URI cannot be used ({error}). Write it like neo4j://localhost:7687.")
        if isinstance(error, DriverError):
            self._lost = f"Neo4j does not answer. {lost}"
            return ServerLostError(self._lost)
        if error.code.endswith("DatabaseNotFound"):
            return ServerError(f"Neo4j has no such database: {error.message} Check NEO4J_DATABASE.")
        if error.code.endswith("Statement.AccessMode"):
            return InputError("This query would change the graph. Add --write to allow that.")
        if "Memory" in error.code:
            return ServerError(MORE_HEAP)
        if error.code.endswith("Statement.TypeError"):
            return MistypedError(f"Neo4j refused: {error.message}")
        return ServerError(f"Neo4j refused: {error.message}")


class _Unspelled(list[Any]):
    """The driver spells out every parameter for its debug log, even when that is off. That is slower than sending."""

    def __repr__(self) -> str:
        return f"[{len(self)} values]"


def _run(transaction: neo4j.ManagedTransaction, query: str, /, **parameters: Any) -> list[Row]:
    quick = {
        name: _Unspelled(value) if isinstance(value, list) else value for name, value in parameters.items()
    }
    return _rows(transaction.run(query, quick))


def _rows(result: neo4j.Result) -> list[Row]:
    keys = result.keys()
    return [dict(zip(keys, record, strict=True)) for record in result]
