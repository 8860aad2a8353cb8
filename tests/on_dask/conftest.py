"""Two worker processes on loopback, each with little memory."""

import pytest
from distributed import Client

from covey.workflow.distributed.scheduler import local_cluster


@pytest.fixture(scope="package")
def cluster():
    with local_cluster(2, memory_limit="700MB") as cluster:
        yield cluster


@pytest.fixture(scope="package")
def connection(cluster):
    with Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def client(connection):
    connection.wait_for_workers(2, 60)
    with connection.as_current():  # With the client in Dask's config instead, a killed worker may stay dead.
        yield connection
