"""Running work on a Dask cluster, or in this process when there is none. Dask is imported only for a cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, TypeVar

import joblib

Item = TypeVar("Item")
Result = TypeVar("Result")


@contextmanager
def connected(scheduler: str | None) -> Iterator[Any]:
    """A client of the cluster, or None for this process.

    The client is never made the default or the current one, since either changes Dask's settings for every thread.
    """
    if scheduler is None:
        yield None
        return
    try:
        from distributed import CancelledError, Client, KilledWorker
        from distributed.comm import get_address_host_port
    except ImportError:
        raise ValueError("A scheduler needs Dask: pip install 'sparsewise[dask]'.") from None
    try:
        get_address_host_port(scheduler)  # a client that fails on its address cannot be closed
    except (ValueError, NotImplementedError):
        raise ValueError(f"{scheduler!r} is not the address of a Dask scheduler, like tcp://10.0.0.1:8786.") from None
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with closing(client):
        try:
            if not client.nthreads():
                raise ValueError(f"The Dask scheduler at {scheduler} has no workers. Start one with `dask worker`.")
            yield client
        except KilledWorker:
            raise ValueError("Several workers died on the same task. Give them more memory.") from None
        except CancelledError:
            raise ValueError(f"The Dask scheduler at {scheduler} went away, or cancelled the work.") from None


def map_on(client: Any, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterable[Result]:
    """`map`, on the cluster if there is one."""
    return map(function, items) if client is None else client.gather(client.map(function, items, pure=False))


@contextmanager
def joblib_on(scheduler: str | None, n_jobs: int | None) -> Iterator[None]:
    """Send joblib's work to all the cluster's workers if there is one, and otherwise to `n_jobs` processes."""
    with (
        connected(scheduler) as client,
        joblib.parallel_config("dask", client=client, n_jobs=-1) if client else joblib.parallel_config(n_jobs=n_jobs),
    ):
        yield
