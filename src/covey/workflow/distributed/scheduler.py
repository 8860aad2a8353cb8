"""The connection to a scheduler, or a cluster of this machine's own."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dask
from distributed import Client, KilledWorker, LocalCluster
from distributed.utils import silence_logging_cmgr

from covey.compute.progress import report
from covey.compute.threads import thread_count
from covey.kmeans.dask.tasks import check_versions
from covey.tables.source import InputError

PATIENCE = 5  # seconds, for a scheduler to answer and again for it to have a worker


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Send this block's tasks to the scheduler at `address`, or for "local" to one that lasts as long as the block."""
    if address != "local" and not re.search(r".:\d+$", address):
        raise InputError(f"--scheduler must be tcp://HOST:PORT or local, not {address!r}.")
    report("connecting", 0, 1)
    with ExitStack() as stack:
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))  # or a traceback comes before our one line
        target = stack.enter_context(local_cluster()) if address == "local" else address
        try:
            client = stack.enter_context(Client(target, timeout=60 if address == "local" else PATIENCE))
        except OSError, ValueError:
            raise InputError(f"No Dask scheduler answers at {address}. Give tcp://HOST:PORT, or local.") from None
        try:
            client.wait_for_workers(1, PATIENCE)
        except TimeoutError:
            raise InputError(f"The Dask scheduler at {address} has no workers.") from None
        check_versions()
        _limit_polars(client)
        try:
            yield
        except KilledWorker:
            raise InputError("Workers died again and again on one part of the table. Give them more memory.") from None
        except Exception:
            if client.status != "running":
                raise InputError(f"Lost the Dask scheduler at {address}.") from None
            raise


def _limit_polars(client: Client) -> None:
    """Dask limits the threads of BLAS, but each worker's polars would take all its host's cores."""

    def limit(dask_worker: Any) -> None:  # A local function is sent whole, so it runs before polars is imported.
        os.environ.setdefault("POLARS_MAX_THREADS", str(dask_worker.state.nthreads))

    client.run(limit, on_error="ignore")


@contextmanager
def local_cluster(workers: int | None = None, **settings: Any) -> Iterator[LocalCluster]:
    """A process for each core. A scheduler runs any code that reaches it, so everything listens on loopback alone."""
    with _environment_kept():
        cluster = LocalCluster(
            n_workers=workers or thread_count(),
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",  # Dask serves HTTP there even without a dashboard.
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
            **settings,
        )
    # Dask would give up on a dead worker after 15 s, which a busy machine may need to start it again.
    with _environment_kept(), dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}), cluster:
        yield cluster


@contextmanager
def _environment_kept() -> Iterator[None]:
    """To start a worker, Dask sets OMP_NUM_THREADS=1 and the like in this process, and leaves them so."""
    before = set(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before:
            del os.environ[name]
