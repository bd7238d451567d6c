import functools

import pytest

from tests.distributed import scenarios


@pytest.fixture(scope="session")
def alone(tmp_path_factory):
    """Returns a scenario's result on one device."""
    return functools.cache(lambda name: getattr(scenarios, name)(tmp_path_factory.mktemp(name)))
