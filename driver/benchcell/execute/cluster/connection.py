"""The driver's connection to a Dask scheduler."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import re
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from typing import Any

from ...errors import InputError, MachineError

# How Dask reports a broken connection. Before Python 3.11, asyncio's timeout is not an OSError.
CONNECTION_ERRORS = (OSError, asyncio.TimeoutError)

_CONNECT_S = 5.0
_ADDRESS = re.compile(r"((tcp|tls)://)?(\[[0-9a-fA-F:.]+\]|[\w.-]+):\d{1,5}")
_DASK_LOGGERS = ("distributed", "distributed.client", "tornado")


def check_usable(address: str) -> None:
    """Raises InputError if the address is malformed or Dask is not installed."""
    if not _ADDRESS.fullmatch(address):
        raise InputError(f"--cluster: {address!r} must be tcp://HOST:PORT or tls://HOST:PORT")
    try:
        import distributed  # noqa: F401
    except ImportError:
        raise InputError('--cluster needs Dask (pip install "dask[distributed]")') from None


class Connection:
    """An open Dask client, and the translation of its failures into messages for the user."""

    def __init__(self, address: str, client: Any) -> None:
        self.address = address
        self.client = client

    @contextlib.contextmanager
    def reporting_loss(self) -> Iterator[None]:
        """Turns the errors that a lost scheduler causes into one MachineError."""
        try:
            yield
        except (InputError, MachineError):
            raise
        except Exception as error:
            is_disconnection = isinstance(error, (*CONNECTION_ERRORS, CancelledError))
            if is_disconnection or self.client.status != "running":
                raise MachineError(f"lost the Dask scheduler at {self.address}") from None
            raise

    def worker_addresses(self) -> list[str]:
        """Asks the scheduler which workers it has now."""
        return list(self.client.nthreads())

    def task_states(self, futures: Iterable[Any]) -> dict[str, str | None]:
        """Asks the scheduler for each task's state, by key. None means that it has no such task."""
        keys = [future.key for future in futures]
        return dict(self.client.sync(self.client.scheduler.get_task_status, keys=keys))

    def wait_for_a_worker(self) -> None:
        """Raises InputError if the scheduler gets no worker within a few seconds."""
        deadline = time.monotonic() + _CONNECT_S
        while not self.worker_addresses():
            if time.monotonic() > deadline:
                raise InputError(
                    f"--cluster: the scheduler at {self.address} has no worker; "
                    f"start one with: dask worker {self.address}"
                )
            time.sleep(0.1)


@contextlib.contextmanager
def connect(address: str) -> Iterator[Connection]:
    """Connects to a scheduler, with Dask's own logging off.

    Dask would print tracebacks of failures that benchcell explains in one line.
    """
    with contextlib.ExitStack() as stack:
        for logger in map(logging.getLogger, _DASK_LOGGERS):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        client = _open_client(address)
        stack.callback(_close_client, client)
        yield Connection(address, client)


def _open_client(address: str) -> Any:
    import distributed

    class Client(distributed.Client):
        """A Dask client that stays silent when it is garbage-collected."""

        def __del__(self) -> None:
            """Does nothing. Dask's version waits and prints a traceback if it never connected."""

    try:
        return Client(address, timeout=_CONNECT_S, set_as_default=False)
    except Exception as error:
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(
            f"--cluster: cannot reach a Dask scheduler at {address} ({cause}); "
            "check the address that `dask scheduler` printed, and the TLS settings"
        ) from None


def _close_client(client: Any) -> None:
    with contextlib.suppress(Exception):  # the scheduler may be gone already
        client.close(timeout=_CONNECT_S)
