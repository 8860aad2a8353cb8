"""Fixtures and settings that every test shares."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# A first example may wait for Numba, and every run should try the same examples.
settings.register_profile(
    "covey", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("covey")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "kernels: also run with the kernels built for AVX2 and for a generic CPU")


@pytest.fixture(scope="session")
def shared_data() -> Path:
    """The folder of public data sets, which is no part of the project."""
    folder = Path(os.environ.get("COVEY_DATA") or Path(__file__).resolve().parents[2] / "shared" / "data")
    if not folder.is_dir():
        pytest.skip(f"no public data sets in {folder}")
    return folder
