"""Errors whose message is meant for the user: what is wrong, where, and what to do."""


class WaygraphError(Exception):
    """Base of every error that waygraph raises on purpose."""


class InputError(WaygraphError):
    """A file, an option or a selection cannot be used as given."""


class DatasetError(WaygraphError):
    """A data set is missing, taken, in use or inconsistent."""


class ServerError(WaygraphError):
    """Neo4j cannot be fetched, started or reached, or it refused a request."""
