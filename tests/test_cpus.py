"""The tests marked `kernels`, run again on code built for other CPUs."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from processes import run_python

from covey.compute.simd import FEATURES

BUILDS = {"generic": {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_BOUNDSCHECK": 1}}
if {"avx2", "fma"} <= FEATURES:
    BUILDS["avx2"] = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+avx"}


@pytest.fixture(scope="module")
def runs():
    """Side by side, since each spends its time compiling on one core."""
    command = ["-m", "pytest", "-m", "kernels", "-q", "--tb=short", "-p", "no:cacheprovider"]
    root = Path(__file__).parents[1]
    with ThreadPoolExecutor() as pool:
        return {name: pool.submit(run_python, *command, cwd=root, **build) for name, build in BUILDS.items()}


@pytest.mark.parametrize("cpu", ["generic", "avx2"])
def test_kernels_built_for(cpu, runs):
    if cpu not in runs:
        pytest.skip(f"this machine cannot run {cpu}")
    assert " passed" in runs[cpu].result()
