import os

import pytest
from hypothesis import HealthCheck, settings

import spargo

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def open_or_skip(name):
    """CI has the CPU and a software Vulkan driver."""
    try:
        spargo.csr_array((1, 1), device=name)
    except ValueError as error:
        if name == "vulkan" and os.environ.get("CI"):
            raise
        pytest.skip(str(error))
    return name


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def device(request):
    return open_or_skip(request.param)


@pytest.fixture(scope="session", params=["cpu", "cuda", "vulkan"])
def any_device(request):
    return open_or_skip(request.param)
