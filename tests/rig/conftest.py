import pytest

from tests.rig.engine import Rig


@pytest.fixture(scope="session")
def rig():
    with Rig() as rig:
        yield rig


@pytest.fixture
def cloud(rig):
    """A Google Cloud project of the test's own, with no Kubernetes control plane."""
    with rig.cloud(kubernetes=False) as cloud:
        yield cloud
