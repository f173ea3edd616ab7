"""The connection to a Dask cluster."""

from typing import Any

from smtmc import __version__
from smtmc.model.errors import UsageError

_CONNECT_TIMEOUT_SECONDS = 10


def connect_to_cluster(address: str) -> Any:
    """Return a Dask client, which is a context manager."""
    try:
        from distributed import Client
    except ImportError:
        raise UsageError('--cluster needs Dask: install smtmc with its "cluster" extra') from None
    try:
        return Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot reach a Dask scheduler at {address}: {error}") from None


def check_version(client_version: str) -> None:
    """Call this on a worker."""
    if client_version != __version__:
        raise UsageError(f"this is smtmc {client_version}, but the worker has {__version__}")
